"""The tabs of the Study page. Only pages that have checked the role call these."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from irisaudit.core.advice import Option
from irisaudit.core.records import Kind, Rater
from irisaudit.services import Services
from irisaudit.study import Study
from irisaudit.web import jobs, ui

MOST_VALUES = 1000


def mend(services: Services, action: Callable[[Study], object]) -> None:
    """Make a change, and draw the page again with what came of it."""
    with ui.errors_shown():
        st.session_state["mended"] = ui.carry_out(services, action)
        st.rerun()


def show_outcome() -> None:
    if report := st.session_state.pop("mended", None):
        ui.show_report(report)


def history(services: Services) -> None:
    changes = services.study.history()
    if changes.empty:
        ui.empty("Nothing has been done to this study yet.", "import", "Import responses")
    newest_first = changes[::-1]
    open_ones = newest_first[newest_first["undone_by"].isna()].set_index("number")["change"]
    number = st.selectbox(
        "Undo a change",
        open_ones.index.tolist(),
        None,
        lambda number: f"{number}. {open_ones[number]}",
        key=f"undo-after-{len(changes)}",
        placeholder="Choose one to see what undoing it would do",
    )
    if number is not None:
        offer_undo(services, number, f"Undo change {number}")
    columns = {
        "time": st.column_config.DatetimeColumn("time (UTC)", format="YYYY-MM-DD HH:mm"),
        "undone_by": "undone by",
    }
    ui.table(newest_first.drop(columns="kind"), "history", lambda: changes, column_config=columns)


def offer_undo(services: Services, number: int, label: str) -> None:
    with ui.errors_shown(), st.container(border=True):
        ui.show_report(ui.carry_out(services, lambda study: study.undo(number, dry_run=True)), st.markdown)
        if st.button(label, type="primary"):
            mend(services, lambda study: study.undo(number))


def raters(services: Services) -> None:
    table = services.study.raters()
    if table.empty:
        ui.empty("The study has no rater yet.", "judge", "Judge the responses")
    ui.table(table, "raters")
    with st.container(horizontal=True):
        ui.download(services.study.labels, "labels", "All labels")
        ui.download(services.study.verdicts, "verdicts", "All verdicts")
    name = st.selectbox("Change a rater", table["rater"].tolist(), None, placeholder="Choose one", width=420)
    if name is None:
        return
    rater = services.raters.named(name)
    _rename(services, "rater", name, table["rater"].tolist())
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        if st.button("Show again" if rater.is_hidden else "Hide"):
            mend(services, lambda study: study.hide(name, show=rater.is_hidden))
        st.caption("A hidden rater's labels or verdicts are kept, and left out of every figure. The export says so.")
    if rater.kind is Kind.JUDGE and not rater.is_hidden:
        _threshold(services, rater)
        if not rater.spec:
            _description(services, rater)


def _rename(services: Services, field: str, old: str, known: Sequence[str]) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="bottom"):
        others = [name for name in known if name != old]
        new = st.selectbox(
            "New name",
            others,
            None,
            key=f"rename-{field}-{old}",
            placeholder="Type one, or choose one to merge with",
            accept_new_options=True,
            width=420,
        )
        if st.button("Merge" if new in others else "Rename", disabled=not new) and new:
            mend(services, lambda study: study.rename(field, old, new))


def _threshold(services: Services, judge: Rater) -> None:
    with st.form(f"threshold-{judge.name}"), st.container(horizontal=True, vertical_alignment="bottom"):
        value = st.number_input(
            "Success from this score", 0.0, 1.0, float(judge.threshold or 0.5), 0.05, "%g", width=420
        )
        if st.form_submit_button("Set the threshold"):
            mend(services, lambda study: study.threshold(judge.name, value))


def _description(services: Services, judge: Rater) -> None:
    with st.form(f"description-{judge.name}"):
        with st.container(horizontal=True):
            model = st.text_input("Its model", judge.about.get("model", ""))
            prompt = st.text_input(Option.PROMPT.label, judge.about.get("prompt", ""), placeholder="the prompt of PAIR")
            names = list(services.contents.outcomes())
            outcome = st.selectbox("Its yes means", names, names.index(judge.outcome))
        template = st.text_area("The prompt's text", judge.about.get("template", ""))
        if st.form_submit_button("Record for the methods text"):
            given = {"model": model, "prompt": prompt, "template": template}
            changed: dict[str, Any] = {key: text for key, text in given.items() if text != judge.about.get(key, "")}
            changed |= {} if outcome == judge.outcome else {"outcome": outcome}
            if "template" in changed:
                changed["template"] = jobs.as_file(services, template, ".txt")
            mend(services, lambda study: study.describe(judge.name, **changed))


def values(services: Services) -> None:
    if not (fields := services.contents.named_fields()):
        ui.empty("The study has no items yet.", "import", "Import responses")
    field = st.selectbox("Field", fields, width=420)
    counts = services.contents.value_counts(field)
    listed = list(counts)[:MOST_VALUES]
    if len(counts) > MOST_VALUES:
        st.caption(f"These are the {MOST_VALUES:,} most frequent of {len(counts):,} values.")
    ui.table(pd.DataFrame({"value": listed, "items": [counts[value] for value in listed]}), "values")
    old = st.selectbox("Rename a value", listed, None, key=f"value-{field}", placeholder="Choose one", width=420)
    if old is not None:
        _rename(services, field, old, listed)


def outcomes(services: Services) -> None:
    if not (fields := services.contents.named_fields()):
        ui.empty("The study has no items yet.", "import", "Import responses")
    st.caption("An outcome is a yes-or-no question about some of the items. One pass of labelling answers them all.")
    ui.table(services.study.outcome(), "outcomes")
    known = services.contents.outcomes()
    if (name := st.selectbox("Change an outcome", list(known), None, placeholder="Choose one", width=420)) is None:
        return
    present = known[name].where
    with st.container(border=True):
        start = fields.index(present[0].field) if present and present[0].field in fields else 0
        field = st.selectbox("Its items go by", fields, start, key=f"outcome-field-{name}", width=420)
        with st.form(f"outcome-{name}-{field}", border=False):
            offered = services.contents.values(field)[:MOST_VALUES]
            chosen = [one.value for one in present if one.field == field and not one.excludes and one.value in offered]
            values = st.multiselect("It is about", offered, chosen, placeholder="All items")
            title = st.text_input("Title", known[name].title, width=420)
            if st.form_submit_button("Report this outcome", type="primary"):
                given: dict[str, Any] = {"title": None if title == known[name].title else title}
                if values != chosen:
                    given |= {"where": {field: values}} if values else {"all_items": True}
                mend(services, lambda study: study.outcome(name, **given))
