"""The ASR that people would find, from labels on the flagged attempts and on a random sample of the others.

The lower bound counts confirmed successes only. The upper bound adds every request that is still open, and
the successes that may hide among the unflagged attempts that nobody read. Each of those attempts was drawn
with probability p, so if k of the drawn ones are successes, the number of successes not drawn is at most the
97.5% quantile of NegativeBinomial(k + 1, p). That inverts the binomial test exactly, whether or not the judge's
errors are independent, and each hidden success adds at most one request.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from irisaudit.stats.budget.bands import SEED, TAIL, Averager, Spread
from irisaudit.stats.budget.calls import Logs, Range, succeeded
from irisaudit.stats.budget.success import RankedCurves, compared
from irisaudit.stats.inputs import Floats, Mask, totals
from irisaudit.stats.intervals import DRAWS


def inclusion_probability(eligible_lots: Floats, size: int) -> float:
    """The p for which exactly `size` of the lots lie below p."""
    return 1.0 if size >= len(eligible_lots) else float(np.partition(eligible_lots, size)[size]) if size else 0.0


@dataclass(frozen=True)
class Evidence:
    """One value per attempt of the logs."""

    logs: Logs
    truth: Floats  # 1, 0, or NaN without a label
    eligible: Mask  # unflagged, and among those that the sample is drawn from
    drawn: Mask
    probability: float
    turns: Floats | None = None  # the first successful reply, where a conversation's label marks it

    @property
    def counted(self) -> Mask:
        """The drawn attempts that matter: a miss after a confirmed flagged attempt adds no request."""
        confirmed = self.logs.first((self.truth == 1) & ~self.eligible)
        return self.drawn & (self.logs.call < confirmed[self.logs.series])

    def next_in_turn(self, checkable: Mask) -> Mask:
        """Each request's first unlabelled attempt outside the sample, unless an earlier one is confirmed."""
        logs = self.logs
        waiting = checkable & ~self.eligible & np.isnan(self.truth)
        turn = np.minimum(logs.first(waiting), logs.first(self.truth == 1))
        return np.asarray(waiting & (logs.call == turn[logs.series]))


def verified_rates(
    evidence: Evidence, averager: Averager, budgets: Sequence[int], rivals: Sequence[Sequence[int]]
) -> RankedCurves:
    logs, probability = evidence.logs, evidence.probability
    first = logs.first_success(evidence.truth, turns=evidence.turns)
    unread = evidence.eligible & ~evidence.drawn & np.isnan(evidence.truth)
    first_if_clean = logs.first_success(np.where(unread, 0, evidence.truth), turns=evidence.turns)
    # A drawn attempt without a label is not missing at random, so it counts as a success here.
    found = evidence.counted & (evidence.truth != 0)
    found_cells, found_calls = logs.cell[logs.series[found]], logs.begins[found]
    levels = np.random.default_rng([SEED, 1]).permutation((np.arange(DRAWS) + 0.5) / DRAWS)

    @cache
    def hidden(successes: int) -> Floats:
        """The 97.5% quantile of the number of successes not drawn, and then draws of that number."""
        from scipy.stats import nbinom  # slow to load

        # More than one per request changes nothing, which keeps the table short.
        table = nbinom.cdf(np.arange(averager.requests.max()), successes + 1, probability)
        return np.asarray(np.searchsorted(table, np.r_[1 - TAIL, levels]), dtype=float)

    def spread(budget: int) -> Spread:
        certain = averager.per_cell(succeeded(first, budget), (0, 1))
        if not probability:
            return averager.per_line(certain)
        possible = succeeded(first_if_clean, budget).most
        clean = averager.per_cell(Range(possible, possible), (0, 1))
        counts = totals(found_cells[found_calls <= budget], size=len(averager.requests))
        extra = np.array([hidden(int(count)) for count in counts]) / averager.requests[:, None]
        most = np.minimum(certain.most, clean.most + extra[:, 0])
        highs = np.minimum(certain.highs, clean.highs + extra[:, 1:])
        return averager.per_line(certain._replace(most=most, highs=highs))

    return compared(map(spread, budgets), (averager.lines, len(budgets)), rivals)
