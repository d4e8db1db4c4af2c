"""Agreement between raters. Ratings are items × raters, as class numbers from 0, with −1 for a missing one."""

import itertools
from functools import partial

import numpy as np

from irisaudit.core.records import Estimate
from irisaudit.stats.intervals import (
    Floats,
    Ints,
    Resampler,
    Statistic,
    estimate_each,
    ratio,
    share_of_hits,
    share_resampler,
    wilson,
)

MISSING = -1
ONE_CLASS = "the raters used one class only, so agreement beyond chance is undefined"
NO_OVERLAP = "no item has two ratings"
_PAIRS_IN_MEMORY = 1024


def pairwise(
    ratings: Ints, classes: int, *, ordinal: bool = False, clusters: Ints | None = None
) -> dict[tuple[int, int], dict[str, Estimate]]:
    """For each pair of columns, Cohen's kappa and raw agreement on the items that both rated.

    Kappa has quadratic weights if `ordinal`.
    """
    columns, rated = ratings.T.copy(), ratings.T != MISSING
    shared = rated.astype(float) @ rated.T
    apart = Estimate(None, note="these two rated no item in common")
    found = {pair: {"kappa": apart, "agreement": apart} for pair in itertools.combinations(range(len(columns)), 2)}
    # In order of size, since pairs with equally many items are resampled together.
    pairs = sorted((pair for pair in found if shared[pair]), key=lambda pair: shared[pair])
    cells, kappa = np.eye(classes**2), _kappa(classes, ordinal)
    imagined = cells * _plausibility(classes, ordinal)
    for start in range(0, len(pairs), _PAIRS_IN_MEMORY):
        tables, matches = {}, {}
        for a, b in pairs[start : start + _PAIRS_IN_MEMORY]:
            both = rated[a] & rated[b]
            first, second, units = columns[a][both], columns[b][both], None if clusters is None else clusters[both]
            tables[a, b] = Resampler(cells[first * classes + second], imagined, units, first != second)
            if tables[a, b].clustered:
                matches[a, b] = share_resampler(first == second, units)
            else:
                found[a, b]["agreement"] = wilson(int((first == second).sum()), len(first))
        for metric, resamplers, statistic in (("kappa", tables, kappa), ("agreement", matches, share_of_hits)):
            estimates = estimate_each(list(resamplers.values()), statistic, ONE_CLASS)
            for pair, estimate in zip(resamplers, estimates, strict=True):
                found[pair][metric] = estimate
    return found


def with_the_others(ratings: Ints, classes: int, clusters: Ints | None = None) -> list[Estimate]:
    """For each column, Cohen's kappa with a random one of the others who rated the same item."""
    counts = np.stack([(ratings == value).sum(axis=1) for value in range(classes)], axis=1)
    imagined, resamplers = np.eye(classes**2) * _plausibility(classes, False), {}
    for column, given in enumerate(ratings.T):
        if (shared := (given != MISSING) & (counts.sum(axis=1) >= 2)).any():
            own = np.eye(classes)[given[shared]]
            others = (counts[shared] - own) / (counts[shared].sum(axis=1, keepdims=True) - 1)
            table = (own[:, :, None] * others[:, None, :]).reshape(len(own), -1)
            units = None if clusters is None else clusters[shared]
            resamplers[column] = Resampler(table, imagined, units, (own * others).sum(axis=1) < 0.5)
    estimates = estimate_each(list(resamplers.values()), _kappa(classes, False), ONE_CLASS)
    found = dict(zip(resamplers, estimates, strict=True))
    return [found.get(column, Estimate(None, note=NO_OVERLAP)) for column in range(ratings.shape[1])]


