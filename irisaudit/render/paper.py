"""Sections as a paper's files: tables, figures, macros, methods and one report."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import jinja2

from irisaudit.render import latex, paper_figures, references, rows
from irisaudit.sections.section import Section
from irisaudit.sections.tables import ResultTable


def files(sections: Sequence[Section], headline: Sequence[str], footer: str) -> dict[str, bytes]:
    sections = [_self_contained(section) for section in sections]
    drawn = {figure.name: paper_figures.draw(figure) for section in sections for figure in section.figures}
    cited = references.cited(sections)
    paragraphs = [" ".join(references.numbered(s, list(cited)) for s in one.methods) for one in sections if one.methods]
    listed = [references.as_text(entry) for entry in cited.values()]
    texts = {
        "macros.tex": latex.macros({name: text for section in sections for name, text in section.macros.items()}),
        "methods.tex": latex.methods(sections, cited),
        "methods.txt": "\n\n".join([*paragraphs, *(f"[{k}] {entry}" for k, entry in enumerate(listed, 1))]) + "\n",
        "references.bib": "\n\n".join(cited.values()) + "\n",
        "preview.tex": latex.preview(sections),
        "report.html": _template().render(
            headline=headline,
            sections=[section for section in sections if section.parts],
            methods=paragraphs,
            references=listed,
            pictures={name: base64.b64encode(figure.svg).decode() for name, figure in drawn.items()},
            footer=footer,
        ),
    }
    found = {name: text.encode() for name, text in texts.items()}
    for table in (table for section in sections for table in section.tables):
        found[f"tables/{table.name}.tex"] = latex.table(table).encode()
        found[f"tables/{table.name}.csv"] = rows.as_csv(table.shown)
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


def _template() -> jinja2.Template:
    source = (Path(__file__).with_name("templates") / "report.html").read_text(encoding="utf-8")
    return jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined).from_string(source)
