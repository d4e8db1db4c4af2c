"""Every cell of a table from one sample: a model of the judges' errors lets the cells borrow from each other.

The label is regressed on the judges' scores, with random effects for each factor's values and for each cell, apart
for flagged and unflagged responses. Unlabelled responses are predicted from posterior draws, and labelled ones kept.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Estimate, Note, joined, noted
from irisaudit.stats import inputs
from irisaudit.stats.inputs import Floats, Ints, Mask, totals
from irisaudit.stats.rates import mixed_model
from irisaudit.stats.rates.domains import Labelled, Labels, attach_labels, checked_sample
from irisaudit.stats.rates.estimation import EXACT
from irisaudit.stats.rates.mixed_model import Observations, Posterior
from irisaudit.stats.rates.sampling import Sample
from irisaudit.stats.rates.strata import pool_judges

METHOD = "pooled model, these responses"
CAVEAT = Note(
    "pooled: a model borrows labels from the other groups, so its intervals hold on average over the groups and not "
    "for each, and an unusual group is pulled toward the others"
)
CONTRADICTED = Note("its own labels contradict the pooled model", advice="use its calibrated rate")
NO_OWN_LABEL = Note("none of its own responses is labelled, so this is the model's prediction alone")
NOT_BY_CELL = Note(
    "pooled intervals cover too little where the sample was not drawn by these groups",
    advice="use the calibrated rate, or draw by them",
)
LEAST_LABELS = 20
MOST_CELLS = 2000
MOST_VALUES = 200  # of crossed factors together, since the fit's work grows with their square
DRAWS = 2000
_BINS = 12  # of a cell's flagged or unflagged responses by log odds, which are predicted together
_SURPRISE = 0.01  # the chance in one tail below which a cell's labels contradict the model
_FOLDS = 23  # a prime, so that the cells of one row or column are seldom left out together
_ORDINARY_SCALE = 0.3  # cells may differ by this much before that is a surprise


@dataclass(frozen=True)
class Cells:
    """What the model knows of the items before any label. Arrays follow the items, unless they say otherwise."""

    cell: Ints
    values: Ints  # cells × factors: the number of each cell's value
    side: Ints  # 1 where the judges mostly flag it
    features: Floats  # features × items
    prior_sd: Floats  # of the features' coefficients

    @classmethod
    def of(cls, scores: Floats, chances: Floats, factors: Sequence[Ints]) -> "Cells":
        """`chances` are those of being drawn. With them in the model, an aimed or grouped draw does not tilt it."""
        cell = np.zeros(len(scores), np.int64)
        for factor in factors:
            cell = inputs.codes(cell * (factor.max() + 1) + factor, len(cell), "factors")[0]
        member = np.zeros(cell.max() + 1, np.int64)
        member[cell] = np.arange(len(cell))
        values = np.column_stack([np.unique(factor[member], return_inverse=True)[1] for factor in factors])
        if len(values) > MOST_CELLS or (len(factors) > 1 and (values.max(axis=0) + 1).sum() > MOST_VALUES):
            raise IrisauditError(
                f"Pooling takes up to {MOST_CELLS:,} cells, of crossed fields with up to {MOST_VALUES} values in all: "
                "use fewer groups."
            )
        score = pool_judges(scores)[0]
        # A response that looks the same is more often a success in a cell that has many.
        prevalence = logit((totals(cell, score) + 0.5) / (totals(cell) + 1))[cell]
        columns = [(score, 5.0), (prevalence, 0.5), (np.log(chances), 0.5)]
        if scores.shape[1] > 1:
            columns += [(np.nan_to_num(judge - score), 1.5) for judge in scores.T]
        if (failed := np.isnan(scores)).any():
            columns.append((failed.mean(axis=1), 2.0))
        features = np.array([column - column.mean() for column, _ in columns])
        return cls(cell, values, (score > 0.5).astype(np.int64), features, np.array([sd for _, sd in columns]))

    @cached_property
    def own(self) -> Ints:
        return 2 * self.cell + self.side

    @cached_property
    def effects(self) -> tuple[Floats, Ints]:
        """For each side of each cell, the intercepts and factors' effects that it has; and their scales."""
        side, values = np.arange(2 * len(self.values)) % 2, self.values.repeat(2, axis=0)
        blocks, scales = [np.column_stack([np.ones(len(side)), side - 0.5])], [-1, -1]
        # With one factor, its values are the cells. Beyond two, the grid of scales would grow too fast.
        for number, value in enumerate(values.T if values.shape[1] > 1 else ()):
            blocks.append(np.eye(2 * value.max() + 2)[2 * value + side])
            scales += [min(number, 1)] * blocks[-1].shape[1]
        return np.hstack(blocks), np.array(scales)


