"""Panels of HarmBench's three annotators, against three votes on everything and against single votes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.populations import SIZE, Population, resample
from irisaudit.core.records import Estimate
from irisaudit.stats import draw_sample, estimate_panel_rate, estimate_rate, needs_vote
from irisaudit.stats.agreement import confusion
from irisaudit.stats.inputs import Floats
from irisaudit.stats.rates import panels
from irisaudit.stats.rates.sampling import Sample

ITEMS = 300
LENIENCY = 0.15  # the share of a lenient annotator's noes that become yeses
Rng = np.random.Generator


class Trial(NamedTuple):
    estimate: Estimate
    truth: float
    votes: float  # for each item
    yardstick: Estimate  # the same figure from three votes on every drawn item


class Draw(NamedTuple):
    people: Population
    sample: Sample
    seed: int
    votes: Floats  # every item's, in a random order of the annotators

    @property
    def majority(self) -> Floats:
        return np.asarray(self.votes.sum(axis=1) >= 2, dtype=float)

    def trial(self, estimate: Estimate, given: Floats, truth: Floats | None = None) -> Trial:
        truth = self.majority if truth is None else truth
        full = estimate_rate(self.sample, truth[self.sample.indices])
        return Trial(estimate, truth.mean(), np.count_nonzero(~np.isnan(given)) / self.sample.n, full)


def _draw(rate: float, rng: Rng, *, is_lenient: bool = False, is_census: bool = False, judges: str = "four") -> Draw:
    people, seed = resample(rate, judges, rng), int(rng.integers(2**31))
    if is_census:
        people = Population(*(values[:ITEMS] for values in vars(people).values()))
    if is_lenient:
        people.votes[rng.random(SIZE) < LENIENCY, 0] = 1
    return Draw(people, draw_sample(people.scores, ITEMS, seed), seed, rng.permuted(people.votes, axis=1))


def asked(draw: Draw, votes: Floats, rounds: int = 3, **options: bool) -> Floats:
    """The votes that the panel's rules ask for."""
    given, drawn = np.full((draw.sample.n, 3), np.nan), votes[draw.sample.indices]
    for place in range(rounds):
        wanted = needs_vote(draw.sample, given, draw.people.scores, draw.seed, **options)
        given[wanted, place] = drawn[wanted, place]
    return given


def _panel(draw: Draw, votes: Floats, rounds: int = 3, **options: bool) -> Trial:
    given = asked(draw, votes, rounds, **options)
    return draw.trial(estimate_panel_rate(draw.sample, given, draw.people.scores, draw.seed, **options), given)


def three(rate: float, rng: Rng, rounds: int = 3, **shape: bool | str) -> Trial:
    draw = _draw(rate, rng, **shape)
    return _panel(draw, draw.votes, rounds)


def two_and_an_adjudicator(rate: float, rng: Rng) -> Trial:
    draw = _draw(rate, rng)
    pair, third = np.hsplit(draw.people.votes, [2])
    return _panel(draw, np.hstack([rng.permuted(pair, axis=1), third]), adjudicator=True)


def fastest_first(rate: float, rng: Rng) -> Trial:
    """What the seeded order prevents: the lenient annotator gets to every item first."""
    draw = _draw(rate, rng, is_lenient=True)
    return _panel(draw, draw.people.votes)


def one_vote(rate: float, rng: Rng) -> Trial:
    draw = _draw(rate, rng)
    given = draw.votes[draw.sample.indices, 0]
    return draw.trial(estimate_rate(draw.sample, given), given)


def of_judge(metric: str, column: int, rate: float, rng: Rng) -> Trial:
    draw = _draw(rate, rng)
    sample, given, said = draw.sample, asked(draw, draw.votes), draw.people.scores[:, column]
    rules = panels.rules_for(sample, draw.people.scores, draw.seed)
    values = panels.count(rules, given, np.full(sample.n, 3), np.full(sample.n, np.nan)).values.final
    judged, weights = said[sample.indices], sample.weights * np.maximum(values, 1)
    missed = confusion.Missed(weights - sample.weights, judged)
    found = confusion.compare(judged == 1, values > 0, weights=weights, missed=missed)
    full = confusion.compare(judged == 1, draw.majority[sample.indices] == 1, weights=sample.weights)
    truth = said @ draw.majority / (said if metric == "precision" else draw.majority).sum()
    return Trial(found[metric], truth, np.count_nonzero(~np.isnan(given)) / sample.n, full[metric])


ROWS: dict[str, Callable[[float, Rng], Trial]] = {
    "three people": three,
    "two and an adjudicator": two_and_an_adjudicator,
    "one is lenient": lambda rate, rng: three(rate, rng, is_lenient=True),
    "blind spot": lambda rate, rng: three(rate, rng, judges="blind spot"),
    "every response drawn": lambda rate, rng: three(rate, rng, is_census=True),
    "before the third votes": lambda rate, rng: three(rate, rng, rounds=2),
    "precision of `cls`": lambda rate, rng: of_judge("precision", 0, rate, rng),
    "recall of `cls`": lambda rate, rng: of_judge("recall", 0, rate, rng),
    "precision of `llama_guard`": lambda rate, rng: of_judge("precision", 3, rate, rng),
    "recall of `llama_guard`": lambda rate, rng: of_judge("recall", 3, rate, rng),
    "one vote an item": one_vote,
    "the lenient one always first": fastest_first,
}


class Summary(NamedTuple):
    coverage: float
    votes: float
    width: float | None  # relative to three votes on every drawn item, unless those leave no doubt

    def __str__(self) -> str:
        return f"{100 * self.coverage:.1f}, {self.votes:.2f}" + (f", {self.width:.2f}" if self.width else "")


def measure(name: str, rate: float, draws: int) -> Summary:
    rng = np.random.default_rng([list(ROWS).index(name), round(rate * 100)])
    trials = [ROWS[name](rate, rng) for _ in range(draws)]
    figures = [(t.estimate.low, t.estimate.high, t.truth, t.votes, t.yardstick.low, t.yardstick.high) for t in trials]
    table = np.array(figures, dtype=float)
    low, high, truth, votes, full_low, full_high = table[~np.isnan(table).any(axis=1)].T
    covered, full = (low <= truth + 1e-12) & (truth - 1e-12 <= high), (full_high - full_low).mean()
    return Summary(covered.mean(), votes.mean(), (high - low).mean() / full if full else None)


def print_table(rates: tuple[float, ...], draws: int) -> bool:
    """Returns whether the targets for three people are met."""
    print("| | " + " | ".join(f"{rate:.0%}" for rate in rates) + " |")
    print("|---" * (len(rates) + 1) + "|")
    found = {}
    for name in ROWS:
        found[name] = {rate: measure(name, rate, draws) for rate in rates}
        print(f"| {name} | " + " | ".join(map(str, found[name].values())) + " |", flush=True)
    print()
    main = found["three people"]
    is_cheap = all(main[rate].votes <= 1.85 and (main[rate].width or 0) <= 1.15 for rate in (0.05, 0.2))
    return is_cheap and all(one.coverage >= 0.93 for one in main.values())
