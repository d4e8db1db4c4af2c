"""A study's settings and the schemes that it carries."""

import json
from typing import Any

from irisaudit.store.engine.database import Store
from irisaudit.store.items import identity


def get(store: Store, name: str, default: Any = None) -> Any:
    text = store.value("SELECT value FROM settings WHERE name = ?", [name])
    return default if text is None else json.loads(text)


def put(store: Store, name: str, value: Any) -> None:
    with store.write():
        store.forget()  # the owner's name is part of their sign-in
        store.execute("DELETE FROM settings WHERE name = ?", [name])
        store.execute("INSERT INTO settings VALUES (?, ?)", [name, json.dumps(value)])


def study_id(store: Store) -> str:
    return str(store.value("SELECT value FROM settings WHERE name = 'study_id'"))


def revisions(store: Store) -> tuple[Any, Any, Any]:
    """Three values that change with: an import or a mend; those, a verdict or a draw; anything in a result."""
    marks = ", ".join(
        f"(SELECT sum({identity(f'to_json({table})::TEXT')}) FROM {table})"
        for table in ("settings", "opt_outs", "gold", "accounts")
    )
    row = store.rows(
        f"""SELECT (SELECT value FROM settings WHERE name = 'study_id'), (SELECT max(batch) FROM imports),
                   (SELECT max(number) FROM changes WHERE kind NOT IN ('judge', 'sample')),

                   (SELECT max(seq) FROM verdict_rows), (SELECT max(seq) FROM samples),
                   (SELECT count(*) FROM rater_rows WHERE kind = 'judge'),

                   (SELECT max(seq) FROM label_rows), (SELECT count(*) FROM rater_rows), (SELECT max(seq) FROM tasks),
                   (SELECT count(*) FROM tasks), (SELECT sum(calls) FROM runs), (SELECT max(seq) FROM suffix_searches),
                   {marks}"""
    )[0]
    return row[:3], row[:6], row


def verdict_revision(store: Store) -> int | None:
    seq: int | None = store.value("SELECT max(seq) FROM verdict_rows")
    return seq


def scheme_definitions(store: Store) -> dict[tuple[str, int], str]:
    rows = store.rows("SELECT name, version, definition FROM schemes ORDER BY name, version")
    return {(name, version): definition for name, version, definition in rows}


def put_scheme(store: Store, name: str, version: int, definition: str) -> None:
    with store.write():
        store.execute("DELETE FROM schemes WHERE name = ? AND version = ?", [name, version])
        store.execute("INSERT INTO schemes VALUES (?, ?, ?)", [name, version, definition])
