import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import ui
from irisaudit.web.parts import runs, summary

visit = ui.page(Role.RESEARCHER, "irisaudit", "Can you trust this attack success rate, and what is the true one?")
study = visit.study
runs.watch(visit)
if warning := study.set_aside():
    st.warning(ui.message(warning))
findings = st.container()  # filled last, since in a large study the findings take some seconds
summary.next_step(study)
summary.steps(study)
with findings:
    summary.findings(study)
