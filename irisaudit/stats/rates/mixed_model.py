"""A logistic regression with random effects, whose posterior is approximated by normal distributions.

The normal is the variational one (Opper and Archambeau, 2009) and not Laplace's, which overstates a rare outcome: its
predictions for the labelled items add up to their labels. Every item has exactly one of the many `own` effects, so
those are eliminated from each Newton step, and the work grows only with the square of the shared terms.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from irisaudit.stats.inputs import Floats, Ints, Mask, totals

# Standard deviations of effects on the log odds, with their prior chances.
SCALES = {0.3: 0.35, 0.8: 0.35, 2.0: 0.3}
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
_MOST_STEPS = 60


class Observations(NamedTuple):
    terms: Floats  # items × shared terms
    own: Ints  # each item's own effect
    successes: Floats
    trials: Floats


class Posterior(NamedTuple):
    """Given the shared terms, the own effects are independent."""

    shared: Floats
    covariance: Floats  # of the shared terms
    own: Floats
    own_variance: Floats
    coupling: Floats  # own effects × shared terms: by how much each falls as a term rises
    precision: Floats  # of the shared terms before any label
    own_scale: float
    evidence: float

    def draw_shared(self, count: int, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((len(self.shared), count))
        return np.asarray(self.shared[:, None] + np.linalg.cholesky(self.covariance) @ noise)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Draws of the shared terms and of the own effects, a column each."""
        shared = self.draw_shared(count, rng)
        noise = np.sqrt(self.own_variance)[:, None] * rng.standard_normal((len(self.own), count))
        return shared, self.own[:, None] - self.coupling @ (shared - self.shared[:, None]) + noise


def fit(data: Observations, prior_sd: Floats, scale_of: Ints, own_effects: int) -> list[tuple[float, Posterior]]:
    """A posterior for each combination of scales, with its probability.

    A shared term has the standard deviation `prior_sd` or, where `scale_of` is not −1, the scale with that number.
    """
    posteriors, weights, start = [], [], None
    for *scales, own_scale in _in_small_steps(int(scale_of.max()) + 2):
        precision = np.where(scale_of < 0, prior_sd, np.array([*scales, 1.0])[scale_of]) ** -2
        start = _fit_one(data, precision, own_scale, own_effects, start)
        posteriors.append(start)
        weights.append(start.evidence + sum(np.log(SCALES[scale]) for scale in (*scales, own_scale)))
    return list(zip(softmax(weights), posteriors, strict=True))


def without(data: Observations, found: Posterior, left_out: Mask) -> Posterior:
    """The posterior at the same scales, had some items no label."""
    rest = Observations._make(part[~left_out] for part in data)
    return _fit_one(rest, found.precision, found.own_scale, len(found.own), found)


def _in_small_steps(count: int) -> Iterator[Sequence[float]]:
    """Every combination, each close to the last, whose fit is then a good start."""
    for number, others in enumerate(itertools.product(SCALES, repeat=count - 1)):
        yield from ((*others, scale) for scale in sorted(SCALES, reverse=number % 2 == 1))


def _moments(data: Observations, found: Posterior) -> tuple[Floats, Floats]:
    """The mean and variance of each item's log odds."""
    loadings = data.terms - found.coupling[data.own]
    variance = ((loadings @ found.covariance) * loadings).sum(axis=1) + found.own_variance[data.own]
    return data.terms @ found.shared + found.own[data.own], variance


def _fit_one(data: Observations, precision: Floats, own_scale: float, count: int, start: Posterior | None) -> Posterior:
    from scipy.sparse import csr_array  # slow to load

    terms, size = data.terms, len(data.own)
    members = csr_array((np.ones(size), (data.own, np.arange(size))), (count, size))
    shared, own = (start.shared, start.own) if start else (np.zeros(len(precision)), np.zeros(count))
    mean, variance = _moments(data, start) if start else (np.zeros(size), np.zeros(size))
    for _ in range(_MOST_STEPS):
        chances = expit(mean[:, None] + np.sqrt(variance)[:, None] * _NODES)
        residuals = data.successes - data.trials * (chances @ _WEIGHTS)
        curvature = data.trials * ((chances * (1 - chances)) @ _WEIGHTS)
        own_variance = 1 / (totals(data.own, curvature, count) + own_scale**-2)
        crossed = members @ (terms * curvature[:, None])
        coupling = crossed * own_variance[:, None]
        covariance = np.linalg.inv((terms.T * curvature) @ terms + np.diag(precision) - crossed.T @ coupling)
        own_slope = totals(data.own, residuals, count) - own / own_scale**2
        step = covariance @ (terms.T @ residuals - precision * shared - coupling.T @ own_slope)
        own_step = own_variance * own_slope - coupling @ step
        # Where labels are all alike, full steps overshoot, and mean and variance chase each other.
        moved = np.abs(terms @ step + own_step[data.own]).max(initial=0)
        damping = 0.8 / max(moved / 2, 1)
        shared, own = shared + damping * step, own + damping * own_step
        found = Posterior(shared, covariance, own, own_variance, coupling, precision, own_scale, 0.0)
        mean, wanted = _moments(data, found)
        if moved < 0.02 and (np.abs(wanted - variance) < 0.05 * wanted).all():
            break
        variance = variance + 0.7 * (wanted - variance)
    softplus = np.logaddexp(0, mean[:, None] + np.sqrt(variance)[:, None] * _NODES) @ _WEIGHTS
    own_squares = own**2 + own_variance + ((coupling @ covariance) * coupling).sum(axis=1)
    squares = precision @ (shared**2 + np.diag(covariance)) + own_squares.sum() / own_scale**2
    volume = np.linalg.slogdet(covariance)[1] + np.log(precision).sum() + np.log(own_variance / own_scale**2).sum()
    return found._replace(evidence=float(data.successes @ mean - data.trials @ softplus + (volume - squares) / 2))
