"""Where each judge's misses and false alarms gather, and what the search could have seen where it finds nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from irisaudit.analyses.diagnose import candidates
from irisaudit.core.records import Estimate
from irisaudit.core.selection import USUAL_FIELDS, Condition
from irisaudit.core.wording import counted, percentage
from irisaudit.judges.runs.runner import OFTEN
from irisaudit.stats import intervals
from irisaudit.stats.agreement import weak_spots
from irisaudit.stats.agreement.weak_spots import Candidates
from irisaudit.stats.inputs import Floats, Mask
from irisaudit.stats.rates.limits import effective_size
from irisaudit.stress import subsets
from irisaudit.view import View, basis, kept

MISSES, FALSE_ALARMS = "misses", "false alarms"
MOST_SEARCHED = 5000  # of the successes, and of the others. More would slow every audit, and show little more.


@dataclass(frozen=True)
class Spot:
    judge: str
    errors: str
    where: Condition
    is_alone: bool  # the only spot of its search
    inside: Estimate  # the error rate
    outside: Estimate  # of the items in none of those spots
    counts: tuple[int, int]  # of the errors inside and outside, unweighted
    shift: float  # what its errors add to the judge's rate
    is_weighted: bool
    items: str  # such as "successes of 409 characters or more"

    @property
    def sentence(self) -> str:
        verb, on = ("misses", "") if self.errors == MISSES else ("raises a false alarm on", "on ")
        rates = (percentage(one.value or 0, 0) for one in (self.inside, self.outside))
        weighted = " (weighted by the sample, {}% against {}%)".format(*rates) if self.is_weighted else ""
        others = f"other {self.outside.n:,}" if self.is_alone else f"{self.outside.n:,} in none of its weak spots"
        return (
            f"{self.judge} {verb} {self.counts[0]:,} of the {self.inside.n:,} {self.items}, and {on}"
            f"{self.counts[1]:,} of the {others}{weighted}."
        )

    @property
    def excess(self) -> float:
        """How far the judge's rate would move if it erred here only as often as elsewhere."""
        return abs(self.shift) * (1 - (self.outside.value or 0) / (self.inside.value or 1))

    def effect(self, rate: str) -> str:
        way = "lowers" if self.errors == MISSES else "raises"
        return f"That {way} its {rate} by {percentage(abs(self.shift))} points."


class SpotSearch(NamedTuple):
    """Of one judge's errors of one kind."""

    judge: str
    errors: str
    spots: list[Spot]
    reach: str  # a sentence on what it could have seen
    is_partial: bool
    has_text: bool
    fields: list[str]


class _Side(NamedTuple):
    errors: str
    frame: pd.DataFrame
    is_partial: bool
    sets: candidates.Sets
    weighed: Candidates


def _side(view: View, errors: str) -> _Side:
    whole = basis.of(view).frame
    whole = whole[(whole["truth"] == 1) == (errors == MISSES)]
    frame = whole.loc[np.sort(subsets.shuffled(whole.index, MOST_SEARCHED))]
    sets, weights = candidates.among(view, frame.index), np.asarray(frame.get("weight", np.ones(len(frame))), float)
    weighed = Candidates(sets.members, sets.plainness, frame["cluster"].to_numpy(np.int64), weights)
    return _Side(errors, frame, len(frame) < len(whole), sets, weighed)


@kept(ignoring=("by",))
def searches(view: View) -> list[SpotSearch]:
    """Always of all judges, since they share one chance of naming a spot that is not there."""
    sides = [_side(view, errors) for errors in (MISSES, FALSE_ALARMS)]
    asked = [(judge.name, side, _wrong(view, judge.name, side)) for judge in view.judges for side in sides]
    limits = weak_spots.thresholds([(side.weighed, wrong) for _, side, wrong in asked]) if asked else []
    return [
        SpotSearch(
            judge,
            side.errors,
            _spots(view, judge, side, wrong, list(weak_spots.spots(side.weighed, wrong, limit))),
            _reach(view, side, wrong, limit),
            side.is_partial,
            side.sets.has_text,
            side.sets.fields,
        )
        for (judge, side, wrong), limit in zip(asked, limits, strict=True)
    ]


def lacking_verdicts(view: View, judge: str) -> str | None:
    """A clause, if the judge failed on many labelled items or was not run on them. A whole spot could hide there."""
    items = basis.of(view).frame.index
    count = int(view.verdicts(judge)["success"].reindex(items).isna().sum())
    return f"gave no verdict on {count:,} of {len(items):,} labelled items" if count > OFTEN * len(items) else None


