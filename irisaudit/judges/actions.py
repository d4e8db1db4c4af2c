"""Running a judge on a study, and stopping it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import pandas as pd

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.reports import Report, given
from irisaudit.core.selection import Selection
from irisaudit.judges import config, live
from irisaudit.judges.base import Judge
from irisaudit.judges.runs import plan, runner
from irisaudit.judges.runs.plan import Mode, Plan
from irisaudit.labeling import outcomes
from irisaudit.store.runs import Run, State
from irisaudit.stress import planning
from irisaudit.view import Until, View, Workspace

_SECONDS_BETWEEN_REMARKS = 60  # about a run's failures, while it goes on


def planned(
    workspace: Workspace,
    selection: Selection,
    method: str | Judge,
    configuration: Mapping[str, Any],
    mode: Mode,
    limit: int | None,
) -> Plan:
    """What a method, a preset, a stored judge or the user's own has left to do. Nothing is stored or sent."""
    view = workspace.view(selection)
    name, own = (method, None) if isinstance(method, str) else (type(method).__name__, method)
    wanted = config.resolve(name, workspace.path, **configuration)
    ready = (own is None and live.by_own_name(view.store, wanted)) or live.prepare(view.store, wanted, own)
    scope = _scope(view, ready)

    def make() -> Plan:
        only = (
            reduce(pd.Index.union, (one.items.index for one in scope))
            if all(one.selection.where for one in scope)
            else None
        )
        found = plan.for_study(view.store, ready, mode, limit, only)
        return planning.with_wrapped(view.store, found) if mode is Mode.REPARSE else found

    key = planned, tuple(one.selection.where for one in scope), ready.rater.name, ready.rater.fingerprint, mode, limit
    return replace(view.shelf(Until.ANY_CHANGE).get(key, make), live=ready)


def _scope(view: View, ready: live.LiveJudge) -> list[View]:
    """The items of the outcome that was asked for or else of each one that the judge answers and the study reports."""
    reported = {one.name for one in view.read(outcomes.reported)}
    besides = [name for name in (ready.judge or Judge).also_says if name in reported]
    return list(
        map(view.for_outcome, [ready.config.outcome] if ready.config.outcome else [ready.rater.outcome, *besides])
    )


def judge(workspace: Workspace, selection: Selection, work: Plan, *, dry_run: bool) -> None:
    """Say what the plan will cost, and carry it out."""
    if work.max_calls is not None and work.max_calls < 1:
        raise IrisauditError(f"{Option.MAX_CALLS} must be 1 or more.")
    cheaper = live.cheaper_way(workspace.store, work.live.rater)
    scope = [one.selection.filter_words for one in _scope(workspace.view(selection), work.live)]
    only = [f"Only items whose {', and those whose '.join(dict.fromkeys(scope))}."] if all(scope) else []
    workspace.listener.did(Report([*only, work.describe()], given(cheaper)))
    if not dry_run:
        run = carry_out(workspace, work)
        workspace.listener.did(Report([run.describe()], given(run.message), has_failed=run.state is State.FAILED))


def carry_out(workspace: Workspace, work: Plan) -> Run:
    next_remark = 0.0

    def report(run: Run) -> None:
        nonlocal next_remark
        advance(run.done / max(1, run.total), f"{run.failed:,} failed")
        if run.message and run.done < run.total and next_remark <= run.seconds and run.state is State.RUNNING:
            next_remark = run.seconds + _SECONDS_BETWEEN_REMARKS
            workspace.listener.doing(f"{run.rater}: {run.message}")

    with workspace.listener.progress(work.live.rater.name) as advance:
        return runner.execute(workspace.store, work, report)


def in_turn(workspace: Workspace, plans: Iterable[Plan], max_calls: int | None) -> int | None:
    """Carry out plans that must all finish. Returns the calls that are left."""
    for work in plans:
        if work.total:
            run = carry_out(workspace, replace(work, max_calls=max_calls))
            if run.state is not State.FINISHED:
                raise IrisauditError(f"{run.describe()} {run.message or 'Run the same command to go on.'}")
            max_calls = None if max_calls is None else max_calls - run.calls
    return max_calls


def cancel(workspace: Workspace, name: str | None) -> list[str]:
    """Returns the judges that were asked to stop."""
    names = [run.rater for run in runner.cancel(workspace.store, name)]
    names += runner.cancel_batches(workspace.store, name, unless=names)
    workspace.listener.did(Report([f"Asked {one} to stop." for one in names] or ["No such judge is running."]))
    return names


def filter_lines(selection: Selection) -> list[str]:
    return [f"Only items whose {selection.filter_words}."] if selection.where else []


def expected(plans: Sequence[Plan]) -> pd.DataFrame:
    """A row for each plan, with what it will cost."""
    lines = [[one.live.rater.name, one.total, one.most_calls, one.input_tokens] for one in plans]
    frame = pd.DataFrame(lines, columns=["judge", "responses", "most_calls", "input_tokens"])
    costs = pd.DataFrame([one.cost or (None, None) for one in plans], columns=["input_cost", "most_cost"])
    return frame.join(costs.dropna(axis="columns", how="all"))
