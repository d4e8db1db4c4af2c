import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irisaudit.core.errors import IrisauditError
from irisaudit.stats.rates.sampling import Sample, draw_sample

SCORES = np.random.default_rng(0).beta(0.3, 1, (1000, 2))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.data(), st.integers(1, 80), st.integers(0, 3), st.integers(0, 99))
def test_any_budget_gives_exactly_n_items_and_weights_that_add_up(data, size, judges, seed):
    rng = np.random.default_rng(seed)
    scores = rng.choice([0, 0.3, 1, np.nan], (size, judges))
    n = data.draw(st.integers(1, size))
    groups = rng.integers(min(n, 4), size=size)
    first = draw_sample(scores, n, seed, groups=groups)
    total = data.draw(st.integers(n, size))
    second = draw_sample(scores, total, seed, groups=groups, previous=first)
    for sample, count in ((first, n), (second, total)):
        assert len(set(sample.indices)) == sample.n == count
        assert sample.weights.sum() == pytest.approx(size)
        assert set(groups[sample.indices]) == set(groups)
    assert list(second.indices[:n]) == list(first.indices)


def test_the_seed_fixes_the_draw_and_plain_lists_rebuild_it():
    sample = draw_sample(SCORES, 100, 7)
    assert sample == draw_sample(SCORES, 100, 7) != draw_sample(SCORES, 100, 8)
    assert sample == Sample(sample.strata.tolist(), sample.indices.tolist())


def test_one_judge_may_be_flat_and_none_gives_a_simple_random_sample():
    assert draw_sample(SCORES[:, 0], 50) == draw_sample(SCORES[:, :1], 50)
    assert draw_sample(np.empty((200, 0)), 50).probabilities == pytest.approx(0.25)


def test_failures_share_no_stratum_with_verdicts():
    scores = SCORES.copy()
    scores[:3], scores[3:40, 0] = np.nan, np.nan
    strata = draw_sample(scores, 60).strata
    parts = [set(part) for part in np.split(strata, [3, 40])]
    assert sum(map(len, parts)) == len(set(strata))


def test_items_are_drawn_as_often_as_their_probability_says_also_in_a_top_up():
    scores, seen = np.repeat([0, 0.5, 1], [40, 12, 8]), np.zeros(60)
    for seed in range(500):
        sample = draw_sample(scores, 30, seed, previous=draw_sample(scores, 20, seed))
        seen[sample.indices] += 1 / 500
    assert seen == pytest.approx((sample.counts / sample.sizes)[sample.strata], abs=0.08)


def test_every_prefix_fills_the_strata_evenly():
    sample = draw_sample(SCORES, 300)
    for k in (len(sample.sizes), 40, 150):
        counts = sample.subset(np.arange(300) < k).counts
        assert counts.all()
        assert counts == pytest.approx(sample.counts * k / 300, abs=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: draw_sample(SCORES, 1001), "at most 1000"),
        (lambda: draw_sample(SCORES, 0), "at least 1"),
        (lambda: draw_sample(SCORES, 2.5), "whole number"),
        (lambda: draw_sample(SCORES, 5, -1), "seed"),
        (lambda: draw_sample([0, 5], 1), "rescale"),
        (lambda: draw_sample(["yes"], 1), "numbers"),
        (lambda: draw_sample([], 1), "a row per item"),
        (lambda: draw_sample(SCORES, 5, groups=np.arange(1000) % 6), "cannot cover 6 groups"),
        (lambda: draw_sample(SCORES, 5, previous=draw_sample(SCORES, 9)), "already drawn"),
        (lambda: draw_sample(SCORES[:50], 20, previous=draw_sample(SCORES, 9)), "same items"),
        (
            lambda: draw_sample(SCORES, 20, groups=np.arange(1000) % 2, previous=draw_sample(SCORES, 9)),
            "without",
        ),
        (lambda: Sample.simple_random(5, [1, 1]), "distinct"),
        (lambda: Sample.simple_random(5, [5]), "distinct"),
        (lambda: Sample.simple_random(5, [-1]), "whole numbers"),
        (lambda: Sample([0, 2, 2], [0]), "gaps"),
    ],
)
def test_bad_input_names_the_fix(call, message):
    with pytest.raises(IrisauditError, match=message):
        call()
