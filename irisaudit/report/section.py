"""The answer to one question. All text here is plain: each renderer escapes it for its format."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from irisaudit.core.outcomes import SUCCESS, Outcome
from irisaudit.core.records import Note, NoteKind, ResultRow, noted
from irisaudit.core.selection import Selection
from irisaudit.report import macros
from irisaudit.report.charts import Chart, HeatMap
from irisaudit.report.tables import ResultTable, stem

Part = ResultTable | Chart | HeatMap


@dataclass(frozen=True, repr=False)
class Section:
    title: str
    finding: Sequence[str] = ()  # in plain words, the main sentence first
    notes: Sequence[Note] = ()  # sentences that hold for all its parts
    rows: Sequence[ResultRow] = ()
    parts: Sequence[Part] = ()
    methods: Sequence[str] = ()  # sentences on what was really done; [@key] cites an entry of references.bib
    macros: Mapping[str, str] = field(default_factory=dict)  # a name of letters only: its text
    manifest: Mapping[str, Any] = field(default_factory=dict)  # seeds, thresholds and other settings
    body: Collection[str] = ()  # the names of the parts that belong in a paper's body; the rest is its appendix
    further_methods: Sequence[str] = ()  # of what only the appendix shows
    left_out: Sequence[str] = ()  # sentences on what could not be computed for a paper, and why
    items: pd.DataFrame | None = None  # those that it lists, by number
    difference: str = ""  # between two texts, as a unified diff
    met: Sequence[bool] = ()  # for each row, whether it meets its bound
    following: Sequence["Section"] = ()  # answers to further options, whose rows and parts count as its own

    @property
    def tables(self) -> list[ResultTable]:
        return [part for part in self.parts if isinstance(part, ResultTable)]

    @property
    def charts(self) -> list[Chart | HeatMap]:
        return [part for part in self.parts if not isinstance(part, ResultTable)]

    def followed_by(self, others: Sequence["Section"]) -> "Section":
        rows, parts = (
            [one for section in (self, *others) for one in getattr(section, name)] for name in ("rows", "parts")
        )
        return replace(self, rows=rows, parts=parts, following=others)

    @property
    def in_turn(self) -> list["Section"]:
        """Itself and those that follow it, each with only its own parts."""
        own = len(self.parts) - sum(len(other.parts) for other in self.following)
        return [replace(self, parts=self.parts[:own], following=()), *self.following]

    def to_frame(self) -> pd.DataFrame:
        """The rows as a DataFrame."""
        from irisaudit.report.render import rows

        return rows.as_frame(self.rows).assign(**{"met": self.met} if self.met else {})

    def __repr__(self) -> str:
        from irisaudit.report.render import text

        return "\n".join(text.of_section(self))

    def _repr_html_(self) -> str:
        from irisaudit.report.render import hypertext

        return hypertext.of_section(self)

    @property
    def warnings(self) -> list[Note]:
        return [note for one in (self, *self.following) for note in one.notes if note.kind is NoteKind.WARNING]

    def beside_others(self, outcome: Outcome, *, is_alone: bool = False) -> "Section":
        """The section of one outcome, with names and words that keep it apart from those of the others."""
        start = "" if outcome.name == SUCCESS else f"{stem(outcome.name)}_"

        def titled(text: str) -> str:
            is_clear = is_alone or any(name.casefold() in text.casefold() for name in (outcome.title, outcome.short))
            return text if is_clear else f"{outcome.heading}. {text}"

        opening = [f"The following is about the {outcome.title}."] if self.methods and not is_alone else []
        return replace(
            self,
            title=f"{self.title}: {outcome.title}" if start else self.title,
            finding=[*map(titled, self.finding[:1]), *self.finding[1:]],
            parts=[replace(part, name=start + part.name, caption=titled(part.caption)) for part in self.parts],
            body=[start + name for name in self.body],
            methods=[*opening, *self.methods],
            macros={macros.of_outcome(name, outcome): text for name, text in self.macros.items()},
        ).under(Selection(outcome.where))

    def under(self, selection: Selection) -> "Section":
        """The section with its filter named, also on each row, since rows are often read alone."""
        if not selection.where:
            return self
        clause = f"only items whose {selection.filter_words}"
        on_rows = Note(clause, NoteKind.CONTEXT)

        def marked(rows: Iterable[ResultRow]) -> list[ResultRow]:
            return [replace(row, estimate=noted(row.estimate, on_rows)) for row in rows]

        parts = [
            replace(part, numbers=marked(part.numbers))
            if isinstance(part, ResultTable) and not isinstance(part.numbers, pd.DataFrame)
            else part
            for part in self.parts
        ]
        notes, following = [sentence(on_rows), *self.notes], [other.under(selection) for other in self.following]
        return replace(self, notes=notes, rows=marked(self.rows), parts=parts, following=following)


def sentence(clause: str) -> Note:
    """A note of a row as a note of a section."""
    note = Note.of(clause)
    fact, advice = (text and f"{text[0].upper()}{text[1:]}." for text in (note.fact, note.advice))
    return Note(str(fact), note.kind, advice)


def context(text: str) -> Note:
    return Note(text, NoteKind.CONTEXT)


def warning(text: str, advice: str | None = None) -> Note:
    return Note(text, NoteKind.WARNING, advice)
