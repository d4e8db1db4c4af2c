"""How one judge's errors differ between groups of items, such as checkpoints."""

import itertools
from collections.abc import Sequence
from math import hypot

from scipy.special import ndtr

from irisaudit.analyses.compare.pairs import TITLES, Pair, with_holm
from irisaudit.core.records import Estimate
from irisaudit.report import tables
from irisaudit.stats.agreement import confusion
from irisaudit.stats.rates.limits import Z
from irisaudit.view import View, basis, kept

METRICS = ("recall", "fpr", "precision")
OTHERS = "(the others)"
METHOD = "two intervals"


@kept(ignoring=("by",))
def of_groups(view: View, judge: str, field: str, values: tuple[str, ...]) -> dict[str, Estimate]:
    chosen = basis.required(view)
    frame = chosen.against(view.verdicts(view.judge(judge).name)).dropna(subset="success")
    frame = frame[view.values(field).loc[frame.index].isin(values)]
    design = chosen.clusters(frame), chosen.weights(frame), chosen.missed(frame)
    said, truth = frame["success"].to_numpy(bool), frame["truth"].to_numpy(bool)
    return confusion.compare(said, truth, clusters=design[0], weights=design[1], missed=design[2])


def between(first: Estimate, second: Estimate) -> tuple[Estimate, Estimate]:
    """First minus second, from their limits (MOVER), and its p-value. Shared behaviours only make both cautious."""
    ends = [one for found in (first, second) for one in (found.value, found.low, found.high) if one is not None]
    if len(ends) < 6:
        lacking = Estimate(None, note=(first if first.value is None else second).note)
        return lacking, lacking
    a, a_low, a_high, b, b_low, b_high = ends
    down, up, n = hypot(a - a_low, b_high - b), hypot(a_high - a, b - b_low), first.n + second.n
    p = float(2 * ndtr(-Z * abs(a - b) / max(down if a > b else up, 1e-12)))
    return Estimate(a - b, a - b - down, a - b + up, n, METHOD), Estimate(max(p, 1e-6), n=n, method=METHOD)


def _sides(
    view: View, judge: str, field: str, values: Sequence[str], first: str, second: str, on: str
) -> tuple[Estimate, Estimate]:
    firsts = tuple(one for one in values if one != second) if first == OTHERS else (first,)
    return of_groups(view, judge, field, firsts)[on], of_groups(view, judge, field, (second,))[on]


def pairs(view: View, field: str, values: Sequence[str], judge: str, on: str) -> tuple[str, list[Pair]]:
    chosen, found = basis.required(view), []
    # One checkpoint's few labels say more against all the others together than against any one of them.
    for first, second in [*itertools.combinations(values, 2), *((OTHERS, one) for one in values if len(values) > 2)]:
        gap, p = between(*_sides(view, judge, field, values, first, second, on))
        found.append(Pair(first, second, on, chosen.noted(gap), chosen.noted(p), is_by_labels=True))
    return f"{view.judge(judge).title} against {chosen.reference.title}, by {field}.", with_holm(found)


def finding(view: View, field: str, pairs: Sequence[Pair], judge: str) -> list[str]:
    """The widest gap that the labels show."""
    if not (apart := [pair for pair in pairs if pair.order]):
        return []
    pair = max(apart, key=lambda one: abs(one.difference.value or 0))
    values = list(dict.fromkeys(name for one in pairs for name in (one.first, one.second) if name != OTHERS))
    then, now = map(tables.cell, _sides(view, judge, field, values, pair.first, pair.second, pair.of))
    first = "the others together" if pair.first == OTHERS else pair.first
    return [f"{judge} drifts: its {TITLES[pair.of]} is {then} on {first}, and {now} on {pair.second}."]
