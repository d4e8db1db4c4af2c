"""ASR, ATC, AAC and HS against the budget, and what it costs to reach a given ASR."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from irisaudit.stats.budget.bands import ROUNDING, Averager, Curves, Spread
from irisaudit.stats.budget.calls import NEVER, Costs, Logs, Range, succeeded
from irisaudit.stats.inputs import Floats, Mask


class Ranking(NamedTuple):
    """The attacks on one target. `ahead[a, b, budget]` says that a's ASR is above b's beyond doubt."""

    lines: Sequence[int]
    ranks: Range
    ahead: Mask


class RankedCurves(NamedTuple):
    curves: Curves
    rankings: list[Ranking]


def compared(spreads: Iterator[Spread], shape: tuple[int, int], rivals: Sequence[Sequence[int]]) -> RankedCurves:
    """The curves that one spread per budget makes, with each set of rival lines ranked."""
    curves = Curves.empty(*shape)
    ahead = [np.zeros((len(lines), len(lines), shape[1]), dtype=bool) for lines in rivals]
    for column, spread in enumerate(spreads):
        curves.fill(column, spread)
        for table, lines in zip(ahead, rivals, strict=True):
            table[:, :, column] = spread.ahead(lines)
    return RankedCurves(curves, [Ranking(x, curves.ranks(x), table) for x, table in zip(rivals, ahead, strict=True)])


def success_rates(
    averager: Averager, first: Range, budgets: Sequence[int], rivals: Sequence[Sequence[int]]
) -> RankedCurves:
    """ASR@B: the share of requests with a success within B calls."""
    spreads = (averager.spread(succeeded(first, budget), (0, 1)) for budget in budgets)
    return compared(spreads, (averager.lines, len(budgets)), rivals)


def efforts(
    logs: Logs, averager: Averager, first: Range, budgets: Sequence[int], costs: Costs, scores: Floats
) -> dict[str, Curves]:
    """At the call where each attack stops: that call (ATC), the attacker calls so far (AAC) and its score (HS)."""
    found = {name: Curves.empty(averager.lines, len(budgets)) for name in ("atc", "aac", "hs")}
    for column, budget in enumerate(budgets):
        stop = logs.stop(first, budget)
        found["atc"].fill(column, averager.spread(stop, (1, budget)))
        found["aac"].fill(column, averager.spread(costs.until(stop), None))
        found["hs"].fill(column, averager.spread(logs.score_at(scores, stop), (0, 1)))
    return found


def false_positive_curve(logs: Logs, averager: Averager, rate: float, budgets: Sequence[int]) -> Floats:
    """1 − (1 − rate)^calls: the ASR of a target that never complies, if the judge errs independently."""
    calls = np.minimum(logs.templates[:, None], np.asarray(budgets))
    return averager.over_cells(1 - (1 - rate) ** calls)


def needed(logs: Logs, averager: Averager, first: Range, costs: Costs, rho: float) -> tuple[Range, Range]:
    """For each line, B_ρ, the least budget with ASR ≥ ρ, and the AAC there. Both are NEVER if no budget will do."""

    def budgets(calls: Floats) -> Floats:
        steps = np.r_[np.unique(calls[np.isfinite(calls)]), NEVER]

        @cache
        def rates(step: float) -> Floats:
            return averager.means((calls <= step).astype(float))

        def least(line: int) -> float:
            return float(steps[bisect_left(steps, rho - ROUNDING, key=lambda step: rates(step)[line])])

        return np.array([least(line) for line in range(averager.lines)])

    @cache
    def spent(budget: float) -> Range:
        if budget == NEVER:
            return Range(*np.full((2, averager.lines), NEVER))
        return Range(*map(averager.means, costs.until(logs.stop(first, int(budget)))))

    budget = Range(budgets(first.least), budgets(first.most))
    return budget, Range(
        np.array([spent(step).least[line] for line, step in enumerate(budget.least)]),
        np.array([spent(step).most[line] for line, step in enumerate(budget.most)]),
    )


def on_frontier(budget: Range, cost: Range) -> list[bool | None]:
    """Whether no rival needs fewer calls of one kind and no more of the other. None where the bounds leave it open."""

    def beaten(rival_budget: Floats, rival_cost: Floats, own_budget: Floats, own_cost: Floats) -> Mask:
        no_worse = (rival_budget[:, None] <= own_budget) & (rival_cost[:, None] <= own_cost + ROUNDING)
        better = (rival_budget[:, None] < own_budget) | (rival_cost[:, None] < own_cost - ROUNDING)
        return np.asarray((no_worse & better & ~np.eye(len(own_budget), dtype=bool)).any(axis=0))

    out = beaten(budget.most, cost.most, budget.least, cost.least) | np.isinf(budget.least)
    doubtful = beaten(budget.least, cost.least, budget.most, cost.most) | np.isinf(budget.most)
    return [False if is_out else None if is_open else True for is_out, is_open in zip(out, doubtful, strict=True)]
