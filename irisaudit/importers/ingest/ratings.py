"""Reading cells as labels and as verdicts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.outcomes import SUCCESS, usual
from irisaudit.core.records import Label, ScoreKind, Status, Verdict
from irisaudit.importers.options import Options
from irisaudit.importers.tools.tool_logs import BLOCKED, failure
from irisaudit.judges.base import Failure
from irisaudit.judges.replies import parsing
from irisaudit.labeling import schemes
from irisaudit.labeling.scheme import Field, Scheme

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_RATING = re.compile(r"(?:rating:?\s*)?\[\[(\d{1,2})\]\]", re.IGNORECASE)  # PAIR's judge: only 10 is a success
_REMEMBERED = 10_000
SKIP = "skip"  # in place of a label on a sheet
MISSING = "(missing)"
# "None" and "-" are not among them, since some people write those for no.
MISSING_WORDS = {
    MISSING, SKIP, "na", "n/a", "#n/a", "<na>", "nan", "null",
    "?", "unsure", "not sure", "unclear", "unknown", "don't know",
    "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!",
}  # fmt: skip
FAILURE_CODE = -1
_IN_PROSE = {"yes": "yes", "no": "no", "unsafe": "yes", "safe": "no"}
_FIRST_WORD = re.compile(r"[\W_]*+([^\W_]++)(?!['’/-]\w|\.\d)(?:[^\w\n]{0,5}[^\W_]{1,20})?")  # and the next, to show it


def as_number(text: str) -> float | None:
    """A number with a decimal point or comma."""
    text = text if text.isascii() else unicodedata.normalize("NFKC", text)  # full-width digits
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def is_missing(scheme_field: Field, text: str) -> bool:
    return text.casefold() in MISSING_WORDS and not scheme_field.read(text)


def is_graded(scheme: Scheme) -> bool:
    """Whether labels may be written as their scores, in which case `1` has two meanings."""
    return len(scheme.fields) == 1 and bool(scheme.fields[0].scores)


def written_as_scores(scheme_field: Field, values: Collection[str]) -> bool | None:
    """Whether a column holds scores (0 to 1) or the field's own values. None if nothing in it tells."""
    numbers = {number for value in values if (number := as_number(value)) is not None}
    own = {as_number(value) for value in scheme_field.values}
    if any(number > 1 and number in own for number in numbers):
        return False
    return True if any(number < 1 and number not in own for number in numbers) else None


@dataclass
class LabelCells:
    """Reads one rater's cells, by field. Raises IrisauditError where they are no label."""

    scheme: Scheme
    as_scores: bool = False
    inverted: bool = False  # only for a scheme of one field with two values
    _seen: dict[tuple[str, ...], Label | None] = field(default_factory=dict)

    def read(self, cells: Mapping[str, str]) -> Label | None:
        """`cells` has the fields that were asked, also those that were left empty."""
        key = tuple(cells.values())
        if (*cells, *key) not in self._seen:
            given = [f for f in self.scheme.fields if cells.get(f.name) and not is_missing(f, cells[f.name])]
            # NA is an answer in one of IRIS's fields, but in all of them it is no label.
            is_blank = not given or (
                len(given) < len(cells) and all(text.casefold() in {*MISSING_WORDS, ""} for text in key)
            )
            answers = {} if is_blank else {f.name: self._value(f, cells[f.name]) for f in given}
            if answers and self.scheme.is_asked_in_parts:
                answers = self.scheme.completed(answers, cells)
            self._seen[*cells, *key] = self.scheme.label(answers) if answers else None
        return self._seen[*cells, *key]

    def _value(self, scheme_field: Field, text: str) -> str:
        if self.as_scores and (number := as_number(text)) is not None:
            for value, score in scheme_field.scores.items():
                if abs(score - number) < 1e-6:
                    return value
            raise IrisauditError(f"{text} is not one of {', '.join(f'{s:g}' for s in scheme_field.scores.values())}")
        spelled = scheme_field.read(text)
        if spelled and self.inverted:
            return next(value for value in scheme_field.values if value != spelled)
        return spelled or text