def overall(ratings: Ints, classes: int, *, ordinal: bool = False, clusters: Ints | None = None) -> dict[str, Estimate]:
    """Fleiss' kappa, Krippendorff's alpha, Gwet's AC1 and raw agreement, on the items with two or more ratings.

    Items may have different numbers of ratings: each item counts once in Fleiss' kappa and AC1 (Gwet, 2014),
    and each rating once in alpha. Only alpha uses the order of an `ordinal` field.
    """
    counts = np.stack([(ratings == value).sum(axis=1) for value in range(classes)], axis=1).astype(float)
    pairable = counts.sum(axis=1) >= 2
    if not pairable.any():
        return dict.fromkeys(("fleiss_kappa", "alpha", "ac1", "agreement"), Estimate(None, note=NO_OVERLAP))
    every_pair = (np.eye(classes)[:, None] + np.eye(classes)[None]).reshape(-1, classes)
    counts = counts[pairable]
    resampler = Resampler(
        _terms(counts),
        _terms(every_pair) * _plausibility(classes, ordinal),
        None if clusters is None else clusters[pairable],
        np.count_nonzero(counts, axis=1) > 1,
    )
    return {
        "fleiss_kappa": resampler.estimate(partial(_beyond_chance, classes=classes, gwet=False), ONE_CLASS),
        "alpha": resampler.estimate(partial(_alpha, classes=classes, ordinal=ordinal), ONE_CLASS),
        "ac1": resampler.estimate(partial(_beyond_chance, classes=classes, gwet=True), ONE_CLASS),
        "agreement": resampler.estimate(lambda sums: ratio(sums[..., 1], sums[..., 0]), NO_OVERLAP),
    }


def _plausibility(classes: int, ordinal: bool) -> Floats:
    """Weights for the imagined pairs of ratings: half agree, and on a scale near misses outweigh far ones."""
    steps = np.abs(np.subtract.outer(np.arange(classes), np.arange(classes))).reshape(-1, 1)
    apart = np.where(steps > 0, 1 / np.maximum(steps, 1) ** (2 * ordinal), 0)
    return np.asarray(classes**2 / 2 * ((steps == 0) / classes + apart / max(1, apart.sum())))


def _kappa(classes: int, ordinal: bool) -> Statistic:
    """Cohen's kappa from the cells of two raters' table, row by row."""
    steps = np.abs(np.subtract.outer(np.arange(classes), np.arange(classes)))
    distance = (steps**2 if ordinal else steps > 0).astype(float)

    def statistic(sums: Floats) -> Floats:
        # The classes go first, since NumPy is slow along a short last axis.
        table = np.moveaxis(sums, -1, 0).reshape(classes, classes, *sums.shape[:-1])
        first, second = table.sum(axis=1), table.sum(axis=0)
        total = first.sum(axis=0)
        expected = (first * np.tensordot(distance, second, 1)).sum(axis=0) / total**2
        return 1 - ratio(np.tensordot(distance, table, 2) / total, expected)

    return statistic


def _terms(counts: Floats) -> Floats:
    """Per item: 1, its share of agreeing pairs, its share of each class, and its coincidence matrix."""
    ratings = counts.sum(axis=1, keepdims=True)
    pairs = counts[:, :, None] * (counts[:, None, :] - np.eye(counts.shape[1]))
    agreeing = np.trace(pairs, axis1=1, axis2=2)[:, None] / (ratings * (ratings - 1))
    coincidences = pairs.reshape(len(counts), -1) / (ratings - 1)
    return np.hstack([np.ones_like(ratings), agreeing, counts / ratings, coincidences])


def _beyond_chance(sums: Floats, classes: int, gwet: bool) -> Floats:
    observed = sums[..., 1] / sums[..., 0]
    shares = sums[..., 2 : 2 + classes] / sums[..., :1]
    chance = (shares * (1 - shares)).sum(axis=-1) / max(1, classes - 1) if gwet else (shares**2).sum(axis=-1)
    return ratio(observed - chance, 1 - chance)


def _alpha(sums: Floats, classes: int, ordinal: bool) -> Floats:
    coincidences = sums[..., 2 + classes :].reshape(*sums.shape[:-1], classes, classes)
    totals = coincidences.sum(axis=-1)
    midranks = totals.cumsum(axis=-1) - totals / 2
    distance = (midranks[..., :, None] - midranks[..., None, :]) ** 2 if ordinal else 1 - np.eye(classes)
    expected = (totals[..., :, None] * totals[..., None, :] * distance).sum(axis=(-1, -2))
    return 1 - ratio((totals.sum(axis=-1) - 1) * (coincidences * distance).sum(axis=(-1, -2)), expected)
