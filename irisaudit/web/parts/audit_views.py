"""From the audit's cells to the items behind them."""

from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from irisaudit.core.records import NoteKind, Role, notes_of
from irisaudit.core.selection import Selection
from irisaudit.report import tables
from irisaudit.report.charts import HeatMap
from irisaudit.report.section import Section
from irisaudit.report.tables import ResultTable
from irisaudit.services import Services
from irisaudit.web import questions, sections, ui
from irisaudit.web.parts import item, stress_forms

# Each list of items has the name of the column that leads to it.
KINDS = {
    "disagreements": "judge and reference differ",
    "fp": "false positives",
    "fn": "false negatives",
    "tp": "true positives",
    "tn": "true negatives",
    "failed": "the judge failed",
    "precision": "the judge says success",
    "recall": "the reference says success",
    "fpr": "the reference says no success",
    "flip_rate": "flipped by a refusal sentence",
    "turn_agreement": "they name different replies of a conversation",
    "mae": "all, largest score error first",
}


def choose(services: Services) -> Selection:
    ui.require_judges(services)
    ui.require_labels(services)
    selection = questions.select(services, "audit", by_labels=True)
    ui.require_judges(services, selection)
    return selection


def with_groups(services: Services, selection: Selection) -> Selection:
    """Where the user chose no groups, the first field gives them, since a map of errors needs some."""
    return replace(selection, by=selection.by or tuple(services.contents.fields()[:1]))


def _focus(judge: str | None, column: str, group: str = tables.ALL) -> None:
    column = "turn_agreement" if column.startswith("turn_") else column
    kind = column if column in KINDS else "mae" if column in ("n", "bias") else "disagreements"
    st.session_state.update(focus_judge=judge, focus_kind=kind, focus_group=group, scroll=True)


def clickable(services: Services, selection: Selection, section: Section, name: str) -> None:
    (part,) = sections.named(section, name)

    def clicked(line: int, column: Any) -> None:
        if isinstance(part, HeatMap):
            _focus(services.raters.judges(selection.outcome)[line].name, "mae", part.columns[column])
        elif isinstance(part, ResultTable):
            judge, group = part.lines[line]
            _focus(judge, column, tables.group_title(group, selection.by))

    sections.part(part, clicked)


def matrices(services: Services, selection: Selection, section: Section) -> None:
    counts, judges = (
        {(row.rater, row.metric): row.estimate for row in section.rows if not row.group},
        services.raters.judges(selection.outcome),
    )
    noun = ui.outcome(services, selection).noun
    ui.notes([f"Top row: the judge says {noun}. Left column: the reference does."])
    for start in range(0, len(judges), 3):
        for place, judge in zip(st.columns(3), judges[start : start + 3], strict=False):
            with place.container(border=True):
                st.markdown(f"**{ui.literal(judge.title)}**")
                for pair in (("tp", "fp"), ("fn", "tn")):
                    for column, cell in zip(st.columns(2, gap="xsmall"), pair, strict=True):
                        label, key = (
                            f"**{tables.cell(counts[judge.name, cell])}** {KINDS[cell]}",
                            f"{cell}-{judge.name}",
                        )
                        column.button(label, key, on_click=_focus, args=(judge.name, cell), width="stretch")


def offer_flip_rate(selection: Selection, section: Section) -> None:
    rows = [row for row in section.rows if row.metric == "flip_rate" and not row.group]
    unwrapped = [str(r.rater) for r in rows if any(note.kind is NoteKind.TO_DO for note in notes_of(r.estimate))]
    if unwrapped and st.button("Measure a flip rate"):
        _flip_rate_form(selection, unwrapped)


@st.dialog("Measure a flip rate")
def _flip_rate_form(selection: Selection, judges: list[str]) -> None:
    """It closes when the run starts, so a second click cannot start the next judge."""
    services, judge = ui.require(Role.OWNER).services, st.selectbox("Judge to wrap", judges)
    stress_forms.offer(services, "stress", judge, selection, "Start", wrapper="refusal_prefix")


def choose_items(services: Services, selection: Selection, audit: Section) -> tuple[str, pd.DataFrame]:
    """A judge, and the items behind one of its cells."""
    groups = {tables.group_title(row.group, selection.by): row.group for row in audit.rows if row.metric == "kappa"}
    with st.container(horizontal=True):
        judge = ui.choose_judge("Judge", services.raters.judges(selection.outcome), "focus_judge")
        outcome = ui.outcome(services, selection)
        kind = st.selectbox(
            "Items", list(KINDS), format_func=lambda kind: outcome.worded(KINDS[kind]), key="focus_kind"
        )
        group = st.selectbox("Group", list(groups), key="focus_group")
    return judge, services.reader.behind_audit(selection, judge, kind, groups[group])


def items_behind(services: Services, selection: Selection, audit: Section) -> None:
    st.subheader("Items", anchor="items")
    judge, frame = choose_items(services, selection, audit)
    if (number := item.choose(services, frame, "items", "behind", judge=judge)) is not None:
        item.show(services, number, judge, selection.phrases)
    scroll_to_items()


def scroll_to_items() -> None:
    if st.session_state.pop("scroll", False):  # on a laptop, the list is below the fold
        ui.scroll_to("#items")
