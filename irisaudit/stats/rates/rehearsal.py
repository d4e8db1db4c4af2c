"""Forecasts for groups, whose estimators have no closed form: draws are rehearsed with labels made up by chance."""

from collections.abc import Sequence

import numpy as np

from irisaudit.core.records import Estimate
from irisaudit.stats.inputs import Floats, Ints, Mask
from irisaudit.stats.rates import pooling
from irisaudit.stats.rates.domains import attach_labels
from irisaudit.stats.rates.estimation import estimate_within
from irisaudit.stats.rates.sampling import Layout, fill, lots

_DRAWS = 3
_MOST_GROUPS = 24  # that are estimated, since their mean is all that counts
_SEED = 1414


def _margin(estimates: Sequence[Estimate]) -> float:
    """The mean half-width. A group without an interval could have any rate."""
    return float(np.mean([0.5 if one.low is None else ((one.high or 0) - one.low) / 2 for one in estimates]))


class Rehearsal:
    """The margins to expect for the items `within` a mask, if each is a success with its own chance."""

    def __init__(self, layout: Layout, chances: Floats, within: Mask) -> None:
        self._within = within
        self._truth = (lots(np.arange(len(within)), _SEED) < chances).astype(float)
        samples = (fill(layout, _SEED + draw) for draw in range(_DRAWS))
        self._draws = [attach_labels(sample, self._truth[sample.indices], None) for sample in samples]

    def of_groups(self, groups: Ints) -> float:
        """Of one group's calibrated rate. `groups` has the number of each item's group."""
        present = np.flatnonzero(np.bincount(groups[self._within]))
        chosen = present[np.linspace(0, len(present) - 1, min(len(present), _MOST_GROUPS)).astype(int)]
        masks = [self._within & (groups == group) for group in chosen]
        return _margin([one for data in self._draws for one in estimate_within(data, masks)])

    def of_comparison(self, groups: Ints) -> float:
        """Of the difference between two groups, whose errors are independent."""
        return float(np.sqrt(2) * self.of_groups(groups))

    def of_pooled_cells(self, scores: Floats, factors: Sequence[Ints]) -> float:
        data, inside = self._draws[0], self._within
        if pooling.why_not(data.labels[inside[data.sample.indices]]):
            return 0.5
        chances = pooling.chances_of(data.sample)[inside]
        table = pooling.Cells.of(scores[inside], chances, [factor[inside] for factor in factors])
        if not pooling.is_drawn_by(data.sample, inside, table.cell):
            return np.nan
        model = pooling.pool(table, data, inside)
        return _margin([model.estimate([cell]) for cell in range(len(table.values))])
