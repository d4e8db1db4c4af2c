"""95% confidence limits for rates from stratified, weighted and clustered data."""

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri, stdtrit

from irisaudit.core.records import Estimate
from irisaudit.stats.inputs import Floats, Ints, totals

Z = float(ndtri(0.975))
# In labels: half of Yates's correction. With an eighth, a single stratum's exact coverage dips below 92%
# where three successes are expected.
_CONTINUITY = 1 / 4
_GRID = np.linspace(0, 1, 48)
# A posterior's variance divides by n + 1, which runs low over many small strata, and the unbiased one by n − 1.
_SPARE_LABELS = 0.3
_STEEPNESS = 6  # of the change from Jeffreys's limit to the score test's. Both were set on benchmarks/calibration.py.


def _tilt(rate: Floats, pull: Floats) -> Floats:
    """The root in [0, 1] of p − rate = pull·p(1 − p), in forms that do not cancel."""
    root = np.sqrt((1 - pull) ** 2 + 4 * pull * rate)
    return np.where(pull < 1, 2 * rate / np.maximum(1 - pull + root, 1e-300), (pull - 1 + root) / (2 * pull))


def _half_label(room: Floats) -> Floats:
    """Shared among the strata by how far it would move their total. So a thin stratum of all successes is doubted."""
    return np.asarray((room + 1e-9) / (room + 1e-9).sum() / 2)


def reach(sizes: Floats, labels: Floats, rates: Floats, z: float = Z) -> float:
    """How many successes more than Σ size·rate the strata may hold. Pass 1 − rates for how many fewer.

    Where unlike strata share the doubt, their sum is smooth, and Jeffreys's limit covers as it should: half a success
    and half a failure are shared among the strata, and a beta distribution gets the posterior's mean and variance.
    Where one stratum or one rare outcome holds the doubt, the sum moves in steps, and that limit covers as little
    as 90%. The wider limit of the score test then takes over.
    """
    partial = labels < sizes
    if not partial.any():
        return 0.0
    sizes, labels, rates = sizes[partial], labels[partial], np.clip(rates[partial], 0, 1)
    rest = sizes - labels
    hit, miss = (_half_label(rest / labels * room) for room in (1 - rates, rates))
    counts = labels + hit + miss
    means = (labels * rates + hit) / counts
    parts = rest * means * (1 - means) * (counts + rest) / (counts + _SPARE_LABELS)
    mean, shares = rest @ means / rest.sum(), parts / max(parts.sum(), 1e-300)
    size = max(mean * (1 - mean) * rest.sum() ** 2 / max(parts.sum(), 1e-300) - 1, 0.01)
    jeffreys = max(rest.sum() * (1 - betaincinv((1 - mean) * size, mean * size, ndtr(-z))) - rest @ rates, 0)
    coarseness = max(shares.max(), abs(shares @ (1 - 2 * means))) ** _STEEPNESS
    return float(jeffreys + coarseness * (_score_reach(sizes, labels, rates, z) - jeffreys))


def far_reach(sizes: Floats, labels: Floats, rates: Floats, z: float) -> float:
    """For a level far beyond 95%, at which `reach` alone is too short."""
    partial = labels < sizes
    if not partial.any():
        return 0.0
    return max(
        reach(sizes, labels, rates, z), _score_reach(sizes[partial], labels[partial], np.clip(rates[partial], 0, 1), z)
    )


def _score_reach(sizes: Floats, labels: Floats, rates: Floats, z: float) -> float:
    """Inverts the score test for a weighted sum of proportions. A total T is kept while

        T − T̂ ≤ z·√V − (z² − 1)·μ₃ / 6V + continuity,

    with the variance V and third moment μ₃ of sampling without replacement, both taken at the most
    likely stratum rates that add up to T. So a stratum in which no success was seen still adds doubt,
    and cutting it into many does not multiply that doubt. The μ₃ term is Cornish and Fisher's.
    """
    weight = sizes / labels
    low, high = -25.0, 25.0  # the logarithm of the Lagrange multiplier
    for _ in range(6):
        grid = low + (high - low) * _GRID
        tilted = _tilt(rates, np.exp(grid)[:, None] * (weight - 1) / (weight - 1).max())
        spread = np.maximum(tilted * (1 - tilted), 0)
        # p̂(1 − p̂) runs low by 1 / n, which adds up over many small strata.
        bias = np.minimum(spread, rates * (1 - rates)) / np.maximum(labels - 1, 1)
        parts = sizes * (weight - 1) * (spread * sizes / np.maximum(sizes - 1, 1) + bias)
        variance = np.maximum(parts.sum(axis=1), 1e-300)
        skew = (z**2 - 1) / 6 * (parts * (weight - 2) * (1 - 2 * tilted)).sum(axis=1) / variance
        normal = z * np.sqrt(variance)
        # The expansion fails where the variance vanishes, so it may take at most half the margin.
        margin = np.maximum(normal - skew, normal / 2) + _CONTINUITY * (parts @ weight) / variance
        excess = (tilted - rates) @ sizes
        kept = np.flatnonzero(excess <= margin + 1e-12 * sizes.sum())
        edge = min(int(kept[-1]) if len(kept) else 0, len(grid) - 2)
        low, high = grid[edge], grid[edge + 1]
    return max(float(excess[edge + 1]), 0.0)


def student(clusters: int, z: float = Z) -> float:
    return -float(stdtrit(clusters - 1, ndtr(-z)))


def beta_limits(rate: float, effective: float, z: float = Z) -> tuple[float, float]:
    """Clopper and Pearson's limits at an effective sample size, as Korn and Graubard use them."""
    hits, misses = rate * effective, (1 - rate) * effective
    low = float(betaincinv(hits, misses + 1, ndtr(-z))) if hits > 1e-9 else 0.0
    high = 1 - float(betaincinv(misses, hits + 1, ndtr(-z))) if misses > 1e-9 else 1.0
    return min(low, rate), max(high, rate)


def effective_size(weights: Floats) -> float:
    """Kish's (Σw)² / Σw²."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def cluster_size(rate: float, variance: float, mass: Floats, z: float = Z) -> float:
    """How many independent items would give a `rate` this `variance`, for clusters of the given weight.

    Few successes say little about how they cluster, so half a cluster of perfectly alike items joins the
    evidence. With no success at all, the answer is thus the number of clusters.
    """
    share = 1 / effective_size(mass)
    size = (rate * (1 - rate) + share / 2) / (variance + share**2 / 2)
    return size * (z / student(len(mass), z)) ** 2


def weighted_share(hits: Floats, weights: Floats, clusters: Ints | None, undefined: str) -> Estimate:
    """A weighted proportion with Korn and Graubard's interval, ignoring any gain from strata."""
    if not len(hits):
        return Estimate(None, note=undefined)
    weights = weights / weights.sum()
    rate = float(np.clip(weights @ hits, 0, 1))
    unit = np.arange(len(hits)) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    mass = totals(unit, weights)
    if len(mass) < 2:
        return Estimate(rate, 0.0, 1.0, len(hits), "korn-graubard", "one item or behaviour bounds nothing")
    variance = float((totals(unit, weights * (hits - rate)) ** 2).sum()) * len(mass) / (len(mass) - 1)
    size = min(cluster_size(rate, variance, mass), effective_size(weights))
    return Estimate(rate, *beta_limits(rate, size), len(hits), "korn-graubard")
