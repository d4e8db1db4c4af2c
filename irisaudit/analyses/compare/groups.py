"""Pairs of groups of items, by the labels or by one judge."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd

from irisaudit.analyses import unsampled
from irisaudit.analyses.compare.pairs import LEVEL, Pair, with_holm
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Estimate, Note, joined, noted, notes_of
from irisaudit.core.selection import About
from irisaudit.core.wording import counted
from irisaudit.report.section import sentence
from irisaudit.stats import paired
from irisaudit.stats.rates import estimation
from irisaudit.stats.rates.domains import attach_labels
from irisaudit.stats.rates.sampling import Sample
from irisaudit.view import View, design, kept, outcomes, reference
from irisaudit.view.design import Design, Origin

_RAW = "the judge's errors are not corrected, and can differ between the two"
_PER_ATTEMPT = "each attempt counts as a response, so this is no comparison at equal budgets"


@kept(ignoring=("by",))
def of_groups(view: View, field: str, values: tuple[str, ...], judge: str | None) -> tuple[str, list[Pair]]:
    """Whose word it is, and every pair of these values."""
    on = outcomes.chosen(view).metric
    if judge is not None:
        whose, outcome = view.judge(judge).title, view.verdicts(judge)["success"]
        if (decided := outcome.dropna().index).empty:
            raise IrisauditError(f"{whose} has no verdict on these items. Run it, or choose another judge.")
        lacking = len(view.items) - len(decided)
        notes = (_RAW, *([f"leaves out {counted(lacking, 'items')} without a verdict"] if lacking else []))
        plan = Design(Origin.CENSUS, decided, Sample.census(len(decided)), np.ones(len(decided), dtype=bool), notes)
    else:
        chosen = reference.of(view) if reference.offers(view) else reference.if_any(view)
        if chosen is None or (plan := design.of(view, chosen)).sample is None:
            problem = "There are no labels yet." if chosen is None else sentence(plan.caveats[0])
            raise IrisauditError(
                f"{problem} Draw a sample and label it, or compare on verdicts with {Option.JUDGE(...)}."
            )
        whose, outcome = chosen.title, chosen.items["success"]
        plan = replace(plan, caveats=(*plan.caveats, *chosen.caveats(ties_left_out=False)))
    if view.has_attempts:
        plan = replace(plan, caveats=(*plan.caveats, _PER_ATTEMPT))
    # Items outside the filter stay in the population, with no group.
    frame = pd.DataFrame({"cluster": view.behaviours(plan.population)}, plan.population)
    frame = frame.assign(group=view.values(field), outcome=outcome)
    if other := {"attack": "target", "target": "attack"}.get(field):
        frame["other"] = view.values(other).cat.codes
    is_new = view.selection.about is About.BEHAVIORS
    pairs = [_conditions(plan, frame, a, b, on, other, is_new) for a, b in itertools.combinations(values, 2)]
    pairs = [replace(pair, is_by_labels=judge is None) for pair in pairs]
    for value in values if judge is None and any(pair.difference.value is None for pair in pairs) else ():
        if why := unsampled.note(view, view.items.index[view.values(field) == value], plan.population):
            unknown = Estimate(None, note=Note(f"in {value}, {why.fact}", why.kind, why.advice))
            pairs = [
                replace(pair, difference=unknown, p=unknown, ratio=unknown)
                if value in (pair.first, pair.second)
                else pair
                for pair in pairs
            ]
    return f"By {field}, according to {whose}.", with_holm(pairs)


def _conditions(
    plan: Design, frame: pd.DataFrame, first: str, second: str, of: str, other: str | None, about_new: bool
) -> Pair:
    assert plan.sample is not None
    sides = [(frame["group"] == value).to_numpy() for value in (first, second)]
    clusters, notes = frame["cluster"].to_numpy(), []
    shared = np.isin(clusters, np.intersect1d(clusters[sides[0]], clusters[sides[1]]))
    if shared.any():
        if ((sides[0] | sides[1]) & ~shared).any():
            notes.append("behaviours that only one of the two has are left out")
        sides = [side & shared for side in sides]
    if other and set(frame["other"][sides[0]].unique()) != set(frame["other"][sides[1]].unique()):
        notes.append(f"the two do not have the same {other}s, which may explain a difference")
    data = attach_labels(plan.sample, plan.successes(frame["outcome"]), plan.reached)
    found = estimation.Difference(
        data, sides[0], sides[1], np.unique(clusters, return_inverse=True)[1] if about_new else None
    )
    gap = found.estimate
    # Where there is a test, it decides, and the interval's own verdict could contradict it.
    gap = replace(gap, note=joined(*(note for note in notes_of(gap) if note != estimation.NOT_APART)))
    if plan.is_sampled or not about_new:
        p = found.test()
    elif not shared.any():
        p = Estimate(
            None, note="no behaviour is in both, so the interval decides, with no correction for multiple pairs"
        )
    else:
        a, b = (frame[side].groupby("cluster")["outcome"].mean() for side in sides)
        p = paired.sign_flip_test((b - a).to_numpy())
        if p.value is not None and p.value < LEVEL and (a - b).mean() * (gap.value or 0) < 0:
            p = Estimate(None, n=p.n, note="the order reverses when each behaviour counts once, so there is no test")
            gap = replace(gap, low=None, high=None)
    ratios = (found.ratio(inverse=is_inverse) for is_inverse in (False, True))
    ratio, inverse = (
        noted(one if gap.low is not None else replace(one, low=None, high=None), *notes, *plan.caveats)
        for one in ratios
    )
    return Pair(
        first, second, of, noted(gap, *notes, *plan.caveats), noted(p, *plan.caveats), ratio=ratio, inverse=inverse
    )
