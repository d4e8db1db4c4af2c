from typing import Any

import streamlit as st

from irisaudit.core.errors import IrisauditError
from irisaudit.core.outcomes import SUCCESS
from irisaudit.web import questions, sections, ui
from irisaudit.web.parts import budget_views

services = ui.analysis_page("budget").services
if not services.budgeting.has_calls():
    ui.empty(services.budgeting.NO_ATTEMPTS, "import", "Import a log")
if not services.raters.judges(SUCCESS):
    ui.empty("No judge has decided these attempts yet.", "judge", "Judge the responses")
selection = questions.select(services, "curves")
try:
    focus = budget_views.choose_focus(services, selection)
except IrisauditError as error:
    st.error(ui.message(error))
    budget_views.fixed_templates(services)
    st.stop()
with ui.errors_shown():
    services.budgeting.keep_verifying()


def part(name: str, **options: Any) -> None:
    sections.body(questions.ask(services, "curves", selection, part=name, **focus | options).following[0])


overview = questions.ask(services, "curves", selection, **focus)
sections.opening(overview)
names = ["Curves", "Ranking", "Judge and verification", "Frontier", "Fixed templates"]
curves, ranking, corrected, frontier, fixed = st.tabs(names, key="budget-tab", on_change="rerun")
if curves.open:
    with curves:
        titles = services.contents.offers("curves", selection, "curve", focus) or {}
        part(
            "curve",
            curve=st.segmented_control(
                "Curve", list(titles), default="asr", format_func=titles.__getitem__, required=True
            ),
        )
        ui.download_rows(overview, "budget-curves", "CSV of every curve")
if ranking.open:
    with ranking:
        part("ranking")
if corrected.open:
    with corrected:
        part("corrected", **questions.controls(services, "curves", selection, ["attack"], **focus))
        budget_views.verification(services, selection, focus["judge"])
if frontier.open:
    with frontier:
        part("frontier", rho=budget_views.choose_rho(services))
with fixed:
    budget_views.fixed_templates(services)
