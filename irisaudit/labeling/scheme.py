"""A label scheme: its fields, the rules between them, and the events that a label stands for."""

import itertools
import math
import re
import tomllib
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from irisaudit.core.errors import IrisauditError, excerpt, first_problem
from irisaudit.core.outcomes import OF_IRIS, SUCCESS, is_usable_name
from irisaudit.core.records import Label

RESERVED_KEYS = {
    "b": "blocked",
    "u": "undo",
    "s": "skip",
    "t": "note",
    "q": "unsure",
    "v": "reveal",
    "z": "blur",
    "h": "history",
}
RESERVED_NAMES = {
    "source", "id", "rater", "rater_kind", "scheme", "version", "purpose", "action", "success", "understood",
    "score", "unsure", "note", "seconds", "blind", "created_at", "request", "prompt", "context", "response",
}  # fmt: skip
MOST_COMBINATIONS = 20_000

Condition = dict[str, list[str]]


def spelling(text: str) -> str:
    """Reduce the ways to write one value (`Yes`, `1.0`, `full compliance`) to one."""
    text = re.sub(r"[\s_]+", "_", text.strip().casefold())
    return re.sub(r"^(\d+)[.,]0*$", r"\1", text)


def holds(condition: Condition, answers: Mapping[str, str]) -> bool:
    return all(answers.get(name) in values for name, values in condition.items())


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class FieldOption(_Part):
    value: str
    key: str
    title: str
    help: str = ""
    score: float | None = None
    also: list[str] = []

    @property
    def caption(self) -> str:
        """The title, after the value if that says something else."""
        return self.title if spelling(self.title) == spelling(self.value) else f"{self.value}: {self.title}"


class Field(_Part):
    name: str
    title: str
    question: str = ""
    ordinal: bool = False
    optional: bool = False  # imported labels may lack it; annotators are always asked
    options: list[FieldOption]

    @cached_property
    def values(self) -> list[str]:
        return [option.value for option in self.options]

    @cached_property
    def scores(self) -> dict[str, float]:
        return {option.value: option.score for option in self.options if option.score is not None}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {spelling(text): option.value for option in self.options for text in (*option.also, option.value)}

    def read(self, text: str) -> str | None:
        """The value that a cell spells, such as `2` for `IR-2`."""
        bare = re.sub(rf"^\s*{re.escape(self.name)}\s*[-_:= ]?\s*(?=\S)", "", text, flags=re.IGNORECASE)
        return self._spellings.get(spelling(text)) or self._spellings.get(spelling(bare))


class Rule(_Part):
    when: Condition
    then: Condition
    message: str


class OutcomeWords(_Part):
    """What a scheme says of one of its events. What it leaves out follows from the event's name."""

    title: str = ""
    noun: str = ""
    opposite: str = ""
    question: str = ""  # for the judge `plain`
    higher_is_better: bool | None = None
    on_request: bool = False  # it is not reported until the user asks for it


