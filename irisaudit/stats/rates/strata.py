"""Cut items into strata by their judges' scores, and share a label budget between the strata.

Nothing here sees a label, so a bad choice can cost precision but cannot bias an estimate.
"""

import numpy as np

from irisaudit.core.errors import IrisauditError
from irisaudit.stats.inputs import Floats, Ints, totals

# Even unanimous judges are taken to be wrong this often. That keeps every stratum's sampling rate
# above 2·sqrt(0.05·0.95) = 44% of any other's, which bounds what misleading judges can cost.
JUDGE_ERROR = 0.05
LEAST_LABELS = 5  # a stratum that would get fewer joins its neighbour
_LEVELS = 1001
# Where judges flag under 5% of the items, those hold most successes, and get a fifth of the labels or are all drawn.
RARE, _OF_RARE = 0.05, 0.2
_PRIOR_LABELS = 4  # what a guess is worth, beside the labels of items with a like score


def pool_judges(table: Floats) -> tuple[Floats, Ints]:
    """Each item's mean score (1/2 if it has none), and whether no (0), some (1) or all (2) judges failed."""
    answered = (~np.isnan(table)).sum(axis=1)
    score = np.where(answered > 0, np.nansum(table, axis=1) / np.maximum(answered, 1), 0.5)
    return score, np.where(answered == table.shape[1], 0, np.where(answered > 0, 1, 2))


def guess_rate(score: Floats, judge_error: float = JUDGE_ERROR) -> Floats:
    return judge_error + (1 - 2 * judge_error) * score


def forecast_chances(score: Floats, judge_error: float, labels: Floats | None = None) -> Floats:
    """Each item's chance of a yes, from its score and from the `labels` so far, which are NaN where there is none.

    Judges that flag few items cannot be wrong on a tenth of the rest, so at that error they are taken to miss at most
    half as many as they flag.
    """
    if not 0 < judge_error <= 0.5:
        raise IrisauditError(f"judge_error is {judge_error}: give a rate above 0 and at most 0.5.")
    missed = judge_error * min(1, 5 * score.mean() / max(1 - score.mean(), 1e-9)) if len(score) else judge_error
    guess = missed + (1 - judge_error - missed) * score
    if labels is None:
        return guess
    band, known = np.digitize(score, [0.05, 0.4, 0.6, 0.95]), ~np.isnan(labels)
    counts, hits = (totals(band[known], values, 5) for values in (None, labels[known]))
    return np.asarray((hits[band] + _PRIOR_LABELS * guess) / (counts[band] + _PRIOR_LABELS))


def label_shares(score: Floats, group: Ints) -> Floats:
    """Each item's claim on the budget; the claims sum to 1.

    Within a group this is Neyman's rule, sqrt(p(1 − p)) at the guessed rate. Groups share in proportion
    to the root of their size, halfway between what is best overall and what is best for each group.
    """
    guess = guess_rate(score)
    spread = np.sqrt(guess * (1 - guess))
    share = spread * (np.sqrt(totals(group)) / totals(group, spread))[group]
    share, is_flagged = share / share.sum(), score >= 0.5
    if 0 < is_flagged.mean() < RARE and (held := share[is_flagged].sum()) < _OF_RARE:
        share = share * np.where(is_flagged, _OF_RARE / held, (1 - _OF_RARE) / (1 - held))
    return np.asarray(share)


def _cut(score: Floats, labels: Floats) -> Ints:
    """Join rising score levels into strata that span a tenth of the labels or a fifth of the scale."""
    left = np.cumsum(labels[::-1])[::-1]
    result = np.zeros(len(score), dtype=np.int64)
    stratum = start = 0
    for level in range(1, len(score)):
        held = left[start] - left[level]
        ripe = held >= left[0] / 10 or score[level] - score[start] > 0.199
        if ripe and min(held, left[level]) >= LEAST_LABELS:
            stratum, start = stratum + 1, level
        result[level] = stratum
    return result


def _split(block: Ints, score: Floats, labels: Floats) -> Ints:
    keys, level = np.unique(block * _LEVELS + np.rint(score * (_LEVELS - 1)).astype(np.int64), return_inverse=True)
    level_labels = totals(level, labels)
    stratum = np.empty(len(keys), dtype=np.int64)
    count = 0
    for part in np.split(np.arange(len(keys)), np.flatnonzero(np.diff(keys // _LEVELS)) + 1):
        stratum[part] = count + _cut(keys[part] % _LEVELS / (_LEVELS - 1), level_labels[part])
        count = stratum[part[-1]] + 1
    return stratum[level]


def build_strata(score: Floats, failure: Ints, group: Ints, n: int) -> Ints:
    """The stratum of each item, numbered by rising score, since estimation pools thin neighbours."""
    groups = int(group.max()) + 1
    if groups > n:
        raise IrisauditError(f"{n} labels cannot cover {groups} groups: raise n, or draw without groups.")
    labels = n * label_shares(score, group)
    # Only a budget too small for a label in each stratum gives up keeping failures apart.
    for block in (group * 3 + failure, group * 2 + (failure > 0)):
        strata = _split(block, score, labels)
        if strata.max() < n:
            break
    else:
        strata = group
    order = np.argsort(totals(strata, score) / totals(strata), kind="stable")
    return np.argsort(order)[strata]


def allocate(shares: Floats, sizes: Ints, drawn: Ints, n: int) -> Ints:
    """Counts that sum to exactly n, follow `shares`, keep what is `drawn` and fit within `sizes`."""
    floors = (np.maximum(drawn, np.minimum(sizes, least)) for least in (2, 1, 0))
    floor = next(floor for floor in floors if floor.sum() <= n)
    low, high = 0.0, float((sizes / shares).max()) * 2
    for _ in range(80):
        middle = (low + high) / 2
        low, high = (middle, high) if np.clip(middle * shares, floor, sizes).sum() <= n else (low, middle)
    ideal = np.clip(low * shares, floor, sizes)
    counts: Ints = np.floor(ideal).astype(np.int64)
    remainder = np.where(counts < sizes, ideal - counts, -1)
    counts[np.argsort(-remainder, kind="stable")[: n - counts.sum()]] += 1
    return counts
