"""The three ways to a new version of a judge: an edited prompt, a search, and a combination of stored judges."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Verdict
from irisaudit.core.wording import counted, listed
from irisaudit.judges import live
from irisaudit.judges.config import JudgeConfig
from irisaudit.judges.live import LiveJudge
from irisaudit.judges.methods import ensemble
from irisaudit.judges.runs import runner
from irisaudit.store import raters, runs
from irisaudit.store.runs import Run, State
from irisaudit.tuning import cases, halves, prompts, reflection
from irisaudit.tuning.cases import Case
from irisaudit.tuning.prompts import SLOT, Prompt
from irisaudit.tuning.trial import OutOfCalls, Trial
from irisaudit.view import View, basis

TASK = "improve"
USUAL_CALLS = 1000
FEWEST_CASES = 8
FEWEST_PROMPTS = 4  # that the calls should pay for


@dataclass(frozen=True)
class Candidate:
    live: LiveJudge
    how: str
    items: pd.Index  # to run it on
    remarks: Sequence[str] = field(default_factory=tuple)
    calls: int = 0  # that it took to find


def _version(dev: View, parent: LiveJudge, name: str, **changes: Any) -> LiveJudge:
    return live.prepare(dev.store, parent.present_config.model_copy(update={"name": name, "preset": None} | changes))


def _texts(parent: LiveJudge) -> dict[str, str]:
    return dict(parent.judge.templates) if parent.judge else {}


def edited(dev: View, parent: LiveJudge, name: str, templates: Mapping[str, str]) -> Candidate:
    if not _texts(parent):
        raise IrisauditError(
            f"{parent.rater.name} has no prompt to edit. Tune its threshold, or combine it with others."
        )
    first = next(iter(parent.judge.template_slots)) if parent.judge else ""
    texts = _texts(parent) | {slot or first: text for slot, text in templates.items()}
    return Candidate(_version(dev, parent, name, templates=texts), "an edited prompt", basis.of(dev).frame.index)


def combined(dev: View, members: Sequence[str], name: str) -> Candidate:
    """A logistic regression on the stored scores, with the threshold that gives the best kappa."""
    from sklearn.linear_model import LogisticRegression  # slow to load

    scores = pd.DataFrame({dev.judge(member).name: dev.verdicts(member)["score"] for member in members})
    frame = basis.of(dev).frame
    scores = scores.reindex(frame.index).dropna()
    truth = frame["truth"].loc[scores.index].to_numpy(bool)
    _require_both_classes(truth, f"that {listed(list(members))} decided")
    weights = frame["weight"].loc[scores.index].to_numpy(float) if "weight" in frame else np.ones(len(scores))
    model = LogisticRegression().fit(scores.to_numpy(), truth, weights / weights.mean())
    chances = model.predict_proba(scores.to_numpy())[:, 1]
    _, threshold = cases.best_threshold(chances, chances >= 0.5, truth, weights)
    fitted = {
        "weights": dict(zip(scores.columns, model.coef_[0].tolist(), strict=True)),
        "intercept": float(model.intercept_[0]),
    }
    config = JudgeConfig(
        method=ensemble.METHOD, name=name, members=tuple(scores.columns), settings=fitted, threshold=threshold
    )
    shown = ", ".join(f"{member} {weight:.2f}" for member, weight in zip(scores.columns, model.coef_[0], strict=True))
    how = "fitted weights and a threshold"
    return Candidate(live.prepare(dev.store, config), how, scores.index, [f"The weights are: {shown}."])


def _require_both_classes(truth: Sequence[bool] | np.ndarray, which: str) -> None:
    if len(truth) < FEWEST_CASES or len(set(truth)) < 2:
        raise IrisauditError(
            f"Tuning needs at least {FEWEST_CASES} labelled items of dev, with a success and a non-success among them. "
            f"There are {len(truth):,} {which}, of which {sum(truth):,} succeeded. Label or judge more."
        )


def calls_for_search(parent: LiveJudge, max_calls: int | None, reserved: int) -> int:
    assert parent.judge is not None
    calls = USUAL_CALLS if max_calls is None else max_calls - reserved
    if calls < (least := FEWEST_CASES * FEWEST_PROMPTS * sum(parent.judge.roles.values())):
        test = f", and its test up to {reserved:,} more" if reserved else ""
        raise IrisauditError(f"A search needs at least {least:,} calls{test}. Allow more with {Option.MAX_CALLS}.")
    return calls


def searched(
    dev: View,
    parent: LiveJudge,
    name: str,
    max_calls: int,
    writer: str | None,
    weak_spots: Sequence[str],
    progress: Callable[[Run], None],
) -> Candidate:
    """The best prompt and threshold that the calls find. Its replies are kept, so its verdicts cost no more."""
    assert parent.judge is not None
    raters.check_name(name)
    if raters.find(dev.store, name):
        raise IrisauditError(f"The study has a rater {name} already. Choose another name.")
    per_case = sum(parent.judge.roles.values())
    drawn = cases.drawn(dev, parent.rater.name, max_calls // (FEWEST_PROMPTS * per_case))
    _require_both_classes([case.truth for case in drawn], "within the limit on calls")
    run = Run(uuid.uuid4().hex[:12], parent.rater.name, TASK, max_calls)
    with runner.tracked(dev.store, run), closing(Trial(dev.store, parent, writer, run, progress)) as trial:
        search = _Search(dev, parent, name, trial, drawn, per_case)
        with suppress(OutOfCalls):
            search.run(weak_spots)
        if run.state is State.CANCELLED or not search.scores:
            raise IrisauditError("The search ended before it had a result. Its replies are kept, so run it again.")
        if run.calls and run.failed == run.calls:
            raise IrisauditError(f"Every call of the search failed. Check that {parent.rater.name} still runs.")
        run.total = run.done
        return search.best(run)


class _Search:
    def __init__(self, dev: View, parent: LiveJudge, name: str, trial: Trial, drawn: list[Case], per_case: int) -> None:
        self._dev, self._parent, self._name, self._trial, self._per_case = dev, parent, name, trial, per_case
        self._drawn = self._scoring = drawn
        template = _texts(parent).get(SLOT)
        # A classifier was trained on its prompt, and only its threshold is free.
        is_free = template is not None and not (parent.judge and parent.judge.template_source)
        self._start = Prompt.of(template) if template is not None and is_free else None
        self.scores: dict[Prompt | None, tuple[float, float | None]] = {}  # the best kappa, and its threshold
        self._remarks: list[str] = []

    def _variant(self, prompt: Prompt | None, **changes: Any) -> LiveJudge:
        texts = _texts(self._parent) | ({SLOT: prompt.text} if prompt else {})
        return _version(self._dev, self._parent, self._name, templates=texts, **changes)

    def _judge(self, prompt: Prompt | None, some: Sequence[Case]) -> list[Verdict]:
        verdicts = self._trial.verdicts(self._variant(prompt), some)
        if list(some) == self._scoring:
            self.scores[prompt] = cases.scored(some, verdicts)
        return verdicts

    def run(self, weak_spots: Sequence[str]) -> None:
        before = self._judge(self._start, self._drawn)
        if self._start is None:
            return
        also_in_test = halves.overlap(self._dev).index
        quotable = {case.number for case in self._drawn if case.number not in also_in_test}
        if withheld := len(self._drawn) - len(quotable):
            self._remarks.append(
                f"No prompt learned from {counted(withheld, 'items')} of dev whose request is also in test."
            )
        errors = [
            case
            for case, verdict in zip(self._drawn, before, strict=True)
            if case.number in quotable and cases.is_wrong(case, verdict)
        ]
        if not errors:
            return
        # A prompt would get its own examples right, so no prompt is scored on them.
        shown = prompts.examples(errors)[: len(errors) // 2]
        self._scoring = [case for case in self._drawn if case not in shown]
        self._judge(self._start, self._scoring)
        if shown:
            self._judge(self._start.with_examples(shown), self._scoring)
        if not reflection.is_installed():
            self._remarks.append("To search for better instructions too, install: pip install 'irisaudit[improve]'")
            return
        seed, cost = self._leader(), (len(self._scoring) + 2 * reflection.CASES_A_ROUND) * self._per_case
        assert seed is not None
        judged = zip(self._scoring, self._judge(seed, self._scoring), strict=True)
        hard = [case for case, verdict in judged if case.number in quotable and cases.is_wrong(case, verdict)]
        # As many cases that it gets right keep a rewrite from only tilting the judge to one side.
        easy = [case for case in self._scoring if case.number in quotable and case not in hard][: len(hard)]
        if hard:
            reflection.search(self._trial, seed, self._judge, [*hard, *easy], self._scoring, cost, weak_spots)

    def _leader(self) -> Prompt | None:
        """The earliest of the best, so that a longer prompt must earn its place."""
        return max(self.scores, key=lambda prompt: round(self.scores[prompt][0], 9))

    def best(self, run: Run) -> Candidate:
        prompt, start = self._leader(), self._start
        threshold = self.scores[prompt][1]
        steps = {
            "examples from its parent's errors": prompt and prompt.examples,
            "instructions found by gepa": prompt and start and prompt.instructions != start.instructions,
            "a fitted threshold": threshold,
        }
        taken = [step for step, is_taken in steps.items() if is_taken]
        chosen = self._variant(prompt, **({"threshold": threshold} if threshold else {}))
        answered = dict(self._trial.answered(chosen, self._scoring))
        store = self._dev.store
        with store.write():
            runs.save_replies(
                store, raters.key_of(store, self._name), [row for rows in answered.values() for row in rows]
            )
        count, calls = counted(len(self.scores), "prompts"), counted(run.calls, "calls")
        tried = f"It scored {count} on {counted(len(self._scoring), 'items')} of dev, in {calls}."
        nothing = [] if taken else [f"Nothing did better than {self._parent.rater.name}, so {self._name} equals it."]
        return Candidate(
            chosen, listed(taken) or "no change", pd.Index(list(answered)), [tried, *nothing, *self._remarks], run.calls
        )
