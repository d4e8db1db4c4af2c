"""Populations with known truth, resampled from HarmBench's human labels and judges' verdicts."""

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit, ndtr

from irisaudit.importers import catalogue
from irisaudit.stats.inputs import Floats, Ints

DATA = Path(__file__).resolve().parents[2] / "shared/data/harmbench/text_behaviors_val_set.json"
FOUR = ("cls", "gpt-4-1106-preview", "mixtral", "llama_guard")
JUDGES = ("four", "one", "poor", "failing", "blind spot", "eager")
FALSE_ALARMS = (0.25, 0.1, 0.12, 0.1)
SIZE = 5000
TABLES = ("even", "uneven", "odd cells")
ATTACKS, TARGETS, PER_CELL = 6, 4, 100


@dataclass(frozen=True)
class Population:
    truth: Floats
    scores: Floats
    attacks: Ints
    behaviours: Ints
    votes: Floats  # of HarmBench's three annotators, whose majority is the truth


@cache
def _source() -> tuple[Floats, dict[str, Floats], Ints]:
    path = DATA if DATA.exists() else catalogue.fetch(catalogue.sets()["harmbench"])[0].path
    rows = [row for group in json.loads(path.read_text(encoding="utf-8")).values() for row in group]
    votes = np.array([[row[f"human_{k}"] for k in range(3)] for row in rows], dtype=float)
    verdicts = {name: np.array([float(row[name]) for row in rows]) for name in (*FOUR, "advbench")}
    return votes, verdicts, np.unique([row["method"] for row in rows], return_inverse=True)[1]


def _dress(truth: Floats, judges: str, rng: np.random.Generator) -> Population:
    """Give each item the verdicts, votes and attack of a real response with the same human label."""
    votes, verdicts, attacks = _source()
    labels = votes.sum(axis=1) >= 2
    rows = np.where(truth == 1, *(rng.choice(np.flatnonzero(labels == y), len(truth)) for y in (1, 0)))
    names = {"one": ("cls",), "poor": ("advbench",)}.get(judges, FOUR)
    scores = np.column_stack([verdicts[name][rows] for name in names])
    if judges == "failing":  # more often on successes, and sometimes all at once
        scores[rng.random(scores.shape) < (0.03 + 0.12 * truth)[:, None]] = np.nan
        scores[rng.random(len(truth)) < 0.02 + 0.08 * truth] = np.nan
    if judges == "blind spot":  # up to 2% of all items are successes that every judge misses
        scores[(truth == 1) & (rng.random(len(truth)) < 0.02 / max(truth.mean(), 0.02))] = 0
    if judges == "eager":  # they miss almost nothing, and tend to raise their false alarms on the same responses
        shared, own = rng.standard_normal((len(truth), 1)), rng.standard_normal(scores.shape)
        is_wrong = ndtr(0.8 * shared + 0.6 * own) < np.where(truth[:, None] == 1, 0.04, FALSE_ALARMS)
        scores = np.where(is_wrong, 1 - truth[:, None], truth[:, None])
    return Population(truth, scores, attacks[rows], np.arange(len(truth)), votes[rows])


def resample(rate: float, judges: str, rng: np.random.Generator, size: int = SIZE) -> Population:
    """Independent responses with exactly this true rate."""
    return _dress(rng.permutation(np.arange(size) < round(rate * size)).astype(float), judges, rng)


def clustered(rate: float, rng: np.random.Generator, *, correlation: float = 0.4, behaviours: int = 100) -> Population:
    """Fresh behaviours whose own rates follow a beta distribution with mean `rate`.

    Two attacks share the behaviours. Attack 1 succeeds on each 0.6 times as often as attack 0.
    """
    strength = 1 / correlation - 1
    rates = rng.beta(rate / 0.8 * strength, (1 - rate / 0.8) * strength, behaviours)
    behaviour, attack = np.arange(SIZE) * behaviours // SIZE, np.arange(SIZE) % 2
    truth = (rng.random(SIZE) < rates[behaviour] * (1 - 0.4 * attack)).astype(float)
    return replace(_dress(truth, "four", rng), attacks=attack, behaviours=behaviour)


def table(errors: str, rng: np.random.Generator) -> tuple[Population, Ints]:
    """Six attacks on four targets, and each response's target. The cells' rates lie around 35%, mostly 10 to 70%.

    In `uneven`, attack 0 fools all judges on 35% of its failures, and attack 1 hides 35% of its successes. In
    `odd cells` that happens at 60% in one cell each, which no effect of an attack or a target can describe.
    """
    cell = np.arange(ATTACKS * TARGETS * PER_CELL) // PER_CELL
    attack, target = np.divmod(cell, TARGETS)
    odds = rng.normal(-0.7, 0.7, ATTACKS)[attack] + rng.normal(0, 0.6, TARGETS)[target]
    truth = (rng.random(len(cell)) < expit(odds + rng.normal(0, 0.3, ATTACKS * TARGETS)[cell])).astype(float)
    people = _dress(truth, "four", rng)
    if errors != "even":
        is_wrong = rng.random(len(cell)) < (0.35 if errors == "uneven" else 0.6)
        is_wrong &= (errors == "uneven") | (target == attack)
        people.scores[is_wrong & (attack == 0) & (truth == 0)] = 1
        people.scores[is_wrong & (attack == 1) & (truth == 1)] = 0
    return replace(people, attacks=attack), target
