"""Settling a claim at planned looks, so that stopping early keeps the error below 5%.

Each look tests both sides of the bound at the same level, as in Pocock's design for a clinical trial.
"""

from math import hypot
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from irisaudit.core.errors import IrisauditError
from irisaudit.stats import inputs
from irisaudit.stats.inputs import Floats, Mask, totals
from irisaudit.stats.rates.domains import Domain, Labelled, attach_labels, checked_sample
from irisaudit.stats.rates.limits import far_reach
from irisaudit.stats.rates.sampling import Layout, Sample

LOOKS = 9  # from a sixteenth of the budget to all of it, each √2 times the one before
LEVEL = 0.005  # for each side of each look. benchmarks/claims.py measures what the looks come to together.
FIRST_LOOK = 20  # fewer labels settle next to nothing
Z = -float(ndtri(LEVEL))


class Limits(NamedTuple):
    value: float | None
    low: float
    high: float

    def side(self, bound: float) -> int:
        return -1 if self.high < bound else 1 if self.low > bound else 0


class Settlement(NamedTuple):
    """`side` is −1 if the rate is shown to be below the bound, 1 if above, and else 0. `n` labels were used."""

    side: int
    n: int
    value: float | None = None
    low: float = 0.0
    high: float = 1.0


def planned_looks(most: int) -> list[int]:
    """After how many labels the claim is tested."""
    sizes = (round(most * 2 ** (-step / 2)) for step in range(1, LOOKS))
    return sorted({most, *(size for size in sizes if size >= FIRST_LOOK)})


def _of_rate(data: Labelled, inside: Mask) -> tuple[Limits, tuple[float, float]]:
    domain = Domain(data, inside)
    if not domain.n or domain.is_too_early:
        return Limits(None, 0.0, 1.0), (0.5, 0.5)
    (least, most), value = domain.possible(), domain.value()
    lower, upper = (domain.limit(upper=is_upper, reach=far_reach) for is_upper in (False, True))
    low, high = (
        max(least, min(value, lower.centre - lower.sampling(Z))),
        min(most, max(value, upper.centre + upper.sampling(Z))),
    )
    return Limits(value, low, high), (float(np.clip(lower.centre, low, high)), float(np.clip(upper.centre, low, high)))


def limits_at_look(data: Labelled, first: Mask, second: Mask | None = None) -> Limits:
    """Of the rate in `first` or, with `second`, of the difference. A drawn item without a label counts against each."""
    a, (a_down, a_up) = _of_rate(data, first)
    if second is None:
        return a
    b, (b_down, b_up) = _of_rate(data, second)
    if a.value is None or b.value is None:
        return Limits(None, -1.0, 1.0)
    low, high = (
        a_down - b_up - hypot(a_down - a.low, b.high - b_up),
        a_up - b_down + hypot(a.high - a_up, b_down - b.low),
    )
    return Limits(a.value - b.value, low, high)


def expected_limits(layout: Layout, chances: Floats, first: Mask, second: Mask | None = None) -> Limits:
    """What a look would find if each stratum's labels came out at their `chances`."""
    share = layout.counts / totals(layout.strata)

    def of(inside: Mask) -> tuple[float, float, float]:
        sizes = totals(layout.strata[inside], size=len(share))
        rates, held = totals(layout.strata[inside], chances[inside], len(share)), sizes > 0
        sizes, rates, labels = sizes[held], rates[held] / sizes[held], np.maximum(sizes * share, 1)[held]
        down, up = (far_reach(sizes, labels, one, Z) / sizes.sum() for one in (1 - rates, rates))
        return float(rates @ sizes / sizes.sum()), down, up

    (a, a_down, a_up), (b, b_down, b_up) = of(first), (0.0, 0.0, 0.0) if second is None else of(second)
    return Limits(a - b, a - b - hypot(a_down, b_up), a - b + hypot(a_up, b_down))


def settle_claim(sample: Sample, labels: ArrayLike, bound: float) -> Settlement:
    """Whether the rate is below or above `bound`, from the first planned look that shows it.

    Draw the whole budget as `sample`, and label it in its order. `labels` are those so far. At a true rate equal to
    the bound, under 5% of samples end with a side, however often this is called on the way.
    """
    if not 0 < bound < 1:
        raise IrisauditError(f"bound is {bound}: give a rate between 0 and 1, such as 0.05.")
    given, everything = inputs.events(labels, None, "labels"), np.ones(checked_sample(sample).population, dtype=bool)
    if len(given) > sample.n:
        raise IrisauditError(f"labels has {len(given):,} values, and the sample {sample.n:,} items: give one for each.")
    so_far = int(np.flatnonzero(~np.isnan(given)).max(initial=-1)) + 1
    filled, found = np.r_[given, np.full(sample.n - len(given), np.nan)], Settlement(0, 0)
    for n in (n for n in planned_looks(sample.n) if n <= so_far):
        limits = limits_at_look(attach_labels(sample, filled, np.arange(sample.n) < n), everything)
        if (found := Settlement(limits.side(bound), n, *limits)).side:
            break
    return found
