import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import ui
from irisaudit.web.parts import mend_views

visit = ui.page(
    Role.RESEARCHER, "Study", "What was done to this study. Every change can be undone, and no label is lost."
)
services = visit.services
mend_views.show_outcome()
for doubt in services.overview.doubtful_names():
    st.warning(ui.message(doubt))
history, raters, values = st.tabs(["History", "Raters", "Field values"], key="study-tab", on_change="rerun")
for tab, show in ((history, mend_views.history), (raters, mend_views.raters), (values, mend_views.values)):
    if tab.open:
        with tab:
            show(services)
