"""Choosing the attempts that people check: flagged ones in turn, and a seeded sample of the others."""

import numpy as np
import pandas as pd

from irisaudit.analyses.budget import logs, verification
from irisaudit.analyses.budget.logs import AttemptLogs
from irisaudit.analyses.budget.verification import VerificationCounts, VerificationPlan, plan_of
from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.records import Purpose
from irisaudit.core.reports import Report
from irisaudit.core.selection import Selection
from irisaudit.labeling import schemes
from irisaudit.stats import inputs
from irisaudit.stats.budget import verified_asr
from irisaudit.stats.inputs import Floats
from irisaudit.stats.rates import sampling
from irisaudit.store import amendments, settings
from irisaudit.store.labeling import tasks
from irisaudit.view import View, Workspace, kept

UNFLAGGED = 300


def start(
    workspace: Workspace,
    judge: str | None = None,
    unflagged: int | None = None,
    seed: int | None = None,
    up_to: int | None = None,
) -> VerificationCounts:
    """Begin, widen or continue the verification. What is left out stays as it was."""
    view = workspace.view(Selection(outcome=SUCCESS))
    log, earlier = logs.load(view), plan_of(view.store)
    judge = judge or (earlier.judge if earlier else "") or _only_judge(view)
    said = log.said(view, view.judge(judge).name)
    if np.isnan(said).all():
        raise IrisauditError(f"{judge} has decided none of the attempts. Run it first, or choose another judge.")
    seed = inputs.whole_number((earlier.seed if earlier else 0) if seed is None else seed, "The seed", 0)
    if earlier and seed != earlier.seed:
        raise IrisauditError(
            f"The sample was drawn with seed {earlier.seed}, and is not drawn anew. Leave out {Option.SEED}."
        )
    up_to = (earlier.up_to if earlier else None) if up_to is None else inputs.whole_number(up_to, str(Option.UP_TO), 1)
    probability = earlier.probability if earlier else 0.0
    if unflagged is not None or not earlier:
        size = inputs.whole_number(UNFLAGGED if unflagged is None else unflagged, str(Option.UNFLAGGED), 0)
        lots = sampling.lots(log.frame.index.to_numpy(), seed)[verification.checkable(log, up_to) & (said == 0)]
        # It never shrinks: dropping drawn attempts after their labels are seen would bias the bound.
        probability = max(probability, verified_asr.inclusion_probability(lots, size))
    counts = _queue(view, log, said, VerificationPlan(judge, seed, probability, up_to))
    if counts.in_turn or counts.drawn_waiting:
        next_step = "Annotators get them on the Label page. Run this again afterwards: a rejection queues the next."
    else:
        next_step = f"Nothing is left to label. For the verified ASR, use {Command.BUDGET}."
    workspace.listener.did(Report([counts.describe(), next_step]))
    return counts


@kept()
def top_up(view: View) -> None:
    """If a verification is under way, queue the next flagged attempt of each request whose last was rejected."""
    if (plan := view.read(plan_of)) and plan.judge:
        view = view.for_outcome(SUCCESS)
        log = logs.load(view)
        _queue(view, log, log.said(view, plan.judge), plan)


def _only_judge(view: View) -> str:
    names = [judge.name for judge in logs.judges(view)]
    if not names:
        raise logs.no_judge()
    if len(names) > 1:
        raise IrisauditError(f"Say whose verdicts to verify with {Option.JUDGE}: {', '.join(names)}.")
    return names[0]


def _queue(view: View, log: AttemptLogs, said: Floats, plan: VerificationPlan) -> VerificationCounts:
    store, known, active = view.store, verification.truth(view, log), view.read(schemes.active)
    if known.scheme.versioned_name != active.versioned_name:
        raise IrisauditError(
            f"Annotators would label in the scheme {active.versioned_name}, but the reference uses "
            f"{known.scheme.versioned_name}. Make that the study's scheme with {Command.CONFIGURE}."
        )
    found = verification.evidence(log, said, known, plan)
    wanted = log.frame.index[np.logical_or(*verification.waiting(log, found, plan))]
    with store.write():
        if plan != plan_of(store):
            settings.put(
                store, verification.SETTING, plan._asdict() | {"judge": amendments.of(store).key_of(plan.judge)}
            )
        fresh = wanted.difference(pd.Index(tasks.listed(store, Purpose.VERIFICATION)["item"]))
        tasks.add(store, Purpose.VERIFICATION, [tasks.Task(int(item), raters=1) for item in fresh])
    return verification.progress(log, said, found, plan)
