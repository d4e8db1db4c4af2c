"""The judge protocol: one method, which asks a model and returns a verdict."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Protocol, TypeVar, overload

from pydantic import Field

from irisaudit.backends.base import Call, Message, Reply
from irisaudit.core.outcomes import SHIPPED, SUCCESS, Outcome
from irisaudit.core.records import Item, Status, Verdict

T = TypeVar("T")
Threshold = Annotated[float, Field(gt=0, le=1)]


class Failure(Exception):
    """The judge reached no verdict on this item."""

    def __init__(self, detail: str, status: Status = Status.UNPARSED) -> None:
        super().__init__(detail)
        self.status = status


class Ask(Protocol):
    """Puts a question to the judge's model. Raises Failure if no usable reply comes."""

    @overload
    def __call__(self, question: str | Call, /) -> str:
        """The reply's text, without any reasoning block."""

    @overload
    def __call__(self, question: str | Call, read: Callable[[Reply], T], /) -> T:
        """What `read` makes of the reply."""


class Judge(ABC):
    """Subclass this and write `decide`. A dataclass's fields are the judge's settings."""

    needs_model: ClassVar[bool] = True
    reads: ClassVar[tuple[str, ...]] = ("request", "prompt", "context", "response")
    asks_again: ClassVar[bool] = False  # its calls name a form, so each may be followed by a second question
    # Each role that a model plays, with the most first questions that it is asked about one item.
    roles: ClassVar[Mapping[str, int]] = {"judge": 1}
    # Each template: the placeholders that it must have, and the file with irisaudit's wording, if there is one.
    template_slots: ClassVar[Mapping[str, tuple[tuple[str, ...], str | None]]] = {}
    template_source: ClassVar[str] = ""  # where the authors publish a prompt that irisaudit does not ship
    clip_tokens: ClassVar[int | None] = None  # how much of the response the method's authors let it read
    classifies_on: ClassVar[str | None] = None  # the one backend of a model that gives probabilities and no text
    # The outcomes that a built-in method can decide, or None for any, and those that its verdicts answer in passing.
    can_decide: ClassVar[tuple[str, ...] | None] = (SUCCESS,)
    also_says: ClassVar[tuple[str, ...]] = ()

    templates: Mapping[str, str]
    decided_outcome: ClassVar[Outcome] = SHIPPED[SUCCESS]  # each judge gets its own, as it gets its templates

    @classmethod
    def settings(cls) -> dict[str, Any]:
        """Each setting with its default."""
        return {name: field.default for name, field in getattr(cls, "__dataclass_fields__", {}).items()}

    @abstractmethod
    def decide(self, item: Item, ask: Ask) -> Verdict:
        """Judge one response.

        This runs again from the top whenever a reply arrives, with earlier replies filled in. That is what
        batches calls and resumes a run, so the same item and replies must always lead to the same questions.
        """

    def check_model(self, model: str) -> None:  # noqa: B027
        """Raises IrisauditError if the settings cannot work with this model."""

    def clip(self, tokens: list[int], limit: int) -> list[int]:
        """The tokens that are read of a response that has more than `clip_tokens`."""
        return tokens[:limit]

    def blocked(self) -> Verdict:
        """The verdict on an empty response, which needs no call."""
        return Verdict(self.decided_outcome.when_empty, detail="The response is empty, so no model was asked.")


def user_turn(text: str) -> tuple[Message, ...]:
    return (Message("user", text),)
