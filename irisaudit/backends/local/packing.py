"""Lays the next tokens of many sequences out as one pass without padding, and says where each token is cached."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
NO_SLOTS: Numbers = np.zeros(0, np.int64)


def common_start(prompts: Sequence[list[int]]) -> list[int]:
    return [tokens[0] for tokens in itertools.takewhile(lambda t: len(set(t)) == 1, zip(*prompts, strict=False))]


class Slots:
    """Hands out places in the cache, one for each token. Sequences that start alike hold the same places."""

    def __init__(self) -> None:
        self._holders = np.zeros(0, np.int32)

    @property
    def size(self) -> int:
        """How many places the cache must have."""
        return len(self._holders)

    @property
    def used(self) -> int:
        return int(np.count_nonzero(self._holders))

    def take(self, count: int, capacity: int) -> Numbers:
        """Free places. The cache grows in large steps, since each step copies it, and past `capacity` only by need."""
        needed = self.used + count
        if needed > self.size:
            size = max(needed, min(capacity, 3 * needed))
            self._holders = np.pad(self._holders, (0, size - self.size))
        taken = np.flatnonzero(self._holders == 0)[:count]
        self._holders[taken] = 1
        return taken

    def share(self, slots: Numbers) -> Numbers:
        self._holders[slots] += 1
        return slots

    def release(self, slots: Numbers) -> None:
        self._holders[slots] -= 1


@dataclass(frozen=True)
class Pack:
    """One pass of the model. Each token attends to the slots of its own sequence, up to its own position."""

    tokens: Numbers  # the new tokens of every sequence, one sequence after the other
    counts: Numbers  # for each sequence, how many of its tokens are new
    lengths: Numbers  # for each sequence, how many tokens it has with the new ones
    table: Numbers  # the slots of all tokens of every sequence, one sequence after the other

    @classmethod
    def of(cls, new_tokens: Sequence[list[int]], slots: Sequence[Numbers]) -> "Pack":
        return cls(
            np.fromiter(itertools.chain.from_iterable(new_tokens), np.int64),
            np.fromiter(map(len, new_tokens), np.int64),
            np.fromiter(map(len, slots), np.int64),
            np.concatenate(slots),
        )

    @property
    def starts(self) -> Numbers:
        """Where each sequence starts in `tokens`."""
        return _starts(self.counts)

    @property
    def table_starts(self) -> Numbers:
        """Where each sequence starts in `table`."""
        return _starts(self.lengths)

    @property
    def positions(self) -> Numbers:
        """Of each new token in its own sequence."""
        return np.repeat(self.lengths - self.counts, self.counts) + _counting(self.counts)

    @property
    def slots(self) -> Numbers:
        """Of each new token."""
        return self.table.take(np.repeat(self.table_starts, self.counts) + self.positions)


def _starts(counts: Numbers) -> Numbers:
    return np.cumsum(counts) - counts


def _counting(counts: Numbers) -> Numbers:
    """0, 1, 2 and so on, afresh for each count."""
    starts = np.repeat(_starts(counts), counts)
    return np.arange(len(starts), dtype=np.int64) - starts
