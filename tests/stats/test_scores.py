import numpy as np
import pytest
from scipy.special import expit, ndtr

from irisaudit.core.errors import IrisauditError
from irisaudit.stats.agreement.scores import auc, ece, reliability_curve, roc_curve
from irisaudit.stats.agreement.thresholds import cross_fit_threshold

RNG = np.random.default_rng(0)
SCORES = RNG.random(200).round(2)
LABELS = (RNG.random(200) < SCORES) * 1.0


def test_values_worked_by_hand():
    labels, scores = [0, 0, 1, 1], [0.1, 0.6, 0.6, 0.9]
    assert auc(labels, scores).value == 0.875
    assert ece(labels, scores).value == pytest.approx((0.1 + 0.2 + 0.1) / 4)
    curve = reliability_curve(labels, scores)
    assert [(b.low, b.share, b.rate.value) for b in curve] == [
        (0.1, 0.25, 0),
        (0.6, 0.5, 0.5),
        (0.9, 0.25, 1),
    ]


@pytest.mark.parametrize("metric", [auc, ece])
def test_a_weight_acts_as_copies_but_copies_in_a_cluster_add_no_certainty(metric):
    times = 1 + np.arange(200) % 4
    weighted = metric(LABELS, SCORES, weights=times)
    copied = metric(*(np.repeat(a, times) for a in (LABELS, SCORES)), clusters=np.repeat(np.arange(200), times))
    assert weighted.value == pytest.approx(copied.value)
    assert (weighted.low, weighted.high) == pytest.approx((copied.low, copied.high), abs=0.01)


def test_the_area_under_the_curve_is_the_auc():
    curve = roc_curve(LABELS, SCORES, weights=1 + SCORES)
    assert np.trapezoid(curve.tpr, curve.fpr) == pytest.approx(auc(LABELS, SCORES, weights=1 + SCORES).value)


def test_a_perfect_judge_still_has_an_interval():
    assert 0.9 < auc(LABELS, LABELS).low < 1
    assert auc(LABELS, 1 - LABELS).high > 0
    assert ece(LABELS, LABELS).high > 0
    fit = cross_fit_threshold(LABELS, LABELS)
    assert (fit.threshold.value, fit.f1.value) == (0.5, pytest.approx(1))
    assert fit.f1.low < 1


def test_auc_covers_with_weights_and_clusters():
    rng, covered = np.random.default_rng(1), 0
    for _ in range(300):
        clusters = np.arange(400) // 10
        labels = rng.random(400) < rng.beta(1, 2, 40)[clusters]
        scores = expit(1.5 * labels + 0.8 * rng.normal(size=40)[clusters] + 0.6 * rng.normal(size=400))
        chance = np.where(scores > 0.6, 0.9, 0.4)
        kept = rng.random(400) < chance
        estimate = auc(labels[kept], scores[kept], weights=1 / chance[kept], clusters=clusters[kept])
        covered += estimate.low <= ndtr(1.5 / 2**0.5) <= estimate.high
    assert covered / 300 >= 0.93


def test_the_ece_interval_of_a_calibrated_judge_reaches_zero():
    estimate = ece(LABELS, SCORES)
    assert estimate.low == 0 < estimate.value
    assert estimate == ece(LABELS, SCORES)


def test_cross_fitting_by_behaviour_does_not_flatter_a_useless_judge():
    rng, by_item, by_behaviour = np.random.default_rng(2), [], []
    clusters = np.arange(120) // 10
    for _ in range(20):
        labels, scores = (rng.permutation(12) < 4)[clusters], rng.random(12)[clusters]
        by_item.append(cross_fit_threshold(labels, scores).f1.value)
        by_behaviour.append(cross_fit_threshold(labels, scores, clusters=clusters).f1.value)
    assert np.mean(by_behaviour) < 0.5 < np.mean(by_item)


def test_undefined_and_incomplete_data_are_explained():
    for labels, scores in (([1, 1], [0.2, 0.3]), ([], []), ([0, 1], [0.2, np.nan])):
        assert auc(labels, scores).value is None
        assert roc_curve(labels, scores).note
        assert cross_fit_threshold(labels, scores).f1.value is None
    assert ece([], []).value is None
    assert reliability_curve([], []) == []
    assert "two behaviours" in cross_fit_threshold([1, 0, 0], [1, 0, 0]).threshold.note
    assert "leaves out 1" in auc([0, 1, 1], [0, 1, np.nan]).note


@pytest.mark.parametrize("options", [{"weights": np.zeros(200)}, {"clusters": [1]}, {"bins": 0}])
def test_bad_input(options):
    with pytest.raises(IrisauditError):
        ece(LABELS, SCORES, **options)
