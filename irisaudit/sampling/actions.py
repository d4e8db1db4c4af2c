"""Planning a sample, drawing it, and handing it out."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import pandas as pd

from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.reports import Report, given
from irisaudit.core.selection import Selection
from irisaudit.importers.ingest import duplicates
from irisaudit.labeling import sheets
from irisaudit.report.export import folder
from irisaudit.report.render import rows
from irisaudit.report.section import Section
from irisaudit.sampling import draws, forecasts, workload
from irisaudit.sampling.draws import Strata
from irisaudit.stats import inputs
from irisaudit.view import View, Workspace


def labels_needed(
    workspace: Workspace, selection: Selection, strata: Strata, margin: float, judge_error: float
) -> pd.DataFrame:
    needed = forecasts.labels_needed(workspace.view(selection), strata, margin, judge_error)
    workspace.listener.answered(Section("Forecast", parts=[needed]), selection)
    return pd.DataFrame(needed.numbers).copy()


def forecast(
    workspace: Workspace, selection: Selection, strata: Strata, n: int | None, judge_error: float, panel: Sequence[str]
) -> pd.DataFrame:
    """The margins to expect from `n` labels, and from fewer and more."""
    if n is None:
        raise _no_size()
    view = workspace.view(selection)
    margins = [
        forecasts.outlook(view, strata, n, judge_error).table,
        *filter(None, [forecasts.of_groups(view, strata, n, judge_error)]),
    ]
    work = workload.forecast(view, strata, n, judge_error, tuple(panel))
    workspace.listener.answered(Section("Forecast", parts=[*margins, work]), selection)
    workspace.listener.did(Report(_recommendation(view, panel)))
    return reduce(pd.merge, (pd.DataFrame(table.numbers) for table in margins))


def draw(
    workspace: Workspace,
    selection: Selection,
    strata: Strata,
    n: int | None,
    seed: int | None,
    judge_error: float,
    panel: Sequence[str],
) -> Report:
    """Draw or top up to `n`, seat any `panel`, and say where the sample stands. With neither, nothing changes."""
    view = workspace.view(selection)
    known, lines, warnings = duplicates.names_in(view.store) if panel else {}, [], []
    if n is not None:
        draws.check_total(draws.frame(view, strata), n, seed)
        expected = forecasts.outlook(view, strata, n, judge_error, with_others=False).table
        work = workload.forecast(view, strata, n, judge_error, tuple(panel))
        workspace.listener.answered(Section("Forecast", parts=[expected, work]), selection)
        lines = draws.draw(view, n, seed, strata, panel)
    elif strata.by or strata.judges or seed is not None or selection.where:
        raise _no_size()
    elif panel:
        lines = draws.give_to_panel(view, panel)
    view = workspace.view()
    if n is not None:
        lines += _recommendation(view, panel)
        warnings += given(draws.cost_of_replacing(view) if strata.replace else None)
    if panel:
        warnings += given(*duplicates.since(view.store, known), draws.outside_the_panel(view))
    done = draws.progress(view)
    return Report([*lines, *draws.require(view).describe(), done.summary, *done.next_steps], warnings)


def check_size(n: int | None, seed: int | None) -> None:
    for value, option, least in ((n, Option.SIZE, 1), (seed, Option.SEED, 0)):
        if value is not None:
            inputs.whole_number(value, str(option), least)


def _no_size() -> IrisauditError:
    return IrisauditError(f"Say how many items to label, such as {Option.SIZE(300)}.")


def _recommendation(view: View, named: Sequence[str]) -> list[str]:
    why = None if named else workload.recommendation(view)
    how = f"Name each person with {Option.PANEL}. It also works on a sample that is being labelled."
    return [why, how] if why else []


def check_sheet(file: Path | None, rater: str, *, todo: bool) -> None:
    """Refuse before the draw what could not be written after it."""
    if todo and not rater:
        raise IrisauditError(f"{Option.TODO} is for one person. Name them with {Option.RATER(...)}.")
    if file is not None:
        folder.check_new_sheet(file)


def hand_out(workspace: Workspace, file: Path | None, rater: str, *, todo: bool) -> pd.DataFrame:
    """The sample as a sheet, which is also written if a file is named."""
    view, listener = workspace.view(), workspace.listener
    if file is None:
        elsewhere = f"To label it elsewhere, add {Option.SHEET(...)}."
        listener.did(Report([f"The sample is the queue in {Command.APP}. {elsewhere}"]))
        return sheets.table(view, rater, todo=todo) if listener.takes_results else pd.DataFrame()
    table = sheets.table(view, rater, todo=todo)
    folder.write_new(file, rows.as_csv(sheets.for_annotator(view, table)))
    listener.did(Report([f"Wrote {file}. {sheets.advice(view, rater, len(table), todo=todo)}"]))
    return table
