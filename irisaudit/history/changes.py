"""Makes a change whole or not at all, refuses one that would leave the study unsound, and says what it did."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.records import Kind, Rater
from irisaudit.core.reports import Report
from irisaudit.core.wording import counted
from irisaudit.sampling import draws
from irisaudit.store import Store, amendments, effects, history, raters, repeats, runs, staging, verdicts
from irisaudit.store.amendments import Amendments
from irisaudit.store.effects import Holdings
from irisaudit.store.history import ChangeKind
from irisaudit.store.labeling import samples
from irisaudit.store.verdicts import Unsettled
from irisaudit.view import View, design
from irisaudit.view.design import Move


class Made(NamedTuple):
    number: int
    before: Holdings
    after: Holdings
    consequences: list[str]  # what became of the sample and of the stress tests, if anything

    def report(self, *lines: str) -> Report:
        return Report([*lines, *self.consequences], change=self.number)


@contextmanager
def mending(store: Store, *, dry_run: bool = False) -> Iterator[None]:
    """Check and `make` a change inside this. Annotators' labels go on arriving through the inbox."""
    with staging.turn(store), store.rehearsal() if dry_run else store.write():
        yield


def make(store: Store, kind: ChangeKind, details: Mapping[str, Any], undoes: int | None = None) -> Made:
    before, held, steps = amendments.of(store), effects.holdings(store), samples.in_force(store)
    # An undo's report follows the words of the change that it takes back, so "that" would point at the wrong one.
    subject = "That" if undoes is None else "Undoing it"
    sample = _sample(store, subject)
    running = [run.rater for run in runs.listed(store) if run.state is runs.State.RUNNING]
    unsettled, number = verdicts.unsettled(store), history.record(store, kind, details, undoes)
    amendments.install(store)
    after = amendments.of(store)
    judges, judges_now = _judges(before), _judges(after)
    for name in running:
        if judges.get(name) != judges_now.get(name):
            raise IrisauditError(f"{name} is running. Let it finish, or stop it first: {Command.CANCEL(name)}")
    _check_raters(after)
    _check_top_ups(store)
    if undoes is not None or kind is ChangeKind.RENAME:
        repeats.settle(store)
        _check_doubles(store)
    if [step.number for step in samples.in_force(store)] != [step.number for step in steps]:
        samples.queue_drawn(store)
    to_wrap = list(_of_conversations(store, unsettled, refuse=before.thresholds != after.thresholds))
    now = _sample(store, subject)
    return Made(number, held, effects.holdings(store), [*([] if now == sample else now), *to_wrap])


def _of_conversations(store: Store, before: Mapping[str, Unsettled], *, refuse: bool) -> Iterator[str]:
    """A threshold must not cost conversations their verdict: the rate of the others would be too low.

    Those that come back with an import can be read on only afterwards, so that is not refused.
    """
    for judge, now in verdicts.unsettled(store).items():
        then = before.get(judge, Unsettled())
        if now.original > then.original:
            problem = (
                f"In {counted(now.original, 'conversations')}, {judge} stopped at a reply that "
                f"{'would no longer be' if refuse else 'is no longer'} a success, and never read the later ones. Let "
                f"it read on {'first' if refuse else 'before you use its rate'}: "
                f"{Command.JUDGE(judge, Option.EVERY_REPLY())}"
            )
            if refuse:
                raise IrisauditError(problem)
            yield problem
        if now.wrapped > then.wrapped:
            yield (
                f"{counted(now.wrapped, 'wrapped conversations have')} no verdict at this threshold. To judge them: "
                f"{Command.STRESS(judge)}"
            )


def _judges(now: Amendments) -> dict[str, Rater]:
    return {name: rater for name, rater in raters.everyone(now).items() if rater.kind is Kind.JUDGE}


def _sample(store: Store, subject: str) -> list[str]:
    view = View.of(store)
    if (plan := design.planned(view)) is None:
        return [f"{subject} leaves no sample, and every item in the queue."]
    size = f"{subject} leaves a sample of {plan.sample.n:,} of {counted(plan.sample.population, 'responses')}."
    gap = [] if plan.sample.counts.all() else ["Some of its strata have no drawn item left. Top it up to get a rate."]
    return [f"{size} {draws.progress(view).summary}", *gap]


def _check_raters(now: Amendments) -> None:
    everyone = raters.everyone(now)
    for row in now.rows:
        rater = everyone[now.name_of(row.key)]
        if row.kind != rater.kind or ((row.spec or rater.spec) and row.key != now.key_of(rater.name)):
            raise IrisauditError(
                f"Two different raters would be called {excerpt(rater.name)}. Rename the present one first: "
                f"{Command.RENAME(amendments.RATER, rater.name, 'NEW')}"
            )
        for key in (row.spec or {}).get("members", ()):
            if now.name_of(key) not in everyone or key in now.undone_judges:
                raise IrisauditError(
                    f"The ensemble {rater.name} would lack its member {now.name_of(key)}. Undo it first or, "
                    "if it is undone, restore the member first."
                )
            if (member := everyone[now.name_of(key)]).outcome != rater.outcome:
                raise IrisauditError(
                    f"{member.name} would decide {member.outcome}, and it votes on {rater.outcome} in the ensemble "
                    f"{rater.name}. Undo that ensemble first."
                )


def _check_top_ups(store: Store) -> None:
    steps = samples.in_force(store)
    for earlier, step in zip([None, *steps], steps, strict=False):
        base = step.change.details.get("after", step.number - 1)
        if Move.continues(step) and base != (earlier and earlier.number):
            raise IrisauditError(
                f"Change {step.change.number} is a top-up or a panel, and would no longer follow the sample that "
                "it is for. Undo a sample's steps from the newest to the oldest, and restore them from the oldest."
            )


def _check_doubles(store: Store) -> None:
    if doubled := effects.doubled_item(store):
        raise IrisauditError(
            f"The source {excerpt(doubled[0])} would hold the item {excerpt(doubled[1])} twice. "
            "Undo one of the two imports that bring it first."
        )
    if judge := effects.doubled_verdict(store):
        raise IrisauditError(
            f"The judge {excerpt(judge)} would have two different verdicts on one item. Undo one of the imports "
            "that bring them first, or keep the two judges apart and hide one."
        )
