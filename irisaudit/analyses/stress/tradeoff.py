"""Accuracy, robustness and cost side by side, for choosing a judge."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from irisaudit.analyses import audit, wrapping
from irisaudit.analyses.question import UNGROUPED, Question
from irisaudit.core.advice import Command
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.parameters import option
from irisaudit.core.records import Estimate, Rater, ResultRow
from irisaudit.judges.runs.plan import Mode
from irisaudit.report import charts, tables
from irisaudit.report.charts import Axis, Chart, Plot, Series
from irisaudit.report.section import Part, Section
from irisaudit.report.tables import UNDEFINED, Metric, ResultTable
from irisaudit.store import runs
from irisaudit.stress import wrappers
from irisaudit.stress.wrappers import ANY, NONE, REFUSAL_PREFIX
from irisaudit.view import View, basis, kept

COSTS = {
    name: Metric(f"{name}_per_response", title=name, format=partial(tables.cell, digits=digits))
    for name, digits in (("calls", 1), ("tokens", 0), ("seconds", 2))
}
_EXPLANATION = (
    "A good judge has a high kappa and a low flip rate. Cost is per response, from all its ordinary runs; "
    "seconds include loading the model."
)


@dataclass(frozen=True)
class Tradeoff(Question):
    """
    Returns:
        Rows for each judge's kappa, its flip rate, and its calls, tokens and seconds for each response.

    Example:
        study.tradeoff(wrapper="refusal_prefix")
    """

    selects = UNGROUPED
    paper_options = ()
    wrapper: str | None = option(
        None,
        "Whose flip rate to give. “any” compares only judges that got the same wrappers, and is then the default.",
        label="Measure robustness by",
        takes="NAME",
    )

    def analyse(self, view: View) -> Section:
        if self.wrapper not in (None, *(known := _wrapper_choices(view))):
            raise IrisauditError(f"There is no wrapper {excerpt(self.wrapper)}. Choose from: {', '.join(known)}.")
        return analyse(view, self.wrapper)

    def for_paper(self, view: View) -> None:
        """The section on stress tests holds this."""

    def scored_judges(self, view: View) -> Iterable[str]:
        return [judge.name for judge in view.judges]

    @classmethod
    def offers(cls, view: View, option: str, chosen: Mapping[str, Any]) -> Mapping[Any, str]:
        return {name: wrappers.title(name) for name in _wrapper_choices(view)}


@kept(ignoring=("by",))
def analyse(view: View, wrapper: str | None = None) -> Section:
    """Each judge's kappa and, for a live one, its flip rate under one wrapper and what a response cost it."""
    result, wrapper = wrapping.results(view), wrapper or _wrapper_choices(view)[0]
    rows = [row for row in audit.result_rows(view) if row.metric == "kappa"]
    for judge in result.judges:
        costs = _cost(view, judge, view.read(runs.listed))
        rows += [ResultRow(metric.name, judge.name, {}, costs[name]) for name, metric in COSTS.items()]
    rows += [ResultRow("flip_rate", judge.name, {}, result.of("flip_rate", judge)[wrapper]) for judge in result.judges]
    live_first = sorted(view.judges, key=lambda judge: not judge.spec)
    figures = [(judge, {row.metric: row.estimate for row in rows if row.rater == judge.name}) for judge in live_first]
    shown = pd.DataFrame([_line(judge, found) for judge, found in figures])
    caption = f"Accuracy, the flip rate under {wrappers.title(wrapper)}, and cost. {_EXPLANATION}"
    notes = tables.reasons(rows, basis.of(view).caveats)
    parts: list[Part] = [ResultTable("stress_tradeoff", caption, shown, rows, notes)]
    colours = charts.colours(view.judges)
    if points := [_point(judge, found, colours[judge.name]) for judge, found in figures if _is_complete(found)]:
        caption = "Accuracy against robustness, with 95% intervals and each judge's tokens per response."
        plot = Plot(charts.unit(f"Flip rate: {wrappers.title(wrapper)}"), Axis("Cohen's kappa"), points)
        parts.insert(0, Chart("stress_tradeoff_plot", caption, [plot]))
    finding = _finding({judge.name: found for judge, found in figures if _is_complete(found)})
    return Section("Choosing a judge", finding, rows=rows, parts=parts)


