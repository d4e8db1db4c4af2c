"""Sections on a page. Like every renderer, this knows no analysis."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from irisaudit.core.records import Note, NoteKind
from irisaudit.report.charts import Chart, HeatMap
from irisaudit.report.render import rows, screen_figures
from irisaudit.report.section import Part, Section
from irisaudit.report.tables import ResultTable
from irisaudit.web import ui

OnClick = Callable[[int, Any], None]  # takes a table's line and column name, or a heat map's row and column
MOST_NOTES = 4  # more are folded away
_CHART_CONFIG = {"displayModeBar": False}


def show(section: Section) -> None:
    opening(section)
    parts(section)


def opening(section: Section) -> None:
    """The finding, and the notes that hold for every part."""
    if section.finding and section.rows:
        finding(section)
    else:
        if section.finding:
            st.info(ui.message(*section.finding))
        if limits := _limits(section):
            st.markdown(ui.message(*limits))
    if context := [note for note in section.notes if note.kind is NoteKind.CONTEXT]:
        st.caption(ui.message(*context))
    if section.warnings:
        st.warning(ui.message(*section.warnings))


def finding(section: Section, **options: Any) -> DeltaGenerator:
    """A box with the main sentence as its heading. The caller can add to it."""
    box = st.container(border=True, **options)
    box.subheader(ui.message(section.finding[0].removesuffix(".")), anchor=False)
    if any(note.kind is NoteKind.INTERIM for note in section.notes):
        box.badge("Interim: the sample is not finished", color="orange")
    box.markdown("\n".join(f"- {ui.message(line)}" for line in section.finding[1:]))
    if limits := _limits(section):
        box.caption(ui.message(*limits))
    return box


def _limits(section: Section) -> list[Note]:
    kinds = (NoteKind.INTERIM, NoteKind.CAVEAT, NoteKind.TO_DO)
    return [note for kind in kinds for note in section.notes if note.kind is kind]


def body(section: Section) -> None:
    """A section inside a page that has given the notes already."""
    if section.finding and section.rows:
        finding(replace(section, notes=()))
    elif section.finding:
        st.info(ui.message(*section.finding))
    parts(section)


def named(section: Section, *names: str) -> list[Part]:
    """The parts with these names, charts first. A name that ends in `_` stands for all that start with it."""
    starts = tuple(name for name in names if name.endswith("_"))
    found = [one for one in section.parts if one.name in names or one.name.startswith(starts)]
    return sorted(found, key=lambda one: isinstance(one, ResultTable))


def parts(section: Section, *names: str) -> bool:
    """Show the named parts, or all. Returns whether there were any."""
    found = named(section, *names) if names else section.parts
    for one in found:
        part(one)
    return bool(found)


def part(shown: Part, on_click: OnClick | None = None) -> None:
    ui.notes([shown.caption])
    if isinstance(shown, ResultTable):
        _table(shown, on_click)
    elif isinstance(shown, HeatMap):
        _heat_map(shown, on_click)
    else:
        _chart(shown)


def _table(table: ResultTable, on_click: OnClick | None) -> None:
    key = f"table-{table.name}"
    meanings = {"n": "How many items the figures in this line rest on.", **table.meanings}
    options: dict[str, Any] = {
        "column_config": {
            column: st.column_config.Column(title, help=meanings.get(column)) for column, title in table.titles.items()
        }
    }
    if on_click:

        def clicked() -> None:
            for line, column in st.session_state[key].selection.cells:
                on_click(line, column)
            # A cell that stays selected would take no second click.
            st.session_state[key] = {"selection": {"cells": []}}

        options |= {"key": key, "on_select": clicked, "selection_mode": "single-cell"}
    ui.table(table.in_words, table.name, lambda: rows.unrounded(table), **options)
    if len(table.notes) > MOST_NOTES:
        with st.expander("Notes"):
            ui.notes(table.notes)
    else:
        ui.notes(table.notes)


def _heat_map(chart: HeatMap, on_click: OnClick | None) -> None:
    def clicked(key: str) -> None:
        # Plotly reports a second click on a cell as the end of its selection.
        points = st.session_state[key].selection.points or st.session_state.get(f"{key}-last", ())
        st.session_state[f"{key}-last"] = points
        for point in points:
            if on_click and point["y"] < len(chart.rows) and point["x"] < len(chart.columns):
                on_click(int(point["y"]), int(point["x"]))

    for place, (column, one) in enumerate(zip(st.columns(len(chart.maps)), chart.maps, strict=True)):
        key, figure = f"chart-{chart.name}-{place}", screen_figures.of_heat_map(one)
        if chart.in_percent:
            column.markdown(f"**{ui.literal(one.quantity)}**")
        column.plotly_chart(
            figure, config=_CHART_CONFIG, key=key, on_select=partial(clicked, key), selection_mode="points"
        )


def _chart(chart: Chart) -> None:
    for place, (column, plot) in enumerate(zip(st.columns(len(chart.plots)), chart.plots, strict=True)):
        with column:
            ui.notes([plot.title] if len(chart.plots) > 1 and plot.title else [])
            figure = screen_figures.of_plot(plot, is_narrow=len(chart.plots) > 1)
            st.plotly_chart(figure, config=_CHART_CONFIG, key=f"chart-{chart.name}-{place}")