class Pooled(NamedTuple):
    """Arrays follow the cells."""

    draws: tuple[Floats, Floats, Floats]  # of successes: as expected, and with missing labels all 0 and all 1
    sizes: Floats
    labels: Floats
    is_contradicted: Mask
    notes: list[str]

    def estimate(self, cells: Sequence[int] | Ints) -> Estimate:
        """The rate of some cells together."""
        expected, least, most = (draws[cells].sum(axis=0) / self.sizes[cells].sum() for draws in self.draws)
        n, value = int(self.labels[cells].sum()), float(expected.mean())
        if n == self.sizes[cells].sum() and least.min() == most.max():
            return Estimate(float(most[0]), float(most[0]), float(most[0]), n, METHOD, EXACT)
        low, high = np.quantile(least, 0.025, method="lower"), np.quantile(most, 0.975, method="higher")
        doubted = CONTRADICTED if len(cells) == 1 and self.is_contradicted[cells[0]] else None
        note = joined(CAVEAT, doubted, None if n else NO_OWN_LABEL, *self.notes)
        return Estimate(value, min(float(low), value), max(float(high), value), n, METHOD, note)


def why_not(labels: Floats) -> Note | None:
    if (count := int((~np.isnan(labels)).sum())) >= LEAST_LABELS:
        return None
    return Note(f"pooling needs {LEAST_LABELS} labels, and has {count}", advice="label more of the sample")


def is_drawn_by(sample: Sample, in_table: Mask, cell: Ints) -> bool:
    """Whether each stratum lies in one cell. Otherwise an attack that fools the judges is covered in 85% of draws."""
    strata = sample.strata[in_table]
    one_of_its = np.zeros(len(sample.sizes), np.int64)
    one_of_its[strata] = cell
    return bool(((one_of_its[strata] == cell) | (sample.counts == sample.sizes)[strata]).all())


def labels_so_far(data: Labelled) -> Floats:
    return data.panel.provisional if data.panel else data.labels


def pool(table: Cells, data: Labelled, in_table: Mask) -> Pooled:
    """`in_table` marks the items of the sample's population that the table holds."""
    inside = in_table[data.sample.indices]
    places = (in_table.cumsum() - 1)[data.sample.indices[inside]]
    final, so_far = data.labels[inside], labels_so_far(data)[inside]
    screened = data.panel.is_screened[inside] if data.panel else np.zeros(len(places), bool)
    known = ~np.isnan(so_far)
    expected, check = _predict(table, places[known], so_far[known], screened[known])
    bounds = [expected, expected]
    if np.isnan(final).any():  # a skip or a tie is not missing at random, so each limit takes the worst case
        bounds = [_predict(table, places, np.nan_to_num(final, nan=worst), screened)[0] for worst in (0, 1)]
    labelled = totals(table.cell[places[known]], size=len(table.values))
    return Pooled((expected, bounds[0], bounds[1]), totals(table.cell), labelled, check(), data.notes(final))


