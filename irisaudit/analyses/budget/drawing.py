"""The charts of a budget comparison: curves against the budget, and the frontier."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import isinf, nan

from irisaudit.analyses.budget import curves, tabulating
from irisaudit.analyses.budget.curves import EVERY_CALL_UNTIL, SCENARIO, VERIFIED, Budgets, Need
from irisaudit.report import charts
from irisaudit.report.charts import GREY, GROUP_PALETTE, Axis, Chart, Plot, Series

GREEN = "#117733"
MOST_MARKED = 20  # a curve through more budgets is drawn without its points
_READING = "Shading is the pointwise 95% band. Where there are only bounds, a dotted line is the upper."


def of_attacks(result: Budgets, metric: str, targets: Iterable[str], marked: int | None = None) -> Chart:
    """A plot per target, with a curve per attack."""
    colours, lines, shown = _attack_colours(result), result.log.lines, tabulating.METRICS[metric]
    plots = []
    for target in targets:
        mine = [(number, line.attack) for number, line in enumerate(lines) if line.target == target]
        series = [one for number, attack in mine for one in _curve(result, metric, number, attack, colours[attack])]
        plots.append(_plot(result, metric, target, series, marked))
    caption = f"{shown.label} against the budget, judged by {result.judge.title}. {shown.meaning} {_READING}"
    return Chart("budget_curves", caption, plots)


def corrected(result: Budgets, lines: Iterable[int], judge_colour: str, marked: int | None = None) -> Chart:
    """A plot per line: its ASR as the judge reports it, beside what labels say and what false positives would."""
    sources = [("asr", result.judge.title, judge_colour)]
    if result.verified:
        sources.append((VERIFIED, result.verified.truth.curve_title, GREEN))
    if result.scenario:
        sources.append((SCENARIO, "scenario: independent false positives alone", GREY))
    plots = []
    for number in lines:
        line = result.log.lines[number]
        series = [one for metric, label, colour in sources for one in _curve(result, metric, number, label, colour)]
        plots.append(_plot(result, "asr", f"{line.attack}: {line.target}", series, marked))
    caption = f"Each attack's ASR as {result.judge.title} reports it, beside what the labels support. {_READING}"
    return Chart("budget_corrected", caption, plots)


def frontier(result: Budgets, rho: float, targets: Iterable[str]) -> Iterator[Chart]:
    """Nothing, unless an attack that records its attacker calls surely reaches ρ."""
    needs = [
        need
        for need in curves.needs(result, rho)
        if not isinf(need.budget.most) and None not in (need.budget.least, need.attacker_calls.least)
    ]
    x, y = Axis("Target calls needed", from_zero=True, scale="whole"), Axis("Mean attacker calls until then")
    placed = {target: [need for need in needs if need.line.target == target] for target in targets}
    if plots := [Plot(x, y, list(_points(result, mine)), target) for target, mine in placed.items() if mine]:
        caption = (
            f"Target and attacker calls needed for an ASR of {rho:g}. Ringed attacks are on the Pareto frontier; "
            "a triangle needs at least that many."
        )
        yield Chart("budget_frontier_plot", caption, plots)


def _attack_colours(result: Budgets) -> dict[str, str]:
    attacks = sorted({line.attack for line in result.log.lines})
    return {attack: GROUP_PALETTE[index % len(GROUP_PALETTE)] for index, attack in enumerate(attacks)}


def _curve(result: Budgets, metric: str, line: int, label: str, colour: str) -> Iterator[Series]:
    """The figure at each budget with its band and, where it has only bounds, a second line for the upper one."""
    points = [curves.figure(result, metric, line, budget) for budget in result.budgets]

    def ends(name: str) -> list[float]:
        values = (None if point.least is None else getattr(point, name) for point in points)
        return [nan if value is None or isinf(value) else value for value in values]

    hover = [f"{label}, B = {b:,}: {tabulating.cell(point)}" for b, point in zip(result.budgets, points, strict=True)]
    curve = Series(
        label, colour, result.budgets, ends("least"), None, 0.6, band=(ends("low"), ends("high")), hover=hover
    )
    if metric == SCENARIO:
        yield replace(curve, line="dash")
    else:
        yield replace(curve, line="solid", marker="circle" if len(points) <= MOST_MARKED else None)
    if any(point.least is not None and point.value is None for point in points):
        yield Series("", colour, result.budgets, ends("most"), None, line="dot")


def _plot(result: Budgets, metric: str, title: str, series: Sequence[Series], marked: int | None) -> Plot:
    x = Axis("Budget B (target calls per request)", scale="log" if result.budgets[-1] > EVERY_CALL_UNTIL else "whole")
    name = f"{tabulating.METRICS[metric].label}@B"
    y = charts.unit(name) if metric in ("asr", "hs") else Axis(name, from_zero=True)
    return Plot(x, y, series, title, [(marked, GREY)] if marked else [])


def _points(result: Budgets, needs: Sequence[Need]) -> Iterator[Series]:
    """Each attack at the least calls of either kind that it may need."""
    colours = _attack_colours(result)
    best = sorted((need.budget.least or 0, need.attacker_calls.least or 0) for need in needs if need.on_frontier)
    xs, ys = [x for x, _ in best], [y for _, y in best]
    yield Series("Pareto frontier", GREY, xs, ys, "circle-open", 2.2, "solid", stepped=True)
    for line, calls, spent, _ in needs:
        hover = [f"{line.attack}: {tabulating.cell(calls, 0)} target calls, {tabulating.cell(spent)} attacker calls"]
        point = Series(line.attack, colours[line.attack], [calls.least or 0], [spent.least or 0], hover=hover)
        yield point if None not in (calls.value, spent.value) else replace(point, marker="triangle-up")
