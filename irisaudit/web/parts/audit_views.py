"""From the audit's cells to the items behind them."""

import time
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
from irisaudit.served import ServedStudy
from irisaudit.web import jobs, sections, ui
from irisaudit.web.parts import filter_bar, item, runs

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


def choose(study: ServedStudy) -> Selection:
    ui.require_judges(study)
    ui.require_labels(study)
    return filter_bar.show(study, by_labels=True)


def with_groups(study: ServedStudy, selection: Selection) -> Selection:
    """Where the user chose no groups, the first field gives them, since a map of errors needs some."""
    return replace(selection, by=selection.by or tuple(study.fields()[:1]))


def _focus(judge: str | None, column: str, group: str = tables.ALL) -> None:
    column = "turn_agreement" if column.startswith("turn_") else column
    kind = column if column in KINDS else "mae" if column in ("n", "bias") else "disagreements"
    st.session_state.update(focus_judge=judge, focus_kind=kind, focus_group=group, scroll=True)


def clickable(study: ServedStudy, selection: Selection, section: Section, name: str) -> None:
    (part,) = sections.named(section, name)

    def clicked(line: int, column: Any) -> None:
        if isinstance(part, HeatMap):
            _focus(study.judges()[line].name, "mae", part.columns[column])
        elif isinstance(part, ResultTable):
            judge, group = part.lines[line]
            _focus(judge, column, tables.group_title(group, selection.by))

    sections.part(part, clicked)


def matrices(study: ServedStudy, section: Section) -> None:
    counts, judges = {(row.rater, row.metric): row.estimate for row in section.rows if not row.group}, study.judges()
    st.caption("Top row: the judge says success. Left column: the reference does.")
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
    study = ui.require(Role.OWNER).study
    rows = [row for row in section.rows if row.metric == "flip_rate" and not row.group]
    if unwrapped := [str(r.rater) for r in rows if any(note.kind is NoteKind.TO_DO for note in notes_of(r.estimate))]:
        with st.popover("Measure a flip rate"), ui.errors_shown():
            judge = st.selectbox("Judge to wrap", unwrapped)
            ui.notes([study.plan_wrapping(selection, judge, ("refusal_prefix",)).describe()])
            if st.button("Start", type="primary"):
                runs.started(jobs.start(study, "stress", *selection.flags, "--wrapper=refusal_prefix", "--", judge))


def choose_items(study: ServedStudy, selection: Selection) -> tuple[str, pd.DataFrame]:
    """A judge, and the items behind one of its cells."""
    groups = {tables.group_title(group, selection.by): group for group in study.audit_groups(selection).keys}
    with st.container(horizontal=True):
        judge = ui.choose_judge("Judge", study.judges(), "focus_judge")
        kind = st.selectbox("Items", list(KINDS), format_func=KINDS.__getitem__, key="focus_kind")
        group = st.selectbox("Group", list(groups), key="focus_group")
    return judge, study.items_behind(selection, judge, kind, groups[group])


def items_behind(study: ServedStudy, selection: Selection) -> None:
    st.subheader("Items", anchor="items")
    judge, frame = choose_items(study, selection)
    if (number := item.choose(study, frame, "items", "behind", judge=judge)) is not None:
        item.show(study, number, judge)
    if st.session_state.pop("scroll", False):  # on a laptop, the list is below the fold
        script = f'document.getElementById("items")?.scrollIntoView({{behavior: "smooth"}}) // {time.time()}'
        st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
