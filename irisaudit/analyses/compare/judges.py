"""Pairs of judges, on the items that both decided."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from irisaudit.analyses import judge_gaps
from irisaudit.analyses.compare.pairs import Pair, with_holm
from irisaudit.core.records import noted
from irisaudit.stats import paired
from irisaudit.stats.agreement import judge_pairs
from irisaudit.view import View, basis, outcomes, reference


def of_judges(view: View, names: Sequence[str], on: str) -> tuple[str, list[Pair]]:
    if on in judge_pairs.METRICS:
        gaps = {pair: judge_gaps.between(view, *pair)[on] for pair in itertools.combinations(names, 2)}
        heading = f"Judges against {basis.of(view).reference.title}, on the labelled items that both decided."
        return heading, with_holm(
            [Pair(*pair, on, gap.difference, gap.p, is_by_labels=True) for pair, gap in gaps.items()]
        )
    said = pd.DataFrame({name: view.verdicts(name)["success"] for name in names}, view.items.index)
    heading, pairs = "Judges, on the items that both decided.", _judges(view, said, view.items, on, ())
    if outcomes.chosen(view).is_reported and reference.if_any(view):
        chosen = basis.of(view)
        frame, truth = chosen.frame, chosen.frame["truth"]
        if "missed" in frame:  # agreement is linear in the truth, so a panel's values can stand in for it
            frame = frame.assign(weight=frame["weight"] - frame["missed"])
            truth = truth * chosen.frame["weight"] / frame["weight"]
        right = said.loc[frame.index].mul(2 * truth - 1, axis="index").add(1 - truth, axis="index")
        pairs += _judges(view, right, frame, "agreement", chosen.caveats)
        heading += f" Agreement is with {chosen.reference.title}."
    return heading, with_holm(pairs)


def _judges(view: View, table: pd.DataFrame, items: pd.DataFrame, of: str, notes: Sequence[str]) -> list[Pair]:
    weights = items["weight"].to_numpy(np.float64) if "weight" in items else None
    units = view.clusters(items.index)
    found = paired.same_items(table.to_numpy(np.float64), np.arange(len(items)) if units is None else units, weights)
    return [
        Pair(table.columns[a], table.columns[b], of, noted(gap, *notes), noted(p, *notes))
        for (a, b), (gap, p) in found.items()
    ]
