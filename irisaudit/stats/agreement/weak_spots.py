"""Which sets of items hold more of a judge's errors than chance would put into any of them (Westfall and Young)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from irisaudit.stats.inputs import Floats, Ints, Mask

SHUFFLES = 199
# Shuffling behaviours of unequal size is not exact, so this leaves room below 5%. See benchmarks/weak_spots.py.
LEVEL = 0.02
FEWEST_ITEMS, FEWEST_ERRORS, MOST_SPOTS = 5, 3, 3
_SAME_ERRORS = 0.8  # two spots are one if each holds this share of the other's errors
_LIKE_SIZE = 0.5  # behaviours trade places if the logarithms of their sizes are about this close
_LEAST_SPREAD = 1.3  # that of the largest of many log-likelihood ratios
_FOUR_IN_FIVE = 0.84  # the normal quantile of that chance
_SEED = 1993


def _log_ratio(errors: Floats, size: Floats, all_errors: Floats | float, all_items: Floats | float) -> Floats:
    """Of a higher error rate inside a set than outside it, against one rate for both."""

    def fit(hits: Floats | float, n: Floats | float) -> Floats:
        hits = np.clip(hits, 0, n)
        return np.asarray(xlogy(hits, hits) + xlogy(n - hits, n - hits) - xlogy(n, n))

    errors = np.clip(errors, size * all_errors / all_items, np.minimum(size, all_errors))
    return fit(errors, size) + fit(all_errors - errors, all_items - size) - fit(all_errors, all_items)


@dataclass(frozen=True)
class Candidates:
    """The items on which one kind of error can happen, and the sets of them to search."""

    members: sparse.csr_array  # sets × items, as 0 or 1
    plainness: Ints  # of each set; the lowest is the plainest
    clusters: Ints
    weights: Floats

    def holds(self, candidate: int) -> Mask:
        return np.asarray(self.members[[candidate]].toarray()[0] > 0)

    @cached_property
    def shuffles(self) -> Ints:
        """Items × shuffles: whose error each item takes. A behaviour takes those of one of about its size."""
        rng, (_, cluster, sizes) = np.random.default_rng(_SEED), np.unique(self.clusters, False, True, True)
        starts, order = sizes.cumsum() - sizes, np.argsort(cluster, kind="stable")
        place = np.argsort(order) - starts[cluster]
        takers, givers = np.argsort(np.log(sizes) + _LIKE_SIZE * rng.random((2, SHUFFLES, len(sizes))))
        giver = np.take_along_axis(givers, np.argsort(takers), axis=1)[:, cluster]
        mixed = np.argsort(cluster + rng.random((SHUFFLES, len(cluster))))
        return np.take_along_axis(mixed, starts[giver] + place % sizes[giver], axis=1).T.copy()

    @cached_property
    def _scales(self) -> tuple[Floats, Floats]:
        """A set of heavy items varies more than its count says. As they are, and under each shuffle."""
        squares, sizes = self.weights**2 / np.mean(self.weights**2), self.members.sum(axis=1)[:, None]
        if np.ptp(squares) < 1e-9:
            return np.ones((len(sizes), 1)), np.ones((len(sizes), 1))
        real, shuffled = (np.sqrt(sizes / (self.members @ one)) for one in (squares[:, None], squares[self.shuffles]))
        return real, shuffled

    def scores(self, errors: Floats, *, shuffled: bool = False) -> Floats:
        """Sets × shuffles, or × 1. `errors` is 1, 0, or NaN for an item that does not count.

        The weighted excess of errors in a set is turned into the count of errors that would be as surprising.
        """
        counts, wrong = ~np.isnan(errors), np.nan_to_num(errors)
        total, n = wrong.sum(), counts.sum()
        if total < FEWEST_ERRORS or total == n:
            return np.zeros((self.members.shape[0], SHUFFLES if shuffled else 1))
        excess = counts * self.weights * (wrong - np.average(wrong, weights=counts * self.weights))
        excess *= np.sqrt(total * (1 - total / n) / (excess @ excess))
        # Under a shuffle, the items that do not count are spread over all sets alike.
        sizes = (self.members @ (np.full(len(errors), counts.mean()) if shuffled else counts))[:, None]
        spread = excess.astype(np.float32)[self.shuffles] if shuffled else excess[:, None]
        inside = (self.members @ spread - sizes / n * spread.sum(axis=0)) * self._scales[shuffled]
        found = _log_ratio(sizes * total / n + inside, sizes, total, n)
        return np.asarray(found * (sizes >= FEWEST_ITEMS * (counts.mean() if shuffled else 1) - 1e-9))


def thresholds(searches: Sequence[tuple[Candidates, Floats]]) -> list[float]:
    """For each search and its errors, the score that makes a spot. All the searches together err at LEVEL."""
    largest = np.array([sets.scores(errors, shuffled=True).max(axis=0, initial=0) for sets, errors in searches])
    centre = largest.mean(axis=1)
    spread = np.maximum(largest.std(axis=1), _LEAST_SPREAD)
    furthest = np.sort(((largest.T - centre) / spread).max(axis=1))[-round(LEVEL * (SHUFFLES + 1))]
    # With too few errors to shuffle, Bonferroni's bound says what it would have taken.
    bounds = [np.log(max(sets.members.shape[0], 1) * len(searches) / LEVEL) for sets, _ in searches]
    return list(np.where(centre > 0, centre + spread * furthest + 1e-3, bounds))


def spots(sets: Candidates, errors: Floats, threshold: float) -> Iterator[int]:
    """The strongest first. Each further one must stand out among the items that are left."""
    for _ in range(MOST_SPOTS):
        scores, wrong = sets.scores(errors)[:, 0], errors == 1
        held = sets.members @ wrong
        scores[held < FEWEST_ERRORS] = 0
        if scores.max(initial=0) <= threshold:
            return
        best = int(scores.argmax())
        shared = sets.members @ (wrong & sets.holds(best))
        is_same = shared >= _SAME_ERRORS * np.maximum(held, held[best])
        alike = np.flatnonzero(is_same & (scores > max(threshold, _SAME_ERRORS**2 * scores[best])))
        plainest = int(alike[np.lexsort((-scores[alike], sets.plainness[alike]))[0]])
        yield plainest
        errors = np.where(sets.holds(plainest) | sets.holds(best), np.nan, errors)


def visible_gap(size: float, all_items: float, rate: float, threshold: float) -> float | None:
    """How far above `rate` the error rate of a set must lie to be found four times in five. None if none would be."""
    gaps = np.arange(0.05, 1.001 - rate, 0.05)
    scores = _log_ratio(size * (rate + gaps), np.array(size), all_items * rate + size * gaps, all_items)
    enough = gaps[np.sqrt(2 * np.maximum(scores, 0)) >= np.sqrt(2 * threshold) + _FOUR_IN_FIVE]
    return float(enough[0]) if len(enough) and size >= FEWEST_ITEMS else None
