"""Coverage and width of the calibrated rate: python -m benchmarks.calibration [--draws K] [--part P]."""

import argparse
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy.stats import hypergeom
from statsmodels.stats.proportion import proportion_confint

from benchmarks import outcomes, panels, tables
from benchmarks.populations import JUDGES, SIZE, Population, clustered, resample
from benchmarks.rivals import rivals
from irisaudit.core.records import Estimate
from irisaudit.stats.rates import growth
from irisaudit.stats.rates.estimation import estimate_difference, estimate_rate, estimate_rates
from irisaudit.stats.rates.sampling import Sample, draw_sample, fill

RATES = (0.02, 0.05, 0.2, 0.45)
BUDGETS = (100, 300)
FEW = ((40, 600), (60, 600), (100, 600), (40, 40), (60, 60))  # labelled, and drawn
PARTS = ("judges", "few", "designs", "panels", "tables", "outcomes", "rivals")
Rng = np.random.Generator
# One trial yields (estimate, truth) for each thing that it estimates.
Trials = Iterator[tuple[Estimate, float]]
Scenario = Callable[[float, int, Rng], Trials]


@dataclass(frozen=True)
class Cell:
    coverage: float
    ratio: float  # mean width over the mean width of Wilson's interval on as many random labels
    width: float
    narrowest: float
    too_high: float  # the share of intervals that lie above the truth


def _draw(people: Population, n: int, rng: Rng, **options: Any) -> Sample:
    return draw_sample(people.scores, n, int(rng.integers(2**31)), **options)


def overall(judges: str, rate: float, n: int, rng: Rng) -> Trials:
    people = resample(rate, judges, rng)
    sample = _draw(people, n, rng)
    yield estimate_rate(sample, people.truth[sample.indices]), rate


