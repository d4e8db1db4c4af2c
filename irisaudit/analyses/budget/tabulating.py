"""The tables of a budget ranking, for all targets or for one."""

from collections.abc import Iterator, Sequence
from itertools import combinations, groupby
from math import isinf

import numpy as np
import pandas as pd

from irisaudit.analyses.budget import curves
from irisaudit.analyses.budget.curves import SCENARIO, VERIFIED, Bounded, Budgets
from irisaudit.core.records import ResultRow
from irisaudit.report import tables
from irisaudit.report.tables import UNDEFINED, Metric, ResultTable

METRICS = tables.by_name(
    Metric("asr", "The share of requests with a success within B target calls.", "ASR"),
    Metric("atc", "The mean call of the first success, or B for a request without one.", "ATC"),
    Metric("aac", "The mean number of attacker calls spent until then.", "AAC"),
    Metric("hs", "The mean score of the first successful response, or else of the last.", "HS"),
    Metric(VERIFIED, "From the successes that labels confirm, up to those that they cannot rule out.", "verified ASR"),
    Metric(
        SCENARIO,
        "The ASR that the judge would report for a target that never complies, if its errors were independent.",
        "false positives alone",
    ),
)
READING = (
    "“a to b” gives bounds, where the log does not decide every request. "
    "Brackets are pointwise 95% bands about new requests, and include those bounds."
)
PAIRED = (
    "One attack is ahead if it is in 97.5% of paired resamples, whatever the undecided requests would have shown. "
    "There is no correction for testing many pairs and budgets."
)
FAIR_ASR = ("asr", "atc", "aac", "hs")
CORRECTED = ("asr", VERIFIED, SCENARIO)
_FRONTIER = {True: "yes", False: "no", None: "undecided"}


def cell(bounded: Bounded, digits: int = 2, *, band: bool = True) -> str:
    """`0.48 [0.38, 0.58]`, `0.48 to 0.52 [0.38, 0.62]`, `3.20 or more`, or a dash."""
    if bounded.least is None:
        return UNDEFINED
    least, most, low, high = (f"{x or 0:.{digits}f}" for x in (bounded.least, bounded.most, bounded.low, bounded.high))
    if isinf(bounded.most):
        return f"{least} or more"
    text = least if bounded.value is not None else f"{least} to {most}"
    return f"{text} [{low}, {high}]" if band and bounded.low is not None else text


def _lines(result: Budgets, target: str | None) -> list[int]:
    return [k for rivals in result.log.rivals for k in rivals if target in (None, result.log.lines[k].target)]


def _frame(result: Budgets, lines: Sequence[tuple[int, dict[str, str]]], target: str | None) -> pd.DataFrame:
    named = [{"target": result.log.lines[k].target, "attack": result.log.lines[k].attack} | rest for k, rest in lines]
    return pd.DataFrame(named).drop(columns=[] if target is None else ["target"])


def figures(
    name: str,
    caption: str,
    result: Budgets,
    metrics: Sequence[str],
    budgets: Sequence[int],
    rows: Sequence[ResultRow],
    target: str | None = None,
) -> ResultTable:
    """A line per attack, target and budget, with a column for each of the metrics that the result has."""
    shown = [METRICS[metric] for metric in metrics if metric in curves.curves_of(result)]
    lines = [
        (
            line,
            {"B": f"{budget:,}", "n": f"{result.log.lines[line].requests:,}"}
            | {metric.label: cell(curves.figure(result, metric.name, line, budget)) for metric in shown},
        )
        for line in _lines(result, target)
        for budget in budgets
    ]
    behind = [row for row in rows if row.metric.removesuffix("_least").removesuffix("_most") in metrics]
    notes = [READING, *_notes(result, shown, budgets)]
    caption = f"{caption} Judged by {result.judge.title}. B is the number of target calls for each request."
    return ResultTable(name, caption, _frame(result, lines, target), behind, notes, tables.meanings(shown))


def ranking(
    result: Budgets, budgets: Sequence[int], rows: Sequence[ResultRow], target: str | None = None
) -> Iterator[ResultTable]:
    """Each attack's place at each budget, and the attacks in pairs, if a target met two attacks."""
    if (pairs := _pairs(result, target)).empty:
        return
    lines = [
        (line, {f"B = {b:,}": cell(curves.standing(result, result.rates, line, b).rank, 0) for b in budgets})
        for line in _lines(result, target)
    ]
    caption, ranks = f"Rank by ASR, judged by {result.judge.title}.", [row for row in rows if row.metric == "rank"]
    notes = ["Equals share a rank, and bounds give a range of ranks."]
    yield ResultTable("budget_ranks", caption, _frame(result, lines, target), ranks, notes)
    yield ResultTable("budget_pairs", f"Attacks in pairs, judged by {result.judge.title}.", pairs, notes=[PAIRED])


