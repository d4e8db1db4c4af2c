"""How the user wants a file read."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.selection import Condition, Selection, distinct
from irisaudit.core.wording import listed

OldLabelsChoice = Literal["ignore", "restore"]
EqualRowsChoice = Literal["merge", "keep"]
TwiceChoice = Literal["first", "last", "highest"]
RATER_KINDS = ("human", "model", "adjudicated", "judge")
MEANINGS = ("yes", "no", "missing")
_LISTS = (*RATER_KINDS, "invert", "no_invert", "reply_role", "outcome")
_CHOICES = {"old_labels": OldLabelsChoice, "equal_rows": EqualRowsChoice, "labelled_twice": TwiceChoice}


def plain_name(column: str) -> str:
    return re.sub(r"[\s_\-\ufeff]+", "_", column.casefold()).strip("_")


@dataclass(frozen=True)
class Options:
    """A format fills in what the user leaves open."""

    format: str | None = None
    scheme: str | None = None
    mapping: Mapping[str, str] = field(default_factory=dict)  # field: column, or "" for none
    human: Sequence[str] = ()
    model: Sequence[str] = ()
    judge: Sequence[str] = ()
    invert: Sequence[str] = ()
    judge_range: tuple[float, float] | None = None
    threshold: float | None = None
    source: str | None = None
    adjudicated: Sequence[str] = ()  # columns of final decisions, which are no independent rater's
    rater: str | None = None  # whose sheet this is
    encoding: str | None = None
    where: Sequence[Condition] = ()
    yes: Sequence[str] = ()  # each is `[COLUMN=]VALUE[,VALUE…]`, as are `no` and `missing`
    no: Sequence[str] = ()
    missing: Sequence[str] = ()
    recursive: bool = False
    old_labels: OldLabelsChoice | None = None  # for those that were imported before, and corrected since
    no_invert: Sequence[str] = ()  # columns whose yes is a success, though their name suggests otherwise
    equal_rows: EqualRowsChoice | None = None  # whether rows that repeat other rows' text are the same responses
    labelled_twice: TwiceChoice | None = None  # which of a person's labels for one item counts
    reply_role: Sequence[str] = ()  # further names under which the target speaks
    partial: bool = False  # whether the files are meant to hold only part of a run
    revise: bool = False  # whether the files are meant to change many of a rater's labels
    outcome: Sequence[str] = ()  # each is `[COLUMN=]NAME`: what the judges, or one of them, decide
    # Only a format gives this. By outcome: its `title`, and its items as `where`, the values that each field may have.
    outcomes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Options":
        """From the keywords of `Study.import_files`, where one value can stand for a list."""

        def settled(name: str, value: Any) -> Any:
            if name in MEANINGS:
                return [str(one) for one in ([value] if isinstance(value, str | int | float) else value)]
            if name == "where":
                return Selection.parse(value).where
            return distinct(value) if name in _LISTS else os.fspath(value) if name == "scheme" else value

        named = {"model" if name == "model_labels" else name: value for name, value in keywords.items()}
        return cls(**{name: settled(name, value) for name, value in named.items() if value is not None})

    def check(self) -> None:
        if not 0 < self.cut <= 1:
            raise IrisauditError(f"{Option.THRESHOLD} is a score above 0 and at most 1.")
        if self.judge_range and not self.judge_range[0] < self.judge_range[1]:
            raise IrisauditError(
                f"{Option.JUDGE_RANGE} goes from low to high, such as 1-10. For the reverse, add {Option.INVERT(...)}."
            )
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *get_args(choices)):
                raise IrisauditError(f"{Option[name.upper()]} takes {listed(get_args(choices), 'or')}.")
        if both := set(self.invert) & set(self.no_invert):
            raise IrisauditError(f"{min(both)} is given both to {Option.INVERT} and to {Option.NO_INVERT}. Choose one.")

    @property
    def cut(self) -> float:
        """The share of a judge's scale from which a score is a success."""
        return 0.5 if self.threshold is None else self.threshold

    def outcome_of(self, judge: str) -> str | None:
        """A column's own counts before one for all judges, and the last before the first."""
        given = {plain_name(text.rpartition("=")[0]): text.rpartition("=")[2].strip() for text in self.outcome}
        return given.get(plain_name(judge)) or given.get("")

    @property
    def rater_columns(self) -> list[str]:
        return [*self.human, *self.model, *self.adjudicated, *self.judge]

    @property
    def named_columns(self) -> list[str]:
        return [*self.mapping.values(), *self.rater_columns]

    def with_raters(self, replacements: Mapping[str, Sequence[str]]) -> "Options":
        """The options once raters' columns have been renamed or split, with all that was said of them."""
        by_name = {plain_name(old): new for old, new in replacements.items()}

        def meanings(text: str) -> list[str]:
            column, equals, values = text.partition("=")
            return [f"{new}={values}" for new in by_name.get(plain_name(column), [column])] if equals else [text]

        changed: dict[str, Any] = {
            kind: [new for old in getattr(self, kind) for new in replacements.get(old, [old])]
            for kind in (*RATER_KINDS, "invert", "no_invert")
        }
        changed |= {
            kind: [new for old in getattr(self, kind) for new in meanings(old)] for kind in (*MEANINGS, "outcome")
        }
        return replace(self, **changed)
