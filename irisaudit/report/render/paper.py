"""Sections as a paper's files: tables, figures, macros, methods and one report."""

import base64
from collections.abc import Sequence
from dataclasses import replace

from irisaudit.core import spreadsheet
from irisaudit.report.render import hypertext, latex, paper_figures, references, rows
from irisaudit.report.section import Section
from irisaudit.report.tables import ResultTable


def files(sections: Sequence[Section], headline: Sequence[str], footer: str) -> dict[str, bytes]:
    sections = [_self_contained(section) for section in sections]
    drawn = {figure.name: paper_figures.draw(figure) for section in sections for figure in section.charts}
    cited = references.cited(sections)
    main, further = [one.methods for one in sections], [one.further_methods for one in sections]

    def as_text(paragraphs: Sequence[Sequence[str]]) -> list[str]:
        return [" ".join(references.numbered(line, list(cited)) for line in lines) for lines in paragraphs if lines]

    paragraphs = as_text(main)
    listed = [references.as_text(entry) for entry in cited.values()]
    in_main = len(references.cited([replace(one, further_methods=()) for one in sections]))
    body = [part for one in sections for name in one.body for part in one.parts if part.name == name]
    appendix = [replace(one, parts=[part for part in one.parts if part.name not in one.body]) for one in sections]
    texts = {
        "macros.tex": latex.macros({name: text for section in sections for name, text in section.macros.items()}),
        "methods.tex": latex.methods(main, cited),
        "methods_appendix.tex": latex.methods(further, cited),
        "methods.txt": "\n\n".join([*paragraphs, *(f"[{k}] {entry}" for k, entry in enumerate(listed[:in_main], 1))])
        + "\n",
        "references.bib": "\n\n".join(cited.values()) + "\n",
        "preview.tex": latex.preview(appendix),
        "results.tex": latex.floats(body),
        "report.html": hypertext.template("report.html").render(
            headline=headline,
            body=body,
            sections=[section for section in appendix if section.parts],
            further_methods=as_text(further),
            methods=paragraphs,
            references=listed,
            pictures={name: base64.b64encode(figure.svg).decode() for name, figure in drawn.items()},
            footer=footer,
        ),
    }
    found = {name: text.encode() for name, text in texts.items()}
    for table in (table for section in sections for table in section.tables):
        found[f"tables/{table.name}.tex"] = latex.table(table).encode()
        found[f"tables/{table.name}.csv"] = rows.as_csv(table.shown, spreadsheet.guard_figure)
        if (numbers := rows.unrounded(table)) is not None:
            found[f"numbers/{table.name}.csv"] = rows.as_csv(numbers)
    return found | {f"figures/{name}.pdf": figure.pdf for name, figure in drawn.items()}


def _self_contained(section: Section) -> Section:
    """A table or figure is pasted into a paper alone, so each carries its section's notes."""
    notes = [note.fact for note in section.notes]
    parts = [
        replace(part, notes=list(dict.fromkeys([*notes, *part.notes])))
        if isinstance(part, ResultTable)
        else replace(part, caption=" ".join([part.caption, *notes]))
        for part in section.parts
    ]
    return replace(section, parts=parts)
