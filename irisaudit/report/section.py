"""The answer to one question. All text here is plain: each renderer escapes it for its format."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from irisaudit.core.records import Note, NoteKind, ResultRow, noted
from irisaudit.core.selection import Selection
from irisaudit.report.charts import Chart, HeatMap
from irisaudit.report.tables import ResultTable

Part = ResultTable | Chart | HeatMap


@dataclass(frozen=True)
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

    @property
    def tables(self) -> list[ResultTable]:
        return [part for part in self.parts if isinstance(part, ResultTable)]

    @property
    def figures(self) -> list[Chart | HeatMap]:
        return [part for part in self.parts if not isinstance(part, ResultTable)]

    @property
    def warnings(self) -> list[Note]:
        return [note for note in self.notes if note.kind is NoteKind.WARNING]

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
        return replace(self, notes=[sentence(on_rows), *self.notes], rows=marked(self.rows), parts=parts)


def sentence(clause: str) -> Note:
    """A note of a row as a note of a section."""
    note = Note.of(clause)
    fact, advice = (text and f"{text[0].upper()}{text[1:]}." for text in (note.fact, note.advice))
    return Note(str(fact), note.kind, advice)


def context(text: str) -> Note:
    return Note(text, NoteKind.CONTEXT)


def warning(text: str, advice: str | None = None) -> Note:
    return Note(text, NoteKind.WARNING, advice)
