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
shown = {
    "History": mend_views.history,
    "Raters": mend_views.raters,
    "Field values": mend_views.values,
    "Outcomes": mend_views.outcomes,
}
for tab, show in zip(st.tabs(list(shown), key="study-tab", on_change="rerun"), shown.values(), strict=True):
    if tab.open:
        with tab:
            show(services)
