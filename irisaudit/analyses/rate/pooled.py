"""Each group's rate by a model that pools the sample's labels across the groups."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Estimate, Note, noted, notes_of
from irisaudit.core.selection import About
from irisaudit.stats.inputs import Ints, Mask
from irisaudit.stats.rates import pooling
from irisaudit.stats.rates.domains import Labels, attach_labels
from irisaudit.tuning import lineage
from irisaudit.view import Until, View, groups
from irisaudit.view.design import Design

ONLY_THESE = Note("the pooled model has no interval about new behaviours", advice="use the calibrated rate")


class _Prepared(NamedTuple):
    table: pooling.Cells  # of the selected items of the population
    cells: list[Ints]  # of each group


def estimates(view: View, plan: Design, labels: Labels, calibrated: Sequence[Estimate]) -> list[Estimate]:
    """An estimate for each group. A census leaves nothing to predict, so its own rates stand."""
    if plan.sample is None or not plan.is_sampled:
        return list(calibrated)
    data, inside = attach_labels(plan.sample, labels, plan.reached), view.holds(plan.population)
    if reason := pooling.why_not(pooling.labels_so_far(data)[inside[data.sample.indices]]):
        return [Estimate(None, method=pooling.METHOD, note=reason)] * len(calibrated)
    try:
        table, cells = _prepared(view, plan, inside)
    except IrisauditError as error:  # the calibrated rates have no such limit, and must not fail with it
        return [Estimate(None, method=pooling.METHOD, note=str(error).lower().rstrip("."))] * len(calibrated)
    if not pooling.is_drawn_by(plan.sample, inside, table.cell):
        return [Estimate(None, method=pooling.METHOD, note=pooling.NOT_BY_CELL)] * len(calibrated)
    model = pooling.pool(table, data, inside)
    return [
        noted(_checked(model.estimate(own), alone, view.selection.about), *plan.caveats) if len(own) else alone
        for own, alone in zip(cells, calibrated, strict=True)
    ]


def is_contradicted(pooled: Estimate) -> bool:
    return pooling.CONTRADICTED in notes_of(pooled)


def _checked(pooled: Estimate, alone: Estimate, about: About) -> Estimate:
    """A whole attack can contradict the model too, which the test of single cells does not see."""
    low, high = alone.low or 0.0, 1.0 if alone.high is None else alone.high
    if not low - 1e-9 <= (pooled.value or 0) <= high + 1e-9 and not is_contradicted(pooled):
        pooled = noted(pooled, pooling.CONTRADICTED)
    return noted(replace(pooled, low=None, high=None), ONLY_THESE) if about is About.BEHAVIORS else pooled


def _prepared(view: View, plan: Design, inside: Mask) -> _Prepared:
    """A new label leaves this as it is, unless the reference then rests on another step of the sample."""
    assert plan.sample is not None
    sample, selection = plan.sample, view.selection
    # A tuned judge fits the labelled responses better than the others, which would make the model too sure.
    judges = tuple(judge.name for judge in view.judges if judge.name not in lineage.tuned(view))
    key = (
        _prepared,
        judges,
        selection.outcome,
        selection.where,
        selection.by,
        sample.population,
        sample.indices.tobytes(),
        sample.sizes.tobytes(),
    )

    def prepare() -> _Prepared:
        items = plan.population[inside]
        scores = np.empty((len(items), len(judges)))
        for column, judge in enumerate(judges):
            scores[:, column] = view.verdicts(judge)["score"].reindex(items)
        factors = [view.codes(field, items) for field in selection.by]
        table = pooling.Cells.of(scores, pooling.chances_of(sample)[inside], factors)
        cells = [np.flatnonzero(np.bincount(table.cell[places])) for places in groups.of(view).positions(items)]
        return _Prepared(table, cells)

    return view.shelf(Until.VERDICT_OR_DRAW).get(key, prepare)
