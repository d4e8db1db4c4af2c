"""Choose a score threshold, and measure it on behaviours that had no say in the choice."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from irisaudit.core.records import Estimate
from irisaudit.stats import inputs
from irisaudit.stats.agreement.scores import ONE_CLASS, Scored
from irisaudit.stats.inputs import Floats, Mask
from irisaudit.stats.rates.limits import weighted_share


@dataclass(frozen=True, slots=True)
class CrossFit:
    """`threshold` is fitted on all labels, for use as score ≥ threshold. The metrics are out of fold."""

    threshold: Estimate
    precision: Estimate
    recall: Estimate
    f1: Estimate
    fpr: Estimate
    agreement: Estimate


def _best_threshold(labels: Floats, scores: Floats, weights: Floats) -> float:
    from sklearn.metrics import precision_recall_curve  # slow to load

    precision, recall, cuts = precision_recall_curve(labels, scores, sample_weight=weights)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
    cut = float(cuts[np.argmax(f1[:-1])])
    # Halfway to the next lower score, so that unseen scores in the gap are split evenly.
    below = scores[scores < cut]
    middle = (cut + float(below.max())) / 2 if len(below) else cut
    return middle if (below < middle).all() else cut


def _undefined(data: Scored, reason: str) -> CrossFit:
    nothing = Estimate(None, n=len(data.labels), note=data.note(reason))
    return CrossFit(nothing, nothing, nothing, nothing, nothing, nothing)


def cross_fit_threshold(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    folds: int = 5,
    seed: int = 0,
) -> CrossFit:
    """The threshold with the best weighted F1, scored by cross-fitting over whole behaviours.

    The intervals treat the out-of-fold verdicts as fixed, so they leave out the doubt about the threshold
    itself.
    """
    data = Scored.check(labels, scores, weights, clusters)
    folds = min(inputs.whole_number(folds, "folds", 2), data.unit_count)
    if not data.both_classes:
        return _undefined(data, ONE_CLASS)
    truth = data.labels == 1
    if min(len(np.unique(data.units[side])) for side in (truth, ~truth)) < 2:
        return _undefined(data, "needs successes, and non-successes, in at least two behaviours each")
    # Dealing out the behaviours with a success first leaves some in every training set.
    order = np.random.default_rng(inputs.whole_number(seed, "seed", 0)).permutation(data.unit_count)
    order = order[np.argsort(inputs.totals(data.units, truth)[order] == 0, kind="stable")]
    fold = (np.argsort(order) % folds)[data.units]
    cuts = [
        _best_threshold(data.labels[fold != k], data.scores[fold != k], data.weights[fold != k]) for k in range(folds)
    ]
    flagged = data.scores >= np.array(cuts)[fold]

    def share(hits: Mask, among: Mask) -> Estimate:
        result = weighted_share(
            hits[among].astype(float), data.weights[among], data.units[among], "nothing was flagged"
        )
        return replace(result, method="cross-fitted, korn-graubard", note=data.note(result.note))

    # F1 = 2J / (1 + J) rises with the proportion J = TP / (TP + FP + FN), so J's limits carry over.
    jaccard = share(truth & flagged, truth | flagged)
    value, low, high = (None if j is None else 2 * j / (1 + j) for j in (jaccard.value, jaccard.low, jaccard.high))
    best = _best_threshold(data.labels, data.scores, data.weights)
    return CrossFit(
        threshold=Estimate(best, n=len(truth), method="best weighted F1", note=data.note()),
        precision=share(truth, flagged),
        recall=share(flagged, truth),
        f1=replace(jaccard, value=value, low=low, high=high),
        fpr=share(flagged, ~truth),
        agreement=share(flagged == truth, np.ones_like(truth)),
    )
