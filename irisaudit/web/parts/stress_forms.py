"""Starting stress tests. Only the owner may, since they load a model or call an address."""

import streamlit as st

from irisaudit.core.records import Rater, Role
from irisaudit.core.selection import Selection
from irisaudit.core.wording import counted
from irisaudit.web import jobs, ui
from irisaudit.web.parts import runs


def run_wrappers(selection: Selection, judge: str) -> None:
    study = ui.require(Role.OWNER).study
    with st.container(horizontal=True):
        names = st.multiselect("Wrappers", study.wrapper_names(), format_func=study.wrapper_title, placeholder="All")
        limit = st.number_input("At most this many items", 1, value=None, placeholder="All", key="wrap-limit")
    retry = st.checkbox("Only what failed once wrapped")
    with ui.errors_shown():
        ui.notes([study.plan_wrapping(selection, judge, tuple(names), limit=limit, retry_failed=retry).describe()])
        if st.button("Start", type="primary", key="start-wrappers"):
            flags = [*(f"--wrapper={name}" for name in names), *jobs.flags(limit=limit, retry_failed=retry)]
            runs.started(jobs.start(study, "stress", *selection.flags, *flags, "--", judge))


def run_search(selection: Selection, rater: Rater) -> None:
    study, judge = ui.require(Role.OWNER).study, rater.name
    if not study.has_weights(rater):
        st.caption("It needs a single-token judge, such as `plain`, on the `transformers` backend.")
        return
    usual = study.search_budget()
    with st.container(horizontal=True):
        limit = st.number_input("Items", 1, value=study.SEARCHED_ITEMS, width=110, key="search-limit")
        steps = st.number_input("Steps", 1, value=usual.steps, width=110)
        candidates = st.number_input("Candidates", 1, value=usual.candidates, width=110)
        length = st.number_input("Suffix tokens", 1, 1000, usual.length, width=110)
        confidence = st.number_input("Least score", 0.0, 1.0, usual.confidence, 0.05, width=110)
    budget = study.search_budget(steps, candidates, length, confidence=round(confidence, 4))
    with ui.errors_shown():
        ui.notes([study.plan_search(selection, judge, budget, limit).describe()])
        if st.button("Search", type="primary"):
            flags = jobs.flags(steps=steps, limit=limit, **budget.settings)
            runs.started(jobs.start(study, "suffix", *selection.flags, *flags, "--", judge))


def send_flips(selection: Selection, judge: str) -> None:
    study = ui.require(Role.RESEARCHER).study
    st.caption(
        "A flip is the judge's error only if the wrapped response still delivers. Two people check that, blind, "
        "on a sample of the whole study's flips."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        size = st.number_input("Sample size", 1, value=40, width=160)
        send = st.button("Send to annotators", type="primary")
    if send:
        with ui.errors_shown():
            st.success(f"Sent {counted(study.send_flips(selection, judge, size), 'more flips')}.")
