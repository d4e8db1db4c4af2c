import streamlit as st

from irisaudit.web import questions, sections, ui
from irisaudit.web.parts import cross_views

services = ui.analysis_page("rate").services
if not services.raters.judges() and not services.raters.references():
    ui.empty("A rate needs verdicts or labels. Run a judge first.", "judge", "Judge the responses")
selection = questions.select(services, "rate")
section = questions.ask(services, "rate", selection)
if sum(one.is_reported for one in services.contents.outcomes(selection).values()) > 1:
    cross_views.all_outcomes(services, selection)
sections.opening(section)
calibrated = f"{ui.outcome(services, selection).metric}_calibrated"
is_calibrated = next(row for row in section.rows if row.metric == calibrated).estimate.value is not None
if not is_calibrated:
    ui.link(*(("label", "Label the sample") if services.planner.status().plan else ("sample", "Plan a sample")))

names = ["Raters", "Main table", "By group", "Understanding", "Scores", "Other corrections"]
overall, table, groups, understanding, scores, corrections = st.tabs(names, key="rate-tab", on_change="rerun")
with overall:
    sections.parts(section, "rates")
with groups:
    if not sections.parts(section, "rates_by_"):
        st.info("Choose a field under Group by, such as attack or target, or two to cross them.")
    sections.parts(section, "raters_by_")
if table.open:
    with table, ui.errors_shown():
        cross_views.show(services, selection)
    if st.session_state.pop("scroll-to-table", False):
        ui.scroll_to("[data-testid=stTabs]")
with understanding:
    if not sections.parts(section, "ur_asr", "ur_asr_by_"):
        st.info("The understanding rate needs labels in the IRIS scheme, or the judge `iris`.")
if scores.open:
    with scores, ui.errors_shown():
        if services.raters.references() and (
            found := questions.ask(services, "rate", selection, scores=True).following
        ):
            sections.body(found[0])
        else:
            st.info("These curves need labels, and a judge that gives a score as well as a verdict.")
if corrections.open:
    with corrections:
        if is_calibrated:
            sections.body(questions.ask(services, "rate", selection, corrections=True).following[0])
        else:
            st.info("These corrections need a judge, and a labelled sample.")