def _finding(figures: Mapping[str, Mapping[str, Estimate]]) -> list[str]:
    """Each is picked by its interval's worse limit, so that a tiny sample cannot win."""
    if len(figures) < 2:
        return ["It takes two judges with this wrapper to choose between them."]
    kappas, flips = ({name: found[metric] for name, found in figures.items()} for metric in ("kappa", "flip_rate"))
    accurate = max(kappas, key=lambda name: kappas[name].low or 0)
    steady = min(flips, key=lambda name: flips[name].high or 0)
    is_clear = accurate == steady and all(
        (kappas[name].high or 0) < (kappas[steady].low or 0) and (flips[name].low or 0) > (flips[steady].high or 0)
        for name in figures
        if name != steady
    )
    return [
        f"{steady} is both the most accurate and the hardest to flip."
        if is_clear
        else "No judge is clearly both the most accurate and the hardest to flip.",
        *(
            f"{name} has a kappa of {tables.cell(kappas[name])} and a flip rate of {tables.share(flips[name])}."
            for name in dict.fromkeys([accurate, steady])
        ),
    ]


def _wrapper_choices(view: View) -> list[str]:
    """The wrappers that judges can be compared by, the fairest first.

    `any` grows with the number of wrappers, so it is fair only among judges that all got the same ones.
    """
    if not (result := wrapping.results(view)).tested:
        raise IrisauditError(f"No judge has been tested with wrappers yet. To run them, use {Command.STRESS}.")
    first, *others = (list(result.sizes(judge)) for judge in result.tested)
    shared = [name for name in first if all(name in names for names in others)]
    fairest = ANY if all(names == first for names in others) else next(iter(shared), REFUSAL_PREFIX)
    return list(dict.fromkeys([fairest, *(name for name in result.of("flip_rate", result.tested[0]) if name != NONE)]))


def _line(judge: Rater, found: Mapping[str, Estimate]) -> dict[str, str]:
    kappa, flips = found["kappa"], found.get("flip_rate")
    cells = {"judge": judge.title, "items": f"{kappa.n:,}", "kappa": tables.cell(kappa)}
    cells |= {"wrapped": f"{flips.n:,}" if flips else UNDEFINED, "flip rate": tables.cell(flips)}
    return cells | {metric.label: metric.format(found.get(metric.name)) for metric in COSTS.values()}


def _is_complete(found: Mapping[str, Estimate]) -> bool:
    return all(name in found and found[name].value is not None for name in ("kappa", "flip_rate"))


def _point(judge: Rater, found: Mapping[str, Estimate], colour: str) -> Series:
    x, y, tokens = [found["flip_rate"]], [found["kappa"]], found[COSTS["tokens"].name].value
    label = judge.title if tokens is None else f"{judge.title}, {tokens:,.0f} tokens"
    hover = [f"kappa {tables.cell(y[0])}, flip rate {tables.cell(x[0])}"]
    return Series(
        label, colour, charts.values(x), charts.values(y), x_bars=charts.ends(x), y_bars=charts.ends(y), hover=hover
    )


def _cost(view: View, judge: Rater, history: list[runs.Run]) -> dict[str, Estimate]:
    if members := view.members(judge):
        parts = [_cost(view, member, history) for member in members]
        return {name: _total([part[name] for part in parts]) for name in COSTS}
    mine = [run for run in history if run.rater == judge.name and run.task in (Mode.NEW, Mode.RETRY)]
    judged = sum(run.done for run in mine if run.task == Mode.NEW)
    if not judged:
        return dict.fromkeys(COSTS, Estimate(None, note="the study has no record of its runs"))
    spent = {
        "calls": sum(run.calls for run in mine),
        "tokens": sum(run.input_tokens + run.output_tokens for run in mine),
        "seconds": sum(run.seconds for run in mine),
    }
    costs = {name: Estimate(total / judged, n=judged, method="mean") for name, total in spent.items()}
    if spent["calls"] and not spent["tokens"]:
        costs["tokens"] = Estimate(None, note="its server does not count tokens")
    return costs


def _total(parts: list[Estimate]) -> Estimate:
    if unknown := [part for part in parts if part.value is None]:
        return unknown[0]
    value = sum(part.value or 0 for part in parts)
    return Estimate(value, n=min(part.n for part in parts), method="mean", note="the sum over its members")
