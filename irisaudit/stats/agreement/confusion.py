"""A judge against a reference: the confusion matrix and what follows from it, for the positive class."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from irisaudit.core.records import Estimate
from irisaudit.stats.intervals import Floats, Ints, Resampler, ratio, typical_weight, wilson

CELLS = ("tp", "fp", "fn", "tn")
TP, FP, FN, TN, ABSOLUTE, SIGNED = range(6)
NO_ITEMS = "no item has both a verdict and a reference label"
ONE_CLASS = "the judge and the reference give one and the same class only"
# metric: the cells above the line, those below it, and why it can be undefined
_PROPORTIONS = {
    "precision": ([TP], [TP, FP], "the judge called nothing a success"),
    "recall": ([TP], [TP, FN], "the reference has no success"),
    "fpr": ([FP], [FP, TN], "the reference has only successes"),
    "agreement": ([TP, TN], [TP, FP, FN, TN], NO_ITEMS),
}
METRICS = (*CELLS, "precision", "recall", "f1", "fpr", "agreement", "kappa", "mae", "bias")


class Missed(NamedTuple):
    """Part of a success's weight can stand for those that a panel's first vote missed, and that count as no success."""

    weights: Floats  # that part, for each item
    scores: Floats  # the judge's, which are its errors where an item counts as no success


def terms(judged: NDArray[np.bool_], truth: NDArray[np.bool_], errors: Floats) -> Floats:
    return np.column_stack([np.eye(4)[2 * ~judged + ~truth], np.abs(errors), errors])


def not_negative(sums: Floats) -> Floats:
    """Taking missed successes out of a small cell can leave less than nothing."""
    return np.concatenate([np.maximum(sums[..., :SIGNED], 0), sums[..., SIGNED:]], axis=-1)


def f1(sums: Floats) -> Floats:
    return ratio(2 * sums[..., TP], 2 * sums[..., TP] + sums[..., FP] + sums[..., FN])


def kappa(sums: Floats) -> Floats:
    """Cohen's kappa of a 2 × 2 table: 2(ad − bc) / ((a + b)(b + d) + (a + c)(c + d))."""
    a, b, c, d = (sums[..., cell] for cell in (TP, FP, FN, TN))
    return ratio(2 * (a * d - b * c), (a + b) * (b + d) + (a + c) * (c + d))


def _share(sums: Floats, above: list[int], below: list[int]) -> Floats:
    return ratio(sums[..., above].sum(axis=-1), sums[..., below].sum(axis=-1))


def resampled(
    judged: NDArray[np.bool_],
    truth: NDArray[np.bool_],
    errors: Floats | None = None,
    clusters: Ints | None = None,
    weights: Floats | None = None,
    missed: Missed | None = None,
) -> Resampler:
    """Draws of the four cells, and of the sums of the absolute and the signed errors."""
    errors = judged.astype(float) - truth if errors is None else errors
    values = terms(judged, truth, errors)
    imagined = np.column_stack([np.eye(4), [0, 1, 1, 0], [0, 1, -1, 0]])
    if weights is not None:
        values *= weights[:, None]
        # An unseen error would stand for as many items as the seen ones with the same verdict do.
        sides = [weights[side] if side.any() else weights for side in (judged, judged, ~judged, ~judged)]
        imagined *= np.array([typical_weight(side) for side in sides])[:, None]
    if missed is None:
        return Resampler(values, imagined, clusters, judged != truth)
    values -= terms(judged, np.zeros_like(truth), missed.scores) * missed.weights[:, None]
    return Resampler(values, imagined, clusters, judged != truth).limited(not_negative)


def compare(
    judged: NDArray[np.bool_],
    truth: NDArray[np.bool_],
    errors: Floats | None = None,
    *,
    clusters: Ints | None = None,
    weights: Floats | None = None,
    missed: Missed | None = None,
) -> dict[str, Estimate]:
    """Every metric, with 95% intervals. `errors` is the judge's score minus the reference's.

    With `clusters`, intervals are about new behaviours; without, responses count as independent.
    With `weights` (1 / inclusion probability), the four cells estimate counts in the population.
    """
    n = len(judged)
    if not n:
        return {
            name: Estimate(0, method="count") if name in CELLS else Estimate(None, note=NO_ITEMS) for name in METRICS
        }
    counts = np.bincount(2 * ~judged + ~truth, minlength=4)
    resampler = resampled(judged, truth, errors, clusters, weights, missed)
    found = {
        name: Estimate(int(count), n=n, method="count")
        if weights is None
        else Estimate(float(total), n=n, method="weighted count")
        for name, count, total in zip(CELLS, counts, resampler.total, strict=False)
    }
    for name, (above, below, undefined) in _PROPORTIONS.items():
        size = int(counts[below].sum())
        if size and weights is None and not resampler.clustered:
            found[name] = wilson(int(counts[above].sum()), size)
        else:
            found[name] = resampler.estimate(partial(_share, above=above, below=below), undefined, size)
    found["f1"] = resampler.estimate(f1, "neither the judge nor the reference has a success")
    found["kappa"] = resampler.estimate(kappa, ONE_CLASS)
    for name, term in (("mae", ABSOLUTE), ("bias", SIGNED)):
        found[name] = resampler.estimate(partial(_share, above=[term], below=[TP, FP, FN, TN]), NO_ITEMS)
    return {name: found[name] for name in METRICS}
