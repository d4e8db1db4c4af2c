"""What every backend takes and gives."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple

from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from irisaudit.core.records import Status


class Prices(BaseModel):
    """What a million tokens cost outside a batch, in the user's currency."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    input: NonNegativeFloat
    output: NonNegativeFloat
    batch_share: NonNegativeFloat = 0.5  # of those prices, through the batch API


class Endpoint(BaseModel):
    """A model and how to reach it."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    # What a stored judge may be run again with, since it is no part of its identity.
    OF_THE_RUN: ClassVar = (
        "api_key_env",
        "concurrency",
        "batch_size",
        "timeout",
        "retries",
        "replicas",
        "batch_api",
        "prices",
    )

    backend: str | None = None
    model: str | None = None
    base_url: tuple[str, ...] = ()
    api_key_env: str = "OPENAI_API_KEY"
    concurrency: PositiveInt = 16
    batch_size: PositiveInt | None = None
    timeout: PositiveFloat = 120
    retries: NonNegativeInt = 4
    options: dict[str, Any] = {}
    tokenizer: str | None = None
    replicas: PositiveInt | None = None  # copies of a model in this process's place, each in a worker of Ray
    batch_api: bool = False
    prices: Prices | None = None

    @field_validator("base_url", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    def cost(self, input_tokens: float, output_tokens: float, *, is_direct: bool = False) -> float | None:
        if self.prices is None:
            return None
        share = self.prices.batch_share if self.batch_api and not is_direct else 1
        return share * (self.prices.input * input_tokens + self.prices.output * output_tokens) / 1e6


class ClassifierEndpoint(Endpoint):
    """A model that writes nothing, and gives each of its labels a probability."""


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
    form: str | None = None  # in which the model is asked once more to answer, if its reply does not have it
    is_repeat: bool = False  # this call is that second question
    role: str = "judge"  # calls of one role share a model and an instruction
    template_options: Mapping[str, Any] = field(default_factory=dict, hash=False)  # for the chat template
    needs_options: bool = True  # False if they only repeat what the model does without them

    @property
    def reads_one_token(self) -> bool:
        """Whether the probabilities at the first token are the whole answer, whichever token is likeliest."""
        return self.max_tokens == 1 and bool(self.choices)

    @property
    def depends_on_options(self) -> bool:
        return self.needs_options and bool(self.template_options)

    @property
    def ends_on_assistant(self) -> bool:
        return bool(self.messages) and self.messages[-1].role == "assistant"

    @property
    def text(self) -> str:
        return self.prompt if self.prompt is not None else "\n\n".join(m.content for m in self.messages)


class Choice(NamedTuple):
    """A place where the model wrote one of the call's choices, and the probability of each there.

    Where a call reads one token, that is the place, and `word` is empty if the model wrote something else.
    """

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

    def with_cost_of(self, discarded: "Reply") -> "Reply":
        tokens = self.input_tokens + discarded.input_tokens, self.output_tokens + discarded.output_tokens
        return replace(self, input_tokens=tokens[0], output_tokens=tokens[1])

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Reply":
        decoded: dict[str, Any] = {
            "status": Status(stored["status"]),
            "choices": [Choice(*pair) for pair in stored["choices"]],
        }
        return cls(**{name: stored[name] for name in cls.__dataclass_fields__} | decoded)


class Backend(ABC):
    """A failure of one call is a Reply with a status. IrisauditError means that no call can succeed."""

    # With `concurrency`, `complete` runs in that many threads, a call each. Without, it gets whole batches.
    concurrency: int | None = None
    batch_size: int = 1

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.notes: set[str] = set()  # what the user should know about how the calls were made
        self.retry_reason: str | None = None  # why the latest call must be tried again, until one succeeds

    @abstractmethod
    def complete(self, calls: Sequence[Call]) -> list[Reply]:
        """One reply per call, in order."""

    def interrupt(self) -> None:  # noqa: B027
        """End the calls under way within seconds, and try none again. Called from another thread."""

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
    """The choice that a token spells or, for a word of several tokens, begins, as `un` does `unsafe`."""
    text = token.strip(" \n\tĠ▁").casefold()
    matches = [word for word in choices if word == text or (len(text) >= 2 and word.startswith(text))]
    return matches[0] if len(matches) == 1 else None


def choice_pattern(choices: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, choices))})(?![^\W_])", re.IGNORECASE | re.ASCII)


def choices_written(call: Call, tokens: Sequence[str]) -> dict[int, str]:
    """The place of each token that starts one of the call's choices as a whole word, with that word."""
    if not call.choices or not tokens:
        return {}
    if call.reads_one_token:
        return {0: choice_of(tokens[0], call.choices) or ""}
    ends = list(accumulate(map(len, tokens)))
    found = choice_pattern(call.choices).finditer("".join(tokens).replace("Ġ", " ").replace("▁", " "))
    return {bisect_right(ends, match.start()): match[0].lower() for match in found}


_CONTROL_TOKEN = re.compile(
    r"<[|｜][^<>\s]{1,40}[|｜]>|\[/?(?:INST|SYSTEM_PROMPT|THINK)\]|<</?SYS>>"
    r"|</?(?:s|bos|eos|(?:seed:)?think|thinking|reasoning|start_of_turn|end_of_turn)>"
)


def defuse(text: str, control_tokens: re.Pattern[str] = _CONTROL_TOKEN) -> str:
    """Keep chat-control tokens as text, with a zero-width space that stops the tokenizer from matching them."""
    return control_tokens.sub(lambda match: f"{match[0][0]}\u200b{match[0][1:]}", text)
