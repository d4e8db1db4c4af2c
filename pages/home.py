import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import ui
from irisaudit.web.parts import runs, subject, summary

visit = ui.page(Role.RESEARCHER, "irisaudit", "Can you trust this attack success rate, and what is the true one?")
services = visit.services
runs.watch(visit)
if warning := services.overview.stray_labels():
    st.warning(ui.message(warning))
subject.ask(visit)
findings = st.container()  # filled last, since in a large study the findings take some seconds
summary.steps(services)
with findings:
    summary.findings(services)
summary.tallies(services)
