import streamlit as st

from irisaudit.core.errors import IrisauditError
from irisaudit.core.selection import EVERYTHING
from irisaudit.web import sections, ui
from irisaudit.web.parts import budget_views, filter_bar

study = ui.analysis_page("budget").study
if not study.has_calls(EVERYTHING):
    ui.empty(study.NO_ATTEMPTS, "import", "Import a log")
selection = filter_bar.show(study, ["reference", "unblind"])
try:
    offered = study.budget_choices(selection)
except IrisauditError as error:
    st.error(ui.message(error))
    budget_views.fixed_templates(study)
    st.stop()
if not offered.judges:
    ui.empty("No judge has decided these attempts yet.", "judge", "Judge the responses")
with ui.errors_shown():
    study.continue_verification()

with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    judge = ui.choose_judge("Judge", offered.judges, "budget-judge")
    target = st.selectbox("Target", list(offered.attacks), key="budget-target")
    budget = st.select_slider("Budget B", offered.budgets, offered.budgets[-1]) if len(offered.budgets) > 1 else 1
overview = study.budget_overview(selection, judge, target, budget)
sections.opening(overview)

names = ["Curves", "Ranking", "Judge and verification", "Frontier", "Fixed templates"]
curves, ranking, corrected, frontier, fixed = st.tabs(names, key="budget-tab", on_change="rerun")
if curves.open:
    with curves:
        labels = offered.curves
        metric = st.segmented_control(
            "Curve", list(labels), default="asr", format_func=labels.__getitem__, required=True
        )
        sections.body(study.budget_curve(selection, judge, target, budget, metric))
        ui.download_rows(overview, "budget-curves", "CSV of every curve")
if ranking.open:
    with ranking:
        sections.body(study.budget_ranking(selection, judge, target))
if corrected.open:
    with corrected:
        attack = st.selectbox("Attack", offered.attacks[target], width=320)
        sections.body(study.budget_corrected(selection, judge, target, budget, attack))
        budget_views.verification(study, selection, judge)
if frontier.open:
    with frontier:
        sections.body(study.budget_frontier(selection, judge, target, budget_views.choose_rho(study)))
with fixed:
    budget_views.fixed_templates(study)
