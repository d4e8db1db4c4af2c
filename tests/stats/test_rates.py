import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irisaudit.core.errors import IrisauditError
from irisaudit.stats.rates.estimation import estimate_difference, estimate_rate, estimate_rates
from irisaudit.stats.rates.planning import expected_width, labels_worth
from irisaudit.stats.rates.sampling import Sample, draw_sample, lay_out
from irisaudit.stats.rates.strata import forecast_chances

RNG = np.random.default_rng(0)
SCORES = RNG.choice([0, 0.5, 1], 2000, p=[0.7, 0.1, 0.2])
TRUTH = (RNG.random(2000) < 0.05 + 0.9 * SCORES) * 1.0
SAMPLE = draw_sample(SCORES, 200)
LABELS = TRUTH[SAMPLE.indices]
EVEN = np.arange(2000) % 2 == 0


def width(estimate):
    return estimate.high - estimate.low


def test_the_value_is_the_weighted_mean():
    estimate = estimate_rate(SAMPLE, LABELS)
    assert estimate.value == pytest.approx(np.average(LABELS, weights=SAMPLE.weights))
    assert (estimate.n, estimate.method, estimate.note) == (200, "stratified score, these responses", None)


def test_with_many_labels_the_interval_is_the_textbook_one():
    scores, truth = np.tile(SCORES, 20), np.tile(TRUTH, 20)
    sample = draw_sample(scores, 10_000)
    sizes, counts = sample.sizes, sample.counts
    rates = np.bincount(sample.strata[sample.indices], truth[sample.indices]) / counts
    error = np.sqrt((sizes**2 * (1 - counts / sizes) * rates * (1 - rates) / (counts - 1)).sum()) / 40_000
    assert width(estimate_rate(sample, truth[sample.indices])) == pytest.approx(3.92 * error, rel=0.01)


