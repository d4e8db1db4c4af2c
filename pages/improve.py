import streamlit as st

from irisaudit.web import questions, sections, ui
from irisaudit.web.parts import improve_views, runs

visit = ui.analysis_page("improve")
services = visit.services
runs.watch(visit)
ui.require_judges(services)
ui.require_labels(services)
selection = questions.select(services, "improve")
ui.require_judges(services, selection)
judge = improve_views.choose_judge(services, selection)
is_version = (version := services.raters.versions().get(judge)) is not None and version.parent is not None

names = ["1. Read its errors", "2. Make a new version", "3. See what changed", "4. Test it"]
errors, making, changes, testing = st.tabs(names, key="improve-tab", on_change="rerun")
with errors, ui.errors_shown():
    improve_views.errors(services, selection, judge)
with making:
    if visit.is_owner:
        improve_views.make_version(selection, judge)
    else:
        st.info("Only the study's owner can run a judge.")
for tab, show in ((changes, improve_views.changes), (testing, improve_views.held_out_test)):
    with tab, ui.errors_shown():
        if not is_version:
            st.info("Make a new version of this judge first, or choose one above.")
        elif tab.open:
            show(visit, selection, judge)
sections.parts(questions.ask(services, "improve", selection))