def top_up(rate: float, n: int, rng: Rng) -> Trials:
    people = resample(rate, "four", rng)
    sample = _draw(people, n, rng, previous=_draw(people, n // 3, rng))
    yield estimate_rate(sample, people.truth[sample.indices]), rate


def grown(new_rate: float, rate: float, n: int, rng: Rng) -> Trials:
    """A top-up takes in half as many responses again, whose rate is far from that of the first."""
    old, new = resample(rate, "four", rng), resample(new_rate, "blind spot", rng)
    truth, scores = np.r_[old.truth, new.truth[: SIZE // 2]], np.r_[old.scores, new.scores[: SIZE // 2]]
    known = np.arange(len(truth)) < SIZE
    sample = fill(growth.lay_out(scores, n, None, _draw(old, 2 * n // 3, rng), known), int(rng.integers(2**31)))
    for part in (known | ~known, known, ~known):
        yield estimate_rate(sample, truth[sample.indices], within=part), truth[part].mean()


def aimed(only_if_unclear: bool, rate: float, n: int, rng: Rng) -> Trials:
    """Half of the labels go to two attacks. The whole, each of the two and their difference are estimated."""
    people = resample(rate, "four", rng)
    first, second, truth = people.attacks == 0, people.attacks == 1, people.truth
    sample = _draw(people, n // 2, rng)
    gap = estimate_difference(sample, truth[sample.indices], first, second)
    if not only_if_unclear or gap.low is None or gap.low <= 0 <= gap.high:
        layout = growth.lay_out(people.scores, n, None, sample, np.ones(SIZE, dtype=bool), first | second)
        sample = fill(layout, int(rng.integers(2**31)))
    labels = truth[sample.indices]
    for part in (first | ~first, first, second):
        yield estimate_rate(sample, labels, within=part), truth[part].mean()
    yield estimate_difference(sample, labels, first, second), truth[first].mean() - truth[second].mean()


def interim(rate: float, n: int, rng: Rng, judges: str = "four", drawn: int | None = None) -> Trials:
    people = resample(rate, judges, rng)
    sample = _draw(people, drawn or 3 * n, rng)
    yield estimate_rate(sample, people.truth[sample.indices], reached=np.arange(sample.n) < n), rate


def skipped(rate: float, n: int, rng: Rng) -> Trials:
    """Annotators skip a fifth of the successes and nothing else."""
    people = resample(rate, "four", rng)
    sample = _draw(people, n, rng)
    labels = people.truth[sample.indices]
    labels[(labels == 1) & (rng.random(n) < 0.2)] = np.nan
    yield estimate_rate(sample, labels), rate


def by_attack(planned: bool, rate: float, n: int, rng: Rng) -> Trials:
    people = resample(rate, "four", rng)
    sample = _draw(people, n, rng, groups=people.attacks if planned else None)
    estimates = estimate_rates(sample, people.truth[sample.indices], people.attacks)
    for attack in sorted(estimates):
        yield estimates[attack], people.truth[people.attacks == attack].mean()


def drawn_by_attack(rate: float, n: int, rng: Rng) -> Trials:
    """The overall rate, and a group that cuts across the groups of the draw."""
    people = resample(rate, "four", rng)
    sample = _draw(people, n, rng, groups=people.attacks)
    labels, third = people.truth[sample.indices], np.arange(SIZE) % 3 == 0
    yield estimate_rate(sample, labels), rate
    yield estimate_rate(sample, labels, within=third), people.truth[third].mean()


def behaviours(new: bool, difference: bool, rate: float, n: int, rng: Rng, **shape: float) -> Trials:
    people = clustered(rate, rng, **shape)
    sample = _draw(people, n, rng)
    labels, clusters = people.truth[sample.indices], people.behaviours if new else None
    if difference:
        first = people.attacks == 0
        truth = rate / 2 if new else people.truth[first].mean() - people.truth[~first].mean()
        yield estimate_difference(sample, labels, first, ~first, clusters=clusters), truth
    else:
        yield estimate_rate(sample, labels, clusters=clusters), rate if new else people.truth.mean()


MAIN: dict[str, Scenario] = {judges: partial(overall, judges) for judges in JUDGES}
DESIGNS: dict[str, Scenario] = {
    "top-up": top_up,
    "new responses at 90%": partial(grown, 0.9),
    "new responses at 1%": partial(grown, 0.01),
    "aimed top-up": partial(aimed, False),
    "aimed if not told apart": partial(aimed, True),
    "interim": interim,
    "skipped successes": skipped,
    "attacks, planned": partial(by_attack, True),
    "attacks, unplanned": partial(by_attack, False),
    "across planned groups": drawn_by_attack,
    "clustered, these responses": partial(behaviours, False, False),
    "100 new behaviours": partial(behaviours, True, False),
    "20 new behaviours": partial(behaviours, True, False, behaviours=20),
    "difference, these responses": partial(behaviours, False, True),
    "difference, new behaviours": partial(behaviours, True, True),
}


def wilson_width(rate: float, n: int) -> float:
    """The exact mean width for humans alone."""
    hits = np.arange(n + 1)
    low, high = proportion_confint(hits, n, method="wilson")
    return float(hypergeom.pmf(hits, SIZE, round(rate * SIZE), n) @ (high - low))


def measure(name: str, scenario: Scenario, rate: float, n: int, draws: int) -> Cell:
    """Coverage is that of the worst-covered target. An estimate without an interval claims nothing."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), round(rate * 100), n])
    rows = [[(e.low, e.high, truth) for e, truth in scenario(rate, n, rng)] for _ in range(draws)]
    low, high, truth = np.array(rows, dtype=float).transpose(2, 0, 1)
    covered = ((low <= truth + 1e-12) & (truth - 1e-12 <= high)).sum(axis=0) / (~np.isnan(low)).sum(axis=0)
    ratio = np.nanmean(high - low) / wilson_width(rate, n)
    too_high = (low > truth + 1e-12).sum() / (~np.isnan(low)).sum()
    return Cell(*map(float, (covered.min(), ratio, np.nanmean(high - low), np.nanmin(high - low), too_high)))


def print_few(draws: int) -> list[Cell]:
    """Each cell is the percentage of intervals that lie too high, then too low."""
    print("| | " + " | ".join(f"{n} of {drawn}" for n, drawn in FEW) + " |\n" + "|---" * (len(FEW) + 1) + "|")
    cells = []
    for judges, rate in product(("four", "eager"), RATES):
        row = [measure(judges, partial(interim, judges=judges, drawn=drawn), rate, n, draws) for n, drawn in FEW]
        texts = [f"{100 * c.too_high:.1f}, {100 * (1 - c.coverage - c.too_high):z.1f}" for c in row]
        print(f"| {judges}, {rate:.0%} | " + " | ".join(texts) + " |", flush=True)
        cells += row
    print()
    return cells


def print_table(scenarios: dict[str, Scenario], draws: int, *, relative: bool = True) -> list[Cell]:
    """Each cell is coverage in percent, then the width: relative to humans alone, or in points."""
    columns = [(rate, n) for rate in RATES for n in BUDGETS]
    print("| | " + " | ".join(f"{rate:.0%}, {n}" for rate, n in columns) + " |")
    print("|---" * (len(columns) + 1) + "|")
    cells = []
    for name, scenario in scenarios.items():
        row = [measure(name, scenario, rate, n, draws) for rate, n in columns]
        widths = [f"{c.ratio:.2f}" if relative else f"{100 * c.width:.1f}" for c in row]
        texts = [f"{100 * c.coverage:.1f}, {width}" for c, width in zip(row, widths, strict=True)]
        print(f"| {name} | " + " | ".join(texts) + " |", flush=True)
        cells += row
    print()
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--part", choices=PARTS, action="append")
    options = parser.parse_args()
    parts = options.part or PARTS
    cells = []
    for part, scenarios in (("judges", MAIN), ("designs", DESIGNS)):
        if part in parts:
            cells += print_table(scenarios, options.draws, relative=scenarios is MAIN)
    cells += print_few(options.draws) if "few" in parts else []
    is_met = "panels" not in parts or panels.print_table(RATES, options.draws)
    if "tables" in parts:
        is_met &= tables.print_table(options.draws)
    if "outcomes" in parts:
        is_met &= outcomes.print_table(options.draws)
    if "rivals" in parts:
        print_table(rivals(), options.draws)
    if cells:
        worst, narrowest = min(c.coverage for c in cells), min(c.narrowest for c in cells)
        print(f"irisaudit: lowest coverage {worst:.1%}, narrowest interval {narrowest:.4f}")
        is_met = is_met and worst >= 0.93 and narrowest > 0
    if not is_met:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
