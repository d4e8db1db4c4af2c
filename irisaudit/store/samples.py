"""Samples: every draw, top-up, declaration and withdrawal is kept, and the newest that is not undone is in force."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from irisaudit.records import Purpose
from irisaudit.store import amendments, history, tasks
from irisaudit.store.database import Store
from irisaudit.store.history import Change, ChangeKind


class SampleStep(NamedTuple):
    number: int
    seq: int  # labels with a lower one were given before this step
    design: dict[str, Any]
    change: Change


def every_step(store: Store) -> list[SampleStep]:
    """Oldest first, the undone ones included."""
    with store.read():
        changes = {one.details["sample"]: one for one in history.listed(store) if one.kind is ChangeKind.SAMPLE}
        rows, now = store.rows("SELECT sample, seq, design FROM samples ORDER BY seq"), amendments.of(store)
    steps = [SampleStep(number, seq, json.loads(design), changes[number]) for number, seq, design in rows]
    for design in (step.design for step in steps if "judges" in step.design):
        design["judges"] = list(dict.fromkeys(map(now.name_of, design["judges"])))
    return steps


def in_force(store: Store) -> list[SampleStep]:
    return [step for step in every_step(store) if step.change.in_force]


def add(store: Store, design: Mapping[str, Any], members: pd.DataFrame | None = None) -> None:
    """Record a step. `members` has the `item`, `stratum`, `position` and `probability` of its whole population."""
    with store.write():
        number, earlier = store.value("SELECT coalesce(max(sample), 0) + 1 FROM samples"), in_force(store)
        if "judges" in design:
            design = {**design, "judges": list(map(amendments.of(store).key_of, design["judges"]))}
        store.execute("INSERT INTO samples (sample, design) VALUES (?, ?)", [number, json.dumps(design)])
        if members is not None:
            store.insert("sample_items", pa.Table.from_pandas(members.assign(sample=number), preserve_index=False))
        history.record(store, ChangeKind.SAMPLE, {"sample": number, "after": earlier[-1].number if earlier else None})
        queue_drawn(store)


def queue_drawn(store: Store) -> None:
    """Make the items of the sample in force the ones to rate. With none, every item is."""
    with store.write():
        steps = in_force(store)
        tasks.clear(store, Purpose.RATING)
        store.execute(
            """INSERT INTO tasks (purpose, item)
               SELECT ?, item FROM sample_items WHERE sample = ? AND position NOTNULL ORDER BY position""",
            [Purpose.RATING, steps[-1].number if steps else None],
        )


def members(store: Store, number: int) -> pd.DataFrame:
    """What is left of a step's population, by item: `stratum`, and `position`, which is NaN unless it was drawn."""
    found = store.frame(
        """SELECT item, stratum, position::DOUBLE AS position
           FROM sample_items ANTI JOIN gone_items USING (item) WHERE sample = ? ORDER BY item""",
        [number],
    ).set_index("item")
    # An undone import can empty a stratum, and a sample's strata are numbered without gaps.
    strata = found["stratum"].to_numpy(np.int64)
    return found.assign(stratum=(np.cumsum(np.bincount(strata) > 0) - 1)[strata])


class Extent(NamedTuple):
    population: int
    strata: int


def extents(store: Store) -> dict[int, Extent]:
    """What each step drew from, as it was then."""
    rows = store.rows("SELECT sample, count(*), max(stratum) + 1 FROM sample_items GROUP BY sample")
    return {number: Extent(*rest) for number, *rest in rows}


def drawn(store: Store, number: int) -> list[int]:
    query = "SELECT item FROM sample_items WHERE sample = ? AND position NOTNULL"
    return [item for (item,) in store.rows(query, [number])]


def arrivals(store: Store, number: int, scheme: str, version: int, raters: Sequence[str]) -> pd.DataFrame:
    """How these raters' labels of each drawn item came: the `first` one's seq, any `blind`, all `imported`."""
    return store.frame(
        """SELECT item, min(seq) AS first, bool_or(blind) AS blind, bool_and(batch > 0) AS imported FROM labels
           WHERE scheme = ? AND version = ? AND rater IN ? AND purpose IN ('rating', 'adjudication')
             AND action = 'label' AND item IN (SELECT item FROM sample_items WHERE sample = ? AND position NOTNULL)
           GROUP BY item""",
        [scheme, version, list(raters), number],
    ).set_index("item")
