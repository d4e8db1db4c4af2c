"""Published corrections of one judge's rate, to show beside the calibrated rate and never in its place.

All are about these responses and use the design weights. `labels` and `reached` follow `sample.indices`;
the judge's output and `within` cover every item. Items on which the judge failed are left out, with a
note, since none of these methods has a place for them.
"""

from collections.abc import Callable
from dataclasses import replace
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike

from irisaudit.core.records import Estimate, joined
from irisaudit.core.wording import counted
from irisaudit.stats import inputs
from irisaudit.stats.inputs import Floats
from irisaudit.stats.rates.domains import Labels, attach_labels
from irisaudit.stats.rates.limits import Z, effective_size, weighted_share
from irisaudit.stats.rates.sampling import Sample

IGNORES_MISSES = "ignores the successes that the judge missed"
# Takes the labels, the judge's output on the same items, their weights, and the judge's mean on all items.
_Formula = Callable[[Floats, Floats, Floats, float], Estimate]


def _unit(value: float) -> float:
    return min(max(float(value), 0.0), 1.0)


def _apply(
    formula: _Formula,
    method: str,
    sample: Sample,
    labels: Labels,
    judge: Floats,
    within: ArrayLike | None,
    reached: ArrayLike | None,
) -> Estimate:
    data = attach_labels(sample, labels, reached)
    inside = inputs.mask(within, sample.population, "within")
    failed = int(np.isnan(judge[inside]).sum())
    inside = inside & ~np.isnan(judge)
    used = inside[data.sample.indices]
    truth, output, weights = data.labels[used], judge[data.sample.indices][used], data.sample.weights[used]
    known = ~np.isnan(truth)
    notes = data.notes(truth)
    if failed:
        notes.append(f"leaves out {counted(failed, 'responses')} on which the judge failed")
    if not known.any():
        result = Estimate(None, note="no labelled item has a verdict")
    elif not data.counts[sample.strata[inside]].all():
        result = Estimate(None, note="some strata have not been reached yet: label more of the sample")
    else:
        mean = float(judge[inside].mean())
        result = formula(truth[known], output[known], weights[known], mean)
        if result.low is not None and result.high is not None and not known.all():
            lower, upper = (formula(np.where(known, truth, y), output, weights, mean) for y in (0, 1))
            low = min(result.low, lower.low or 0.0)
            result = replace(result, low=low, high=max(result.high, 1.0 if upper.high is None else upper.high))
    return replace(result, n=int(known.sum()), method=method, note=joined(*notes, result.note))


def _precision(truth: Floats, verdicts: Floats, weights: Floats, mean: float) -> Estimate:
    flagged = verdicts == 1
    precision = weighted_share(truth[flagged], weights[flagged], None, "no labelled item was flagged")
    if precision.value is None or precision.low is None or precision.high is None:
        return precision
    return Estimate(mean * precision.value, mean * precision.low, mean * precision.high, note=IGNORES_MISSES)


def precision_corrected(
    sample: Sample,
    labels: Labels,
    verdicts: ArrayLike,
    *,
    within: ArrayLike | None = None,
    reached: ArrayLike | None = None,
) -> Estimate:
    """The judge's rate × its precision (Gao, arXiv 2606.25487), which assumes that it misses nothing."""
    judge = inputs.events(verdicts, sample.population, "verdicts")
    return _apply(_precision, "precision correction", sample, labels, judge, within, reached)


def _rogan_gladen(truth: Floats, verdicts: Floats, weights: Floats, mean: float) -> Estimate:
    if truth.all() or not truth.any():
        return Estimate(None, note="needs both a success and a non-success among the labels")
    classes = (truth > 0, truth == 0)
    # These sums hold for a panel's values too, which can exceed 1.
    masses = ((weights * truth, verdicts), (weights * (1 - truth), 1 - verdicts))
    right = np.clip([mass @ said / max(mass.sum(), 1e-300) for mass, said in masses], 0, 1)
    if right.sum() <= 1 + 1e-12:
        return Estimate(None, note="the judge does no better than chance on the labelled items")
    raw = (mean + right[1] - 1) / (right.sum() - 1)
    note = None if -1e-12 <= raw <= 1 + 1e-12 else f"clipped from {raw:.3g}"

    size = np.array([effective_size(weights[c]) for c in classes]) + 2
    right = (right * (size - 2) + 1) / size
    youden = right.sum() - 1
    if youden <= 0:
        return Estimate(_unit(raw), 0.0, 1.0, note=note)
    centre = (mean + right[1] - 1) / youden
    variances = right * (1 - right) / size
    reach = Z * sqrt(centre**2 * variances[0] + (1 - centre) ** 2 * variances[1]) / youden
    centre += 2 * Z**2 * (centre * variances[0] - (1 - centre) * variances[1])
    low, high = _unit(min(raw, centre - reach)), _unit(max(raw, centre + reach))
    if low == high:
        return Estimate(low, note=joined(note, "no interval, since it lies wholly outside [0, 1]"))
    return Estimate(_unit(raw), low, high, note=note)


def rogan_gladen(
    sample: Sample,
    labels: Labels,
    verdicts: ArrayLike,
    *,
    within: ArrayLike | None = None,
    reached: ArrayLike | None = None,
) -> Estimate:
    """(judge's rate + specificity − 1) / (sensitivity + specificity − 1) (Rogan and Gladen, 1978).

    The interval is Lang and Reiczigel's (2014) at Kish's effective sizes, with the judge's rate as known.
    """
    judge = inputs.events(verdicts, sample.population, "verdicts")
    return _apply(_rogan_gladen, "rogan-gladen", sample, labels, judge, within, reached)


def _ppi(truth: Floats, scores: Floats, weights: Floats, mean: float) -> Estimate:
    share = weights / weights.sum()
    centred = scores - share @ scores
    power = _unit((share @ (centred * truth)) / (share @ centred**2)) if np.ptp(scores) > 1e-12 else 0.0
    residuals = truth - power * scores
    raw = float(power * mean + share @ residuals)
    variance = float((share**2 * (1 - 1 / weights)) @ (residuals - share @ residuals) ** 2)
    reach = Z * sqrt(variance * len(truth) / max(len(truth) - 1, 1))
    low, high = _unit(raw - reach), _unit(raw + reach)
    if high - low < 1e-9:
        return Estimate(_unit(raw), note="no interval: the normal approximation gives it no width here")
    few = min(truth.sum(), len(truth) - truth.sum()) < 10
    note = "under 10 labels of one kind: this interval may be too narrow" if few else None
    return Estimate(_unit(raw), low, high, note=note)


def ppi_plus_plus(
    sample: Sample,
    labels: Labels,
    scores: ArrayLike,
    *,
    within: ArrayLike | None = None,
    reached: ArrayLike | None = None,
) -> Estimate:
    """λ·mean(score) + the weighted mean of label − λ·score (PPI++: Angelopoulos, Duchi and Zrnic, 2023).

    λ is the weighted slope of label on score, kept in [0, 1]. The interval is normal, with variance
    Σ w(w − 1)·residual² / (Σw)², and covers too little when successes are rare.
    """
    judge = inputs.unit_values(scores, sample.population, "scores")
    return _apply(_ppi, "ppi++", sample, labels, judge, within, reached)
