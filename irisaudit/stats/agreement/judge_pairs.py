"""Two judges against one reference, on the same items."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from irisaudit.core.records import Estimate
from irisaudit.stats.agreement import confusion
from irisaudit.stats.agreement.confusion import ABSOLUTE, CELLS, FN, FP, TP
from irisaudit.stats.inputs import Floats, Ints, Mask
from irisaudit.stats.intervals import DRAWS, Resampler, ratio, typical_weight

_TERMS = confusion.SIGNED + 1
_STATISTICS: dict[str, Callable[[Floats], Floats]] = {
    "recall": lambda sums: ratio(sums[..., TP], sums[..., TP] + sums[..., FN]),
    "precision": lambda sums: ratio(sums[..., TP], sums[..., TP] + sums[..., FP]),
    "f1": confusion.f1,
    "kappa": confusion.kappa,
    "mae": lambda sums: ratio(sums[..., ABSOLUTE], sums[..., : len(CELLS)].sum(axis=-1)),
}
METRICS = tuple(_STATISTICS)
LOWER_IS_BETTER = ("mae", "flip_rate")
SMALLEST_GAIN = 0.05  # a smaller difference is not worth the labels that it would take to show
_POWER = (1.96 + 0.84) / 1.96  # the half-widths from 0 at which a difference is found four times in five


class Said(NamedTuple):
    """A judge's verdicts and scores."""

    success: Mask
    score: Floats


class Gap(NamedTuple):
    first: float | None
    second: float | None
    difference: Estimate
    p: Estimate


def compare(
    first: Said,
    second: Said,
    reference: Said,
    *,
    clusters: Ints | None = None,
    weights: Floats | None = None,
    missed: Floats | None = None,
) -> dict[str, Gap]:
    """Each metric of the first judge minus that of the second. Every draw of the bootstrap weights both alike.

    `missed` is as in `confusion.Missed`. The p-value is twice the share of draws on the smaller side of 0.
    """
    truth, size = reference.success, len(reference.success)
    if not size:
        nothing = Estimate(None, note="no labelled item has a verdict from both")
        return dict.fromkeys(METRICS, Gap(None, None, nothing, nothing))
    weights = np.ones(size) if weights is None else weights

    def terms(judge: Said) -> Floats:
        values = confusion.terms(judge.success, truth, judge.score - reference.score) * weights[:, None]
        if missed is not None:
            values -= confusion.terms(judge.success, np.zeros_like(truth), judge.score) * missed[:, None]
        return values

    # The imagined items are those on which just one judge is right, so that equal judges still leave doubt.
    real, says = np.array([True, True, False, False]), np.array([True, False, True, False])
    imagined = np.hstack([confusion.terms(one, real, one.astype(float) - real) for one in (says, ~says)])
    values, differ = np.hstack([terms(first), terms(second)]), first.success != second.success
    resampler = Resampler(values, imagined * typical_weight(weights), clusters, differ)
    return {name: _gap(resampler, statistic) for name, statistic in _STATISTICS.items()}


def _of_side(statistic: Callable[[Floats], Floats], side: int, sums: Floats) -> Floats:
    return statistic(confusion.not_negative(sums[..., side * _TERMS : (side + 1) * _TERMS]))


def _gap(resampler: Resampler, statistic: Callable[[Floats], Floats]) -> Gap:
    first, second = (partial(_of_side, statistic, side) for side in (0, 1))
    undefined = "it is undefined for one of the judges"
    difference = resampler.estimate(lambda sums: first(sums) - second(sums), undefined)
    if difference.value is None:
        return Gap(None, None, difference, difference)
    draws = first(resampler.draws) - second(resampler.draws)
    p = min(1.0, 2 * max(min((draws <= 0).sum(), (draws >= 0).sum()), 1) / DRAWS)
    values = float(first(resampler.total)), float(second(resampler.total))
    return Gap(*values, difference, Estimate(float(p), n=resampler.n, method=resampler.method))


def is_better(metric: str, difference: Estimate) -> bool | None:
    """Whether the first judge is better. None if the interval holds 0."""
    if difference.low is None or difference.high is None or difference.low <= 0 <= difference.high:
        return None
    return (difference.low > 0) != (metric in LOWER_IS_BETTER)


def labels_needed(difference: Estimate) -> int | None:
    """About how many more items would show the difference that was seen, or SMALLEST_GAIN. None if it is no more."""
    if difference.value is None or difference.low is None or difference.high is None:
        return None
    reach, gain = _POWER * (difference.high - difference.low) / 2, max(abs(difference.value), SMALLEST_GAIN)
    more = math.ceil(difference.n * ((reach / gain) ** 2 - 1))
    return more if more > 0 else None
