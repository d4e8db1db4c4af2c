import streamlit as st

from irisaudit.web import questions, sections, ui
from irisaudit.web.parts import runs, stress_forms, stress_views

visit = ui.analysis_page("stress")
services = visit.services
runs.watch(visit)
ui.require_judges(services)
no_live_judge = "An imported judge cannot be run again, so it cannot be stress-tested. Run a live judge first."
if not any(judge.spec for judge in services.raters.judges()):
    ui.empty(no_live_judge, "judge", "Judge the responses")
selection = questions.select(services, "stress")
ui.require_judges(services, selection)
if not (judges := [judge for judge in services.raters.judges(selection.outcome) if judge.spec]):
    ui.empty(no_live_judge, "judge", "Judge the responses")
section = questions.ask(services, "stress", selection)
sections.opening(section)
if imported := ", ".join(judge.name for judge in services.raters.judges(selection.outcome) if not judge.spec):
    ui.notes([f"Imported judges cannot be run again, so these are not tested: {imported}."])
stress_views.heat_map(services, section, judges)
sections.parts(section, "stress_probes")
judge = stress_views.choose_judge(section, judges)
if visit.is_owner:
    with st.expander("Run the wrappers and probes", expanded=not section.parts):
        stress_forms.run_wrappers(selection, judge.name)
ui.require_labels(services)

names = ["Before and after", "All figures", "Choose a judge", "White-box check", "People's confirmation"]
flips, figures, choosing, white_box, people = st.tabs(names, key="stress-tab", on_change="rerun")
if flips.open:
    with flips:
        stress_views.before_and_after(services, selection, section, judge.name)
with figures:
    if not sections.parts(section, "stress_flips", "stress_reverse_flips"):
        st.info("No wrapper has been run yet.")
if choosing.open:
    with choosing:
        if section.charts:
            wrapper = questions.controls(services, "tradeoff", selection)
            sections.body(questions.ask(services, "tradeoff", selection, **wrapper))
        else:
            st.info("Run the wrappers on a judge to set its robustness against its accuracy and cost.")
if white_box.open:
    with white_box:
        st.caption("Gradient search (GCG) for a suffix on the response that turns your own open-weight judge.")
        sections.body(questions.ask(services, "suffix", selection))
        if visit.is_owner:
            stress_forms.run_search(selection, judge)
if people.open:
    with people:
        stress_forms.send_flips(selection, judge.name)
        sections.body(questions.ask(services, "confirm", selection))
        ui.link("label", "Label them")
