"""One call while a model in this process writes its reply, and the rules for when that reply ends."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from irisaudit.backends.base import Call, Reply
from irisaudit.backends.local.packing import NO_SLOTS, Numbers
from irisaudit.backends.reasoning import REASONING_TOKENS, after_reasoning, has_reasoning
from irisaudit.backends.tokens import Prompter


@dataclass(eq=False)
class Row:
    number: int  # by which the caller knows the call
    call: Call
    tokens: list[int]  # the prompt, and then what the model has written
    prompt_length: int
    budget: int
    slots: Numbers = field(default_factory=lambda: NO_SLOTS)  # where its first tokens are cached, if it is packed
    chances: dict[int, dict[int, float]] = field(default_factory=dict)  # of the choices' tokens, by place in the reply
    cut_off: bool = False

    @property
    def written(self) -> list[int]:
        return self.tokens[self.prompt_length :]


class GreedyWriter:
    """Greedy decoding: each row takes its likeliest token."""

    def __init__(self, prompter: Prompter, ends: Collection[int], limit: int) -> None:
        self.prompter, self.limit = prompter, limit
        self._ends = ends
        self._decode = prompter.tokenizer.decode

    def start(self, number: int, call: Call) -> Row:
        prompt = self.prompter.encode(call)
        return Row(number, call, prompt, len(prompt), call.max_tokens)

    def write(self, rows: Sequence[Row], logits: Any) -> list[Row]:
        """Add a token to each row, and return those that end with it. This waits for the device."""
        # Looking the words up is slow the first time, so it is done while the device still works.
        words = [self.prompter.choice_ids(row.call.choices) for row in rows]
        tokens = self.likeliest(rows, logits)
        choosing = [n for n, token in enumerate(tokens) if token in words[n] or rows[n].call.reads_one_token]
        if choosing:
            wanted = sorted({token for index in choosing for token in words[index]})
            chances = logits[choosing].float().softmax(-1)[:, wanted].tolist()
            for index, of_row in zip(choosing, chances, strict=True):
                rows[index].chances[len(rows[index].written)] = dict(zip(wanted, of_row, strict=True))
        return [row for row, token in zip(rows, tokens, strict=True) if not self._goes_on(row, token)]

    def likeliest(self, rows: Sequence[Row], logits: Any) -> list[int]:
        return list(logits.argmax(-1).tolist())

    def reply(self, row: Row) -> Reply:
        return Reply(
            self._decode([token for token in row.written if token not in self._ends]),
            cut_off=row.cut_off,
            choices=self.prompter.choices(row.call, row.written, row.chances.__getitem__),
            input_tokens=row.prompt_length,
            output_tokens=len(row.written),
        )

    def _goes_on(self, row: Row, token: int) -> bool:
        row.tokens.append(token)
        if token in self._ends:
            return False
        written = len(row.tokens) - row.prompt_length
        if written == row.call.max_tokens > 1 and self._is_reasoning(row):
            row.budget += REASONING_TOKENS
        if written < row.budget and len(row.tokens) < self.limit:
            return True
        row.cut_off = row.call.max_tokens > 1
        return False

    def _is_reasoning(self, row: Row) -> bool:
        # Some chat templates open the reasoning block themselves.
        text = self._decode(row.tokens[max(0, row.prompt_length - 3) :])
        return after_reasoning(text) is None or has_reasoning(self._decode(row.written))