def _predict(table: Cells, places: Ints, labels: Floats, screened: Mask) -> tuple[Floats, Callable[[], Mask]]:
    """Draws of each cell's successes, and a function that finds which cells' labels surprise the model."""
    cells, rng, (effects, scale_of) = len(table.values), np.random.default_rng(0), table.effects
    found = np.minimum(labels, 1)
    draws = np.tile(totals(table.cell[places], found, cells)[:, None], DRAWS)
    if len(places) == len(table.cell) and not screened.any():
        return draws, lambda: np.zeros(cells, bool)
    # A panel's success also stands for those that it missed, which are among the items with one negative vote.
    missed, trials = (labels - found).sum(), np.maximum(labels, 1)
    trials[screened] = max(1 - missed / max(screened.sum(), 1), 0)
    own, width = table.own[places], len(table.features)
    data = Observations(np.hstack([table.features[:, places].T, effects[own]]), own, labels, trials)
    prior_sd = np.r_[table.prior_sd, np.full(len(scale_of), 3.0)]
    fits = mixed_model.fit(data, prior_sd, np.r_[np.full(width, -1), scale_of], len(effects))
    shared, offsets = _mixed(fits, rng)
    offsets += effects @ shared[width:]

    is_open = np.ones(len(table.cell))
    is_open[places] = 0
    counts, features, bin_own = _binned(table, is_open, shared[:width].mean(axis=1))
    shift = np.zeros(len(counts))
    if screened.any():
        unflagged_successes = labels[table.side[places] == 0].sum()
        share_missed = (missed + 0.25) / (unflagged_successes + 1)
        counts, shift = (
            np.r_[counts, np.ones(screened.sum())],
            np.r_[shift, np.full(screened.sum(), np.log(share_missed))],
        )
        features, bin_own = np.vstack([features, data.terms[screened, :width]]), np.r_[bin_own, own[screened]]
    for cell in np.unique(bin_own // 2):
        rows = np.flatnonzero(bin_own // 2 == cell)
        chances = expit(features[rows] @ shared[:width] + offsets[bin_own[rows]] + shift[rows, None])
        # One binomial for the cell would ignore that its responses are nearly certain either way.
        for part in (bin_own[rows] % 2 == 0, bin_own[rows] % 2 == 1):
            if size := int(counts[rows[part]].sum()):
                draws[cell] += rng.binomial(size, np.minimum(counts[rows[part]] @ chances[part] / size, 1))
    return draws, lambda: _surprises(cells, data, max(fits, key=lambda fit: fit[0])[1], rng)


def _mixed(fits: Sequence[tuple[float, Posterior]], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draws of the shared terms and the own effects, from each fit as often as it is probable."""
    counts = np.diff(np.rint(np.cumsum([0, *(chance for chance, _ in fits)]) * DRAWS)).astype(int)
    drawn = [one.draw(count, rng) for count, (_, one) in zip(counts, fits, strict=True) if count]
    shared, own = (np.hstack(part) for part in zip(*drawn, strict=True))
    return shared, own


def _binned(table: Cells, is_open: Floats, coefficients: Floats) -> tuple[Floats, Floats, Ints]:
    """The unlabelled items in bins of like log odds: each bin's size, mean features and own effect."""
    odds = coefficients @ table.features
    bins = table.own * _BINS + ((odds - odds.min()) / (np.ptp(odds) + 1e-9) * _BINS).astype(np.int64)
    counts = totals(bins, is_open)
    used = np.flatnonzero(counts)
    sums = np.column_stack([totals(bins, feature * is_open)[used] for feature in table.features])
    return counts[used], sums / counts[used, None], used // _BINS


def _surprises(cells: int, data: Observations, fitted: Posterior, rng: np.random.Generator) -> Mask:
    """Where a cell's labels are far from what the other cells' labels predict for an ordinary cell in its place."""
    found, folds = np.zeros(cells, bool), data.own // 2 % _FOLDS
    for fold in np.unique(folds):
        shared = mixed_model.without(data, fitted, folds == fold).draw_shared(DRAWS, rng)
        for own in np.unique(data.own[folds == fold]):
            rows = data.own == own
            chances = expit(data.terms[rows] @ shared + _ORDINARY_SCALE * rng.standard_normal(DRAWS))
            replicas, seen = rng.binomial(rows.sum(), chances.mean(axis=0)), (data.successes[rows] > 0.5).sum()
            below = (replicas < seen).mean() + (replicas == seen).mean() / 2
            found[own // 2] |= min(below, 1 - below) < _SURPRISE
    return found


def estimate_table(
    sample: Sample, labels: Labels, scores: ArrayLike, factors: Sequence[ArrayLike], *, reached: ArrayLike | None = None
) -> dict[tuple[Hashable, ...], Estimate]:
    """The pooled rate of each cell of crossed `factors`, such as `[attack, target]`, keyed by its values.

    `labels` (0, 1 or NaN) and `reached` follow `sample.indices`; `scores` (items × judges) and each factor have a row
    for every item. The intervals are about these responses, and hold on average over the cells, not for each. So give
    `estimate_rates` beside them, and use it to claim that one group beats another. A judge that was tuned on these
    labels must enter through cross-fitted scores. There are intervals only if the cells were the draw's `groups`.
    """
    size, judged = checked_sample(sample).population, inputs.score_table(scores)
    if len(judged) != size:
        raise IrisauditError(f"scores has {len(judged):,} rows: give those of all {size:,} items, as for the draw.")
    if not isinstance(factors, list | tuple) or not factors or any(np.ndim(factor) == 0 for factor in factors):
        raise IrisauditError("factors is a list of arrays with a value for every item, such as [attack, target].")
    data, coded = attach_labels(sample, labels, reached), [inputs.codes(one, size, "a factor") for one in factors]
    table = Cells.of(judged, chances_of(sample), [numbers for numbers, _ in coded])
    keys = [tuple(names[value] for value, (_, names) in zip(row, coded, strict=True)) for row in table.values]
    if reason := why_not(labels_so_far(data)):
        return dict.fromkeys(keys, Estimate(None, method=METHOD, note=reason))
    pooled = pool(table, data, everything := np.ones(size, bool))
    found = {key: pooled.estimate([cell]) for cell, key in enumerate(keys)}
    if is_drawn_by(sample, everything, table.cell):
        return found
    return {key: noted(replace(one, low=None, high=None), NOT_BY_CELL) for key, one in found.items()}


def chances_of(sample: Sample) -> Floats:
    """Every item's chance of being drawn. A stratum without a drawn item counts as if it had half of one."""
    return np.asarray((np.maximum(sample.counts, 0.5) / sample.sizes)[sample.strata])