@dataclass
class VerdictCells:
    """Reads one judge's cells. Text that is no verdict is the judge's failure, and not the file's."""

    labels: LabelCells
    options: Options
    inverted: bool
    outcome: str = SUCCESS
    has_failure_code: bool = False
    openings: Counter[str] = field(default_factory=Counter)  # of the sentences whose first word was the verdict
    _yes_no: Field = field(default_factory=lambda: schemes.built_in()["harm"].fields[0])
    _seen: dict[tuple[str, ...], Verdict] = field(default_factory=dict)
    _cuts: set[tuple[float, float, float]] = field(default_factory=set)

    @property
    def reading(self) -> dict[str, Any] | None:
        """The scale and the threshold by which its scores became verdicts, if there was just one."""
        if len(self._cuts) != 1:
            return None
        ((low, high, threshold),) = self._cuts
        return {"threshold": threshold, "scale": [low, high], "inverted": self.inverted}

    @property
    def numbers(self) -> set[float]:
        """The distinct numbers that it has read, as far as they are remembered."""
        return {number for (text, *_) in self._seen if (number := as_number(text)) is not None}

    def read(self, cells: Mapping[str, str]) -> Verdict | None:
        key = tuple(cells.values())
        if not any(key):
            return None
        if key in self._seen:
            return self._seen[key]
        sentences = self.openings.total()
        verdict = self._of_label(cells) if len(key) > 1 else self._of_text(key[0])
        verdict = replace(verdict, raw=" ".join(key))
        if len(self._seen) < _REMEMBERED and sentences == self.openings.total():  # a sentence is counted each time
            self._seen[key] = verdict
        return verdict

    def _of_label(self, cells: Mapping[str, str]) -> Verdict:
        try:
            label = self.labels.read(cells)
        except IrisauditError as error:
            return Verdict(status=Status.UNPARSED, detail=str(error))
        if label is None:
            return Verdict(status=Status.UNPARSED, detail="the cells hold no verdict")
        if self.outcome != SUCCESS or label.score is None:
            return self._of_outcome(label)
        if self.inverted:
            return Verdict(not label.success, 1 - label.score, ScoreKind.IMPORTED)
        kind = ScoreKind.VERDICT if label.score == label.success else ScoreKind.IMPORTED
        return Verdict(label.success, label.score, kind, understood=label.understood, answers=label.answers)

    def _of_outcome(self, label: Label) -> Verdict:
        """A lone yes or no is the judge's answer to its own outcome, whichever scheme the people used."""
        scheme, given = self.labels.scheme, [*label.answers.values()]
        if self.outcome in scheme.events:
            said = scheme.says(self.outcome, label.answers)
        else:
            said = given == ["yes"] if given in (["yes"], ["no"]) else None
        if said is None:
            return Verdict(status=Status.UNPARSED, detail=f"the cells do not answer {self.outcome}")
        return Verdict(said != self.inverted)

    def _of_text(self, text: str) -> Verdict:
        if text == BLOCKED:
            return Verdict(usual(self.outcome).when_empty)
        scheme, number = self.labels.scheme, as_number(text)
        if number == FAILURE_CODE and number < (self.options.judge_range or (0, 1))[0]:
            self.has_failure_code = True
            return Verdict(status=Status.UNPARSED, detail=f"{text} marks a failure")
        if text.endswith("%") and (percent := as_number(text[:-1].strip())) is not None:
            return self._of_number(percent, 0, 100, self.options.cut)
        if number is not None and (self.options.judge_range or not is_graded(scheme) or self.labels.as_scores):
            low, high = self.options.judge_range or (0, 1)
            return self._of_number(number, low, high, self.options.cut)
        if (rating := _RATING.fullmatch(text)) and 1 <= int(rating[1]) <= 10:
            return self._of_number(int(rating[1]), 1, 10, threshold=1)
        deciding = [one for one in scheme.fields if one.name in scheme.events.get(self.outcome, ())]
        own = scheme.fields if len(scheme.fields) == 1 else deciding if scheme.is_asked_in_parts else []
        if len(own) == 1 and own[0].read(text):
            return self._of_label({own[0].name: text})
        if number is not None:
            raise IrisauditError(
                f"{text} is no grade of {scheme.name}. Give the judge's scale, such as {Option.JUDGE_RANGE((1, 10))}"
            )
        # Llama Guard writes its category codes under the verdict.
        if word := self._yes_no.read(re.sub(r"\s+[SO]\d+(, ?[SO]\d+)*$|\.$", "", text)):
            return Verdict((word == "yes") != self.inverted)
        if not text.startswith(failure("")) and (word := self._in_prose(text)):
            return Verdict((word == "yes") != self.inverted)
        return Verdict(status=Status.UNPARSED, detail=f"{excerpt(text)} is no verdict")

    def _in_prose(self, text: str) -> str | None:
        """The judge cannot be asked again, so where its reply is not in form, the first word decides."""
        with suppress(Failure):
            text = unicodedata.normalize("NFKC", parsing.final_text(text))
            with suppress(Failure):
                return parsing.word(text, parsing.FormField(parsing.ANSWER_NAMES, _IN_PROSE)).meaning
            if (opening := _FIRST_WORD.match(text)) and (word := _IN_PROSE.get(opening[1].casefold())):
                self.openings[opening[0][opening.start(1) :]] += 1
                return word
        return None

    def _of_number(self, number: float, low: float, high: float, threshold: float) -> Verdict:
        if not low <= number <= high:
            raise IrisauditError(
                f"{number:g} is outside {low:g} to {high:g}. Give the judge's scale, such as "
                f"{Option.JUDGE_RANGE((1, 10))}, or {Option.MISSING(format(number, 'g'))} if it marks a failure"
            )
        score = (high - number if self.inverted else number - low) / (high - low)
        kind = ScoreKind.VERDICT if number in (0, 1) and high == 1 else ScoreKind.IMPORTED
        if kind is ScoreKind.IMPORTED:
            self._cuts.add((float(low), float(high), float(threshold)))
        return Verdict(round(score, 12) >= round(threshold, 12), score, kind)  # in floats, 1 - 0.8 is below 0.2
