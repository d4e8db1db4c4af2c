"""95% intervals for statistics that are functions of sums over items.

The bootstrap here is Bayesian (Rubin, 1981): each behaviour gets a random Gamma(1) weight. A few imagined
behaviours with small weights stand for outcomes that were not seen. With one response per behaviour that is
exactly Jeffreys' interval, and unlike the plain bootstrap it never has zero width on a flawless sample.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from irisaudit.core.records import Estimate
from irisaudit.stats.rates.limits import Z

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Statistic = Callable[[Floats], Floats]  # from sums along the last axis, to a value or NaN

DRAWS = 2000
# Beyond this, behaviours are pooled at random. Pools are independent too, and the cost stops growing.
MOST_UNITS = 500
AT_ONCE = 64  # resamplers in one matrix product
PRIOR_ITEMS = 2.0  # the weight of all imagined behaviours together


@lru_cache(maxsize=2**14)
def wilson(successes: float, n: int) -> Estimate:
    value, centre = successes / n, (successes + Z**2 / 2) / (n + Z**2)
    reach = Z * sqrt(successes * (1 - value) + Z**2 / 4) / (n + Z**2)
    return Estimate(value, max(0.0, min(centre - reach, value)), min(1.0, max(centre + reach, value)), n, "wilson")


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """NaN where the denominator is zero, up to rounding."""
    undefined = np.full(np.broadcast(numerator, denominator).shape, np.nan)
    return np.asarray(np.divide(numerator, denominator, out=undefined, where=np.abs(denominator) > 1e-12))


@lru_cache(maxsize=16)
def _random_weights(count: int, imagined: int) -> tuple[Ints, Floats]:
    """Each of `count` behaviours' pool, and the weights of the pools and then of the imagined behaviours, by draw.

    The seed is fixed, so all problems of one size share these. Drawing them is most of a bootstrap's cost.
    """
    generator, pools = np.random.default_rng(0), min(count, MOST_UNITS)
    pool_of = generator.permutation(count) % pools if count > pools else np.arange(count)
    prior = generator.gamma(PRIOR_ITEMS / imagined, size=(DRAWS, imagined))
    return pool_of, np.hstack([generator.standard_exponential((DRAWS, pools)), prior]).T


class Resampler:
    """Draws of the column sums of `values` (items × terms), with whole `clusters` weighted together.

    `imagined` has a row of terms for each kind of item that could occur, scaled by its sampling weight.
    `wrong` marks the items with an error or disagreement: how those bunch sets the imagined behaviours' size.
    """

    def __init__(self, values: Floats, imagined: Floats, clusters: Ints | None, wrong: NDArray[np.bool_]) -> None:
        self.n = len(values)
        units, count = _numbered(clusters, self.n)
        self.clustered = count < self.n
        self.method = "behavior bootstrap" if self.clustered else "bootstrap"
        self.size = count, len(imagined)
        pools = _random_weights(*self.size)[0][units] if count > MOST_UNITS else units
        sums = np.array([np.bincount(pools, term) for term in values.T])
        self.total: Floats = sums.sum(axis=1)
        self.terms: Floats = np.hstack([sums, imagined.T * _bunching(wrong, units, count)])

    @cached_property
    def draws(self) -> Floats:
        return (self.terms @ _random_weights(*self.size)[1]).T

    def limited(self, limit: Callable[[Floats], Floats]) -> "Resampler":
        """Apply a function to the sums, in total and in every draw."""
        self.total, self.draws = limit(self.total), limit(self.draws)
        return self

    def estimate(self, statistic: Statistic, undefined: str, n: int | None = None) -> Estimate:
        (limits,) = _limits(statistic(self.draws)[None])
        return self.with_limits(float(statistic(self.total)), limits, undefined, n)

    def with_limits(self, value: float, limits: Sequence[float], undefined: str, n: int | None = None) -> Estimate:
        n = self.n if n is None else n
        if np.isnan(value):
            return Estimate(None, n=n, note=undefined)
        return Estimate(value, min(limits[0], value), max(limits[1], value), n, self.method)


def estimate_each(resamplers: Sequence[Resampler], statistic: Statistic, undefined: str) -> list[Estimate]:
    """`estimate` of each resampler. Those of one size are drawn in one matrix product, which is much faster."""
    places = defaultdict(list)
    for place, resampler in enumerate(resamplers):
        places[resampler.size].append(place)
    found = {}
    for size, alike in places.items():
        for start in range(0, len(alike), AT_ONCE):
            batch = {place: resamplers[place] for place in alike[start : start + AT_ONCE]}
            terms = np.stack([resampler.terms for resampler in batch.values()], axis=1)
            draws = (terms.reshape(-1, terms.shape[-1]) @ _random_weights(*size)[1]).reshape(len(terms), -1, DRAWS)
            values = statistic(np.array([resampler.total for resampler in batch.values()])).tolist()
            for place, value, limits in zip(batch, values, _limits(statistic(np.moveaxis(draws, 0, -1))), strict=True):
                found[place] = batch[place].with_limits(value, limits, undefined)
    return [found[place] for place in range(len(resamplers))]


def _limits(draws: Floats) -> list[list[float]]:
    """The 2.5% and 97.5% quantiles of each row, leaving out the draws in which the statistic is undefined."""
    ordered = np.sort(draws, axis=1)  # NaN sorts last
    last = np.maximum((~np.isnan(draws)).sum(axis=1, keepdims=True) - 1, 0)
    places = last * np.array([0.025, 0.975])
    below, above = (np.take_along_axis(ordered, end(places).astype(int), axis=1) for end in (np.floor, np.ceil))
    limits: list[list[float]] = (below + (above - below) * (places % 1)).tolist()
    return limits


def proportion(hits: NDArray[np.bool_], clusters: Ints | None = None, weights: Floats | None = None) -> Estimate:
    """The share of hits: Wilson's interval for independent, equally likely items, else the bootstrap."""
    if not len(hits):
        return Estimate(None, note="there are no items")
    if weights is None and _numbered(clusters, len(hits))[1] == len(hits):
        return wilson(int(hits.sum()), len(hits))
    return share_resampler(hits, clusters, weights).estimate(share_of_hits, "")


