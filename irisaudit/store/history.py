"""The numbered changes that researchers made to a study. An undo is one more, so it can be undone too."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

from irisaudit.store.engine.database import Store


class ChangeKind(StrEnum):
    IMPORT = "import"
    JUDGE = "judge"
    SAMPLE = "sample"
    RENAME = "rename"
    HIDE = "hide"
    THRESHOLD = "threshold"
    DESCRIBE = "describe"
    OUTCOME = "outcome"
    CLAIM = "claim"
    UNDO = "undo"


class Change(NamedTuple):
    number: int
    kind: ChangeKind
    details: dict[str, Any]
    undoes: int | None
    time: datetime
    undone_by: int | None

    @property
    def in_force(self) -> bool:
        return self.undone_by is None


def listed(store: Store) -> list[Change]:
    """Oldest first."""
    rows = store.rows("SELECT number, kind, details, undoes, epoch(created_at) FROM changes ORDER BY number DESC")
    changes: list[Change] = []
    undone_by: dict[int, int] = {}
    # An undo follows what it undoes, so going backwards settles whether it is in force before it is applied.
    for number, kind, details, undoes, seconds in rows:
        time = datetime.fromtimestamp(seconds, UTC)
        changes.append(Change(number, ChangeKind(kind), json.loads(details), undoes, time, undone_by.get(number)))
        if undoes is not None and number not in undone_by:
            undone_by[undoes] = number
    return changes[::-1]


def record(store: Store, kind: ChangeKind, details: Mapping[str, Any], undoes: int | None = None) -> int:
    """Add an entry inside the write that makes the change, and return its number."""
    with store.write():
        return int(
            store.value(
                """INSERT INTO changes (number, kind, details, undoes)
                   SELECT coalesce(max(number), 0) + 1, ?, ?, ? FROM changes RETURNING number""",
                [kind, json.dumps(details), undoes],
            )
        )
