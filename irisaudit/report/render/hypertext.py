"""Sections as HTML: for a notebook, and the templates of an export's report."""

import base64
from pathlib import Path

import jinja2

from irisaudit.core.wording import printable
from irisaudit.report.render import paper_figures
from irisaudit.report.section import Section


def of_section(section: Section) -> str:
    pictures = {chart.name: base64.b64encode(paper_figures.draw(chart).svg).decode() for chart in section.charts}
    return template("notebook.html").render(sections=section.in_turn, pictures=pictures)


def template(name: str) -> jinja2.Template:
    def finalize(value: object) -> object:
        return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value

    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    return jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined, finalize=finalize
    ).get_template(name)
