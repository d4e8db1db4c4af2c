"""A judge's weak spots, and the way from each to its items."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from irisaudit.core.selection import Condition, Selection
from irisaudit.report.section import Section
from irisaudit.services import Services
from irisaudit.web import questions, sections, ui
from irisaudit.web.parts import item

_OPEN = "open-spot"


def buttons(section: Section) -> None:
    """One for each spot, which narrows the page's list of items to it."""

    def open_spot(judge: str, errors: str, where: str) -> None:
        kind = "fn" if errors == "misses" else "fp"
        st.session_state.update({_OPEN: where, "focus_judge": judge, "focus_kind": kind, "scroll": True})
        st.session_state.pop("focus_group", None)

    with st.container(horizontal=True, gap="xsmall"):
        for place, row in enumerate(row for row in section.rows if row.metric == "weak_spot"):
            spot = row.rater, row.group["errors"], row.group["where"]
            label = ui.literal("{}: {} where {}".format(*spot)[:90])
            st.button(label, f"spot-{place}", on_click=open_spot, args=spot, icon=":material/manage_search:")


def narrowed(services: Services, selection: Selection, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The items of the frame that are in the open spot, and the phrases to mark in them."""
    if where := st.session_state.get(_OPEN):
        label = ui.literal(f"Only where {where}"[:90])
        st.button(label, "close-spot", on_click=st.session_state.pop, args=(_OPEN, None), icon=":material/close:")
        spot = Selection((Condition.parse(where),))
        return frame[services.reader.are_selected(spot, frame.index)], [*selection.phrases, *spot.phrases]
    return frame, selection.phrases


def of_dev(services: Services, selection: Selection, judge: str) -> None:
    others = [one for one in selection.where if one.field != "split"]
    section = questions.ask(
        services, "diagnose", replace(selection, where=(*others, Condition("split", "dev"))), judge=judge
    )
    buttons(section)


def of_labels(services: Services, selection: Selection, section: Section) -> None:
    """Where the labels may be at fault."""
    if sections.named(section, "accuracy_by_unanimity"):
        with st.expander("Where people were unanimous, and where they were split"):
            sections.parts(section, "accuracy_by_unanimity")
    if section.items is None or section.items.empty:
        return
    box = st.expander(
        f"Single labels that every judge contradicts ({len(section.items):,})", key="doubted", on_change="rerun"
    )
    if box.open:
        with box, ui.errors_shown():
            st.caption("A second person sees them blind, among as many random others. Their labels enter no rate.")
            if st.button("Send them to a second person"):
                given = selection.keywords(("where", "scheme", "outcome"))
                ui.show_report(services.study.recheck(**given), st.info)
            if (number := item.choose(services, section.items, "contradicted", "contradicted")) is not None:
                item.show_text(services, number)
