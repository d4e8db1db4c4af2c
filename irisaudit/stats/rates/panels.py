"""The rate of a panel's majority, from fewer than three votes an item.

Where the judges mostly flag a stratum, two people vote, and a third on a split. Elsewhere one person screens the item,
and only a positive vote is rechecked, by both others. An item on which k of m people would say yes is then found with
probability k / m, so a success that is found counts m / k times (Horvitz and Thompson, 1952). That assumes nothing
about how often people err, only that the first voter is a random one of them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Estimate
from irisaudit.stats import inputs
from irisaudit.stats.inputs import Floats, Ints, Mask, totals
from irisaudit.stats.rates.domains import PanelValues, checked_sample
from irisaudit.stats.rates.estimation import estimate_rate
from irisaudit.stats.rates.sampling import Layout, Sample
from irisaudit.stats.rates.strata import guess_rate, pool_judges

VOTES = 3
SHARE = 0.15  # of the drawn items get every vote, whatever the votes say
_SPLITS = 0.2  # for forecasts: how often two people differ on a flagged item


class Rules(NamedTuple):
    """What is fixed for each drawn item before anyone votes."""

    flagged: Mask  # it gets two votes, and is not screened by one
    in_share: Mask


def _flagged_strata(strata: Ints, score: Floats) -> Mask:
    """An item that no judge scored has the score ½, so a sample without judges is screened throughout."""
    return np.asarray(totals(strata, score) / totals(strata) > 0.5 + 1e-9)


def rules_for(sample: Sample, scores: ArrayLike, seed: int) -> Rules:
    table = inputs.score_table(scores)
    if len(table) != checked_sample(sample).population:
        raise IrisauditError(
            f"scores has {len(table):,} rows: give those of all {sample.population:,} items, as for the draw."
        )
    strata = sample.strata[sample.indices]
    by_stratum = np.argsort(strata, kind="stable")
    rank = np.empty(sample.n)
    rank[by_stratum] = np.arange(sample.n) - np.searchsorted(strata[by_stratum], strata[by_stratum])
    # Every so many items of each stratum, from a random start. A top-up therefore leaves the earlier share as it is.
    start = np.random.default_rng([inputs.whole_number(seed, "seed", 0), 0, VOTES]).random(len(sample.sizes))[strata]
    in_share = np.floor((rank + 1) * SHARE + start) > np.floor(rank * SHARE + start)
    return Rules(_flagged_strata(sample.strata, pool_judges(table)[0])[strata], in_share)


@dataclass(frozen=True)
class Count:
    """Where each drawn item stands."""

    rules: Rules
    used: Ints  # how many of its votes the rules asked for and got
    needs_vote: Mask
    needs_decision: Mask  # its people are split, and there is no third
    values: PanelValues


def count(rules: Rules, votes: Floats, voters: Ints, decisions: Floats, unsure: Mask | None = None) -> Count:
    """`votes` is items × 3 in the seeded order, of which the first `voters` places can be filled.

    A decision stands in for the majority. An `unsure` first vote is rechecked as a positive one is, and so is a
    negative one that a decision overrules.
    """
    places, decided = np.arange(VOTES), ~np.isnan(decisions)
    given = np.cumprod(~np.isnan(votes), axis=1).sum(axis=1)
    agree, alarms = votes[:, 0] == votes[:, 1], (votes == 1) | (False if unsure is None else unsure)
    # Where people have voted on everything anyway, nothing was screened and no vote needs to be left out.
    flagged = rules.flagged | (decided | agree | (given >= voters)).all()
    in_share = rules.in_share | (given >= voters).all()
    rechecked = ~flagged & alarms[:, 0]
    to_settle = np.where(flagged, np.where(decided, 0, np.where(agree | (given < 2), 2, VOTES)), 1)
    # Under another order, an alarm would have found such a success, and the found ones already stand for it.
    overruled = ~flagged & ~rechecked & (decisions == 1)
    to_settle = np.minimum(np.where(rechecked | overruled, VOTES, to_settle), voters)
    wanted = np.where(in_share, voters, to_settle)
    used = np.minimum(given, wanted)
    counted = places < used[:, None]
    yes = (counted & (votes == 1)).sum(axis=1)
    so_far = np.where(decided, decisions, np.where(2 * yes == used, np.nan, 2 * yes > used))
    screened = ~flagged & ~(in_share & (given >= voters))
    times = np.where(rechecked & ~in_share & (given >= wanted), used / np.maximum((counted & alarms).sum(axis=1), 1), 1)
    times = np.where(overruled & ~in_share & (counted & alarms).any(axis=1), 0, times)
    needs_decision = (given >= wanted) & (used > 0) & np.isnan(so_far)
    values = PanelValues(
        final=np.where(given >= to_settle, so_far * times, np.nan),
        provisional=np.where((used > 0) & np.isnan(so_far), 0.5, so_far * times),
        most=np.where(screened & ~in_share & (voters > 1), voters / np.maximum(voters - 1, 1), 1.0),
        is_screened=screened & ~rechecked & ~decided & (voters > 1),
        waiting=int((((given < wanted) & (given > 0)) | needs_decision).sum()),
    )
    return Count(Rules(flagged, in_share), used, given < wanted, needs_decision, values)


def _count_given(sample: Sample, votes: ArrayLike, scores: ArrayLike, seed: int, adjudicator: bool) -> Count:
    rules, table = rules_for(sample, scores, seed), inputs.floats(votes, "votes")
    if table.shape != (sample.n, VOTES):
        raise IrisauditError(
            f"votes has shape {table.shape}: give {sample.n:,} rows in the order of sample.indices, and {VOTES} "
            "columns, with NaN where there is no vote yet."
        )
    inputs.events(table.ravel(), None, "votes")
    if not adjudicator:
        return count(rules, table, np.full(sample.n, VOTES), np.full(sample.n, np.nan))
    decisions = np.where(table[:, 0] + table[:, 1] == 1, table[:, 2], np.nan)
    return count(rules, np.where(np.arange(VOTES) < 2, table, np.nan), np.full(sample.n, 2), decisions)


def needs_vote(
    sample: Sample, votes: ArrayLike, scores: ArrayLike, seed: int = 0, *, adjudicator: bool = False
) -> Mask:
    """Which drawn items need another vote. Ask for those, fill them in, and call this again until none does.

    `votes` has a row per item of `sample.indices` and three columns: 0, 1, or NaN where there is no vote yet. Put the
    people in a fresh random order for each item, and never in the order in which they get to it. With `adjudicator`,
    two people vote, and the third column decides their splits. `scores` are those of the draw, and `seed` picks the
    share of items that get every vote.
    """
    found = _count_given(sample, votes, scores, seed, adjudicator)
    return found.needs_vote | found.needs_decision


def estimate_panel_rate(
    sample: Sample, votes: ArrayLike, scores: ArrayLike, seed: int = 0, *, adjudicator: bool = False
) -> Estimate:
    """The rate that the panel's majority would find in all items, from the votes that `needs_vote` asked for.

    Give both functions the same arguments. While votes are missing the result is interim: items without any are left
    out, and those that wait for a recheck count against each limit.
    """
    found = _count_given(sample, votes, scores, seed, adjudicator)
    return estimate_rate(sample, found.values, reached=(found.used > 0) | ~found.needs_vote)


def expected_votes(layout: Layout, people: int, judge_error: float) -> float:
    """A forecast of the votes in all, in which a first vote is positive as often as the scores suggest."""
    strata, counts, score, _ = layout
    voters, positive = min(people, VOTES), guess_rate(totals(strata, score) / totals(strata), judge_error)
    each = np.where(_flagged_strata(strata, score), 2 + _SPLITS * (voters - 2), 1 + positive * (voters - 1))
    return float(counts @ (SHARE * voters + (1 - SHARE) * each))
