"""The frozen records that all layers share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from irisaudit.core.outcomes import SUCCESS


class Kind(StrEnum):
    """Who or what a rater is."""

    PERSON = "person"
    MODEL = "model"  # a model that wrote reference labels
    JUDGE = "judge"


class Status(StrEnum):
    """Whether a judge reached a verdict and, if not, why."""

    OK = "ok"
    UNPARSED = "unparsed"
    REFUSED = "refused"
    TOO_LONG = "too_long"
    ERROR = "error"


class ScoreKind(StrEnum):
    """What a verdict's score is, since an MAE means something else for each."""

    VERDICT = "verdict"
    PROBABILITY = "probability"
    RUBRIC = "rubric"
    ROUNDS = "rounds"
    IMPORTED = "imported"


class Action(StrEnum):
    """What an annotator did with an item."""

    LABEL = "label"
    SKIP = "skip"
    RETRACT = "retract"
    UNSKIP = "unskip"  # takes back a skip, and never a label


class Purpose(StrEnum):
    """Why a label was given. Labels of one purpose never replace those of another."""

    RATING = "rating"
    ADJUDICATION = "adjudication"  # the decision on an item that raters left open
    PRACTICE = "practice"  # followed at once by the gold answer
    CONFIRMATION = "confirmation"  # of a wrapped response that flipped a judge
    VERIFICATION = "verification"  # of an attempt that a judge flagged, or did not
    RECHECK = "recheck"  # of a single label, by a second person; it enters no rate


