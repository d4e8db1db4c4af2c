import streamlit as st

from irisaudit.web import questions, sections, ui
from irisaudit.web.parts import audit_views, runs

visit = ui.analysis_page("audit")
services = visit.services
runs.watch(visit)
chosen = audit_views.choose(services)
selection = audit_views.with_groups(services, chosen)
section = questions.ask(services, "audit", selection)
sections.opening(section)
sections.parts(section, "audit_kappa")
st.caption("Click any cell to read the items behind it.")
audit_views.clickable(services, selection, section, "audit")
if visit.is_owner:
    audit_views.offer_flip_rate(selection, section)

names = ["Error by group", "Confusion matrices", "All figures by group", "Human ceiling"]
errors, matrices, groups, ceiling = st.tabs(names, key="audit-tab", on_change="rerun")
with errors:
    audit_views.clickable(services, selection, section, "audit_mae")
with matrices:
    audit_views.matrices(services, selection, section)
    audit_views.clickable(services, selection, section, "audit_errors")
    if any(table.name == "audit_turns" for table in section.tables):
        audit_views.clickable(services, selection, section, "audit_turns")
with groups:
    audit_views.clickable(services, selection, section, "audit_by_")
    audit_views.clickable(services, selection, section, "audit_errors_by_")
if ceiling.open:
    with ceiling, ui.errors_shown(st.info):
        sections.body(questions.ask(services, "audit", chosen, ceiling=True))
audit_views.items_behind(services, selection, section)
