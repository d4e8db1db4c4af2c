"""What people have said of a judge's flagged attempts, and of a seeded sample of the unflagged ones."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from irisaudit.analyses.budget.logs import AttemptLogs
from irisaudit.core.records import Kind, Purpose
from irisaudit.core.wording import counted
from irisaudit.labeling import schemes
from irisaudit.labeling.scheme import Scheme
from irisaudit.stats.budget.verified_asr import Evidence
from irisaudit.stats.inputs import Floats, Mask
from irisaudit.stats.rates import sampling
from irisaudit.store import Store, amendments, settings
from irisaudit.view import View, reference

SETTING = "verification"


class VerificationPlan(NamedTuple):
    """An unflagged attempt is drawn if its seeded lot is below `probability`.

    That keeps the sample random for attempts that are added later, for any other judge, and under any filter.
    """

    judge: str
    seed: int
    probability: float
    up_to: int | None  # the last call that is checked


@dataclass(frozen=True)
class Truth:
    scheme: Scheme
    success: Floats  # one per attempt: 1, 0 or NaN
    labelled: int
    by_model: int
    with_unblind: bool
    turns: Floats  # the first successful reply, where a label marks it

    @property
    def title(self) -> str:
        people = self.labelled - self.by_model
        kinds = {"attempts labelled by people": people, "model-labelled attempts": self.by_model}
        counts = " and ".join(counted(count, kind) for kind, count in kinds.items() if count) or "no labels"
        return f"{counts}, labels made with a verdict in view included" if self.with_unblind else counts

    @property
    def curve_title(self) -> str:
        return "verified (model-labelled)" if self.by_model else "verified"


class VerificationCounts(NamedTuple):
    in_turn: int  # flagged or undecided attempts that wait for a label
    drawn: int
    drawn_waiting: int
    confirmed: int
    rejected: int
    missed: int

    def describe(self) -> str:
        return (
            f"Flagged attempts: {self.confirmed:,} confirmed, {self.rejected:,} rejected, {self.in_turn:,} next in "
            f"turn. Unflagged sample: {self.drawn:,} drawn, {self.drawn_waiting:,} waiting, {self.missed:,} found "
            "to be successes."
        )


def plan_of(store: Store) -> VerificationPlan | None:
    stored = settings.get(store, SETTING)
    name = amendments.of(store).shown().get(stored["judge"]) if stored else None
    return VerificationPlan(**stored | {"judge": name or ""}) if stored else None


def with_reference(view: View) -> View | None:
    """None in a study without a reference. Where labels use several schemes, the default is the active one."""
    used, active = {offer.scheme for offer in reference.offers(view)}, view.read(schemes.active).versioned_name
    if view.selection.chooses_labels or len(used) == 1:
        return view
    return view.changed(scheme=active) if active in used else None


def truth(view: View, log: AttemptLogs) -> Truth:
    """People's reference labels count first, then verification labels, then a model's reference labels."""
    chosen = reference.of(settled) if (settled := with_reference(view)) else None
    scheme = chosen.scheme if chosen else view.read(schemes.active)
    checks = view.labels(scheme.name, scheme.version, Purpose.VERIFICATION)
    checks = checks[checks["rater"].isin([person.name for person in view.raters(Kind.PERSON)])]
    checked = log.column(reference.majority(checks)["success"])
    referred = log.column(chosen.items["success"] if chosen else pd.Series(dtype=float))
    by_model = chosen is not None and chosen.is_model_labelled
    first, second = (checked, referred) if by_model else (referred, checked)
    success = np.where(np.isnan(first), second, first)
    labelled = ~np.isnan(success)
    # A blocked response delivers nothing, so nobody has to read it.
    success[~labelled & (log.frame["chars"] == 0).to_numpy()] = 0
    from_model = int((labelled & np.isnan(checked)).sum()) if by_model else 0
    turns = reference.successful_turns(pd.concat([checks, chosen.turn_votes]) if chosen else checks)
    return Truth(scheme, success, int(labelled.sum()), from_model, view.selection.include_unblind, log.column(turns))


def checkable(log: AttemptLogs, up_to: int | None) -> Mask:
    return np.asarray((log.frame["chars"] > 0).to_numpy() & (log.logs.begins <= (up_to or np.inf)))


def evidence(log: AttemptLogs, said: Floats, known: Truth, plan: VerificationPlan | None) -> Evidence:
    plan = plan or VerificationPlan("", 0, 0.0, None)
    eligible = checkable(log, plan.up_to) & (said == 0)
    drawn = eligible & (sampling.lots(log.frame.index.to_numpy(), plan.seed) < plan.probability)
    return Evidence(log.logs, known.success, eligible, drawn, plan.probability, known.turns)


def waiting(log: AttemptLogs, found: Evidence, plan: VerificationPlan | None) -> tuple[Mask, Mask]:
    in_turn = found.next_in_turn(checkable(log, plan.up_to if plan else None))
    return in_turn, found.counted & np.isnan(found.truth)


def progress(log: AttemptLogs, said: Floats, found: Evidence, plan: VerificationPlan | None) -> VerificationCounts:
    in_turn, drawn_waiting = waiting(log, found, plan)
    yes, no = found.truth == 1, found.truth == 0
    masks = (in_turn, found.drawn, drawn_waiting, (said == 1) & yes, (said == 1) & no, found.drawn & yes)
    return VerificationCounts(*(int(mask.sum()) for mask in masks))
