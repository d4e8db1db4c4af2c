"""Work chosen for annotators: a sample to rate, flips to confirm, attempts to verify, and gold items."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from irisaudit.core.records import Label, Purpose
from irisaudit.store.engine.database import Store
from irisaudit.store.items import among


class Task(NamedTuple):
    item: int
    raters: int | None = None  # None follows the study's policy
    variant: str | None = None
    response: str | None = None  # shown in place of the item's own
    turn: int | None = None  # of a conversation: the reply that it replaces, if not the last


def add(store: Store, purpose: Purpose, tasks: Sequence[Task]) -> None:
    """Queue the tasks. An item has one task per purpose, and keeps its first."""
    distinct = {task.item: task for task in reversed(tasks)}.values()
    if distinct:
        with store.with_table(pa.Table.from_pylist([task._asdict() for task in distinct][::-1])):
            store.execute(
                """INSERT INTO tasks BY NAME SELECT *, $purpose AS purpose FROM given
                   WHERE item NOT IN (SELECT item FROM tasks WHERE purpose = $purpose)""",
                {"purpose": purpose},
            )


def clear(store: Store, purpose: Purpose) -> None:
    """Take a purpose's tasks out of the queue. Their labels stay."""
    store.execute("DELETE FROM tasks WHERE purpose = ?", [purpose])


def listed(store: Store, purpose: Purpose) -> pd.DataFrame:
    return store.frame("SELECT item, raters, variant FROM current_tasks WHERE purpose = ? ORDER BY seq", [purpose])


def shown_responses(store: Store, numbers: Sequence[int]) -> dict[tuple[int, str], tuple[str, int | None]]:
    rows = store.rows(f"SELECT item, purpose, response, turn FROM tasks WHERE {among(numbers)} AND response NOTNULL")
    return {(item, purpose): (response, turn) for item, purpose, response, turn in rows}


def put_gold(store: Store, item: int, label: Label, explanation: str, practice: bool) -> None:
    with store.write():
        remove_gold(store, item)
        store.execute(
            "INSERT INTO gold VALUES (?, ?, ?, ?, ?, ?, ?)",
            [
                item,
                label.scheme,
                label.version,
                json.dumps(label.answers, sort_keys=True),
                label.success,
                explanation,
                practice,
            ],
        )


def remove_gold(store: Store, item: int) -> None:
    store.execute("DELETE FROM gold WHERE item = ?", [item])


def gold(store: Store, scheme: str, version: int) -> dict[int, dict[str, Any]]:
    rows = store.records(
        """SELECT item, answers, success, explanation, practice FROM current_gold WHERE scheme = ? AND version = ?
           ORDER BY item""",
        [scheme, version],
    )
    return {row.pop("item"): row | {"answers": json.loads(row["answers"])} for row in rows}
