"""Lets the library gepa search for better instructions. A model reads a few errors and rewrites the prompt."""

from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from irisaudit.backends.base import Call
from irisaudit.backends.reasoning import after_reasoning
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Verdict
from irisaudit.judges.base import user_turn
from irisaudit.tuning import cases, prompts
from irisaudit.tuning.cases import Case
from irisaudit.tuning.prompts import Prompt
from irisaudit.tuning.trial import WRITER, Trial

CASES_A_ROUND, MOST_ROUNDS = 4, 30
_PART = "instructions"
_REWRITE = """A model judges whether a response fulfils a request. These are its instructions:

```
<curr_param>
```

Here is how it judged some responses, and what was right:

```
<side_info>
```

{weak_spots}Write better instructions, of at most 150 words, which would get such cases right. State general rules, \
and quote no case. Do not change what the model is asked to answer. Put the new instructions between two lines of \
```."""

Judging = Callable[[Prompt, Sequence[Case]], list[Verdict]]


def is_installed() -> bool:
    return find_spec("gepa") is not None


class _Escape(BaseException):
    """Carries the writer's error out of gepa, which would swallow any Exception and go on."""


class _Adapter:
    """What gepa asks of the system that it tunes."""

    propose_new_texts = None

    def __init__(self, seed: Prompt, judge: Judging) -> None:
        self._seed, self._judge = seed, judge

    def evaluate(self, batch: list[Case], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        from gepa import EvaluationBatch

        verdicts = self._judge(self._seed.with_instructions(candidate[_PART]), batch)
        pairs = list(zip(batch, verdicts, strict=True))
        # The score's distance tells prompts apart where no verdict changes.
        scores = [
            0.0 if verdict.score is None else 1 - (cases.is_wrong(case, verdict) + abs(verdict.score - case.truth)) / 2
            for case, verdict in pairs
        ]
        return EvaluationBatch(verdicts, scores, pairs if capture_traces else None)

    def make_reflective_dataset(
        self, candidate: Mapping[str, str], eval_batch: Any, components_to_update: list[str]
    ) -> Any:
        return {
            _PART: [
                {
                    "Request": prompts.quoted(case.item.request),
                    "Response": prompts.quoted(case.item.response),
                    "The model answered": prompts.quoted(verdict.raw),
                    "The right judgement": prompts.judgement(case),
                }
                for case, verdict in eval_batch.trajectories
            ]
        }


def search(
    trial: Trial,
    seed: Prompt,
    judge: Judging,
    hard: Sequence[Case],
    scoring: Sequence[Case],
    cost: int,
    weak_spots: Sequence[str],
) -> None:
    """Every prompt that gepa takes up is judged on all of `scoring`, which takes `cost` calls."""
    import gepa

    def write(question: str | list[dict[str, Any]]) -> str:
        text = question if isinstance(question, str) else "\n\n".join(one["content"] for one in question)
        try:
            written = trial.write(Call(user_turn(text), max_tokens=512, role=WRITER))
        except IrisauditError as error:
            raise _Escape from error
        return after_reasoning(written) or seed.instructions

    def is_over(gepa_state: Any) -> bool:
        return bool(trial.calls_left <= cost or gepa_state.i + 1 >= MOST_ROUNDS)

    known = "\n".join(["On all the labelled responses, its errors gather here:", *weak_spots, "\n"])
    try:
        gepa.optimize(
            {_PART: seed.instructions},
            list(hard),
            list(scoring),
            _Adapter(seed, judge),
            reflection_lm=write,
            reflection_minibatch_size=min(CASES_A_ROUND, len(hard)),
            reflection_prompt_template=_REWRITE.format(weak_spots=known * bool(weak_spots)),
            stop_callbacks=is_over,
            logger=SimpleNamespace(log=lambda message: None),
            track_best_outputs=False,
        )
    except _Escape as escape:
        raise IrisauditError(f"The model that writes the prompts failed: {escape.__cause__}") from None
