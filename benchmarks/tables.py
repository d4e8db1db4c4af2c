"""An attack × target table from 300 labels: each cell's own labels against the pooled model."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmarks import panels
from benchmarks.populations import ATTACKS, TABLES, TARGETS, table
from irisaudit.core.records import Estimate, notes_of
from irisaudit.stats import draw_sample, estimate_rates, estimate_table
from irisaudit.stats.inputs import Floats
from irisaudit.stats.rates import pooling
from irisaudit.stats.rates.panels import count, rules_for

LABELS = 300
RELEASED_WIDTH = 0.42  # of the design-based cells of the first release, on these populations
WAYS = ("drawn by cell", "a panel")


def _trial(errors: str, way: str, rng: np.random.Generator) -> Iterator[list[list[float]]]:
    """For the design-based and then the pooled estimate: each cell's value, limits, truth and flag."""
    (people, targets), seed = table(errors, rng), int(rng.integers(2**31))
    cells = people.attacks * TARGETS + targets
    sample = draw_sample(people.scores, LABELS, seed, groups=cells)
    labels = people.truth[sample.indices]
    if way == "a panel":
        draw = panels.Draw(people, sample, seed, rng.permuted(people.votes, axis=1))
        votes, undecided = panels.asked(draw, draw.votes), np.full(LABELS, np.nan)
        labels = count(rules_for(sample, people.scores, seed), votes, np.full(LABELS, 3), undecided).values
    factors = [people.attacks, targets]
    for found in (estimate_rates(sample, labels, cells), estimate_table(sample, labels, people.scores, factors)):
        yield [_figures(one, people.truth[cells == cell].mean()) for cell, one in enumerate(found.values())]


def _figures(one: Estimate, truth: float) -> list[float]:
    return [one.value, one.low, one.high, truth, pooling.CONTRADICTED in notes_of(one)]


def measure(errors: str, way: str, draws: int) -> dict[str, dict[str, float]]:
    rng = np.random.default_rng([TABLES.index(errors), WAYS.index(way)])
    figures = np.array([list(_trial(errors, way, rng)) for _ in range(draws)], dtype=float).transpose(1, 3, 0, 2)
    return {name: _summary(*own) for name, own in zip(("design-based", "pooled"), figures, strict=True)}


def _summary(value: Floats, low: Floats, high: Floats, truth: Floats, flagged: Floats) -> dict[str, float]:
    covered = np.where(np.isnan(low), np.nan, (low <= truth + 1e-12) & (truth - 1e-12 <= high))
    by_cell = np.nanmean(covered, axis=0)
    return {
        "RMSE": np.sqrt(np.nanmean((value - truth) ** 2)),
        "width": np.nanmean(high - low),
        "coverage": np.nanmean(covered),
        "worst attack": by_cell.reshape(ATTACKS, TARGETS).mean(axis=1).min(),
        "worst cell": by_cell.min(),
        "flagged": flagged.mean(),
        "misses flagged": flagged[covered == 0].mean(),
    }


def print_table(draws: int) -> bool:
    """Returns whether the pooled estimate meets its targets on the even and the uneven population."""
    print("| errors | sample | estimate | RMSE | width | coverage | worst attack | worst cell | flagged | of misses |")
    print("|---" * 10 + "|")
    is_met = True
    for errors, way in [*product(TABLES[:2], WAYS), (TABLES[2], WAYS[0])]:
        found = measure(errors, way, draws)
        for name, figures in found.items():
            cells = [f"{100 * x:.1f}" for x in figures.values()][: None if name == "pooled" else -2]
            print(f"| {errors} | {way} | {name} | {' | '.join(cells)} |", flush=True)
        pooled = found["pooled"]
        if errors != "odd cells" and way == WAYS[0]:
            is_met &= pooled["coverage"] >= 0.93 and pooled["worst attack"] >= 0.88
            is_met &= pooled["width"] <= 0.55 * RELEASED_WIDTH
    print()
    return is_met