def share_resampler(hits: NDArray[np.bool_], clusters: Ints | None, weights: Floats | None = None) -> Resampler:
    weights = np.ones(len(hits)) if weights is None else weights
    values = np.column_stack([hits, ~hits]) * weights[:, None]
    # Each imagined outcome gets Jeffreys' weight of a half.
    imagined = np.array([[1.0, 0], [0, 1], [0, 0], [0, 0]]) * typical_weight(weights)
    return Resampler(values, imagined, clusters, hits)


def share_of_hits(sums: Floats) -> Floats:
    return ratio(sums[..., 0], sums.sum(axis=-1))


def typical_weight(weights: Floats) -> float:
    """The weight of the item that a random member of the population is represented by."""
    return float((weights**2).sum() / weights.sum())


def _bunching(marked: NDArray[np.bool_], units: Ints, count: int) -> float:
    """How many responses move as one: the design effect or, where few behaviours show it, a whole behaviour."""
    whole = len(marked) / count
    if whole == 1 or marked.all() or not marked.any():
        return whole
    residuals = marked - marked.mean()
    effect = np.clip((np.bincount(units, residuals) ** 2).sum() / (residuals**2).sum(), 1, whole)
    evidence = min(np.count_nonzero(np.bincount(units, side)) for side in (marked, ~marked))
    return float((evidence * effect + PRIOR_ITEMS * whole) / (evidence + PRIOR_ITEMS))


def numbered(clusters: Ints) -> Ints:
    """The clusters' ranks: the same order, numbered from 0 without gaps."""
    if clusters.max(initial=0) > 50 * len(clusters):
        return np.unique(clusters, return_inverse=True)[1]
    return np.asarray(
        (np.bincount(clusters) > 0).cumsum()[clusters] - 1
    )  # faster than sorting, where numbers are small


def _numbered(clusters: Ints | None, n: int) -> tuple[Ints, int]:
    units = np.arange(n) if clusters is None else numbered(clusters)
    return units, int(units.max(initial=-1)) + 1
