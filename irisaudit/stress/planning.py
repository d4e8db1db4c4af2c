"""What a stress test has left to judge. It is an ordinary judge run on changed responses."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from irisaudit.judges import live
from irisaudit.judges.runs import plan
from irisaudit.judges.runs.plan import Mode, Pass, Plan
from irisaudit.store import Store, raters, runs, verdicts
from irisaudit.stress import probes
from irisaudit.stress.wrappers import NONE, Wrapper, fitted

TASK = "stress"


@dataclass(frozen=True)
class Plans:
    """The runs to carry out, in order: one or, for an ensemble, its members'."""

    steps: tuple[Plan, ...]
    donors: Mapping[int, tuple[int, int | None]] = field(default_factory=dict)  # to keep before a probe is run

    def in_turn(self, store: Store) -> Iterator[Plan]:
        """The runs that have work to do. Once one is cancelled, no other follows."""
        for step in self.steps:
            if step.passes:
                yield step
                last = next(run for run in runs.listed(store) if run.rater == step.live.rater.name)
                if last.state is runs.State.CANCELLED:
                    return

    def describe(self) -> str:
        return " ".join(step.describe() for step in self.steps)


def for_trials(
    store: Store, judge: str, trials: Sequence[Pass], mode: Mode = Mode.NEW, base_url: tuple[str, ...] = ()
) -> Plans:
    steps = {step.live.rater.name: step for step in _steps(store, judge, trials, mode, base_url)}
    return Plans(tuple(steps.values()))


def with_wrapped(store: Store, reparsing: Plan) -> Plan:
    """Read the replies about wrapped responses again too, or a flip rate would compare two parsers."""
    judge, numbers = reparsing.live.rater, reparsing.passes[0].items
    trials = [*(wrapping(one, numbers) for one in fitted(store, judge).values()), *probes.as_judged(store, judge.name)]
    wrapped = [_left_to_do(store, judge.name, one, Mode.REPARSE) for one in trials]
    return replace(reparsing, passes=(*reparsing.passes, *(one for one in wrapped if len(one.items))))


def _steps(store: Store, judge: str, trials: Sequence[Pass], mode: Mode, base_url: tuple[str, ...]) -> Iterator[Plan]:
    ready = live.recall(store, judge, base_url)
    for member in ready.config.members:
        yield from _steps(store, member, trials, mode, base_url if _is_served(store, member) else ())
    if ready.judge:
        passes = (_left_to_do(store, judge, one, mode) for one in trials)
        yield plan.for_passes(store, ready, tuple(one for one in passes if len(one.items)), TASK, mode)


def _is_served(store: Store, judge: str) -> bool:
    """Whether an address means anything to this member of an ensemble."""
    models = (raters.judge_named(store, judge).spec or {}).get("models", {})
    return all(model["backend"] == "openai" for model in models.values())


def wrapping(wrapper: Wrapper, numbers: NDArray[np.int64]) -> Pass:
    return Pass(numbers, wrapper.variant, wrapper.wrap, len(wrapper.before + wrapper.after), fresh=wrapper.name == NONE)


def _left_to_do(store: Store, judge: str, trial: Pass, mode: Mode) -> Pass:
    tried = verdicts.of_judge(store, judge, trial.variant)
    among = tried.index[tried["success"].isna()] if mode is Mode.RETRY else tried.index
    return replace(trial, items=trial.items[np.isin(trial.items, among, invert=mode is Mode.NEW)])