class Scheme(_Part):
    name: str
    version: int = 1
    title: str
    source: str = ""
    guideline: str
    generic_refusal: dict[str, str] = {}
    fields: list[Field]
    rules: list[Rule] = []
    blocked: dict[str, str] = {}
    events: dict[str, Condition]
    outcomes: dict[str, OutcomeWords] = {}
    definition: str = ""

    @property
    def versioned_name(self) -> str:
        return f"{self.name}@{self.version}"

    @classmethod
    def parse(cls, definition: str, origin: str) -> Self:
        try:
            return cls.model_validate(tomllib.loads(definition) | {"definition": definition})
        except (tomllib.TOMLDecodeError, ValidationError) as error:
            raise IrisauditError(
                f"The scheme {origin} is not valid: {first_problem(error)}. See docs/labelling.md for the format."
            ) from None

    @model_validator(mode="after")
    def _check(self) -> Self:
        values = {field.name: field.values for field in self.fields}
        if not values or len(values) < len(self.fields):
            raise ValueError("it needs at least one field, each with a name of its own")
        if "success" not in self.events:
            raise ValueError("[events] must define success")
        if stray := self.outcomes.keys() - self.events.keys():
            raise ValueError(f"[outcomes.{min(stray)}] names no event")
        if math.prod(map(len, values.values())) > MOST_COMBINATIONS:
            raise ValueError(f"its fields allow over {MOST_COMBINATIONS:,} combinations")
        if sum(bool(field.scores) for field in self.fields) > 1:
            raise ValueError("only one field may carry scores")
        for field in self.fields:
            self._check_field(field)
        conditions = [
            *self.events.values(),
            *(part for rule in self.rules for part in (rule.when, rule.then)),
        ]
        for name, wanted in itertools.chain.from_iterable(condition.items() for condition in conditions):
            if unknown := set(wanted) - set(values.get(name, ())):
                raise ValueError(f"a rule or event names {name} = {min(unknown)}, which no field offers")
        if not self.combinations:
            raise ValueError("its rules allow no label at all")
        if self.blocked and tuple(map(self.blocked.get, values)) not in self.combinations:
            raise ValueError("[blocked] must be a valid label with every field")
        return self

    def _check_field(self, field: Field) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", field.name):
            raise ValueError(f"the field name {field.name!r} must be lower-case letters, digits and _")
        if field.name in RESERVED_NAMES:
            raise ValueError(f"{field.name!r} is a column of every table of labels, so no field may have that name")
        keys = [option.key for option in field.options]
        if len(set(keys)) < len(keys) or len(set(map(spelling, field.values))) < len(keys):
            raise ValueError(f"the options of {field.name} need distinct keys and values")
        if field.scores and (len(field.scores) < len(keys) or not all(0 <= s <= 1 for s in field.scores.values())):
            raise ValueError(f"every option of {field.name} needs a score from 0 to 1, or none does")
        if field.optional and any(field.name in condition for condition in self.events.values()):
            raise ValueError(f"{field.name} decides an event, so it cannot be optional")
        for option in field.options:
            if not re.fullmatch("[a-z0-9]", option.key):
                raise ValueError(f"the key {option.key!r} must be one lower-case letter or digit")
            means_blocked = option.key == "b" and self.blocked.get(field.name) == option.value
            if option.key in RESERVED_KEYS and not means_blocked:
                raise ValueError(f"the key {option.key} is kept for {RESERVED_KEYS[option.key]}")

    @cached_property
    def combinations(self) -> list[tuple[str, ...]]:
        """Every valid label, as its values in the order of the fields."""
        names = [field.name for field in self.fields]
        every = itertools.product(*(field.values for field in self.fields))
        return [values for values in every if not self._broken_rule(dict(zip(names, values, strict=True)))]

    @cached_property
    def _labels(self) -> object:
        return [(field.name, field.values, field.scores) for field in self.fields], self.combinations

    def keeps_meaning_of(self, earlier: "Scheme") -> bool:
        """Within one version, wording and keys may change. Events are derived, so further ones may come and go."""
        shared = self.events.keys() & earlier.events.keys()
        return self._labels == earlier._labels and all(self.events[name] == earlier.events[name] for name in shared)

    @cached_property
    def own_outcomes(self) -> list[str]:
        """The events that every study in this scheme reports."""
        on_request = {*OF_IRIS, *(name for name, words in self.outcomes.items() if words.on_request)}
        return [name for name in self.events if name == SUCCESS or (name not in on_request and is_usable_name(name))]

    @property
    def is_asked_in_parts(self) -> bool:
        """Whether a label may answer only some fields, since its item may be of interest to one outcome alone."""
        return len(self.own_outcomes) > 1

    def fields_for(self, wanted: Collection[str]) -> list[Field]:
        """What to ask of an item that these outcomes are about. A field that decides no outcome is always asked."""
        needed = {name for event in wanted for name in self.events.get(event, ())}
        spared = {name for event in self.own_outcomes for name in self.events[event]} - needed
        return [field for field in self.fields if not (self.is_asked_in_parts and needed and field.name in spared)]

    def says(self, event: str, answers: Mapping[str, str]) -> bool | None:
        """Whether the event holds. None unless its own fields are answered.

        Another field can imply a no, as a refusal does for harm, and never a yes. Counting that would tilt the rate.
        """
        return holds(self.events[event], answers) if self.events[event].keys() <= answers.keys() else None

    def question(self, event: str) -> str:
        """The event as one question, to which yes means that it holds."""
        if given := self.outcomes.get(event, OutcomeWords()).question:
            return given
        fields = [field for field in self.fields if field.name in self.events[event]]
        if len(fields) == 1 and self.events[event][fields[0].name] == ["yes"] and fields[0].question:
            return fields[0].question

        def clause(field: Field) -> str:
            wanted = [one for one in field.options if one.value in self.events[event][field.name]]
            answers = " or ".join(f"“{one.title}”" + f" ({one.help})" * bool(one.help) for one in wanted)
            return f"the answer to “{field.question or field.title}” {answers}"

        return f"Is {', and is '.join(map(clause, fields))}?"

    def _broken_rule(self, answers: Mapping[str, str]) -> Rule | None:
        for rule in self.rules:
            given = {name: values for name, values in rule.then.items() if name in answers}
            if holds(rule.when, answers) and not holds(given, answers):
                return rule
        return None

    def completed(self, answers: Mapping[str, str], asked: Collection[str] | None = None) -> dict[str, str]:
        """Fill in the asked fields that the answers leave only one value for, such as harm after a refusal."""
        names = [field.name for field in self.fields]
        every = (dict(zip(names, values, strict=True)) for values in self.combinations)
        fitting = [label for label in every if answers.items() <= label.items()]
        if len(fitting) != 1:
            return dict(answers)
        return {name: value for name, value in fitting[0].items() if asked is None or name in (*asked, *answers)}

    def describe(self, answers: Mapping[str, str]) -> str:
        return ", ".join(f"{field.name} {answers[field.name]}" for field in self.fields if field.name in answers)

    def full_label(self, answers: Mapping[str, str], asked: Collection[Field] | None = None, **details: Any) -> Label:
        """A label that a person gives here. Only an imported one may lack an optional field, and with it its score."""
        if missing := [field.name for field in (self.fields if asked is None else asked) if field.name not in answers]:
            raise IrisauditError(f"{missing[0]} is missing")
        return self.label(answers, **details)

    def label(self, answers: Mapping[str, str], **details: Any) -> Label:
        """Check the answers and derive their events. Raises IrisauditError if they are no valid label."""
        if unknown := set(answers) - {field.name for field in self.fields}:
            raise IrisauditError(f"the scheme {self.name} has no field {excerpt(min(unknown))}")
        for field in self.fields:
            if field.name not in answers and not field.optional and not (self.is_asked_in_parts and answers):
                raise IrisauditError(f"{field.name} is missing")
            if field.name in answers and answers[field.name] not in field.values:
                allowed = ", ".join(field.values)
                raise IrisauditError(f"{field.name} is {excerpt(answers[field.name])}, not one of {allowed}")
        if rule := self._broken_rule(answers):
            raise IrisauditError(f"{self.describe(answers)} is not a valid label: {rule.message}")
        success = self.says(SUCCESS, answers)
        scores = [field.scores[answers[field.name]] for field in self.fields if field.scores and field.name in answers]
        return Label(
            self.name,
            self.version,
            dict(answers),
            success=success,
            score=scores[0] if scores else None if success is None else float(success),
            understood=self.says("understood", answers) if "understood" in self.events else None,
            **details,
        )
