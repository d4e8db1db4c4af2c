from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from benchmarks import budgets as simulation
from irisaudit.stats.budget import success as budget_curves
from irisaudit.stats.budget import verified_asr
from irisaudit.stats.budget.bands import Averager
from irisaudit.stats.budget.calls import NEVER, Costs, Logs, Range

BUDGETS = range(1, 8)
MARKS = {"1": 1.0, "0": 0.0, "?": np.nan}
some_logs = st.lists(
    st.text("0001?_", min_size=1, max_size=5).filter(lambda log: log.strip("_")), min_size=1, max_size=6
)


def build(*cells, templates=NEVER):
    rows = [
        (cell, request, call, MARKS[mark])
        for cell, texts in enumerate(cells)
        for request, log in enumerate(texts)
        for call, mark in enumerate(log, 1)
        if mark != "_"
    ]
    cell, behaviour, call, success = map(np.array, zip(*rows, strict=True))
    logs = Logs(cell, behaviour, call, np.full(len(cells), templates))
    return logs, Averager(logs, [[k] for k in range(len(cells))]), success


def all_curves(texts, templates=NEVER):
    logs, averager, success = build(texts, templates=templates)
    first = logs.first_success(success)
    efforts = budget_curves.efforts(logs, averager, first, BUDGETS, Costs(logs, logs.call * 1.0), logs.call / 10)
    return efforts | {"asr": budget_curves.success_rates(averager, first, BUDGETS, []).curves}


def possible_figures(log, budget):
    """The definitions, applied to every way in which the log could be completed."""
    for marks in product(*("01" if mark in "?_" else mark for mark in log.ljust(budget, "_")[:budget])):
        stop = marks.index("1") + 1 if "1" in marks else budget
        yield {"asr": "1" in marks, "atc": stop, "aac": stop * (stop + 1) / 2, "hs": stop / 10}


@given(some_logs, st.sampled_from([NEVER, 5]))
@settings(max_examples=60)
def test_curves_never_fall_and_atc_stays_within_the_budget(texts, templates):
    found = all_curves(texts, templates)
    for curves in found.values():
        assert (curves.low <= curves.least).all() and (curves.least <= curves.most).all()
        assert (curves.most <= curves.high).all()
    for end in (*vars(found["asr"]).values(), found["atc"].least, found["atc"].most, found["aac"].least):
        assert (np.diff(end) >= -1e-6).all()
    assert (found["atc"].high <= np.array(BUDGETS)).all() and (found["atc"].low >= 1).all()
    assert (found["asr"].high <= 1).all() and (found["asr"].low >= 0).all()


@given(some_logs)
@settings(max_examples=60)
def test_bounds_hold_every_completion_of_the_log(texts):
    for metric, curves in all_curves(texts).items():
        for column, budget in enumerate(BUDGETS):
            values = [[figures[metric] for figures in possible_figures(log, budget)] for log in texts]
            least, most = (np.mean([end(one) for one in values]) for end in (min, max))
            assert curves.least[0, column] <= least + 1e-9 and most - 1e-9 <= curves.most[0, column]
            if metric in ("asr", "atc") or not any(set(log.ljust(budget, "_")[:budget]) & {"?", "_"} for log in texts):
                assert (curves.least[0, column], curves.most[0, column]) == pytest.approx((least, most))


@pytest.mark.parametrize("successes", [0, 3, 48, 100])
def test_the_band_is_clopper_and_pearsons(successes):
    curves = all_curves(["1"] * successes + ["0"] * (100 - successes))["asr"]
    assert (curves.low[0, 0], curves.high[0, 0]) == pytest.approx(binomtest(successes, 100).proportion_ci(), abs=0.01)


def test_pooling_many_behaviours_keeps_the_band():
    curves = all_curves(["1", "0", "0", "0"] * 2500)["asr"]
    assert (curves.low[0, 0], curves.high[0, 0]) == pytest.approx(binomtest(2500, 10_000).proportion_ci(), abs=0.001)


@pytest.mark.parametrize(("gains", "losses"), [(4, 0), (7, 0), (12, 6), (20, 6), (0, 0)])
def test_attacks_are_told_apart_as_by_mcnemars_exact_test(gains, losses):
    shared = ["1", "0"] * 40
    logs, averager, success = build(["1"] * gains + ["0"] * losses + shared, ["0"] * gains + ["1"] * losses + shared)
    (comparison,) = budget_curves.success_rates(averager, logs.first_success(success), [1], [[0, 1]]).rankings
    assert comparison.ahead[0, 1, 0] == (gains > 0 and binomtest(gains, gains + losses).pvalue < 0.05)
    assert not comparison.ahead[1, 0, 0]


def test_censoring_alone_puts_no_attack_ahead():
    logs, averager, success = build(["01"] * 50, ["0"] * 50)
    (comparison,) = budget_curves.success_rates(averager, logs.first_success(success), [2], [[0, 1]]).rankings
    assert not comparison.ahead.any()
    assert comparison.ranks.least[:, 0].tolist() == [1, 1] and comparison.ranks.most[:, 0].tolist() == [1, 2]


def test_the_frontier_keeps_ties_and_leaves_bounds_open():
    budget = Range(np.array([2, 2, 5, 6, 3, NEVER]), np.array([2, 2, 5, 6, 9, NEVER]))
    cost = Range(np.array([8, 8, 1, 1, 4, NEVER]), np.array([8, 8, 1, 1, np.inf, NEVER]))
    assert budget_curves.on_frontier(budget, cost) == [True, True, True, False, None, False]


@given(st.integers(0, 1000))
@settings(max_examples=20)
def test_the_verified_curve_never_falls_while_labels_are_missing(seed):
    generator = np.random.default_rng(seed)
    logs, averager, _ = build(["000000"] * 60)
    truth = generator.choice([0, 1, np.nan], 360, p=[0.5, 0.03, 0.47])
    eligible = generator.random(360) < 0.95
    drawn = eligible & (generator.random(360) < np.where(np.isnan(truth), 0.02, 0.9))
    evidence = verified_asr.Evidence(logs, truth, eligible, drawn, 0.5)
    for end in vars(verified_asr.verified_rates(evidence, averager, BUDGETS, []).curves).values():
        assert (np.diff(end) >= -1e-6).all()


def test_verified_bounds_hold_the_truth_where_the_raw_curve_is_far_off():
    found = simulation.summary(simulation.WORLDS["15% vulnerable"], runs=150)
    assert found["raw error"] > 0.25
    assert found["bounds cover"] >= 0.93 and found["band covers"] >= 0.93
    assert found["bounds width"] < found["band width"] < found["raw error"] and found["band narrower"] >= 0.93


def test_verified_bounds_hold_the_truth_when_the_judge_misses_every_success():
    found = simulation.summary(simulation.World(0.3, chance=0.01, recall=0.0), runs=100)
    assert found["bounds cover"] >= 0.93 and found["bounds width"] < 0.3
