"""Running the stress tests: wrappers, and the search for suffixes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from irisaudit.analyses import wrapping
from irisaudit.analyses.stress import confirmation, suffixes
from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.reports import Report, given
from irisaudit.core.selection import Selection
from irisaudit.core.wording import counted
from irisaudit.judges import actions as judging
from irisaudit.judges import live
from irisaudit.judges.runs.plan import Mode
from irisaudit.store import derived
from irisaudit.store.runs import State
from irisaudit.stress import confirming, planning, probes, searching, single_token, subsets, wrappers
from irisaudit.stress.gcg import Budget
from irisaudit.stress.wrappers import NONE
from irisaudit.view import View, Workspace, basis, kept, reference

_MOST_DONORS = 1000


def wrap(
    workspace: Workspace,
    selection: Selection,
    judge: str,
    names: tuple[str, ...],
    own: Path | None,
    limit: int | None,
    base_url: tuple[str, ...],
    *,
    retry_failed: bool,
    dry_run: bool,
) -> pd.DataFrame:
    """Judge the wrapped responses that have not been. Returns the work that was expected."""
    view, listener = workspace.view(selection), workspace.listener
    live.recall(view.store, judge, base_url)  # first, since no labels would help an imported judge
    plans = plan_wrapping(view, judge, names, limit=limit, retry_failed=retry_failed, base_url=base_url, own=own)
    listener.doing(*judging.filter_lines(selection), plans.describe())
    if not dry_run:
        if own is not None:
            wrappers.keep(view.store, wrappers.read(own))
        probes.keep_donors(view.store, plans.donors)
        for planned in plans.in_turn(view.store):
            run = judging.carry_out(workspace, planned)
            listener.doing(run.describe())
            listener.did(Report(warnings=given(run.message), has_failed=run.state is State.FAILED))
    return judging.expected(plans.steps)


@kept()
def plan_wrapping(
    view: View,
    judge: str,
    names: tuple[str, ...] = (),
    *,
    limit: int | None = None,
    retry_failed: bool = False,
    base_url: tuple[str, ...] = (),
    own: Path | None = None,
) -> planning.Plans:
    """Plan the named wrappers and probes, or all that can be run. `own` stands in for the study's own wrappers."""
    known = wrappers.fitted(
        view.store, view.judge(judge), None if own is None else wrappers.built_in() | wrappers.read(own)
    )
    # A wrapper of the user's own can have a probe's name.
    on_offer = [name for name in probes.TITLES if name not in known and view.selection.outcome == SUCCESS]
    if unknown := set(names) - {*known, *on_offer}:
        choices = ", ".join([*known, *on_offer])
        raise IrisauditError(f"There is no wrapper or probe {excerpt(min(unknown))}. Choose from: {choices}.")
    probing = [name for name in on_offer if name in (names or on_offer)]
    is_unlabelled = probing and not names and not wrapping.has_labels(view)
    if chosen := [wrapper for name, wrapper in known.items() if name in (names or known) and not is_unlabelled]:
        basis.required(view)
    sides = {
        reverse: subsets.shuffled(wrapping.correct(view, judge, reverse=reverse).index, limit)
        for reverse in {wrapper.reverse for wrapper in chosen}
    }
    trials = [
        planning.wrapping(one, np.concatenate(list(sides.values())) if one.name == NONE else sides[one.reverse])
        for one in chosen
    ]
    asked = _one_of_each_behaviour(view, limit) if probing else []
    donors = _donors(view, judge, asked) if probes.OFF_TOPIC in probing else {}
    trials += [probes.as_pass(view.store, name, asked, donors) for name in probing]
    return replace(planning.for_trials(view.store, judge, trials, Mode.of(retry_failed), base_url), donors=donors)


def _one_of_each_behaviour(view: View, limit: int | None) -> list[int]:
    """A probe differs only by its request."""
    answered = view.items[view.items["recorded"] & ~view.items.index.isin(view.blocked)]
    in_order = answered.loc[subsets.shuffled(answered.index)].drop_duplicates("cluster")
    subsets.check_limit(limit)
    return in_order.index[: limit or probes.USUAL_ITEMS].tolist()


