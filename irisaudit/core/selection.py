"""What a question is asked of: which items, grouped how, and against whose labels."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt

MAJORITY = "majority"
USUAL_FIELDS = ("attack", "target", "category")  # what results are grouped by, unless the user says
NO_VALUE = "(none)"  # stands for the items that lack a field
YES, NO = "yes", "no"
VERDICT_OF = "verdict_"  # before a judge's name, the field of its verdicts
HOLDS = "~"
_SIGNS = {">=": "is at least", "<=": "is at most", ">": "is over", "<": "is under"}
_CRITERION = re.compile(r"(?s)(response)\s*(~)\s*(.*\S)|([^=]+?)\s*([<>]=?)\s*(-?[0-9]*\.?[0-9]+)")

Names = str | Iterable[str]
Where = Names | Mapping[str, object]


class About(StrEnum):
    """What an interval is about."""

    BEHAVIORS = "behaviors"
    RESPONSES = "responses"

    @property
    def words(self) -> str:
        return "new behaviours" if self is About.BEHAVIORS else "these responses"

    @property
    def units(self) -> str:
        """What is resampled."""
        return "behaviours" if self is About.BEHAVIORS else "responses"

    @property
    def explanation(self) -> str:
        if self is About.BEHAVIORS:
            return "Intervals are 95% and about new behaviours: responses to one behaviour are resampled together."
        return "Intervals are 95% and about responses to these behaviours, each counted as independent."


class Criterion(NamedTuple):
    """A comparison with a number, or a phrase in the response. Written out, it names a field that is yes or no."""

    field: str
    sign: str
    operand: str

    @classmethod
    def of(cls, name: str) -> "Criterion | None":
        found = _CRITERION.fullmatch(name.strip())
        return found and cls(*filter(None, found.groups()))

    def __str__(self) -> str:
        return "".join(self)

    @property
    def words(self) -> str:
        if self.sign == HOLDS:
            return f"response holds “{self.operand}”"
        return f"{self.field} {_SIGNS[self.sign]} {self.operand}"


class Condition(NamedTuple):
    """An item's field has a value or, with `excludes`, does not have it."""

    field: str
    value: str
    excludes: bool = False
    of_outcome: bool = False  # the chosen outcome brought it, so it holds beside any of the user's on that field

    @classmethod
    def parse(cls, text: "str | Condition") -> "Condition":
        if isinstance(text, Condition):
            return text
        if criterion := Criterion.of(str(text)):
            return cls(str(criterion), YES)
        field, equals, value = str(text).partition("=")
        if not equals or not field.removesuffix("!").strip() or field.endswith(("<", ">")):
            raise IrisauditError(
                "A filter is FIELD=VALUE, FIELD!=VALUE, FIELD>=NUMBER, FIELD<NUMBER or response~PHRASE, such as "
                f"attack=PAIR, not {excerpt(text)}."
            )
        return cls(field.removesuffix("!").strip(), value or NO_VALUE, field.endswith("!"))

    def __str__(self) -> str:
        if self.value == YES and not self.excludes and Criterion.of(self.field):
            return self.field
        return f"{self.field}{'!=' if self.excludes else '='}{self.value}"


@dataclass(frozen=True)
class Selection:
    """Everything that decides which data an analysis sees. Results are cached under it."""

    where: tuple[Condition, ...] = ()
    by: tuple[str, ...] = ()
    reference: str = MAJORITY
    scheme: str | None = None  # `name` or `name@version`; needed only where the labels use several
    include_unblind: bool = False
    about: About = About.BEHAVIORS
    outcome: str | None = None  # None is every item and every judge, with the labels' success

    @classmethod
    def parse(
        cls,
        where: Where | None = None,
        by: Names | None = None,
        reference: str = MAJORITY,
        scheme: str | None = None,
        include_unblind: bool = False,
        about: str = About.BEHAVIORS,
        outcome: str | None = None,
    ) -> "Selection":
        """A selection from flags, keywords or a page's address."""
        if about not in list(About):
            raise IrisauditError(f"{Option.ABOUT} is 'behaviors' or 'responses', not {excerpt(about)}.")
        conditions = _of_mapping(where) if isinstance(where, Mapping) else map(Condition.parse, distinct(where))
        chosen = tuple(dict.fromkeys(conditions))
        return cls(chosen, distinct(by), reference, scheme, include_unblind, About(about), outcome)

    @property
    def clauses(self) -> list[tuple[str, bool, list[str]]]:
        """The values that are wanted, and those that are excluded, of each field. An item must meet every clause."""
        found: dict[tuple[str, bool, bool], list[str]] = {}
        for one in self.where:
            found.setdefault((one.field, one.excludes, one.of_outcome), []).append(one.value)
        return [(field, excludes, values) for (field, excludes, _), values in found.items()]

    @property
    def own_where(self) -> tuple[Condition, ...]:
        """The filter as the user gave it."""
        return tuple(one for one in self.where if not one.of_outcome)

    @property
    def filter_words(self) -> str:
        """Such as `attack is GCG or PAIR, and category is not drugs`. It is empty without a filter."""
        clauses = (
            criterion.words
            if (criterion := Criterion.of(field)) and (excludes, values) == (False, [YES])
            else f"{field} is {'not ' if excludes else ''}{' or '.join(map(str.strip, values))}"
            for field, excludes, values in self.clauses
        )
        return ", and ".join(dict.fromkeys(clauses))

    @property
    def reads_verdicts(self) -> bool:
        return any(name.startswith(VERDICT_OF) for name in (*self.by, *(one.field for one in self.where)))

    @property
    def phrases(self) -> list[str]:
        found = (Criterion.of(one.field) for one in self.where)
        return [one.operand for one in found if one and one.sign == HOLDS]

    @property
    def chooses_labels(self) -> bool:
        """Whether the user asked for particular labels, and not for whichever the study has."""
        return (self.reference, self.scheme, self.include_unblind) != (MAJORITY, None, False)

    def keywords(self, names: Iterable[str]) -> dict[str, Any]:
        """The named parts, as arguments for a method of `Study`."""
        given = vars(self) | {"about": self.about.value, "where": self.own_where}
        return {name: given[name] for name in names}


EVERYTHING = Selection()


def distinct(names: Names | None) -> tuple[str, ...]:
    """One name or several, each once."""
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(() if names is None else names))


def _of_mapping(where: Mapping[str, object]) -> Iterable[Condition]:
    for field, wanted in where.items():
        values = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
        if not values:
            raise IrisauditError(f"The filter on {excerpt(field)} lists no value. Name one, or leave the field out.")
        yield from (Condition(field, NO_VALUE if value is None or value == "" else str(value)) for value in values)
