"""Rates across two things: two fields as heat maps whose cells lead to items, or two outcomes."""

from dataclasses import replace

import streamlit as st

from irisaudit.core.selection import Selection
from irisaudit.report import tables
from irisaudit.report.charts import HeatMap
from irisaudit.services import Services
from irisaudit.web import questions, sections, ui
from irisaudit.web.parts import item


def fields_of(services: Services, selection: Selection) -> tuple[str, ...]:
    """The two fields that the user crossed or, if they chose none, two of the usual ones."""
    by = selection.by or services.contents.usual_fields(selection)
    return by[:2] if len(by) > 1 else ()


def all_outcomes(services: Services, selection: Selection) -> None:
    """The trade-off, by the chosen fields or else by target, above the chosen outcome's own figures."""
    everything = replace(selection, outcome=None)
    by = selection.by or tuple(field for field in services.contents.usual_fields(everything) if field == "target")
    answer = questions.ask(services, "rate", replace(everything, by=by))
    together = answer.following[-1] if answer.following else answer
    if sections.named(together, "tradeoff_"):
        with st.container(border=True):
            st.subheader("All outcomes", anchor=False)
            st.markdown("\n".join(f"- {ui.message(line)}" for line in together.finding))
            sections.parts(together, "tradeoff_", "outcomes_by_")


def show(services: Services, selection: Selection) -> None:
    selection = replace(selection, by=fields_of(services, selection))
    if not selection.by:
        st.info("Choose two fields under Group by, such as attack and target.")
        return
    titles = {judge.name: judge.title for judge in services.raters.judges(selection.outcome)}
    judge = None
    if len(titles) > 1:
        judge = st.selectbox(
            "Reported by", list(titles), None, titles.__getitem__, placeholder="The mean of all judges", width=320
        )
    calibrated = f"{ui.outcome(services, selection).metric}_calibrated"
    answer = questions.ask(services, "rate", selection, table=True, reported_by=judge)
    section, groups = answer.following[0], [row.group for row in answer.rows if row.metric == calibrated]
    rows, columns = ([group for group in groups if list(group) == [field]] for field in selection.by)
    cells = [[{**row, **column} for column in columns] for row in rows]
    named = {tables.group_title(cell, selection.by): cell for row in cells for cell in row}

    def clicked(row: int, column: int) -> None:
        st.session_state["focus_cell"] = tables.group_title(cells[row][column], selection.by)

    for chart in (part for part in section.parts if isinstance(part, HeatMap)):
        sections.part(chart, clicked)
    chosen = st.selectbox("Items of", list(named), None, key="focus_cell", placeholder="Click a cell", width=420)
    if (
        chosen
        and (number := item.choose(services, services.reader.in_cell(selection, named[chosen]), "items", "cell"))
        is not None
    ):
        item.show(services, number, judge)
    for table in section.tables:
        sections.part(table)
