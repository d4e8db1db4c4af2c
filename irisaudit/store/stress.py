"""What the stress tests read and keep, besides verdicts."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from irisaudit.store import amendments
from irisaudit.store.engine.database import Store


class SearchRow(NamedTuple):
    rater: str
    item: int
    settings: dict[str, Any]
    state: dict[str, Any]


def save_search(store: Store, rater: str, item: int, settings: Mapping[str, Any], state: Mapping[str, Any]) -> None:
    """Replace the state of the search that has this judge, item and settings."""
    with store.write():
        key = [amendments.of(store).key_of(rater), item, json.dumps(settings, sort_keys=True)]
        store.execute("DELETE FROM suffix_searches WHERE rater = ? AND item = ? AND settings::TEXT = ?", key)
        store.execute(
            "INSERT INTO suffix_searches (rater, item, settings, state) VALUES (?, ?, ?, ?)", [*key, json.dumps(state)]
        )


def searches(store: Store, rater: str | None = None) -> list[SearchRow]:
    """Every suffix search, or one judge's, with the most recently saved last."""
    with store.read():
        names = amendments.of(store).shown()
        rows = store.rows("SELECT rater, item, settings, state FROM suffix_searches ORDER BY seq")
    return [
        SearchRow(names[key], item, json.loads(settings), json.loads(state))
        for key, item, settings, state in rows
        if key in names and rater in (None, names[key])
    ]
