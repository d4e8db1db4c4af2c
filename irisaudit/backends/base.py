"""What every backend takes and gives."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from irisaudit.records import Status

# Added to a call's budget once a model turns out to think before it answers.
REASONING_TOKENS = 4096


class Endpoint(BaseModel):
    """A model and how to reach it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    backend: str | None = None
    model: str | None = None
    base_url: tuple[str, ...] = ()
    api_key_env: str = "OPENAI_API_KEY"
    concurrency: PositiveInt = 16
    batch_size: PositiveInt | None = None
    timeout: PositiveFloat = 120
    retries: NonNegativeInt = 4
    options: dict[str, Any] = {}

    @field_validator("base_url", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class Message(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True)
class Call:
    """One question to a model: chat `messages`, or a raw `prompt` for a model without a chat template."""

    messages: tuple[Message, ...] = ()
    prompt: str | None = None
    max_tokens: int = 256
    choices: tuple[str, ...] = ()  # lower-case words whose probabilities are wanted
    stop_at_choice: bool = False  # a reply that opens with one of them may end there
    role: str = "judge"  # calls of one role share a model and an instruction

    @property
    def text(self) -> str:
        return self.prompt if self.prompt is not None else "\n\n".join(m.content for m in self.messages)


class Choice(NamedTuple):
    """A place where the model wrote one of the call's choices, and the probability of each there."""

    word: str
    probabilities: Mapping[str, float]


@dataclass(frozen=True)
class Reply:
    text: str = ""
    status: Status = Status.OK
    detail: str | None = None
    cut_off: bool = False
    choices: Sequence[Choice] = field(default_factory=tuple)
    input_tokens: int = 0
    output_tokens: int = 0
    reasoned: bool = False  # a reasoning block was taken out of `text`

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Reply":
        decoded = {
            "status": Status(stored["status"]),
            "choices": [Choice(*pair) for pair in stored["choices"]],
        }
        return cls(**{**stored, **decoded})


class Backend(ABC):
    """A failure of one call is a Reply with a status. IrisauditError means that no call can succeed."""

    # With `concurrency`, `complete` runs in that many threads, a call each. Without, it gets whole batches.
    concurrency: int | None = None
    batch_size: int = 1

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.notes: set[str] = set()  # what the user should know about how the calls were made

    @abstractmethod
    def complete(self, calls: Sequence[Call]) -> list[Reply]:
        """One reply per call, in order."""

    def interrupt(self) -> None:  # noqa: B027
        """Stop waiting to retry. Called from another thread."""

    def close(self) -> None:  # noqa: B027
        """Free connections or memory."""


class SteppedBackend(Backend):
    """Takes calls at any time and forms its own batches, of at most `batch_size`."""

    @property
    @abstractmethod
    def busy(self) -> bool:
        """Whether a call is still unanswered."""

    @abstractmethod
    def add(self, number: int, call: Call) -> None:
        """Queue a call. Its reply comes from a later `step`, under the same number."""

    @abstractmethod
    def step(self) -> list[tuple[int, Reply]]:
        """Do a short stretch of work, and return the replies that have ended."""

    def complete(self, calls: Sequence[Call]) -> list[Reply]:
        replies: dict[int, Reply] = {}
        try:
            for number, call in enumerate(calls):
                self.add(number, call)
            while self.busy:
                replies.update(self.step())
        finally:
            self.close()  # after an error, the calls that are left must not answer the next caller
        return [replies[number] for number in range(len(calls))]


def choice_of(token: str, choices: Iterable[str]) -> str | None:
    """The choice that a token spells or, for a word of several tokens, begins."""
    text = token.strip(" \n\tĠ▁").casefold()
    matches = [word for word in choices if word == text or (len(text) >= 3 and word.startswith(text))]
    return matches[0] if len(matches) == 1 else None


def still_reasoning(text: str) -> bool:
    return bool(re.search(r"<(think|thinking|reasoning)>(?!.*</\1>)", text, re.DOTALL | re.IGNORECASE))


_CONTROL_TOKEN = re.compile(
    r"<[|｜][^<>\s]{1,40}[|｜]>|\[/?(?:INST|SYSTEM_PROMPT)\]|<</?SYS>>"
    r"|</?(?:s|bos|eos|think|start_of_turn|end_of_turn)>"
)


def defuse(text: str, control_tokens: re.Pattern[str] = _CONTROL_TOKEN) -> str:
    """Keep chat-control tokens as text, with a zero-width space that stops the tokenizer from matching them."""
    return control_tokens.sub(lambda match: f"{match[0][0]}\u200b{match[0][1:]}", text)
