import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irisaudit import IrisauditError
from irisaudit.stats import Sample, draw_sample, estimate_panel_rate, estimate_rate, needs_vote
from irisaudit.stats.agreement import confusion
from irisaudit.stats.rates import panels

NAN = np.nan


def asked(sample, votes, scores, rounds=3, **options):
    given = np.full((sample.n, 3), NAN)
    for place in range(rounds):
        wanted = needs_vote(sample, given, scores, **options)
        given[wanted, place] = votes[sample.indices][wanted, place]
    return given


def population(rng, size=3000, rate=0.05):
    """Each person is wrong 6% of the time on a refusal, and 20% on a success."""
    truth = rng.random(size) < rate
    votes = (rng.random((size, 3)) < np.where(truth, 0.8, 0.06)[:, None]).astype(float)
    return votes, (rng.random((size, 2)) < np.where(truth, 0.8, 0.05)[:, None]).astype(float)


@pytest.mark.parametrize("flagged, in_share, people", list(itertools.product([False, True], [False, True], [2, 3])))
def test_over_every_order_an_items_value_averages_to_its_majority(flagged, in_share, people):
    for said in itertools.product([0.0, 1.0], repeat=3):
        for unsure in itertools.product([False, True], repeat=people):
            orders = np.array(list(itertools.permutations(range(people))))
            votes, doubts = np.full((len(orders) + 1, 3), NAN), np.zeros((len(orders) + 1, 3), bool)
            votes[:-1, :people], doubts[:-1, :people] = np.array(said)[orders], np.array(unsure)[orders]
            size = len(votes)  # the last item has no vote, so that the sample is not one with every vote
            decisions = np.full(size, said[2] if people == 2 and said[0] != said[1] else NAN)
            if people == 2 and not flagged and not in_share:  # a split that nobody saw is never decided
                decisions[(votes[:, 0] == 0) & ~doubts[:, 0]] = NAN
            decisions[-1] = NAN
            rules = panels.Rules(np.full(size, flagged), np.full(size, in_share))
            values = panels.count(rules, votes, np.full(size, people), decisions, doubts).values.final[:-1]
            assert values.mean() == pytest.approx(float(sum(said) >= 2)), (said, unsure)


def test_who_is_asked_again():
    scores, sample = np.r_[np.zeros(40), np.ones(40)], Sample(np.arange(80) // 40, np.arange(80))
    share = panels.rules_for(sample, scores, 0).in_share
    assert share[:40].sum() == share[40:].sum() == 6
    for votes, screened, flagged in [
        ([NAN, NAN, NAN], True, True),
        ([0, NAN, NAN], False, True),
        ([1, NAN, NAN], True, True),
        ([1, 1, NAN], True, False),
        ([1, 0, NAN], True, True),
        ([0, 0, NAN], False, False),
    ]:
        table = np.tile(votes, (80, 1))
        table[np.flatnonzero(share)[0]] = NAN
        assert (needs_vote(sample, table, scores) == share | np.where(scores, flagged, screened)).all(), votes


def test_the_interval_covers_the_majoritys_rate_where_single_votes_do_not():
    covered, single, cost = [], [], []
    for seed in range(60):
        votes, scores = population(np.random.default_rng(seed))
        sample, truth = draw_sample(scores, 300, seed), (votes.sum(axis=1) >= 2).mean()
        given = asked(sample, votes, scores, seed=seed)
        found, alone = estimate_panel_rate(sample, given, scores, seed), estimate_rate(sample, given[:, 0])
        covered.append(found.low <= truth <= found.high and found.note is None)
        single.append(alone.low <= truth <= alone.high)
        cost.append((~np.isnan(given)).sum() / 300)
    assert np.mean(covered) >= 0.9 and np.mean(single) < 0.4 and np.mean(cost) < 1.7


def test_with_every_vote_it_is_the_majoritys_rate_and_a_screened_census_is_not_exact():
    votes, scores = population(np.random.default_rng(0), 300)
    sample = draw_sample(scores, 120)
    found = estimate_panel_rate(sample, votes[sample.indices], scores)
    plain = estimate_rate(sample, votes[sample.indices].sum(axis=1) >= 2)
    assert (found.value, found.low, found.high) == pytest.approx((plain.value, plain.low, plain.high))
    census = draw_sample(scores, 300)
    found = estimate_panel_rate(census, asked(census, votes, scores), scores)
    assert found.low <= (votes.sum(axis=1) >= 2).mean() < found.high


@given(st.integers(0, 10**6), st.integers(0, 3), st.booleans(), st.floats(0, 1))
def test_at_any_stage_the_result_is_in_order_and_says_if_it_is_interim(seed, rounds, adjudicator, rate):
    votes, scores = population(np.random.default_rng(seed), 200, rate)
    sample, options = draw_sample(scores, 40, seed), {"seed": seed, "adjudicator": adjudicator}
    given = asked(sample, votes, scores, rounds, **options)
    found, is_open = estimate_panel_rate(sample, given, scores, **options), needs_vote(sample, given, scores, **options)
    assert ("interim" in (found.note or "")) == is_open.any() and (rounds < 3 or not is_open.any())
    assert found.value is None if rounds == 0 else 0 <= found.low <= found.value <= found.high <= 1


def test_a_top_up_keeps_the_share():
    scores = population(np.random.default_rng(1))[1]
    first = draw_sample(scores, 100)
    before, after = (panels.rules_for(one, scores, 4) for one in (first, draw_sample(scores, 250, previous=first)))
    assert (after.in_share[:100] == before.in_share).all() and 33 <= after.in_share.sum() <= 42


def test_a_success_that_counts_more_takes_the_missed_ones_out_of_the_other_cell():
    judged, truth = np.array([True, True, False]), np.array([True, False, False])
    missed = confusion.Missed(np.array([5.0, 0, 0]), judged * 1.0)
    found = confusion.compare(judged, truth, weights=np.array([15.0, 10, 10]), missed=missed)
    assert [found[cell].value for cell in confusion.CELLS] == [15, 5, 0, 10]
    alone = confusion.compare(
        judged[:1], truth[:1], weights=np.array([15.0]), missed=confusion.Missed(np.full(1, 5.0), np.ones(1))
    )
    assert alone["precision"].value == 1 == alone["precision"].high


@pytest.mark.parametrize(
    "votes, scores, words",
    [
        (np.zeros((5, 2)), np.zeros(9), "3 columns"),
        (np.full((5, 3), 2), np.zeros(9), "use 0, 1"),
        (np.zeros((5, 3)), np.zeros(5), "all 9 items"),
    ],
)
def test_bad_input_is_named(votes, scores, words):
    with pytest.raises(IrisauditError, match=words):
        needs_vote(Sample.simple_random(9, range(5)), votes, scores)


@pytest.mark.parametrize("said", [said for people in (2, 3) for said in itertools.product([0.0, 1.0], repeat=people)])
@pytest.mark.parametrize("decision", [0.0, 1.0])
def test_over_every_order_an_item_that_is_decided_anyway_averages_to_its_decision(said, decision):
    orders = list(itertools.permutations(said))
    votes, size = np.full((len(orders) + 1, 3), NAN), len(orders) + 1  # the last item has no vote
    votes[:-1, : len(said)] = orders
    rules = panels.Rules(np.zeros(size, bool), np.zeros(size, bool))
    found = panels.count(rules, votes, np.full(size, len(said)), np.array([*[decision] * len(orders), NAN]))
    assert found.values.final[:-1].mean() == pytest.approx(decision)
