"""What a label budget will buy, and what it bought."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from irisaudit.core.records import Estimate
from irisaudit.stats.inputs import Floats, Mask, totals
from irisaudit.stats.rates.domains import Labels
from irisaudit.stats.rates.estimation import estimate_rate
from irisaudit.stats.rates.limits import reach
from irisaudit.stats.rates.sampling import Layout, Sample


@dataclass(frozen=True, slots=True)
class Forecast:
    """Widths (high − low) to expect from `n` labels, if the true rate is `assumed_rate`."""

    n: int
    width: float
    humans_alone: float
    assumed_rate: float


def _width(sizes: Floats, labels: Floats, rates: Floats) -> float:
    return (reach(sizes, labels, rates) + reach(sizes, labels, 1 - rates)) / float(sizes.sum())


def _plain_width(population: int, n: float, rate: float) -> float:
    return _width(np.array([float(population)]), np.array([float(n)]), np.array([rate]))


def expected_width(layout: Layout, chances: Floats, within: Mask | None = None) -> Forecast:
    """Forecast the interval for these responses, from their chances of a yes: for all, or the strata `within`."""
    strata, counts, _, _ = layout
    chosen = slice(None) if within is None else np.unique(strata[within])
    sizes = totals(strata)[chosen]
    rates = totals(strata, chances)[chosen] / sizes
    rate = float(rates @ sizes / sizes.sum())
    width = _width(sizes, np.maximum(counts[chosen], 1.0), rates)
    return Forecast(int(counts.sum()), width, _plain_width(int(sizes.sum()), max(counts[chosen].sum(), 1), rate), rate)


def labels_worth(
    sample: Sample, labels: Labels, *, within: ArrayLike | None = None, reached: ArrayLike | None = None
) -> Estimate:
    """How many simple random labels would give as narrow an interval for these responses.

    Both sides use the same interval and the same finite population, so a simple random sample is worth
    its own size, and nothing is worth more than a census.
    """
    from scipy.optimize import brentq  # slow to load, and every command loads this module

    estimate = estimate_rate(sample, labels, within=within, reached=reached)
    rate, low, high = estimate.value, estimate.low, estimate.high
    if rate is None or low is None or high is None:
        return Estimate(None, n=estimate.n, note=estimate.note)
    population = sample.population if within is None else int(np.sum(np.asarray(within)))

    @cache
    def surplus(scale: float) -> float:
        n = min(scale**-2, population)  # the width is nearly linear in 1 / √n, so the search takes few steps
        sizes, count = np.array([float(population)]), np.array([float(n)])
        # As in the estimate, a limit cannot pass what the labels themselves rule out.
        reaches = (min(reach(sizes, count, np.array([p])), (population - n) * (1 - p)) for p in (rate, 1 - rate))
        return sum(reaches) / population - (high - low)

    worth = 1.0 if surplus(1) <= 0 else float(brentq(surplus, (population + 1e-6) ** -0.5, 1, rtol=1e-5)) ** -2
    return Estimate(float(round(worth)), n=estimate.n, method="equal interval width", note=estimate.note)
