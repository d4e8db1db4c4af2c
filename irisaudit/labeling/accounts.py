"""Who may come in: the owner by the link that the app prints, everyone else by invitation."""

import secrets

from irisaudit import hashing
from irisaudit.errors import IrisauditError, excerpt
from irisaudit.records import Kind, Rater, Role, User
from irisaudit.store import Store, accounts, queue, raters, settings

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
    if role is Role.OWNER:
        raise IrisauditError("Invite people as annotator or researcher. The owner is whoever starts the app.")
    token = new_token()
    with store.write():
        if name == settings.get(store, "owner_name"):
            raise IrisauditError(f"The owner labels as {excerpt(name)}. Choose another name.")
        raters.add(store, Rater(name, Kind.PERSON))
        accounts.put(store, name, role, _hash(token))
    return token


def revoke(store: Store, name: str) -> None:
    """End a person's link and sign-ins, and free their items. Their labels stay."""
    with store.write():
        roles = {account["name"]: account["role"] for account in accounts.listed(store)}
        if name not in roles:
            raise IrisauditError(f"Nobody named {excerpt(name)} was invited. Invited: {', '.join(roles) or 'nobody'}.")
        accounts.put(store, name, roles[name], None)
        queue.release(store, name)


def name_owner(store: Store, name: str) -> None:
    name = name.strip()
    with store.write():
        if any(account["name"] == name for account in accounts.listed(store)):
            raise IrisauditError(f"{excerpt(name)} is someone whom you invited. Choose another name.")
        raters.add(store, Rater(name, Kind.PERSON))
        settings.put(store, "owner_name", name)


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
