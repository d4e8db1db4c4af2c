"""Who may come in: the owner by the link that the app prints, everyone else by invitation."""

import secrets
from typing import Any

from irisaudit.core import hashing
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.records import Kind, Rater, Role, User
from irisaudit.core.reports import Report
from irisaudit.core.wording import counted
from irisaudit.store import Store, raters, settings
from irisaudit.store.labeling import accounts, labels, queue

SESSION_DAYS = 30


def new_token() -> str:
    return secrets.token_urlsafe(32)


def link(address: str, token: str) -> str:
    return f"{address.rstrip('/')}/?token={token}"


def _hash(token: str) -> str:
    # 256 random bits cannot be guessed, so a fast hash is enough.
    return hashing.of_text(token.encode(errors="replace").decode())


def invite(store: Store, name: str, role: Role = Role.ANNOTATOR) -> str:
    """Create an account, or replace its link. Returns the token, which cannot be shown again."""
    name = name.strip()
    token = new_token()
    with store.write():
        key = join(store, name)
        if (owner := settings.get(store, "owner_name")) and raters.name_of(store, owner) == raters.name_of(store, key):
            raise IrisauditError(f"The owner labels as {excerpt(name)}. Choose another name.")
        for account in _accounts_of(store, key):  # a merged person can have two
            accounts.put(store, account["key"], account["role"], None)
        accounts.put(store, key, role, _hash(token))
    return token


def join(store: Store, name: str) -> str:
    """The key under which this person's labels are stored. They may have been renamed since they first came."""
    known = raters.find(store, name)
    key = raters.key_of(store, name) if known and known.kind is Kind.PERSON else name
    return raters.add(store, Rater(next((one["key"] for one in _accounts_of(store, key)), key), Kind.PERSON))


def _accounts_of(store: Store, key: str) -> list[dict[str, Any]]:
    name = raters.name_of(store, key)
    return [account for account in accounts.listed(store) if account["name"] == name]


def takeover(store: Store, name: str) -> str | None:
    """What inviting this name would do to someone who has it already, if anyone does."""
    name = name.strip()
    known = raters.find(store, name) or raters.find(store, raters.name_of(store, name))
    if known is None or known.kind is not Kind.PERSON:
        return None
    count = sum(row["labels"] for row in labels.tally(store, with_hidden=True) if row["rater"] == known.name)
    has_link = any(account["active"] for account in _accounts_of(store, raters.key_of(store, known.name)))
    effects = [
        *(["their present link and sign-ins end"] if has_link else []),
        *([f"whoever opens the new link can read and revise their {counted(count, 'labels')}"] if count else []),
    ]
    return f"{known.name} is in the study already, so {', and '.join(effects)}." if effects else None


def revoke(store: Store, name: str) -> Report:
    """End a person's link and sign-ins, and free their items. Their labels stay."""
    with store.write():
        invited = accounts.listed(store)
        own = [account for account in invited if account["name"] == name] or _accounts_of(store, name)
        if not own:
            names = ", ".join(account["name"] for account in invited) or "nobody"
            raise IrisauditError(
                f"Nobody named {excerpt(name)} was invited. Invited: {names}. "
                f"To take someone off a panel, name the others with {Option.PANEL}."
            )
        for account in own:
            accounts.put(store, account["key"], account["role"], None)
            queue.release(store, account["key"])
    return Report([f"{name} can no longer sign in."])


def name_owner(store: Store, name: str) -> None:
    name = name.strip()
    with store.write():
        key = join(store, name)
        if _accounts_of(store, key):
            raise IrisauditError(f"{excerpt(name)} is someone whom you invited. Choose another name.")
        settings.put(store, "owner_name", key)


def sign_in(store: Store, link_token: str, owner_token: str) -> str | None:
    """Exchange a link's token for a session's, or None if the link is not valid."""
    is_owner = secrets.compare_digest(_hash(link_token), _hash(owner_token))
    session = new_token()
    with store.write():
        account = None if is_owner else accounts.with_link(store, _hash(link_token))
        if not is_owner and account is None:
            return None
        accounts.add_session(store, _hash(session), account, SESSION_DAYS)
    return session


def sign_out(store: Store, session: str) -> None:
    accounts.end_session(store, _hash(session))


def user_of(store: Store, session: str | None) -> User | None:
    found = accounts.session(store, _hash(session)) if session else None
    return User(found[0], Role(found[1])) if found else None
