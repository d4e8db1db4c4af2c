"""Labels and false claims of planned looks, beside random labels with a mixture test: python -m benchmarks.claims."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import betaln

from benchmarks.populations import Population, resample
from irisaudit.stats.rates import panels
from irisaudit.stats.rates.claims import limits_at_look, planned_looks
from irisaudit.stats.rates.domains import Labels, attach_labels
from irisaudit.stats.rates.sampling import Sample, draw_sample

SIZE, BUDGET = 20_000, 1000
ROWS = ((0.02, 0.05), (0.1, 0.05), (0.2, 0.25), (0.35, 0.25))
RUNS_A_POPULATION = 20
Rng = np.random.Generator
Run = Callable[[Population, Rng], tuple[int, int]]  # gives the side, and the labels used


def _by_panel(people: Population, sample: Sample, votes: np.ndarray) -> Labels:
    rules, given = panels.rules_for(sample, people.scores, 0), np.full((sample.n, 3), np.nan)
    for place in range(4):
        found = panels.count(rules, given, np.full(sample.n, 3), np.full(sample.n, np.nan))
        if place < 3:
            given[found.needs_vote, place] = votes[sample.indices][found.needs_vote, place]
    return found.values


def in_stages(bound: float | None, has_panel: bool, people: Population, rng: Rng) -> tuple[int, int]:
    """As a study does it, by top-ups. With no bound, the claim is about two groups whose rates are equal."""
    rank = np.argsort(np.argsort(people.truth, kind="stable"))
    sides = [np.ones(SIZE, dtype=bool)] if bound else [rank % 2 == 0, rank % 2 == 1]
    sample, seed, votes = None, int(rng.integers(2**31)), rng.permuted(people.votes, axis=1)
    for n in planned_looks(BUDGET):
        sample = draw_sample(people.scores, n, seed, groups=None if bound else sides[0], previous=sample)
        labels = _by_panel(people, sample, votes) if has_panel else people.truth[sample.indices]
        if side := limits_at_look(attach_labels(sample, labels, None), *sides).side(bound or 0):
            break
    return side, n


def mixture(bound: float, people: Population, rng: Rng) -> tuple[int, int]:
    """Robbins's test with a uniform prior, which is valid after every label."""
    hits, n = rng.choice(people.truth, BUDGET, replace=False).cumsum(), np.arange(1, BUDGET + 1)
    evidence = betaln(hits + 1, n - hits + 1) - hits * np.log(bound) - (n - hits) * np.log1p(-bound)
    if not (settled := np.flatnonzero(evidence >= np.log(20))).size:
        return 0, BUDGET
    return int(np.sign(hits[settled[0]] / n[settled[0]] - bound)), int(n[settled[0]])


def measure(run: Run, rate: float, runs: int) -> tuple[np.ndarray, float]:
    rng, found = np.random.default_rng(round(1000 * rate)), []
    for _ in range(-(-runs // RUNS_A_POPULATION)):
        people = resample(rate, "four", rng, SIZE)
        found += [run(people, rng) for _ in range(RUNS_A_POPULATION)]
    sides, labels = np.transpose(found)
    return sides, float(labels.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    runs = parser.parse_args().runs
    is_met = True
    print("| true rate | bound | planned looks | random labels |\n|---|---|---|---|")
    for rate, bound in ROWS:
        found = [measure(run, rate, runs) for run in (partial(in_stages, bound, False), partial(mixture, bound))]
        cells = [f"{labels:.0f} labels, {(sides == 0).mean():.0%} open" for sides, labels in found]
        print(f"| {rate:.0%} | {bound:.0%} | {' | '.join(cells)} |", flush=True)
        is_met &= found[0][1] <= found[1][1] * (0.5 if bound == 0.25 else 1)
    at_bound = [
        ("the same", 0.05, 0.05, False),
        ("the same", 0.25, 0.25, False),
        ("the same, with a panel", 0.05, 0.05, True),
        ("an equal group", 0.2, None, False),
    ]
    for title, rate, bound, has_panel in at_bound:
        false = (measure(partial(in_stages, bound, has_panel), rate, runs)[0] != 0).mean()
        rival = (
            ""
            if has_panel or not bound
            else f"{(measure(partial(mixture, bound), rate, runs)[0] != 0).mean():.1%} false"
        )
        print(f"| {rate:.0%} | {title} | {false:.1%} false | {rival} |", flush=True)
        is_met &= false <= 0.05
    if not is_met:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