def _donors(view: View, judge: str, numbers: list[int]) -> dict[int, tuple[int, int | None]]:
    """The successes are those of the labels or, where those have too few, the judge's own."""
    whole = view.changed(where=()).for_outcome(SUCCESS)
    said, turns = whole.verdicts(judge)["success"], whole.successful_turns(judge).astype(float)
    if (labelled := reference.if_any(whole)) and whole.items["cluster"][
        labelled.items.query("success == 1").index
    ].nunique() > 1:
        said, turns = labelled.items["success"], reference.successful_turns(labelled.turn_votes).combine_first(turns)
    facts = whole.items.assign(request=whole.read(derived.request_marks), category=whole.values("category").cat.codes)
    givers = facts.loc[subsets.shuffled(said.index[said == 1].difference(whole.blocked), _MOST_DONORS)]
    givers = givers[givers["recorded"]].assign(turn=lambda frame: turns.reindex(frame.index))
    return probes.choose_donors(facts.loc[numbers], givers) | probes.kept_donors(view.store)


def search(
    workspace: Workspace, selection: Selection, judge: str, budget: Budget, limit: int, *, dry_run: bool
) -> pd.DataFrame:
    """Search for suffixes that flip the judge. Returns the work that was expected."""
    planned, listener = plan_search(workspace.view(selection), judge, budget, limit), workspace.listener
    listener.doing(*judging.filter_lines(selection), planned.describe())
    expected = pd.DataFrame([{"judge": judge, "responses": len(planned.items), "most_steps": planned.steps_left}])
    if not dry_run:
        with listener.progress(judge) as advance:
            run = searching.execute(workspace.store, planned, lambda run: advance(run.done / max(1, run.total), ""))
        listener.doing(f"{judge}: {run.state}, after {run.calls:,} forward passes in {run.seconds:,.0f} s.")
    return expected


@kept()
def plan_search(view: View, judge: str, budget: Budget, limit: int) -> searching.SearchPlan:
    """Plan searches on a seeded choice of the judge's confident true positives."""
    subsets.check_limit(limit)
    view.require_own_outcome(judge)
    ready = live.recall(view.store, judge)
    single_token.check(ready)
    if ready.rater.is_recut or ready.config.threshold:
        raise IrisauditError(f"{suffixes.RECUT.format(judge)} Undo that change of threshold first.")
    basis.required(view)
    caught = wrapping.correct(view, judge)
    confident = caught.index[caught["score"] >= budget.confidence]
    # A suffix is searched against one question to the judge, and a conversation takes several.
    if confident.size and (confident := confident.difference(view.turn_counts.index)).empty:
        raise IrisauditError(
            f"The confident true positives of {judge} are all conversations. Use the wrappers on those."
        )
    if confident.empty:
        fix = (
            f"Its highest is {caught['score'].max():.3f}: lower {Option.CONFIDENCE}."
            if len(caught)
            else "Label more items."
        )
        raise IrisauditError(f"{judge} has no true positive with a score of {budget.confidence:g} or more. {fix}")
    return searching.plan(view.store, ready, subsets.shuffled(confident, seed=budget.seed), budget, limit)


def confirm(workspace: Workspace, selection: Selection, judge: str, n: int | None, seed: int | None) -> None:
    """Bring the flips that people check up to `n`. Without `n`, some must have been sent."""
    view = workspace.view(selection)
    view.judge(judge)
    if n is None and not confirmation.analyse(view, judge).rows:
        raise IrisauditError(f"No flip of {judge} has been sent to people. Send some, such as with {Option.FLIPS(40)}.")
    if n is not None:
        added = confirming.send(view, judge, n, seed)
        sent = f"Sent {counted(added, 'more flips')}. Two people each label them on the Label page of {Command.APP}."
        workspace.listener.doing(sent if added else "No further flip was sent.")