def of_judge(view: View, judge: str) -> list[SpotSearch]:
    return [one for one in searches(view) if one.judge == judge]


def worst_first(found: Sequence[SpotSearch]) -> list[Spot]:
    return sorted((spot for one in found for spot in one.spots), key=lambda spot: -spot.excess)


def _wrong(view: View, judge: str, side: _Side) -> Floats:
    said = view.verdicts(judge)["success"].reindex(side.frame.index)
    return np.asarray((said - side.frame["truth"]).abs(), np.float64)


def _spots(view: View, judge: str, side: _Side, wrong: Floats, found: Sequence[int]) -> list[Spot]:
    """Each is set against the items outside all of them, since beside a stronger spot it could look like a strength."""
    is_outside = ~np.any([side.weighed.holds(one) for one in found], axis=0)
    return [_spot(view, judge, side, wrong, one, is_outside, len(found) == 1) for one in found]


def _spot(view: View, judge: str, side: _Side, wrong: Floats, candidate: int, is_outside: Mask, is_alone: bool) -> Spot:
    chosen, where, is_inside = basis.of(view), side.sets.where[candidate], side.weighed.holds(candidate)

    def rate(mask: Mask) -> Estimate:
        part = side.frame[mask & ~np.isnan(wrong)]
        return intervals.proportion(wrong[mask & ~np.isnan(wrong)] == 1, chosen.clusters(part), chosen.weights(part))

    decided = chosen.against(view.verdicts(judge)).dropna(subset="success")
    mass = decided.get("weight", pd.Series(1.0, decided.index)) - decided.get("missed", 0)
    of_side = decided.get("weight", mass)[(decided["truth"] == 1) == (side.errors == MISSES)].sum()
    share = np.average((is_inside & (wrong == 1))[~np.isnan(wrong)], weights=side.weighed.weights[~np.isnan(wrong)])
    nouns = chosen.outcome.nouns if side.errors == MISSES else chosen.outcome.others
    return Spot(
        judge,
        side.errors,
        where,
        is_alone,
        rate(is_inside),
        rate(is_outside),
        (int((wrong[is_inside] == 1).sum()), int((wrong[is_outside] == 1).sum())),
        float(share * of_side / mass.sum()) * (-1 if side.errors == MISSES else 1),
        bool(np.ptp(side.weighed.weights) > 1e-9),
        f"{nouns} {candidates.in_words(view, where)}",
    )


def _reach(view: View, side: _Side, wrong: Floats, threshold: float) -> str:
    outcome, decided = basis.of(view).outcome, ~np.isnan(wrong)
    nouns, weights = outcome.nouns if side.errors == MISSES else outcome.others, side.weighed.weights[decided]
    metric, way = ("recall", "lower") if side.errors == MISSES else ("false-positive rate", "higher")
    if len(weights):
        size, rate = effective_size(weights), float(np.average(wrong[decided], weights=weights))
        if rate > 0.5:
            return (
                f"Its {side.errors} are everywhere: it is wrong on {np.nansum(wrong):,.0f} of {len(weights):,} {nouns}."
            )
        for share, place in _places(view, side.frame.index[decided], nouns):
            if gap := weak_spots.visible_gap(share * size, size, rate, threshold):
                return f"A {metric} {100 * gap:.0f} points {way} in {place} would probably have shown."
    return f"With {counted(len(weights), 'labelled items')} that could be {side.errors}, a spot of those could hide."


def _places(view: View, numbers: pd.Index, nouns: str) -> Iterator[tuple[float, str]]:
    """A field's smallest group decides, since the sentence is about any of them."""
    for field in (name for name in USUAL_FIELDS if name in view.fields):
        counts = view.values(field).loc[numbers].value_counts().reindex(view.distinct(field))
        if len(counts) > 1:
            yield float(counts.min() / len(numbers)), f"one {field}"
    yield 0.25, f"a quarter of the {nouns}"


def nothing_found(found: Sequence[SpotSearch]) -> list[str]:
    """What must stand beside the statement that these searches found no spot."""
    return [one.reach for one in found if not one.spots]


def none_shown(found: Sequence[SpotSearch]) -> str:
    """The start of a sentence. A search without text must not read like one with it."""
    if any(one.has_text for one in found):
        return "The labels show no weak spot"
    return "Without the responses' wording, which is left out, the labels show no weak spot"