def test_a_census_is_exact_for_these_responses_but_not_for_new_behaviours():
    exact = estimate_rate(Sample.census(2000), TRUTH)
    assert exact.low == exact.value == exact.high == pytest.approx(TRUTH.mean())
    assert exact.method == "census, these responses"
    assert "exact" in exact.note
    new = estimate_rate(Sample.census(2000), TRUTH, clusters=np.arange(2000) // 10)
    assert new.low < exact.value < new.high
    assert new.method == "census, new behaviours"


def test_copies_of_a_response_add_no_knowledge_of_new_behaviours():
    once = estimate_rate(Sample.census(100), TRUTH[:100], clusters=np.arange(100))
    copied = estimate_rate(Sample.census(2000), np.repeat(TRUTH[:100], 20), clusters=np.arange(2000) // 20)
    assert width(copied) == pytest.approx(width(once), rel=0.01)


def test_missing_labels_give_worst_case_bounds():
    census = estimate_rate(Sample.census(10), [1, 1, 0, 0, 0, 0, 0, 0, np.nan, np.nan])
    assert (census.low, census.value, census.high) == pytest.approx((0.2, 0.25, 0.4))
    assert "no label for 2 of 10" in census.note
    lost = np.arange(200) % 20 == 0
    estimate = estimate_rate(SAMPLE, np.where(lost, np.nan, LABELS))
    assert estimate.low == pytest.approx(estimate_rate(SAMPLE, np.where(lost, 0, LABELS)).low)
    assert estimate.high == pytest.approx(estimate_rate(SAMPLE, np.where(lost, 1, LABELS)).high)


def test_an_unfinished_sample_is_interim_and_ignores_what_was_not_reached():
    reached = np.arange(200) < 80
    estimate = estimate_rate(SAMPLE, np.where(reached, LABELS, np.nan), reached=reached)
    assert estimate.note == "interim: 80 of 200 drawn items reached"
    assert estimate.high == estimate_rate(SAMPLE.subset(reached), LABELS[:80]).high
    assert estimate_rate(SAMPLE, LABELS, reached=np.arange(200) < 2).value is None


def test_the_start_of_an_unshuffled_census_is_not_taken_for_a_random_sample():
    estimate = estimate_rate(Sample.census(100), np.arange(100) >= 50, reached=np.arange(100) < 50)
    assert (estimate.low, estimate.high) == (0, 0.5)


def test_groups_are_corrected_apart_so_a_biased_judge_cannot_reverse_them():
    flagged = np.arange(2000) % 10 < np.where(EVEN, 8, 4)
    truth = flagged & (~EVEN | (np.arange(2000) % 10 == 0))
    groups = np.where(EVEN, "loud", "quiet")
    sample = draw_sample(flagged, 400)
    rates = estimate_rates(sample, truth[sample.indices], groups)
    assert rates["loud"].high < rates["quiet"].low
    assert rates["loud"] == estimate_rate(sample, truth[sample.indices], within=EVEN)
    assert rates["loud"] == estimate_rate(sample, truth[sample.indices], groups=groups, group="loud")
    difference = estimate_difference(sample, truth[sample.indices], EVEN, ~EVEN)
    assert difference.low < -0.2 < difference.high < 0


def test_items_without_a_group_form_one():
    rates = estimate_rates(Sample.census(4), [1, 0, 1, 1], ["a", None, np.nan, 1])
    assert {name: rate.value for name, rate in rates.items()} == {"a": 1, 1: 1, None: 0.5}


def test_undefined_rates_say_why():
    undrawn = ~np.isin(np.arange(2000), SAMPLE.indices)
    for estimate in (
        estimate_rate(SAMPLE, np.full(200, np.nan)),
        estimate_rate(SAMPLE, LABELS, reached=np.zeros(200, bool)),
        estimate_rate(SAMPLE, LABELS, within=undrawn),
        estimate_rate(SAMPLE, LABELS, within=np.zeros(2000, bool)),
        estimate_difference(SAMPLE, LABELS, undrawn, ~undrawn),
        labels_worth(SAMPLE, LABELS, within=undrawn),
    ):
        assert estimate.value is None
        assert estimate.note
    assert estimate_rate(SAMPLE, LABELS, clusters=np.zeros(2000)).low is None


def test_shared_behaviours_narrow_a_difference():
    truth, census = np.repeat(TRUTH[:100], 20), Sample.census(2000)
    shared = estimate_difference(census, truth, EVEN, ~EVEN, clusters=np.arange(2000) // 20)
    apart = estimate_difference(census, truth, EVEN, ~EVEN, clusters=np.arange(2000) // 20 * 2 + EVEN)
    assert 0 < width(shared) < width(apart) / 2
    assert "cannot tell" in shared.note


@settings(derandomize=True, max_examples=120, deadline=None)
@given(st.integers(2, 150), st.floats(0, 1), st.floats(0, 1), st.booleans(), st.integers(0, 999))
def test_intervals_are_ordered_have_width_and_mirror(size, fraction, rate, clustered, seed):
    rng = np.random.default_rng(seed)
    n = 1 + int(fraction * (size - 1))
    sample = draw_sample(rng.choice([0, 0.4, 1, np.nan], size), n, seed)
    labels = np.where(rng.random(n) < 0.05, np.nan, rng.random(n) < rate)
    options = {"within": rng.random(size) < 0.7, "clusters": np.arange(size) // 3 if clustered else None}
    estimate, mirror = estimate_rate(sample, labels, **options), estimate_rate(sample, 1 - labels, **options)
    if estimate.low is None:
        assert estimate.note
        return
    assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1
    assert width(estimate) > 0 or "exact" in estimate.note
    assert (estimate.low, estimate.value) == pytest.approx((1 - mirror.high, 1 - mirror.value), abs=1e-6)


def test_a_simple_random_sample_is_worth_its_size_and_a_good_judge_adds_to_it():
    plain = draw_sample(np.empty((2000, 0)), 200)
    assert labels_worth(plain, TRUTH[plain.indices]).value == 200
    assert labels_worth(plain, np.zeros(200)).value == 200
    assert labels_worth(SAMPLE, LABELS).value > 300
    assert labels_worth(Sample.census(2000), TRUTH).value == 2000


def test_the_plan_foretells_the_width_when_its_assumption_holds():
    plan = expected_width(layout := lay_out(SCORES, 200), forecast_chances(layout.score, 0.05))
    samples = [draw_sample(SCORES, 200, seed) for seed in range(30)]
    widths = [width(estimate_rate(sample, TRUTH[sample.indices])) for sample in samples]
    assert plan.width == pytest.approx(np.mean(widths), rel=0.1)
    assert plan.width < plan.humans_alone
    unjudged = expected_width(lay_out(np.empty((2000, 0)), 200), forecast_chances(np.full(2000, 0.5), 0.1))
    assert unjudged.width == pytest.approx(unjudged.humans_alone)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: estimate_rate(SAMPLE, TRUTH), "200 values"),
        (lambda: estimate_rate(SAMPLE, LABELS / 2), "0, 1"),
        (lambda: estimate_rate(SAMPLE, LABELS, within=EVEN * 1), "boolean"),
        (lambda: estimate_rate(SAMPLE, LABELS, clusters=[None] * 2000), "no cluster"),
        (lambda: estimate_rate(SAMPLE, LABELS, groups=EVEN, group="odd"), "No item"),
        (lambda: estimate_difference(SAMPLE, LABELS, EVEN, EVEN), "overlap"),
        (lambda: forecast_chances(np.zeros(3), 0), "above 0"),
    ],
)
def test_bad_input_names_the_fix(call, message):
    with pytest.raises(IrisauditError, match=message):
        call()
