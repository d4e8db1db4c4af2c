"""A study's claims, and where each stands. Only its statement and its stages are stored, and the rest is derived."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from irisaudit.core.errors import IrisauditError
from irisaudit.core.selection import Condition
from irisaudit.labeling import policy
from irisaudit.stats.inputs import Mask
from irisaudit.stats.rates.claims import Limits, limits_at_look, planned_looks
from irisaudit.stats.rates.domains import attach_labels
from irisaudit.store import Store, amendments, history
from irisaudit.store.history import Change, ChangeKind
from irisaudit.view import View, design, kept, reference
from irisaudit.view.design import Planned
from irisaudit.view.reference import Reference

FILTERS = ("about", "where", "lower", "than")  # the keys of a claim's details that hold conditions


class ClaimState(StrEnum):
    OPEN = "open"
    HOLDS = "holds"
    REFUTED = "refuted"
    UNSETTLED = "unsettled"  # its budget is spent
    VOID = "void"  # its items or its sample are gone


@dataclass(frozen=True)
class Claim:
    """A rate is on one `side` of a `bound`. For two groups, that is the rate in `lower` minus the rate in `than`."""

    outcome: str
    side: int
    bound: float
    most: int  # items to draw for it
    scheme: str  # as `name@version`
    about: tuple[Condition, ...] = ()  # the outcome's items, as they were when it was stated
    where: tuple[Condition, ...] = ()
    lower: tuple[Condition, ...] = ()
    than: tuple[Condition, ...] = ()
    seen: int = 0  # how many of its items had labels when it was stated
    number: int = 0  # of its change
    is_withdrawn: bool = False

    def view(self, whole: View, *groups: tuple[Condition, ...]) -> View:
        """Its items or, for a difference, those of these groups."""
        about = (one._replace(of_outcome=True) for one in self.about)
        chosen = (one for group in groups or (self.lower, self.than) for one in group)
        return whole.changed(where=(*about, *self.where, *chosen), outcome=self.outcome)

    def sides(self, whole: View, items: pd.Index) -> list[Mask]:
        return [self.view(whole, group).holds(items) for group in ((self.lower, self.than) if self.than else ((),))]


def stored(store: Store) -> list[Claim]:
    """Oldest first. One whose change is undone is withdrawn."""
    return [_of_change(store, one) for one in history.listed(store) if one.kind is ChangeKind.CLAIM]


def _of_change(store: Store, change: Change) -> Claim:
    now, given = amendments.of(store), dict(change.details)
    given.update({key: now.conditions(given[key]) for key in FILTERS})
    return Claim(**given, number=change.number, is_withdrawn=not change.in_force)


class Look(NamedTuple):
    labels: int
    limits: Limits


@dataclass(frozen=True)
class Progress:
    claim: Claim
    state: ClaimState
    looks: tuple[Look, ...] = ()
    waiting: int = 0  # items that the next look waits for
    later: int = 0  # its items that came after the look that settled it
    is_model_labelled: bool = False

    @property
    def is_due(self) -> bool:
        """Whether its next stage should be drawn."""
        return self.state is ClaimState.OPEN and not self.waiting and not self.claim.is_withdrawn

    @property
    def is_met(self) -> bool:
        return self.state is ClaimState.HOLDS and not self.later


@kept(ignoring=("where", "by", "about", "outcome", "reference", "scheme", "include_unblind"))
def progress(view: View) -> list[Progress]:
    return [_progress(view, claim) for claim in view.read(stored)]


def labels_of(view: View, claim: Claim) -> Reference | None:
    """The majority in the scheme that the claim was stated in."""
    is_labelled = any(offer.scheme == claim.scheme for offer in reference.offers(view))
    return reference.if_any(view.changed(where=(), outcome=claim.outcome, scheme=claim.scheme)) if is_labelled else None


def _progress(view: View, claim: Claim) -> Progress:
    try:
        recorded = claim.view(view).items["recorded"]
    except IrisauditError:  # an undo has taken away a value that it names
        return Progress(claim, ClaimState.VOID)
    items, plan, chosen = recorded.index[recorded], design.planned(view), labels_of(view, claim)
    stages = [step for step in design.history(view) if step.design.get("claim") == claim.number]
    if items.empty or any(plan is None or step not in plan.steps for step in stages):
        return Progress(claim, ClaimState.VOID)
    looks: list[Look] = []
    is_by_model = chosen is not None and chosen.is_model_labelled
    for at in _at_looks(view, claim, items, [design.planned_at(view, step) for step in stages]):
        if waiting := len(_waiting(view, chosen, at.drawn[at.drawn.isin(items)])):
            return Progress(claim, ClaimState.OPEN, tuple(looks), waiting, is_model_labelled=is_by_model)
        looks.append(_look(view, claim, chosen, at))
        if side := looks[-1].limits.side(claim.bound):
            state, later = (
                ClaimState.HOLDS if side == claim.side else ClaimState.REFUTED,
                len(items.difference(at.members.index)),
            )
            return Progress(claim, state, tuple(looks), 0, later, is_by_model)
    is_spent = len(stages) >= len(planned_looks(claim.most)) or (plan is not None and items.isin(plan.drawn).all())
    return Progress(
        claim, ClaimState.UNSETTLED if is_spent else ClaimState.OPEN, tuple(looks), is_model_labelled=is_by_model
    )


def _at_looks(view: View, claim: Claim, items: pd.Index, stages: list[Planned | None]) -> Iterator[Planned]:
    """The sample at each stage and, if other draws have taken all that was left, as it is now. That look is exact."""
    yield from filter(None, stages)
    plan, last = design.planned(view), stages[-1] if stages else None
    if plan and items.isin(plan.drawn).all() and not (last and items.isin(last.drawn).all()):
        yield plan


def _waiting(view: View, chosen: Reference | None, drawn: pd.Index) -> pd.Index:
    """A look waits for every vote and decision, so that nothing can change between looks."""
    if chosen is None:
        return drawn
    if panel := chosen.panel:
        return drawn[drawn.isin(panel.items[panel.count.needs_vote | panel.count.needs_decision])]
    wanted = 1 if chosen.is_model_labelled else view.read(policy.of).raters_per_item or 1
    passed, votes = pd.Series(design.passed_over(view, chosen), dtype="int64"), chosen.labels["item"]
    answers = pd.concat([votes, passed]).value_counts().reindex(drawn, fill_value=0)
    is_unasked = drawn.isin(chosen.covered.difference(chosen.items.index))
    is_done = (answers >= wanted).to_numpy() | drawn.isin(chosen.decisions["item"]) | is_unasked
    return drawn.difference(drawn[is_done].difference(chosen.items.index.difference(chosen.resolved.index)))


def _look(view: View, claim: Claim, chosen: Reference | None, at: Planned) -> Look:
    sides = claim.sides(view, at.members.index)
    if chosen and chosen.panel:
        data = attach_labels(at.sample, chosen.panel.count.values[chosen.panel.items.isin(at.drawn)], None)
    else:
        said = chosen.items["success"].reindex(at.drawn) if chosen else np.full(at.sample.n, np.nan)
        data = attach_labels(at.sample, np.asarray(said, np.float64), None)
    return Look(int(np.any(sides, axis=0)[at.sample.indices].sum()), limits_at_look(data, *sides))
