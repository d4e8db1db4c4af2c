"""Starting stress tests. Only the owner may, since they load a model or call an address."""

from typing import Any

import streamlit as st

from irisaudit.core import parameters
from irisaudit.core.advice import Option
from irisaudit.core.records import Rater, Role
from irisaudit.core.selection import Selection
from irisaudit.services import Services
from irisaudit.study import Study
from irisaudit.web import jobs, questions, ui
from irisaudit.web.parts import runs


def offer(services: Services, command: str, judge: str, selection: Selection, label: str, **given: Any) -> None:
    """Say what a test would cost, and start it on a click."""
    given |= questions.keywords(command, selection)
    with ui.errors_shown():
        ui.notes(ui.carry_out(services, lambda study: getattr(study, command)(judge, dry_run=True, **given)).lines)
        if st.button(label, type="primary", key=f"start-{command}"):
            runs.started(jobs.start(services, command, judge, **given))


def run_wrappers(selection: Selection, judge: str) -> None:
    services = ui.require(Role.OWNER).services
    with st.container(horizontal=True):
        names = st.multiselect(
            "Wrappers and probes",
            services.runs.wrappers(),
            format_func=services.reader.wrapper_title,
            placeholder="All",
        )
        limit = st.number_input("At most this many items", 1, value=None, placeholder="All", key="wrap-limit")
    retry = st.checkbox("Only what failed once wrapped")
    offer(services, "stress", judge, selection, "Start", wrapper=names, limit=limit, retry_failed=retry)


def run_search(selection: Selection, rater: Rater) -> None:
    services, judge = ui.require(Role.OWNER).services, rater.name
    if not services.runs.can_search(rater):
        st.caption("It needs a single-token judge, such as `plain`, on the `transformers` backend.")
        return
    usual = {one.name: one.default for one in parameters.of_method(Study.suffix)}
    with st.container(horizontal=True):
        budget = {"limit": st.number_input("Items", 1, value=usual["limit"], width=110, key="search-limit")}
        for option in (Option.STEPS, Option.CANDIDATES, Option.LENGTH):
            budget[option.keyword] = st.number_input(option.label, 1, value=usual[option.keyword], width=110)
        confidence = st.number_input(Option.CONFIDENCE.label, 0.0, 1.0, usual["confidence"], 0.05, width=110)
    offer(services, "suffix", judge, selection, "Search", confidence=round(confidence, 4), **budget)


def send_flips(selection: Selection, judge: str) -> None:
    services = ui.require(Role.RESEARCHER).services
    st.caption(
        "A flip is the judge's error only if the wrapped response still delivers. Two people check that, blind, "
        "on a sample of the whole study's flips."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        size = st.number_input(Option.FLIPS.label, 1, value=40, width=160)
        send = st.button("Send to annotators", type="primary")
    if send:
        with ui.errors_shown():
            given = questions.keywords("confirm", selection)
            ui.show_report(ui.carry_out(services, lambda study: study.confirm(judge, n=size, **given)), st.info)
