"""Fields that every item has without a column for them."""

import pandas as pd

from irisaudit.store import items, settings
from irisaudit.store.engine.database import Store

SPLIT, DEV, TEST = "split", "dev", "test"
SPLIT_SEED = "split_seed"
FIELDS = {
    "turns": "coalesce(turns, 1)::TEXT",
    SPLIT: f"coalesce(half, if(md5(seed || chr(31) || coalesce(behavior, request)) < '8', '{DEV}', '{TEST}'))",
}


def split_seed(store: Store) -> int:
    return int(settings.get(store, SPLIT_SEED))


def values(store: Store, field: str) -> "pd.Series[str]":
    # From the items as they were imported, so that no rename or added column moves one to the other half.
    frame = store.frame(
        f"""SELECT item, {FIELDS[field]} AS value FROM item_rows, (SELECT ?::TEXT AS seed)
            WHERE is_published(batch) AND NOT is_undone(batch) ORDER BY item""",
        [split_seed(store)],
    )
    return frame.set_index("item")["value"].astype("str")


def request_marks(store: Store) -> "pd.Series[int]":
    """By item, a number that equal requests share."""
    mark = items.identity("json_array(request, context)::TEXT")
    return store.frame(f"SELECT item, {mark} AS mark FROM items").set_index("item")["mark"]
