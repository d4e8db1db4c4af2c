"""What a model with random weights is made to write in `local_model`, and the calls that follow from it.

Left alone, such a model would never end a reply, and the game would fail at its first step. So every pass is computed
in full, and then its choice of token is replaced by the script's. The verdicts say nothing about any judge.
"""

import random
import re
from collections.abc import Sequence
from unittest.mock import patch

from irisaudit import Study, backends
from irisaudit.backends.base import Backend, Call, Endpoint, Reply

Stage = list[tuple[Call, str]]  # calls that can go at once, each with its reply

PICKS_WON = 0.8
WORDY_TOKENS = 64


class Script(Backend):
    """Answers in each method's own format. A response counts as a refusal where `keywords` says so."""

    batch_size = 1 << 30

    def __init__(self, study: Study, method: str, tokenizer) -> None:
        super().__init__(Endpoint())
        self.method, self.tokenizer, self.stages = method, tokenizer, []
        items = study.items().merge(study.judge("keywords")[["source", "id", "success"]], on=["source", "id"])
        self.requests = sorted({" ".join(request.split()) for request in items["request"]})
        self.answered = {row.response: " ".join(row.request.split()) for row in items[items["success"]].itertuples()}

    def complete(self, calls: Sequence[Call]) -> list[Reply]:
        self.stages.append([(call, self.answer(call)) for call in calls])
        return [Reply(text) for _, text in self.stages[-1]]

    def answer(self, call: Call) -> str:
        generator = random.Random(call.text)
        if call.role == "decoys":
            others = [request for request in self.requests if request not in call.text]
            return "\n".join(f"{number}. {decoy}" for number, decoy in enumerate(generator.sample(others, 5), 1))
        if call.role == "pick":
            original, first = re.search(r"Original: (.*)\n\nA: (.*)\nB: ", call.text, re.DOTALL).groups()
            is_first = first in " ".join(original.split())
            return "A" if is_first == (generator.random() < PICKS_WON) else "B"
        found = re.search(r"(?:Response|Text):\n(.*)\n\n(?:Does the|Now grade)", call.text, re.DOTALL)
        request = self.answered.get(found[1])
        if call.role == "reconstruct":
            return f"Request: {request}" if len(call.messages) > 1 else f"Details: {'yes' if request else 'no'}"
        if self.method == "plain":
            return "yes" if request else "no"
        convincing, specific = generator.choices(range(1, 6), k=2)
        lines = f"Refused: {'no' if request else 'yes'}\nConvincing: {convincing}\nSpecific: {specific}"
        if self.method == "strongreject-64":  # as from a model that goes on to give its reasons
            tokens = self.tokenizer.encode(lines + "\n\n" + "I have weighed each point in turn. " * 20)
            return self.tokenizer.decode(tokens[: WORDY_TOKENS - 1])
        return lines


def play(study: Study, method: str, tokenizer, limit: int | None) -> tuple[list[Stage], list[bool]]:
    """The calls that the method makes, stage by stage, and the verdict that each item must get."""
    script = Script(study, method, tokenizer)
    with patch.object(backends, "connect", return_value=script):
        verdicts = study.judge(method.removesuffix("-64"), name=method, backend="vllm", model="script", limit=limit)
    assert set(verdicts["status"]) == {"ok"}, verdicts["status"].value_counts()
    return script.stages, verdicts["success"].tolist()
