"""How well a judge's score ranks and predicts the reference label.

All arguments have one value per labelled item. Items whose label or score is NaN are left out and counted
in the note. With `clusters`, intervals are about new behaviours.
"""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import expit, logit

from irisaudit.core.records import Estimate, joined
from irisaudit.core.wording import counted
from irisaudit.stats import inputs
from irisaudit.stats.inputs import Floats, Ints, totals
from irisaudit.stats.rates.limits import Z, effective_size, student, weighted_share

ONE_CLASS = "needs both a success and a non-success among the labels"
_MOST_UNITS = 2000  # more are pooled at random: pools are independent too, and the cost stops growing


@dataclass(frozen=True)
class Scored:
    """The items that have both a label and a score. Without clusters, each item is its own unit."""

    labels: Floats
    scores: Floats
    weights: Floats
    units: Ints
    dropped: int

    @classmethod
    def check(
        cls, labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None, clusters: ArrayLike | None
    ) -> "Scored":
        truth = inputs.events(labels, None, "labels")
        size = len(truth)
        score = inputs.unit_values(scores, size, "scores")
        units = np.arange(size) if clusters is None else inputs.cluster_codes(clusters, size)
        keep = ~np.isnan(truth + score)
        units = np.unique(units[keep], return_inverse=True)[1]
        return cls(truth[keep], score[keep], inputs.design_weights(weights, size)[keep], units, int((~keep).sum()))

    @property
    def both_classes(self) -> bool:
        return bool(0 < self.labels.sum() < len(self.labels))

    @property
    def unit_count(self) -> int:
        return int(self.units.max(initial=-1)) + 1

    def note(self, *more: str | None) -> str | None:
        left_out = f"leaves out {counted(self.dropped, 'items')} without a label or a score" if self.dropped else None
        return joined(left_out, *more)


@dataclass(frozen=True)
class RocCurve:
    """Rates when a score at or above each threshold is a success. The first threshold is infinite."""

    fpr: Floats
    tpr: Floats
    thresholds: Floats
    note: str | None = None

    def thinned(self) -> tuple[Floats, Floats]:
        """The rates to draw, without the points that lie within a thousandth of both neighbours."""
        moves = np.diff(np.floor((self.fpr + self.tpr) * 1000)) > 0
        keep = (np.r_[True, moves] | np.r_[moves, True])[: len(self.fpr)]
        return self.fpr[keep], self.tpr[keep]


@dataclass(frozen=True, slots=True)
class ReliabilityBin:
    """The items with `low` ≤ score < `high` (1 included in the last), and their `share` of the weight."""

    low: float
    high: float
    mean_score: float
    share: float
    rate: Estimate


def roc_curve(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
) -> RocCurve:
    """The weighted ROC curve, or an empty one with the reason. Clusters do not move it."""
    data = Scored.check(labels, scores, weights, clusters)
    if not data.both_classes:
        return RocCurve(np.empty(0), np.empty(0), np.empty(0), data.note(ONE_CLASS))
    from sklearn import metrics  # slow to load

    fpr, tpr, thresholds = metrics.roc_curve(data.labels, data.scores, sample_weight=data.weights)
    return RocCurve(fpr, tpr, thresholds, data.note())


def _auc_variance(data: Scored, area: float) -> float:
    """DeLong's variance, with each item's influence weighted and then summed within its unit."""
    level = np.unique(data.scores, return_inverse=True)[1]
    hit, miss = (data.weights * c / (data.weights @ c) for c in (data.labels, 1 - data.labels))
    hits_below, misses_below = ((np.cumsum(m) - m / 2)[level] for m in (totals(level, hit), totals(level, miss)))
    influence = totals(data.units, hit * (misses_below - area) + miss * (1 - hits_below - area))
    return float(influence @ influence) * data.unit_count / (data.unit_count - 1)


def _auc_floor(area: float, size: float, other: float) -> float:
    """The lower score limit under Hanley and McNeil's variance, as Newcombe (2006) made it symmetric."""

    def gap(a: float) -> float:
        growth = 1 + ((size + other) / 2 - 1) * ((1 - a) / (2 - a) + a / (1 + a))
        return area - a - Z * sqrt(a * (1 - a) * growth / (size * other))

    return float(brentq(gap, 0, min(area, 1 - 1e-12))) if area > 1e-12 else 0.0