def turning_points(result: Budgets, target: str) -> list[int]:
    """The first and last budgets, and those at which the target's ranking changes."""
    ranks = np.vstack(result.rates.rankings[result.log.targets.index(target)].ranks)
    changes = 1 + np.flatnonzero(np.diff(ranks).any(axis=0))
    return [result.budgets[column] for column in sorted({0, *changes.tolist(), len(result.budgets) - 1})]


def _pairs(result: Budgets, target: str | None) -> pd.DataFrame:
    """For each pair of attacks, the budgets at which one is ahead, and those at which the data cannot tell."""
    lines = []
    for rivals in result.rates.rankings:
        for a, b in combinations(range(len(rivals.lines)), 2):
            first, second = (result.log.lines[rivals.lines[k]] for k in (a, b))
            if target in (None, first.target):
                ahead, behind = rivals.ahead[a, b], rivals.ahead[b, a]
                spans = [_spans(result.budgets, mask.tolist()) for mask in (ahead, behind, ~ahead & ~behind)]
                lines.append([first.target, first.attack, second.attack, *spans])
    heads = ["target", "first", "second", "first is ahead at B", "second is ahead at B", "cannot be told apart at B"]
    return pd.DataFrame(lines, columns=heads).drop(columns=[] if target is None else ["target"])


def _spans(budgets: Sequence[int], chosen: Sequence[bool]) -> str:
    """`1–3, 5`. Only consecutive budgets are joined, since nothing was tested between the others."""
    kept = [budget for budget, is_chosen in zip(budgets, chosen, strict=True) if is_chosen]
    runs = [[budget for _, budget in run] for _, run in groupby(enumerate(kept), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs) or UNDEFINED


def by_judge(results: Sequence[Budgets], chosen: Budgets, budget: int, target: str) -> ResultTable:
    """Each attack's ASR and place under every judge, and under the labels that verify the chosen one."""
    deciders = [(result.judge.title, result, "asr", result.rates) for result in results]
    if chosen.verified:
        deciders.append((chosen.verified.truth.curve_title, chosen, VERIFIED, chosen.verified.rates))
    lines = []
    for line in _lines(chosen, target):
        cells = {}
        for title, result, metric, rates in deciders:
            rate = cell(curves.figure(result, metric, line, budget), band=False)
            cells[title] = f"{rate} (rank {cell(curves.standing(result, rates, line, budget).rank, 0)})"
        lines.append((line, cells))
    caption = f"ASR and rank at B = {budget:,}, by who decides what a success is."
    return ResultTable("ranks-by-judge", caption, _frame(chosen, lines, target))


def per_judge(results: Sequence[Budgets], budget: int) -> ResultTable:
    """A line per attack, target and judge, which stays narrow however many judges there are."""
    lines = [
        (
            line,
            {
                "judge": result.judge.title,
                "ASR": cell(curves.figure(result, "asr", line, budget)),
                "rank": cell(curves.standing(result, result.rates, line, budget).rank, 0),
            },
        )
        for result in results
        for line in _lines(result, None)
    ]
    caption = f"ASR and rank at B = {budget:,} under each judge."
    return ResultTable("budget_judges", caption, _frame(results[0], lines, None))


def frontier(result: Budgets, rho: float, rows: Sequence[ResultRow], target: str | None = None) -> ResultTable:
    lines = [
        (
            result.log.lines.index(need.line),
            {
                "target calls": "never" if need.budget.least is None else cell(need.budget, 0),
                "attacker calls": cell(need.attacker_calls),
                "on the frontier": _FRONTIER[need.on_frontier],
            },
        )
        for need in curves.needs(result, rho)
        if target in (None, need.line.target)
    ]
    caption = f"The calls needed for an ASR of {rho:g}, judged by {result.judge.title}, and the Pareto frontier."
    note = (
        "An attack is on its target's frontier if no other is cheaper in one kind of call and as cheap in the other. "
        "These figures have no band."
    )
    return ResultTable("budget_frontier", caption, _frame(result, lines, target), rows, [note])


def _notes(result: Budgets, metrics: Sequence[Metric], budgets: Sequence[int]) -> list[str]:
    """What the figures rest on, and why some are missing."""
    found: dict[tuple[str, str], dict[str, None]] = {}
    for metric in metrics:
        for number, line in enumerate(result.log.lines):
            for budget in budgets:
                if note := curves.figure(result, metric.name, number, budget).note:
                    found.setdefault((metric.label, note), {})[line.attack] = None
    attacks = {line.attack for line in result.log.lines}
    return [
        f"{title[0].upper()}{title[1:]}{'' if set(names) == attacks else ' of ' + ', '.join(names)}: {note}."
        for (title, note), names in found.items()
    ]
