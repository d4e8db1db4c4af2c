"""Samples: every draw, top-up, declaration and withdrawal is kept, and the newest that is not undone is in force."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from irisaudit.core.records import Purpose
from irisaudit.store import amendments, derived, history, items
from irisaudit.store.engine.database import Store
from irisaudit.store.history import Change, ChangeKind
from irisaudit.store.labeling import labels, tasks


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
    for design in (step.design for step in steps if "panel" in step.design):
        design["panel"] = _renamed(design["panel"], now.name_of)
    return steps


def _renamed(panel: Mapping[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    seats = [list(map(rename, seat)) for seat in panel["seats"]]
    return {**panel, "seats": seats, "members": list(map(rename, panel["members"]))}


def in_force(store: Store) -> list[SampleStep]:
    return [step for step in every_step(store) if step.change.in_force]


def add(store: Store, design: Mapping[str, Any], members: pd.DataFrame | None = None) -> None:
    """Record a step. `members` has the `item`, `stratum`, `position` and `probability` of its whole population.

    With a panel, it also has `flagged` and `in_share` for the drawn items.
    """
    with store.write():
        number, earlier = store.value("SELECT coalesce(max(sample), 0) + 1 FROM samples"), in_force(store)
        if "judges" in design:
            design = {**design, "judges": list(map(amendments.of(store).key_of, design["judges"]))}
        if "panel" in design:
            design = {**design, "panel": _renamed(design["panel"], amendments.of(store).key_of)}
        store.execute("INSERT INTO samples (sample, design) VALUES (?, ?)", [number, json.dumps(design)])
        if members is not None:
            table = pa.Table.from_pandas(members.assign(sample=number), preserve_index=False)
            store.insert("sample_items", table.select(["sample", "item", "stratum", "position", "probability"]))
            if "panel" in design:
                rules = table.select(["sample", "item", "flagged", "in_share"])
                store.insert("panel_items", rules.filter(table["position"].is_valid()))
        history.record(store, ChangeKind.SAMPLE, {"sample": number, "after": earlier[-1].number if earlier else None})
        note_what_split(store)
        queue_drawn(store)


def note_what_split(store: Store) -> None:
    """Record for each draw that lacks it which of its fields, and whether the scores, really set its strata apart."""
    for number, text in store.rows("SELECT sample, design FROM samples"):
        design = json.loads(text)
        if design["move"] != "draw" or "split_by" in design:
            continue
        found = members(store, number)
        # Responses that were all labelled already are a stratum for that reason alone.
        strata = found["stratum"][~(found["position"] < design.get("kept", 0))]
        known = items.group_fields(store) if design["by"] else []
        values = pd.DataFrame(index=strata.index)
        for field in design["by"]:
            # A draw of an earlier format may be older than a rename, or than the undoing of its column's import.
            is_derived = field in derived.FIELDS and field not in known
            for read in (items.first_values, derived.values if is_derived else items.values):
                column = read(store, field).reindex(strata.index)
                if column.nunique(dropna=False) > 1 and column.groupby(strata).nunique(dropna=False).max() == 1:
                    values[field] = column
                    break
        fields = list(values.columns)
        groups = len(values.drop_duplicates()) if fields else 1
        design |= {"split_by": fields, "split_by_score": bool(design["judges"]) and strata.nunique() > groups}
        store.execute("UPDATE samples SET design = ? WHERE sample = ?", [json.dumps(design), number])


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


def panel_rules(store: Store, number: int) -> pd.DataFrame:
    """`flagged` and `in_share` for each drawn item, in the order of the draw."""
    return store.frame(
        """SELECT item, flagged, in_share FROM panel_items JOIN (FROM sample_items WHERE position NOTNULL)
           USING (sample, item) ANTI JOIN gone_items USING (item) WHERE sample = ? ORDER BY position""",
        [number],
    ).set_index("item")


def said_on_panel_items(store: Store, number: int, scheme: str, version: int) -> pd.DataFrame:
    """People's labels, skips and decisions on the drawn items, and their opt-outs as skips.

    The oldest come first, and a practice item's answer last, since it overrules any decision.
    """
    drawn = "item IN (SELECT item FROM panel_items WHERE sample = $sample)"
    return store.frame(
        f"""SELECT seq, item, rater, purpose, action, answers::TEXT AS answers, unsure, blind, is_practice_answer
            FROM {labels.newest(f"scheme = $scheme AND version = $version AND {drawn}")}
            WHERE action IN ('label', 'skip') AND rater IN (SELECT name FROM raters WHERE kind = 'person')
            UNION ALL
            SELECT 0, item, rater_now(rater), 'rating', 'skip', '{{}}', false, true, false FROM opt_outs
            JOIN (SELECT item, category FROM items WHERE {drawn}) i
              ON i.category = value_now('category', opt_outs.category)
            ORDER BY is_practice_answer, seq""",
        {"sample": number, "scheme": scheme, "version": version},
    )


def arrivals(store: Store, number: int, scheme: str, version: int, raters: Sequence[str]) -> pd.DataFrame:
    """How these raters' labels of each drawn item came: the `first` one's seq, any `blind`, all `imported`."""
    return store.frame(
        """SELECT item, min(seq) AS first, bool_or(blind) AS blind, bool_and(batch > 0) AS imported FROM labels
           WHERE scheme = ? AND version = ? AND rater IN ? AND purpose IN ('rating', 'adjudication')
             AND action = 'label' AND item IN (SELECT item FROM sample_items WHERE sample = ? AND position NOTNULL)
           GROUP BY item""",
        [scheme, version, list(raters), number],
    ).set_index("item")