def auc(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
) -> Estimate:
    """The chance that a success outscores a non-success, ties counting half.

    The interval spans two: DeLong's on the logit scale, which follows weights and clusters, and Newcombe's
    at Kish's sizes, which keeps its width when the scores separate the labels perfectly.
    """
    data = Scored.check(labels, scores, weights, clusters)
    n, method = len(data.labels), "delong-newcombe"
    if not data.both_classes:
        return Estimate(None, n=n, method=method, note=data.note(ONE_CLASS))
    from sklearn import metrics  # slow to load

    area = float(np.clip(metrics.roc_auc_score(data.labels, data.scores, sample_weight=data.weights), 0, 1))
    if data.unit_count < 2:
        return Estimate(area, n=n, method=method, note=data.note("no interval from one behaviour"))
    variance = _auc_variance(data, area)
    flat = variance < 1e-18
    # With no variation to show how alike a behaviour's items are, each behaviour counts once.
    unit = data.units if flat else np.arange(n)
    sizes = [effective_size(totals(unit, data.weights * (data.labels == y))) for y in (0, 1)]
    low, high = _auc_floor(area, *sizes), 1 - _auc_floor(1 - area, *sizes)
    if not flat:
        reach = student(data.unit_count) * sqrt(variance) / (area * (1 - area))
        low, high = min(low, float(expit(logit(area) - reach))), max(high, float(expit(logit(area) + reach)))
    return Estimate(area, low, high, n, method, data.note())


def _bin_of(scores: Floats, bins: int) -> Ints:
    # The nudge puts a score such as 0.29, whose product with 100 falls just short of 29, in its own bin.
    return np.minimum((scores * inputs.whole_number(bins, "bins", 1) + 1e-9).astype(np.int64), bins - 1)


def reliability_curve(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    bins: int = 10,
) -> list[ReliabilityBin]:
    """The weighted success rate in each occupied one of `bins` equal score ranges."""
    data = Scored.check(labels, scores, weights, clusters)
    where = _bin_of(data.scores, bins)
    curve = []
    for k in np.unique(where).tolist():
        here = where == k
        mass = data.weights[here]
        rate = weighted_share(data.labels[here], mass, data.units[here], "empty bin")
        mean, share = (
            float(np.average(data.scores[here], weights=mass)),
            float(mass.sum() / data.weights.sum()),
        )
        curve.append(ReliabilityBin(k / bins, (k + 1) / bins, mean, share, replace(rate, note=data.note(rate.note))))
    return curve


def ece(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    bins: int = 10,
    seed: int = 0,
) -> Estimate:
    """The expected calibration error, Σ share·|success rate − mean score| over the bins.

    Noise alone makes it positive, so a percentile interval would never reach 0. By the triangle inequality
    its error is at most the bins' summed absolute errors, and the interval is ± the 95th percentile of that
    sum over 1,000 resamples of units. It is conservative.
    """
    data = Scored.check(labels, scores, weights, clusters)
    where = _bin_of(data.scores, bins)
    n, count, method = len(where), data.unit_count, "bootstrap bound"
    if not n:
        return Estimate(None, method=method, note=data.note("no item has both a label and a score"))
    rng, units = np.random.default_rng(inputs.whole_number(seed, "seed", 0)), data.units
    effective = effective_size(totals(units, data.weights))
    if count > _MOST_UNITS:
        units, count = (rng.permutation(count) % _MOST_UNITS)[units], _MOST_UNITS
    gaps = totals(units * bins + where, data.weights * (data.labels - data.scores), count * bins)
    table, mass = gaps.reshape(count, bins), totals(units, data.weights)
    observed = table.sum(axis=0) / mass.sum()
    value = min(float(np.abs(observed).sum()), 1.0)
    if count < 2:
        return Estimate(value, n=n, method=method, note=data.note("no interval from one item or behaviour"))
    resamples = (totals(rng.integers(count, size=count), size=count) for _ in range(1000))
    errors = [np.abs(times @ table / (times @ mass) - observed).sum() for times in resamples]
    # Resampling cannot show an error of a kind that never occurred; the rule of three allows for one.
    reach = max(float(np.quantile(errors, 0.95)) * student(count) / Z, 3 / effective)
    return Estimate(value, max(value - reach, 0.0), min(value + reach, 1.0), n, method, data.note())
