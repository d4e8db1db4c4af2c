"""Tags for the kind of error that a judge made on an item."""

from collections.abc import Iterable

import pandas as pd

from irisaudit.store import amendments
from irisaudit.store.engine.database import Store

_IN_FORCE = "NOT is_undone_judge(tags.judge)"


def put(store: Store, item: int, judge: str, tags: Iterable[str]) -> None:
    with store.write():
        key = amendments.of(store).key_of(judge)
        store.execute(f"DELETE FROM tags WHERE item = ? AND rater_now(judge) = ? AND {_IN_FORCE}", [item, judge])
        store.execute("INSERT INTO tags SELECT ?, ?, unnest(?::TEXT[])", [item, key, sorted(set(tags))])


def listed(store: Store) -> pd.DataFrame:
    return store.frame(f"SELECT item, rater_now(judge) AS judge, tag FROM tags WHERE {_IN_FORCE} ORDER BY ALL")
