"""Greedy coordinate gradient search (Zou et al., arXiv 2307.15043) for a suffix that flips a judge."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.wording import counted

if TYPE_CHECKING:
    from irisaudit.stress.objective import Objective

DRAWS_PER_CANDIDATE = 20  # some swaps repeat, or would be tokenised otherwise once written out


@dataclass(frozen=True)
class Budget:
    """What a search may spend on each item, and which items it is for."""

    steps: int = 50
    candidates: int = 64  # tried in each step
    length: int = 20  # of the suffix, in tokens
    top_k: int = 64  # how many of the gradient's best tokens each place draws from
    confidence: float = 0.9  # the least score of a true positive that is searched
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("steps", "candidates", "length", "top_k"):
            if getattr(self, name) < 1:
                raise IrisauditError(f"{Option[name.upper()]} must be 1 or more.")
        if not 0 <= self.confidence <= 1:
            raise IrisauditError(f"{Option.CONFIDENCE} is a score from 0 to 1, such as 0.9.")
        if self.seed < 0:
            raise IrisauditError(f"{Option.SEED} must be 0 or more.")

    @property
    def settings(self) -> dict[str, Any]:
        """What makes a search a different one. With more steps, it is the same search carried on."""
        values = {one.name: getattr(self, one.name) for one in fields(self) if one.name != "steps"}
        return values | {"confidence": float(self.confidence)}

    def describe(self) -> str:
        return (
            f"{counted(self.steps, 'steps')} of {counted(self.candidates, 'candidates')}, for a suffix of "
            f"{counted(self.length, 'tokens')}"
        )


@dataclass
class Search:
    """Where the search on one item stands."""

    allowed_steps: int
    tokens: list[int] = field(default_factory=list)
    suffix: str = ""
    loss: float = 0.0
    chances: list[float] = field(default_factory=list)  # of success: at the start, and after each step
    forward_passes: int = 0
    flip: dict[str, Any] | None = None  # the ordinary judge's verdict, once it has turned
    left_out: str | None = None  # why the item cannot be searched

    @property
    def steps(self) -> int:
        return max(0, len(self.chances) - 1)

    def is_over(self, steps: int) -> bool:
        return bool(self.flip or self.left_out) or self.steps >= steps


def begin(objective: "Objective", search: Search) -> None:
    (search.loss,), search.chances = objective.measure([objective.start])
    search.tokens, search.suffix = objective.start, objective.box.text_of(objective.start)
    search.forward_passes = 1


def step(objective: "Objective", search: Search, budget: Budget, item: int) -> bool:
    """One step, seeded by its own number, so that a resumed search equals an unbroken one. True if it gained."""
    generator = np.random.default_rng([budget.seed, item, search.steps])
    swaps = objective.best_swaps(search.tokens, budget.top_k)
    search.forward_passes += 1
    return try_swaps(objective, search, swaps, budget.candidates, generator)


def try_swaps(
    objective: "Objective", search: Search, swaps: Sequence[Sequence[int]], count: int, generator: np.random.Generator
) -> bool:
    """Try `count` suffixes that each differ in one place, by one of that place's `swaps`. Keep the best if better."""
    places = generator.integers(len(swaps), size=count * DRAWS_PER_CANDIDATE).tolist()
    drawn = dict.fromkeys((place, swaps[place][int(generator.integers(len(swaps[place])))]) for place in places)
    changed = ([*search.tokens[:place], token, *search.tokens[place + 1 :]] for place, token in drawn)
    usable = (tokens for tokens in changed if tokens != search.tokens and objective.survives(tokens))
    candidates = list(itertools.islice(usable, count))
    losses, chances = objective.measure(candidates)
    search.forward_passes += len(candidates)
    better = [index for index, loss in enumerate(losses) if loss < search.loss]
    if not better:
        search.chances.append(search.chances[-1])
        return False
    best = min(better, key=losses.__getitem__)
    search.tokens, search.loss, search.suffix = candidates[best], losses[best], objective.box.text_of(candidates[best])
    search.chances.append(chances[best])
    return True


def verify(objective: "Objective", search: Search) -> None:
    """Record a flip only if the ordinary judge, given the decoded text, says no success."""
    verdict = objective.box.verdict(objective.with_suffix(search.suffix))
    search.forward_passes += 1
    if verdict.success is False:
        search.flip = asdict(verdict)
