import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import ui
from irisaudit.web.parts import mend_views, sample_views

visit = ui.page(Role.RESEARCHER, "Sample", "Label a planned few, and get the rate of all with an honest interval.")
services = visit.services
if not services.contents.counts()["recorded"]:
    ui.empty("There are no responses to draw from yet.", "import", "Import responses")
mend_views.show_outcome()
status = services.planner.status()
if status.plan:
    sample_views.in_force(services, status)
elif status.withdrawal:
    st.subheader("The sample was withdrawn", anchor=False)
    mend_views.offer_undo(services, status.withdrawal, "Restore the sample")
sample_views.planner(services, status)
sample_views.declaration(services, status)
