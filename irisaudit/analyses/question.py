"""What every analysis is: a frozen dataclass of its options, which answers itself from a view."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from irisaudit.core import parameters
from irisaudit.core.advice import Command
from irisaudit.core.errors import IrisauditError, alternatives, excerpt
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.parameters import REQUIRED, Parameter
from irisaudit.core.records import Note, NoteKind, notes_of
from irisaudit.core.selection import About, Selection
from irisaudit.report.section import Section
from irisaudit.view import View, kept, outcomes

WHOLE_SELECTION = tuple(field.name for field in fields(Selection))
UNGROUPED = tuple(name for name in WHOLE_SELECTION if name != "by")


@dataclass(frozen=True)
class Question(ABC):
    """Declare each option with `parameters.option`. A subclass's docstring ends that of its method of `Study`."""

    selects: ClassVar[tuple[str, ...]] = WHOLE_SELECTION  # the fields of a selection that matter to it
    about: ClassVar[About] = About.BEHAVIORS  # unless the user says
    spans_outcomes: ClassVar[bool] = False  # one answer holds them all, so an export asks only once
    paper_options: ClassVar[tuple[str, ...] | None] = None  # those that `for_paper` follows, if not all

    @abstractmethod
    def analyse(self, view: View) -> Section:
        """The answer. It only reads."""

    def subject(self, view: View) -> str | None:
        """The outcome that it is about, for which its view is then made. None leaves them all to the question."""
        judge = getattr(self, "judge", None) if "outcome" in self.selects else None
        return view.selection.outcome or (view.judge(judge).outcome if judge else SUCCESS)

    def for_paper(self, view: View) -> Section | None:
        """The export's part, if the study has data for one. The view is grouped by all the export's fields."""
        return self.analyse(view)

    def scored_judges(self, view: View) -> Iterable[str]:
        """Those whose figures against the labels it shows, which can be a look at the held-out half."""
        return ()

    @classmethod
    def offers(cls, view: View, option: str, chosen: Mapping[str, Any]) -> Mapping[Any, str] | None:
        """The values, with their titles, that a control should list for an option, given the earlier ones."""
        return None

    @classmethod
    def options(cls) -> list[Parameter]:
        return parameters.of_fields(cls)

    @classmethod
    def selection(cls) -> list[Parameter]:
        return parameters.of_selection(cls.selects, cls.about)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        known = {one.name: one for one in cls.options()}
        if unknown := [name for name in given if name not in known]:
            names = [*known, *cls.selects]
            raise IrisauditError(f"The question has no option {excerpt(unknown[0])}. {alternatives(unknown[0], names)}")
        if lacking := [one for one in known.values() if one.default is REQUIRED and given.get(one.name) is None]:
            raise IrisauditError(f"The question needs its option {lacking[0].name}. {lacking[0].help}")
        return cls(**{name: known[name].checked(value) for name, value in given.items()})


@kept()
def answer(view: View, question: Question) -> Section:
    section = question.analyse(view).under(view.selection)
    if any(note.kind is NoteKind.INTERIM for row in section.rows for note in notes_of(row.estimate)):
        fact = "An interim interval is not for deciding when to stop labelling."
        section = replace(
            section, notes=[*section.notes, Note(fact, advice=f"For that, state a claim with {Command.CLAIM}.")]
        )
    return section


def focused(view: View, question: Question) -> View:
    name = question.subject(view)
    return outcomes.select(view, name) if name else view
