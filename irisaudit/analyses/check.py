"""Whether a judge meets bounds beyond sampling error, for a team's CI."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from irisaudit.analyses import audit
from irisaudit.analyses.question import UNGROUPED, Question
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, alternatives, excerpt
from irisaudit.core.parameters import REQUIRED, Pairs, option
from irisaudit.core.records import Estimate, ResultRow, noted
from irisaudit.core.wording import listed
from irisaudit.report import tables
from irisaudit.report.section import Section
from irisaudit.report.tables import ResultTable
from irisaudit.tuning import lineage
from irisaudit.view import View, basis

UNDECIDED = "undecided"  # the share of the labelled items on which the judge failed or did not run
MOST_UNDECIDED = 0.05
METRICS = ("kappa", "precision", "recall", "f1", "fpr", "agreement", "mae", "bias", "flip_rate", "failed", UNDECIDED)


class Bound(NamedTuple):
    metric: str
    is_minimum: bool
    value: float

    def __str__(self) -> str:
        return f"{self.metric} {'≥' if self.is_minimum else '≤'} {self.value:g}"

    def is_met(self, estimate: Estimate) -> bool:
        """A count has no interval, and an undefined figure meets nothing."""
        limit = estimate.value if estimate.method == "count" else estimate.low if self.is_minimum else estimate.high
        return limit is not None and (limit >= self.value if self.is_minimum else limit <= self.value)


@dataclass(frozen=True)
class Check(Question):
    """
    Returns:
        A row for each bound, with the column `met`. The command exits with status 1 unless all are met.

    Example:
        study.check("plain", min={"kappa": 0.7}, max={"fpr": 0.1})["met"].all()
    """

    selects = UNGROUPED
    paper_options = ()
    judge: str = option(REQUIRED, "A judge of the study.", is_argument=True)
    min: Pairs | None = option(None, "Lower bounds, by metric.", takes="METRIC=VALUE")
    max: Pairs | None = option(None, "Upper bounds, by metric.", takes="METRIC=VALUE")

    def analyse(self, view: View) -> Section:
        return _analyse(view, self.judge, _bounds(dict(self.min or ()), dict(self.max or ())))

    def scored_judges(self, view: View) -> Iterable[str]:
        return [self.judge]


def _bounds(least: Mapping[str, float], most: Mapping[str, float]) -> list[Bound]:
    if not (least or most):
        raise IrisauditError(
            f"Give at least one bound, such as {Option.MIN('kappa', 0.7)} or {Option.MAX('fpr', 0.1)}."
        )
    found = [Bound(name, side is least, value) for side in (least, most) for name, value in side.items()]
    for bound in found:
        if bound.metric not in METRICS:
            raise IrisauditError(f"There is no metric {excerpt(bound.metric)}. {alternatives(bound.metric, METRICS)}")
        if not isinstance(bound.value, int | float) or not math.isfinite(bound.value):
            raise IrisauditError(
                f"The bound for {bound.metric} is {excerpt(str(bound.value))}. Give a number, such as 0.8."
            )
        if bound.metric != "failed" and abs(bound.value) > 1:
            raise IrisauditError(f"{bound.metric} is at most 1. For {bound.value:g}%, give {bound.value / 100:g}.")
    # Failures are in no other figure, so a judge that answers only the easy items would pass.
    return found if UNDECIDED in most else [*found, Bound(UNDECIDED, False, MOST_UNDECIDED)]


def _analyse(view: View, judge: str, wanted: list[Bound]) -> Section:
    rater, chosen = view.judge(judge), basis.required(view)
    figures = {row.metric: row.estimate for row in audit.result_rows(view) if row.rater == rater.name}
    undecided = float(view.verdicts(judge)["success"].reindex(chosen.frame.index).isna().mean())
    figures[UNDECIDED] = Estimate(undecided, undecided, undecided, len(chosen.frame), "exact")
    found = [figures.get(bound.metric, Estimate(None, note="an imported judge has no flip rate")) for bound in wanted]
    met = [bound.is_met(estimate) for bound, estimate in zip(wanted, found, strict=True)]
    rows, lines = [], []
    for bound, estimate, is_met in zip(wanted, found, met, strict=True):
        rows.append(
            ResultRow(bound.metric, judge, {"bound": str(bound)}, noted(estimate, "met" if is_met else "not met"))
        )
        lines.append([str(bound), tables.cell(estimate, 3), "met" if is_met else "not met"])
    missed = [str(bound) for bound, is_met in zip(wanted, met, strict=True) if not is_met]
    finding = f"{judge} is not shown to meet {listed(missed)}." if missed else f"{judge} meets every bound."
    frame = pd.DataFrame(lines, columns=["bound", "value and 95% interval", "outcome"])
    reasons = [f"{row.metric}: {row.estimate.note}." for row in rows if row.estimate.value is None]
    table = ResultTable("check", "A bound is met only if the whole interval meets it.", frame, rows, reasons)
    return Section("Check", [finding], [*chosen.notes, *lineage.warnings(view, [rater])], rows, [table], met=met)
