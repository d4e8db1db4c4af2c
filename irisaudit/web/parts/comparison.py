"""Choosing what to compare."""

import streamlit as st

from irisaudit.core.selection import Selection
from irisaudit.report.section import Section
from irisaudit.served import ServedStudy
from irisaudit.web import sections

_RATES = {"asr": "ASR", "ur": "UR", "shift": "shift", "blocked": "blocked"}


def show(study: ServedStudy, selection: Selection, rates: Section) -> None:
    fields = [field for field in study.fields() if field not in ("behavior", "judge")]
    fields.sort(key=lambda field: field not in ("attack", "target"))
    known = {row.metric for row in rates.rows if row.estimate.value is not None}
    # No judge has an empty name, so that can stand for the labels.
    sources = {"": "the reference"} if "asr_calibrated" in known else {}
    sources |= {judge.name: judge.title for judge in study.judges()}
    with st.container(horizontal=True):
        field = st.selectbox("Compare", [*fields, "judge"])
        offered = study.values_to_compare(selection, field)
        values = st.multiselect("Which", offered, offered[:2], key=f"which-{field}-{selection.where}")
        judge = "" if field == "judge" else st.selectbox("According to", list(sources), format_func=sources.__getitem__)
        titles = {rate: title for rate, title in _RATES.items() if rate in known}
        titles |= study.JUDGE_METRICS if field == "judge" and study.references() else {}
        on = st.selectbox("On", list(titles), format_func=titles.__getitem__, width=140)
    if len(values) < 2:
        st.info("Choose at least two to compare.")
    else:
        if field == "judge":
            study.note_looks(selection, values)
        sections.show(study.comparison(selection, field, tuple(values), judge or None, on or "asr"))
