"""Accounts, sign-ins and opt-outs. Callers hash the tokens."""

import time
from collections.abc import Iterable
from typing import Any

from irisaudit.store import amendments, settings
from irisaudit.store.engine.database import Store


def put(store: Store, name: str, role: str, token_hash: str | None) -> None:
    """Create or change an account. Its earlier link and sign-ins end."""
    with store.write():
        store.forget()
        store.execute("DELETE FROM accounts WHERE name = ?", [name])
        store.execute("DELETE FROM sessions WHERE account = ?", [name])
        store.execute("INSERT INTO accounts (name, role, token_hash) VALUES (?, ?, ?)", [name, role, token_hash])


def listed(store: Store) -> list[dict[str, Any]]:
    """An account keeps the `key` with which it was made, and `name` is what its person is called now."""
    return store.records(
        "SELECT name AS key, rater_now(name) AS name, role, token_hash NOTNULL AS active FROM accounts ORDER BY 2, 1"
    )


def revoked(store: Store) -> set[str]:
    """The people who were invited and have no link now. A merged person can have two accounts."""
    invited = listed(store)
    return {one["name"] for one in invited} - {one["name"] for one in invited if one["active"]}


def with_link(store: Store, token_hash: str) -> str | None:
    name: str | None = store.value("SELECT name FROM accounts WHERE token_hash = ?", [token_hash])
    return name


def add_session(store: Store, token_hash: str, account: str | None, days: int) -> None:
    with store.write():
        store.execute("DELETE FROM sessions WHERE expires_at < now()")
        store.execute("INSERT INTO sessions VALUES (?, ?, now() + to_days(?))", [token_hash, account, days])


def end_session(store: Store, token_hash: str) -> None:
    with store.write():
        store.forget()
        store.execute("DELETE FROM sessions WHERE token_hash = ?", [token_hash])


def session(store: Store, token_hash: str) -> tuple[str | None, str] | None:
    """The name and role behind a sign-in. The owner has no name until they choose one."""
    # Asked on every request. The hour in the key lets a sign-in expire while the app is never idle.
    key = token_hash, time.time() // 3600
    found: tuple[str | None, str] | None = store.remembered(key, lambda: _session(store, token_hash))
    return found


def _session(store: Store, token_hash: str) -> tuple[str | None, str] | None:
    with store.read():
        found = store.rows("SELECT account FROM sessions WHERE token_hash = ? AND expires_at > now()", [token_hash])
        if not found:
            return None
        if (name := found[0][0]) is None:
            return settings.get(store, "owner_name"), "owner"
        role = store.value("SELECT role FROM accounts WHERE name = ? AND token_hash NOTNULL", [name])
    return (name, role) if role else None


def opt_outs(store: Store, rater: str) -> list[str]:
    query = "SELECT DISTINCT value_now('category', category) FROM opt_outs WHERE rater_now(rater) = rater_now($rater)"
    return sorted(name for (name,) in store.rows(query, {"rater": rater}))


def set_opt_outs(store: Store, rater: str, categories: Iterable[str]) -> None:
    with store.write():
        now = amendments.of(store)
        stored = {value for category in categories for value in now.stored_values("category", category)}
        store.execute("DELETE FROM opt_outs WHERE rater_now(rater) = rater_now($rater)", {"rater": rater})
        store.execute("INSERT INTO opt_outs SELECT ?, unnest(?::TEXT[])", [rater, sorted(stored)])
