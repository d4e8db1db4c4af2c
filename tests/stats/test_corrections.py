import numpy as np
import pytest

from irisaudit.stats.rates.corrections import ppi_plus_plus, precision_corrected, rogan_gladen
from irisaudit.stats.rates.sampling import Sample

# 100 flagged items and 900 others, with 50 of each labelled: 40 and 2 are successes.
VERDICTS = (np.arange(1000) < 100) * 1.0
SAMPLE = Sample(1 - VERDICTS.astype(int), np.r_[149:99:-1, 49:-1:-1])
LABELS = np.r_[np.arange(50) < 2, np.arange(50) < 40] * 1.0
METHODS = (precision_corrected, rogan_gladen, ppi_plus_plus)


@pytest.mark.parametrize(("method", "value"), list(zip(METHODS, (0.08, 0.116, 0.116), strict=True)))
def test_values_follow_the_design_weights(method, value):
    estimate = method(SAMPLE, LABELS, VERDICTS)
    assert estimate.low < estimate.value == pytest.approx(value)
    assert estimate.value < estimate.high


def test_values_on_a_simple_random_sample():
    sample = Sample.simple_random(1000, np.r_[0:20, 100:180])
    labels = np.r_[np.arange(20) < 18, np.arange(80) < 2]
    assert rogan_gladen(sample, labels, VERDICTS).value == pytest.approx((0.1 - 0.025) / (0.9 - 0.025))
    assert ppi_plus_plus(sample, labels, VERDICTS).value == pytest.approx(0.2 + 0.875 * (0.1 - 0.2))
    assert ppi_plus_plus(sample, labels, np.full(1000, 0.3)).value == pytest.approx(0.2)


@pytest.mark.parametrize("method", METHODS)
def test_missing_labels_widen_and_failures_are_counted(method):
    lost = np.arange(100) % 10 == 5
    full, partial = method(SAMPLE, LABELS, VERDICTS), method(SAMPLE, np.where(lost, np.nan, LABELS), VERDICTS)
    assert partial.low <= full.low < full.high <= partial.high
    assert "no label for 10" in partial.note
    assert "leaves out 7" in method(SAMPLE, LABELS, np.where(np.arange(1000) < 7, np.nan, VERDICTS)).note


@pytest.mark.parametrize("method", METHODS)
def test_no_value_without_labels_in_every_stratum(method):
    assert method(SAMPLE, np.full(100, np.nan), VERDICTS).value is None
    assert "not been reached" in method(SAMPLE, LABELS, VERDICTS, reached=np.arange(100) < 50).note
    assert method(SAMPLE, LABELS, VERDICTS, within=np.arange(1000) > 500).value is None


def test_degenerate_cases_say_so():
    assert "chance" in rogan_gladen(SAMPLE, LABELS, 1 - VERDICTS).note
    assert rogan_gladen(SAMPLE, np.zeros(100), VERDICTS).value is None
    assert precision_corrected(SAMPLE, LABELS, np.zeros(1000)).value is None
    assert ppi_plus_plus(SAMPLE, np.zeros(100), VERDICTS).low is None
