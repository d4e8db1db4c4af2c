"""Seeded stratified samples that carry their own design."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from irisaudit.core.errors import IrisauditError
from irisaudit.core.wording import counted
from irisaudit.stats import inputs
from irisaudit.stats.inputs import Floats, Ints
from irisaudit.stats.rates.strata import allocate, build_strata, label_shares, pool_judges


def _frozen_integers(values: ArrayLike, name: str) -> Ints:
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and (array.dtype.kind not in "iu" or array.min() < 0)):
        raise IrisauditError(f"A sample's {name} are malformed: give a flat list of whole numbers from 0.")
    result = array.astype(np.int64)
    result.flags.writeable = False
    return result


@dataclass(frozen=True, eq=False)
class Sample:
    """A simple random sample from each stratum. `Sample(strata, indices)` rebuilds a stored one.

    `strata` has the stratum of every item, numbered from 0 so that neighbours have similar scores.
    `indices` has the positions of the drawn items, in labelling order.
    """

    strata: Ints
    indices: Ints

    def __post_init__(self) -> None:
        object.__setattr__(self, "strata", _frozen_integers(self.strata, "strata"))
        object.__setattr__(self, "indices", _frozen_integers(self.indices, "indices"))
        if not self.population or self.strata.max() >= self.population or not self.sizes.all():
            raise IrisauditError("A stratum has no items: number the strata from 0, without gaps.")
        if (self.indices >= self.population).any() or (np.bincount(self.indices) > 1).any():
            raise IrisauditError(
                f"The sample repeats an item or names an unknown one: use distinct positions below {self.population}."
            )

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Sample)
            and np.array_equal(self.strata, other.strata)
            and np.array_equal(self.indices, other.indices)
        )

    @classmethod
    def census(cls, population: int) -> Self:
        """Every item, in the items' own order."""
        return cls.simple_random(population, np.arange(inputs.whole_number(population, "population", 1)))

    @classmethod
    def simple_random(cls, population: int, indices: ArrayLike) -> Self:
        """Items that the user declares were drawn at random with equal chances. Their order is kept."""
        strata = np.zeros(inputs.whole_number(population, "population", 1), dtype=np.int64)
        return cls(strata, np.asarray(indices))

    @property
    def population(self) -> int:
        return len(self.strata)

    @property
    def n(self) -> int:
        return len(self.indices)

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self.strata)

    @property
    def sizes(self) -> Ints:
        """Items in each stratum."""
        return self._sizes.copy()

    @property
    def counts(self) -> Ints:
        """Drawn items in each stratum."""
        return np.bincount(self.strata[self.indices], minlength=len(self.sizes))

    @property
    def probabilities(self) -> Floats:
        """The inclusion probability of each drawn item, in the order of `indices`."""
        return np.asarray((self.counts / self.sizes)[self.strata[self.indices]])

    @property
    def weights(self) -> Floats:
        """How many items each drawn item stands for, in the order of `indices`."""
        return 1 / self.probabilities

    def subset(self, reached: ArrayLike) -> Self:
        """The part reached so far, with weights of its own.

        They stand for all items only once every stratum has been reached: check `counts.all()`.
        """
        return type(self)(self.strata, self.indices[inputs.mask(reached, self.n, "reached")])


def lots(numbers: Ints, seed: int | list[int]) -> Floats:
    """A uniform number for each item, which stays the same as a study grows and as NumPy changes."""
    return np.asarray((np.random.PCG64(seed).random_raw(int(numbers.max(initial=0)) + 1)[numbers] >> 11) / 2**53)


class Layout(NamedTuple):
    """What a draw fixes before chance enters."""

    strata: Ints  # of each item
    counts: Ints  # how many items of each stratum the sample will hold
    score: Floats  # each item's pooled score
    kept: Ints  # the items that were drawn before, in their order


def checked(scores: ArrayLike, n: int, groups: ArrayLike | None) -> tuple[Floats, Ints, Ints]:
    """Each item's pooled score, kind of failure and group, for a draw of `n`."""
    score, failure = pool_judges(inputs.score_table(scores))
    size = len(score)
    if inputs.whole_number(n, "n", 1) > size:
        raise IrisauditError(f"Cannot draw {n} of {size} items: ask for at most {size}.")
    return score, failure, np.zeros(size, dtype=np.int64) if groups is None else inputs.codes(groups, size, "groups")[0]


def lay_out(scores: ArrayLike, n: int, groups: ArrayLike | None = None, previous: Sample | None = None) -> Layout:
    score, failure, group = checked(scores, n, groups)
    if previous is None:
        strata = build_strata(score, failure, group, n)
    else:
        _check_top_up(previous, group, n)
        strata = previous.strata
    sizes = np.bincount(strata)
    kept = np.empty(0, dtype=np.int64) if previous is None else previous.indices
    drawn = np.bincount(strata[kept], minlength=len(sizes))
    return Layout(strata, allocate(inputs.totals(strata, label_shares(score, group)), sizes, drawn, n), score, kept)


def _check_top_up(previous: Sample, group: Ints, n: int) -> None:
    if previous.population != len(group):
        raise IrisauditError(
            f"The earlier sample was drawn from {previous.population} items, not {len(group)}: "
            "top it up from the same items, or draw a new sample."
        )
    if n < previous.n:
        raise IrisauditError(f"n counts the {counted(previous.n, 'items')} already drawn: ask for more than that.")
    group_of_stratum = np.zeros(len(previous.sizes), dtype=np.int64)
    group_of_stratum[previous.strata] = group
    if (group_of_stratum[previous.strata] != group).any():
        raise IrisauditError(
            "The earlier sample was not stratified by these groups: top it up without them. "
            "Rates can still be estimated for any group."
        )


def draw_sample(
    scores: ArrayLike,
    n: int,
    seed: int = 0,
    *,
    groups: ArrayLike | None = None,
    previous: Sample | None = None,
) -> Sample:
    """Draw exactly `n` distinct items, stratified by the judges' mean score, failures and `groups`.

    `scores` is items × judges in [0, 1], with NaN for a failure; with no columns the draw is simple
    random. Any prefix of the result's `indices` is a stratified sample too.

    With `previous`, its strata and items are kept and `n` is the new total. The result is as valid as a
    single draw, provided that `n` was not chosen to make the estimate come out a certain way.
    """
    return fill(lay_out(scores, n, groups, previous), seed)


def fill(layout: Layout, seed: int) -> Sample:
    """Draw at random what each stratum still lacks."""
    seed, (strata, counts, _, kept) = inputs.whole_number(seed, "seed", 0), layout
    # A top-up needs a stream of its own, even where it reuses the seed.
    rng = np.random.default_rng([seed, len(kept)])
    free = rng.permutation(np.delete(np.arange(len(strata)), kept))
    free = free[np.argsort(strata[free], kind="stable")]
    stratum = strata[free]
    rank = np.arange(len(free)) - np.searchsorted(stratum, np.arange(len(counts)))[stratum]
    before = np.bincount(strata[kept], minlength=len(counts))
    chosen = rank < (counts - before)[stratum]
    free, stratum, rank = free[chosen], stratum[chosen], rank[chosen]
    # Strata fill at an even pace, after one item from each, so that an interim result exists early.
    pace = (rank + rng.random(len(rank))) / (counts - before)[stratum]
    order = np.lexsort((pace, rank + before[stratum] > 0))
    return Sample(strata, np.concatenate([kept, free[order]]))
