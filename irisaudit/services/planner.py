"""What the Sample page shows before anything is drawn, and of the sample in force."""

from typing import NamedTuple

import pandas as pd

from irisaudit.core.reports import given
from irisaudit.core.selection import Selection
from irisaudit.labeling import sheets
from irisaudit.report.tables import ResultTable
from irisaudit.sampling import draws, forecasts, randomness, stages, workload
from irisaudit.sampling.draws import SampleProgress, SamplingFrame, Strata
from irisaudit.sampling.forecasts import Outlook
from irisaudit.services.service import Service
from irisaudit.view import View, design, kept, reference
from irisaudit.view.design import Move, Origin, Planned


class SampleStatus(NamedTuple):
    plan: Planned | None
    progress: SampleProgress | None
    warnings: list[str]
    withdrawal: int | None  # the change that ended the last sample
    people: list[str]
    why_a_panel: str | None


class Planner(Service):
    JUDGE_ERROR = draws.JUDGE_ERROR

    def status(self) -> SampleStatus:
        view = self._view()
        plan, steps, team = (
            design.planned(view),
            design.history(view),
            (workload.team(view), workload.recommendation(view)),
        )
        if plan is None:
            is_withdrawn = steps and steps[-1].design["move"] == Move.WITHDRAW
            return SampleStatus(None, None, [], steps[-1].change.number if is_withdrawn else None, *team)
        outside = draws.outside_the_panel(view) if plan.panel else None
        lost = draws.cost_of_replacing(view) if len(plan.steps) == 1 else None
        return SampleStatus(plan, draws.progress(view), given(outside, lost), None, *team)

    def strata(self) -> ResultTable:
        return draws.strata_table(self._view())

    def sheet(self, rater: str, todo: bool) -> pd.DataFrame:
        stages.advance(self._store)
        view = self._view()
        return sheets.for_annotator(view, sheets.table(view, rater, todo=todo))

    def frame(self, aim: Selection, strata: Strata) -> SamplingFrame:
        return draws.frame(self._view(aim), strata)

    def forecast(
        self, aim: Selection, strata: Strata, n: int, judge_error: float, panel: tuple[str, ...]
    ) -> tuple[Outlook, ResultTable]:
        """The interval to expect, and the work that it takes."""
        view = self._view(aim)
        return forecasts.outlook(view, strata, n, judge_error), workload.forecast(view, strata, n, judge_error, panel)

    def by_group(self, aim: Selection, strata: Strata, n: int, judge_error: float) -> ResultTable | None:
        return forecasts.of_groups(self._view(aim), strata, n, judge_error)

    def labels_needed(self, aim: Selection, strata: Strata, points: float, judge_error: float) -> ResultTable:
        return forecasts.labels_needed(self._view(aim), strata, points, judge_error)

    def why_not_declare(self, labels: Selection) -> str | None:
        return _why_not_declare(self._view(labels))


@kept()
def _why_not_declare(view: View) -> str | None:
    chosen = reference.of(view)
    if design.of(view, chosen).origin is Origin.CENSUS:
        return "These labels cover every response, so they count as a census and need no sample."
    objection = randomness.objection(view, chosen.covered)
    return objection and f"These labels cannot be declared a simple random sample: {objection[0]}."
