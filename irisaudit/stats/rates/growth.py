"""Top-ups that take in new items, or that are aimed at part of the items, and keep every earlier draw.

An estimate needs a simple random sample from each stratum. New items therefore get strata of their own. An aim splits
each stratum in two, and however many drawn items fell in each part, they are a simple random sample of it. The same
holds for a split by score.
"""

import numpy as np
from numpy.typing import ArrayLike

from irisaudit.core.errors import IrisauditError
from irisaudit.stats.inputs import Floats, Ints, Mask, totals
from irisaudit.stats.rates.sampling import Layout, Sample, checked
from irisaudit.stats.rates.strata import allocate, build_strata, label_shares


def lay_out(
    scores: ArrayLike, n: int, groups: ArrayLike | None, previous: Sample, known: Mask, aim: Mask | None = None
) -> Layout:
    """`known` marks the items of `previous`, in its order. Further draws fall within `aim`, as every new item must.

    A stratum outside the aim gets a draw only if it has none, since nothing would stand for it.
    """
    score, failure, group = checked(scores, n, groups)
    aim = np.ones(len(score), dtype=bool) if aim is None else aim
    kept, strata = np.flatnonzero(known)[previous.indices], np.zeros(len(score), dtype=np.int64)
    # A rename that was undone can leave a stratum with items of several groups. It counts with that of its first.
    group = group.copy()
    group[known] = group[known][np.unique(previous.strata, return_index=True)[1]][previous.strata]
    shares = label_shares(score, _numbered(group))
    strata[known] = _numbered(2 * previous.strata + aim[known])
    if n > previous.n and known.all():
        strata = _numbered(2 * strata + (aim & _are_worth_parting(strata, score, shares, aim, n - previous.n)))
    if not known.all():
        strata[~known] = first_new = strata[known].max() + 1
        budget = int(_counts(strata, shares, kept, aim, n)[first_new])
        new_group = _numbered(group[~known])
        new_group = new_group if new_group.max() < budget else np.zeros_like(new_group)
        strata[~known] += build_strata(score[~known], failure[~known], new_group, max(budget, 1))
    if strata.max() >= len(previous.sizes):
        # Estimation pools thin neighbours, so the strata are put in the order of their scores again.
        strata = np.argsort(np.argsort(totals(strata, score) / totals(strata), kind="stable"))[strata]
    return Layout(strata, _counts(strata, shares, kept, aim, n), score, kept)


def _are_worth_parting(strata: Ints, score: Floats, shares: Floats, aim: Mask, further: int) -> Mask:
    """The flagged items of strata that a small first draw left mixed, where the further labels can now serve both."""
    is_flagged, labels = score >= 0.5, further * shares * aim / max((shares * aim).sum(), 1e-12)
    size, flagged = totals(strata), totals(strata, is_flagged.astype(float))
    means = [
        totals(strata, score * part) / np.maximum(n, 1)
        for part, n in ((is_flagged, flagged), (~is_flagged, size - flagged))
    ]
    fewest = np.minimum(totals(strata, labels * is_flagged), totals(strata, labels * ~is_flagged))
    return np.asarray(is_flagged & ((fewest >= 1) & (means[0] - means[1] > 0.5))[strata])


def _numbered(values: Ints) -> Ints:
    """The same order, from 0 and without gaps."""
    return np.asarray((np.cumsum(np.bincount(values) > 0) - 1)[values])


def _counts(strata: Ints, shares: Floats, kept: Ints, aim: Mask, n: int) -> Ints:
    sizes = np.bincount(strata)
    drawn, inside = np.bincount(strata[kept], minlength=len(sizes)), np.bincount(strata[aim], minlength=len(sizes)) > 0
    counts: Ints = np.maximum(drawn, 1)
    if len(kept) < n < counts.sum() or n < len(kept):
        raise IrisauditError(
            f"Each stratum needs a drawn item, which takes {counts.sum():,} in all. Ask for at least that many."
        )
    elsewhere = int(counts[~inside].sum())
    if n > (most := elsewhere + int(sizes[inside].sum())):
        raise IrisauditError(f"With all the selected responses, the sample has {most:,} items. Ask for at most that.")
    if n > len(kept):
        counts[inside] = allocate(totals(strata, shares)[inside], sizes[inside], drawn[inside], n - elsewhere)
        return counts
    return drawn
