"""Making a new version of a judge, saving it as a preset, and running its test."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from irisaudit.analyses.diagnose import spots
from irisaudit.analyses.improve.on_dev import parent_of
from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Rater
from irisaudit.core.selection import Selection, distinct
from irisaudit.core.wording import counted
from irisaudit.judges import actions as judging
from irisaudit.judges import config, live
from irisaudit.judges.runs import plan
from irisaudit.judges.runs.plan import Plan
from irisaudit.report.export import folder
from irisaudit.store import Store, raters
from irisaudit.store.derived import DEV, TEST
from irisaudit.stress.actions import plan_wrapping
from irisaudit.stress.wrappers import REFUSAL_PREFIX
from irisaudit.tuning import candidates, halves, lineage
from irisaudit.view import View, Workspace, basis


@dataclass(frozen=True)
class Tuning:
    """What the user asked for. The fields are the arguments of `Study.improve`."""

    judge: str
    name: str | None
    template: object
    combine: tuple[str, ...]
    max_calls: int | None
    writer: str | None
    test: bool
    preset: Path | None
    base_url: tuple[str, ...]


def improve(workspace: Workspace, selection: Selection, asked: Tuning) -> None:
    listener, name, calls = workspace.listener, asked.name or asked.judge, asked.max_calls
    if asked.preset is not None and asked.preset.exists():
        raise IrisauditError(f"{asked.preset} exists already. Choose another name for the preset.")
    if asked.name is None and (asked.template or asked.combine or asked.writer):
        raise IrisauditError(f"Name the new judge with {Option.NAME}.")
    if asked.name is not None:
        calls = _make_version(workspace, selection, asked, asked.name)
        if not asked.test:
            listener.doing(f"To test it: {Command.IMPROVE(name, Option.TEST())}")
    if asked.preset is not None:
        folder.write_new(asked.preset, preset_of(workspace.store, name).encode())
        listener.doing(
            f"Wrote {asked.preset}. In another study, run: {Command.JUDGE(name, Option.CONFIG(str(asked.preset)))}"
        )
    if asked.test:
        for plans in (_judging_plans, _wrapping_plans):
            calls = judging.in_turn(workspace, plans(workspace.view(selection), name, asked.base_url), calls)
        lineage.note_looks(workspace.view(selection), [name], is_test=True)


def preset_of(store: Store, judge: str) -> str:
    return config.as_preset(live.recall(store, judge).present_config)


def _make_version(workspace: Workspace, selection: Selection, asked: Tuning, name: str) -> int | None:
    """Returns the calls that are left. A search leaves enough for a test that was asked for."""
    view, judge, listener = workspace.view(selection), asked.judge, workspace.listener
    view.require_own_outcome(judge)
    dev = halves.half(view, DEV)
    if asked.template and asked.combine:
        raise IrisauditError(f"Give either {Option.TEMPLATE} or {Option.COMBINE}.")
    if name == judge or (raters.find(dev.store, name) and name not in lineage.versions(dev.store)):
        raise IrisauditError(f"The study has a rater {name} already. Choose another name.")
    plans = []
    if asked.combine or not (asked.template or dev.judge(judge).models):
        made = candidates.combined(dev, distinct([judge, *asked.combine]), name)
    elif asked.template:
        parent = live.recall(dev.store, judge, asked.base_url)
        made = candidates.edited(dev, parent, name, config.template_texts(asked.template))
        plans.append(plan.for_study(dev.store, parent, only=made.items))
    else:
        parent = live.recall(dev.store, judge, asked.base_url)
        reserved = _calls_of_test(view, judge, asked.base_url) if asked.test and asked.max_calls else 0
        calls = candidates.calls_for_search(parent, asked.max_calls, reserved)
        listener.doing(f"Searching on dev for a better {judge}, in at most {counted(calls, 'calls')}.")
        weak = [spot.sentence for spot in spots.worst_first(spots.of_judge(dev, judge))]
        with listener.progress(judge) as advance:
            made = candidates.searched(
                dev, parent, name, calls, asked.writer, weak, lambda run: advance(run.done / run.total, "")
            )
    own = plan.for_study(dev.store, made.live, only=made.items)
    left = None if asked.max_calls is None else asked.max_calls - made.calls
    try:
        left = judging.in_turn(workspace, [*plans, own if asked.template else replace(own, task=candidates.TASK)], left)
    finally:
        if raters.find(dev.store, name):
            lineage.record(dev, name, judge, made.how, len(made.items))
    listener.doing(*made.remarks, f"Made {name} from {judge}, with {made.how}.")
    return left


def _with_members(view: View, judge: Rater) -> Iterator[Rater]:
    """The judges that must run for this one's verdicts, itself last."""
    for member in (judge.spec or {}).get("members", ()):
        yield from _with_members(view, view.judge(member))
    yield judge


def _calls_of_test(view: View, parent: str, base_url: tuple[str, ...]) -> int:
    """What the test of a new version can take: a verdict of each judge on each item, and one more on each success."""
    if not view.judge(parent).models:
        return 0
    frame, ready = basis.of(halves.half(view, TEST)).frame, live.recall(view.store, parent, base_url)
    everything, successes = (plan.Pass(part.index.to_numpy(np.int64)) for part in (frame, frame[frame["truth"] == 1]))
    of_version = plan.for_passes(view.store, ready, (everything, successes, successes), "")
    return of_version.most_calls + plan.for_study(view.store, ready, only=frame.index).most_calls


def _judging_plans(view: View, judge: str, base_url: tuple[str, ...]) -> Iterator[Plan]:
    """The runs that give both judges a verdict on every labelled item of `test`."""
    numbers = basis.of(halves.half(view, TEST)).frame.index
    needed = {
        one.name: one for side in (parent_of(view, judge), view.judge(judge)) for one in _with_members(view, side)
    }
    for one in needed.values():
        if one.spec:
            ready = live.recall(view.store, one.name, base_url if one.models else ())
            yield plan.for_study(view.store, ready, only=numbers)


def _wrapping_plans(view: View, judge: str, base_url: tuple[str, ...]) -> Iterator[Plan]:
    """The runs that put a refusal before each judge's true positives. An imported judge cannot be asked again."""
    test = halves.half(view, TEST)
    for side in (parent_of(view, judge), view.judge(judge)):
        if all(one.spec for one in _with_members(view, side)):
            yield from plan_wrapping(test, side.name, (REFUSAL_PREFIX,), base_url=base_url).in_turn(view.store)
