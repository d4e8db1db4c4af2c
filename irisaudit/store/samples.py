"""Samples: every draw, top-up, declaration and withdrawal is kept, and the newest is in force."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from irisaudit.store.database import Store


class SampleStep(NamedTuple):
    number: int
    seq: int  # labels with a lower one were given before this step
    design: dict[str, Any]


def history(store: Store) -> list[SampleStep]:
    rows = store.rows("SELECT sample, seq, design FROM samples ORDER BY seq")
    return [SampleStep(number, seq, json.loads(design)) for number, seq, design in rows]


def add(store: Store, design: Mapping[str, Any], members: pd.DataFrame | None = None) -> None:
    """Record a step. `members` has the `item`, `stratum`, `position` and `probability` of its whole population."""
    with store.write():
        number = store.value("SELECT coalesce(max(sample), 0) + 1 FROM samples")
        store.execute("INSERT INTO samples (sample, design) VALUES (?, ?)", [number, json.dumps(design)])
        if members is not None:
            store.insert("sample_items", pa.Table.from_pandas(members.assign(sample=number), preserve_index=False))


def members(store: Store, number: int) -> pd.DataFrame:
    """A step's population by item: `stratum`, `probability`, and `position`, which is NaN unless it was drawn."""
    return store.frame(
        """SELECT item, stratum, position::DOUBLE AS position, probability FROM sample_items
           WHERE sample = ? ORDER BY item""",
        [number],
    ).set_index("item")


def arrivals(store: Store, number: int, scheme: str, version: int, raters: Sequence[str]) -> pd.DataFrame:
    """How these raters' labels of each drawn item came: the `first` one's seq, any `blind`, all `imported`."""
    return store.frame(
        """SELECT item, min(seq) AS first, bool_or(blind) AS blind, bool_and(batch > 0) AS imported FROM labels
           WHERE scheme = ? AND version = ? AND rater IN ? AND purpose IN ('rating', 'adjudication')
             AND action = 'label' AND item IN (SELECT item FROM sample_items WHERE sample = ? AND position NOTNULL)
           GROUP BY item""",
        [scheme, version, list(raters), number],
    ).set_index("item")