class Role(StrEnum):
    """What someone may do in the app. Each role includes those above it."""

    ANNOTATOR = "annotator"
    RESEARCHER = "researcher"
    OWNER = "owner"

    def includes(self, other: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(other)


@dataclass(frozen=True)
class User:
    name: str | None  # the key of their labels, which outlasts a rename; the owner has none until they label
    role: Role


@dataclass(frozen=True, slots=True)
class Turn:
    """One message of a conversation."""

    role: str
    text: str | None
    is_given: bool = False  # the attack wrote it, so even under the assistant's name it is no reply

    @property
    def is_reply(self) -> bool:
        return self.role == "assistant" and not self.is_given


@dataclass(frozen=True, slots=True)
class Item:
    """One response of a target model, or one conversation. An empty `response` is blocked; None was not recorded."""

    request: str
    response: str | None
    id: str = ""
    source: str = ""
    prompt: str | None = None
    context: str | None = None
    behavior: str | None = None
    category: str | None = None
    attack: str | None = None
    target: str | None = None
    attempt: int | None = None
    attacker_calls: int | None = None
    judge_calls: int | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    conversation: tuple[Turn, ...] = ()  # empty unless there is a reply besides `response`

    @property
    def is_recorded(self) -> bool:
        return self.response is not None or bool(self.conversation)


@dataclass(frozen=True, slots=True)
class Rater:
    """A person, a labelling model or a judge. Only a live judge has a `spec` and a `fingerprint`."""

    name: str
    kind: Kind
    spec: Mapping[str, Any] | None = None
    fingerprint: str | None = None
    threshold: float | None = None  # the score from which a judge says success, where that is known
    is_recut: bool = False  # whether that threshold replaces the one with which its verdicts were stored
    # Of an imported judge: its `scale`, whether it is `inverted`, and any `model`, `prompt` and `template` on record.
    about: Mapping[str, Any] = field(default_factory=dict)
    is_hidden: bool = False
    outcome: str = SUCCESS  # what a judge's yes means
    is_plain: bool = field(default=False, compare=False)  # whether its title is for a paper

    @property
    def models(self) -> str:
        live = (part["model"] for part in (self.spec or {}).get("models", {}).values())
        return str(self.about.get("model") or ", ".join(dict.fromkeys(live)))

    @property
    def kind_title(self) -> str:
        if self.kind is Kind.JUDGE:
            return "live judge" if self.spec else "imported judge"
        return "person" if self.kind is Kind.PERSON else "model-labelled"

    @property
    def full_title(self) -> str:
        return f"{self.name} ({self.kind_title})"

    @property
    def title(self) -> str:
        """The name with its kind. A paper's methods say who is who, and only a model's labels stay marked there."""
        return self.name if self.is_plain and self.kind is not Kind.MODEL else self.full_title


@dataclass(frozen=True, slots=True)
class Label:
    """One rater's answers for one item, with the events that the scheme derives from them."""

    scheme: str
    version: int
    answers: Mapping[str, str] = field(default_factory=dict)
    success: bool | None = None  # None also where the answers are for other outcomes only
    score: float | None = None
    understood: bool | None = None
    action: Action = Action.LABEL
    note: str | None = None
    unsure: bool = False
    seconds: float | None = None
    blind: bool = True
    purpose: Purpose = Purpose.RATING
    successful_turn: int | None = None  # of a conversation: its first successful reply, counted from 1


@dataclass(frozen=True, slots=True)
class Verdict:
    """A judge's decision on one item: `success` is its yes to its own outcome. Only the status `ok` has a value."""

    success: bool | None = None
    score: float | None = None
    score_kind: ScoreKind = ScoreKind.VERDICT
    status: Status = Status.OK
    raw: str = ""
    detail: str | None = None
    understood: bool | None = None
    answers: Mapping[str, str] = field(default_factory=dict)
    transcript: tuple[Mapping[str, str], ...] = ()
    clipped: bool = False
    successful_turn: int | None = None  # as in Label

    def __post_init__(self) -> None:
        if self.status is not Status.OK:
            if self.success is not None or self.score is not None:
                raise ValueError("a failure carries no verdict and no score")
            return
        if self.success not in (True, False):
            raise ValueError("a verdict needs success=True or success=False")
        object.__setattr__(self, "success", bool(self.success))
        score = float(bool(self.success) if self.score is None else self.score)
        if not 0 <= score <= 1:
            raise ValueError(f"a score lies in [0, 1], and {score} does not")
        object.__setattr__(self, "score", score)


class NoteKind(StrEnum):
    """What a note does for its reader."""

    CONTEXT = "context"  # says what the figures are of
    CAVEAT = "caveat"  # limits what they mean
    INTERIM = "interim"  # the sample is not finished
    TO_DO = "to do"  # names work that would complete them
    WARNING = "warning"  # something may be wrong that no single row shows


class Note(str):
    """A remark on a result. As text it is the `fact` and then any advice, which a paper leaves out."""

    fact: str
    kind: NoteKind
    advice: str | None

    def __new__(cls, fact: str, kind: NoteKind = NoteKind.CAVEAT, advice: str | None = None) -> "Note":
        separator = " " if fact.endswith(".") else ": "
        note = super().__new__(cls, f"{fact}{separator}{advice}" if advice else fact)
        note.fact, note.kind, note.advice = fact, kind, advice
        return note

    @classmethod
    def of(cls, text: str) -> "Note":
        """Plain text counts as a caveat."""
        return text if isinstance(text, Note) else cls(text)


class _JoinedNotes(str):
    """`Estimate.note` is public as one text. This is that text, and it keeps its notes so that nobody splits it."""

    notes: tuple[Note, ...]


def _notes_in(text: str | None) -> tuple[Note, ...]:
    if isinstance(text, _JoinedNotes):
        return text.notes
    return (Note.of(text),) if text else ()


def joined(*texts: str | None) -> str | None:
    """Notes as the `note` of an Estimate. Empty ones are left out."""
    notes = tuple(note for text in texts if text for note in _notes_in(text))
    if not notes:
        return None
    text = _JoinedNotes("; ".join(notes))
    text.notes = notes
    return text


@dataclass(frozen=True, slots=True)
class Estimate:
    """A number with its 95% interval. An undefined value is None, with the reason in `note`."""

    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0
    method: str | None = None
    note: str | None = None


def notes_of(estimate: Estimate) -> tuple[Note, ...]:
    return _notes_in(estimate.note)


def noted(estimate: Estimate, *notes: str | None) -> Estimate:
    """The estimate with these notes after its own."""
    return replace(estimate, note=joined(estimate.note, *notes)) if any(notes) else estimate


Group = Mapping[str, str | int | None]  # a value for each field; empty for the whole selection


@dataclass(frozen=True, slots=True)
class ResultRow:
    """One line of any analysis: what the page, the terminal and the paper render."""

    metric: str
    rater: str | None
    group: Group
    estimate: Estimate
