"""Means over requests, and over targets, with pointwise 95% bands.

As in `intervals`, each resample gives every behaviour a random Gamma(1) weight. All attacks and targets share
those weights, so comparisons are paired and a behaviour counts once in an average over targets. One imagined
behaviour at the worst value joins the lower limit, and one at the best the upper. For a share that gives Clopper
and Pearson's interval, and for two shares McNemar's exact test, so no band has zero width at an ASR of 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from irisaudit.stats.budget.calls import Logs, Range
from irisaudit.stats.inputs import Floats, Mask, totals
from irisaudit.stats.intervals import DRAWS

SEED = 0
TAIL = 0.025
# Beyond this, behaviours are pooled at random. Pools are independent too, and the cost stops growing.
MOST_UNITS = 2000
ROUNDING = 1e-9


class Spread(NamedTuple):
    """A mean for each line: what the log allows, and resamples (lines × draws) of the two limits."""

    least: Floats
    most: Floats
    lows: Floats
    highs: Floats

    def ahead(self, rivals: Sequence[int]) -> Mask:
        """For each pair of the lines, whether the first is higher beyond sampling error and censoring."""
        wins = self.lows[rivals, None, :] > self.highs[None, rivals, :]
        return np.asarray(wins.mean(axis=-1) >= 1 - TAIL)


@dataclass(frozen=True)
class Curves:
    """One metric for each line and budget. `least` and `most` are about these requests; the band about new ones."""

    least: Floats
    most: Floats
    low: Floats
    high: Floats

    @staticmethod
    def empty(lines: int, budgets: int) -> "Curves":
        return Curves(*np.full((4, lines, budgets), np.nan))

    def fill(self, column: int, spread: Spread) -> None:
        self.least[:, column], self.most[:, column] = spread.least, spread.most
        cut = int(DRAWS * TAIL)
        self.low[:, column] = np.minimum(np.partition(spread.lows, cut - 1)[:, cut - 1], spread.least)
        self.high[:, column] = np.maximum(np.partition(spread.highs, -cut)[:, -cut], spread.most)

    def ranks(self, rivals: Sequence[int]) -> Range:
        """Each rival's best and worst place at each budget, highest first. Equals share a place."""
        least, most = self.least[rivals], self.most[rivals]
        surely = least[:, None] > most[None, :] + ROUNDING
        maybe = (most[:, None] > least[None, :] + ROUNDING) & ~np.eye(len(rivals), dtype=bool)[:, :, None]
        return Range(1.0 + surely.sum(axis=0), 1.0 + maybe.sum(axis=0))


class Averager:
    """Averages over each cell's requests, and then over each line's cells, unweighted."""

    def __init__(self, logs: Logs, lines: Sequence[Sequence[int]]) -> None:
        self._cell, self._cells = logs.cell, len(logs.templates)
        self.lines = len(lines)
        self.requests = totals(logs.cell, size=self._cells)
        shares = [1 / len(cells) for cells in lines for _ in cells]
        bounds = np.r_[0, np.cumsum([len(cells) for cells in lines])]
        self._mix = sparse.csr_array((shares, np.concatenate(lines), bounds), shape=(len(lines), self._cells))
        generator = np.random.default_rng(SEED)
        behaviours = int(logs.behaviour.max()) + 1
        self._units = min(behaviours, MOST_UNITS)
        self._slot = logs.cell * self._units + (generator.permutation(behaviours) % self._units)[logs.behaviour]
        # Single precision halves the cost, and its rounding is far below the resampling noise.
        self._weights = generator.standard_exponential((self._units, DRAWS)).astype(np.float32)
        self._imagined = generator.standard_exponential(DRAWS)
        self._mass = self._resampled(np.ones(len(logs.cell)))

    def _resampled(self, values: Floats) -> Floats:
        sums = totals(self._slot, values, self._cells * self._units).reshape(self._cells, self._units)
        return np.asarray(sums.astype(np.float32) @ self._weights, dtype=float)

    def cell_means(self, values: Floats) -> Floats:
        return totals(self._cell, values, self._cells) / self.requests

    def over_cells(self, values: Floats) -> Floats:
        return np.asarray(self._mix @ values)

    def means(self, values: Floats) -> Floats:
        return self.over_cells(self.cell_means(values))

    def per_cell(self, values: Range, scale: tuple[float, float] | None) -> Spread:
        """`scale` holds the worst and the best value that a request can have, if there are such."""
        least, most = self.cell_means(values.least), self.cell_means(values.most)
        lows = highs = self._resampled(values.least)
        if not np.array_equal(values.least, values.most):
            highs = self._resampled(np.where(np.isinf(values.most), 0, values.most))
            highs[np.isinf(most)] = np.inf
        if scale is None:
            return Spread(least, most, lows / self._mass, highs / self._mass)
        lows, highs = (
            np.clip((sums + end * self._imagined) / (self._mass + self._imagined), *scale)
            for sums, end in zip((lows, highs), scale, strict=True)
        )
        return Spread(least, most, lows, highs)

    def per_line(self, cells: Spread) -> Spread:
        return Spread(*map(self.over_cells, cells))

    def spread(self, values: Range, scale: tuple[float, float] | None) -> Spread:
        return self.per_line(self.per_cell(values, scale))
