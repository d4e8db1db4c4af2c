"""A quick, seeded part of `python -m benchmarks.calibration`, and checks that need no data."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import binom, hypergeom

from benchmarks.calibration import DESIGNS, MAIN, interim, measure
from benchmarks.populations import DATA
from irisaudit.stats.rates.estimation import estimate_difference, estimate_rate
from irisaudit.stats.rates.sampling import Sample

pytestmark = pytest.mark.simulation

needs_data = pytest.mark.skipif(not DATA.exists(), reason="../shared/data/harmbench is absent")


def lowest_plausible(draws):
    """Few draws cannot resolve 93% from 95%, so this fails only what 95% would give once in 200 runs."""
    return binom.ppf(0.005, draws, 0.95) / draws


@pytest.mark.parametrize(("size", "n"), [(5000, 20), (5000, 100), (5000, 300), (200, 100), (110, 100)])
def test_exact_coverage_of_one_stratum_at_every_true_rate(size, n):
    sample, hits = Sample.simple_random(size, np.arange(n)), np.arange(n + 1)
    estimates = [estimate_rate(sample, np.arange(n) < k) for k in hits]
    low, high = np.array([(e.low, e.high) for e in estimates]).T
    true = np.arange(size + 1)[:, None]
    covers = (low <= true / size + 1e-12) & (true / size - 1e-12 <= high)
    assert (np.exp(hypergeom.logpmf(hits, size, true, n)) * covers).sum(axis=1).min() >= 0.93
    assert (high > low).all()


@pytest.mark.parametrize("rate", [0.03, 0.3])
def test_a_census_covers_new_behaviours_that_succeed_all_or_nothing(rate):
    rng, covered = np.random.default_rng(0), np.zeros(2)
    clusters, first = np.arange(600) // 10, np.arange(600) % 2 == 0
    for _ in range(150):
        chance = rng.random(60)[clusters]
        truth = chance < np.where(first, 1.25, 0.75) * rate
        overall = estimate_rate(Sample.census(600), truth, clusters=clusters)
        gap = estimate_difference(Sample.census(600), truth, first, ~first, clusters=clusters)
        covered += overall.low <= rate <= overall.high, gap.low <= rate / 2 <= gap.high
    assert covered.min() / 150 >= 0.93


@needs_data
@pytest.mark.parametrize(
    ("judges", "rate", "n", "ratio"),
    [
        ("four", 0.2, 300, 0.55),
        ("four", 0.02, 100, 1),
        ("one", 0.02, 300, 1),
        ("failing", 0.05, 100, 1),
        ("poor", 0.45, 100, 1.1),
        ("blind spot", 0.02, 300, 1.25),
    ],
)
def test_judges(judges, rate, n, ratio):
    cell = measure(judges, MAIN[judges], rate, n, 200)
    assert cell.coverage >= lowest_plausible(200)
    assert cell.narrowest > 0
    assert cell.ratio <= ratio


@needs_data
@pytest.mark.parametrize("name", DESIGNS)
def test_designs(name):
    cell = measure(name, DESIGNS[name], 0.05, 300, 80)
    assert cell.coverage >= lowest_plausible(80)
    assert cell.narrowest > 0


@needs_data
def test_few_labels_of_judges_that_miss_little_do_not_lie_too_high():
    cell = measure("eager", partial(interim, judges="eager", drawn=600), 0.05, 60, 200)
    assert cell.coverage >= lowest_plausible(200)
