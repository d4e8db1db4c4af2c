import streamlit as st

from irisaudit.web import sections, ui
from irisaudit.web.parts import claim_form, mend_views

services = ui.analysis_page("claim").services
if not services.contents.counts()["recorded"]:
    ui.empty("There is nothing to make a claim about yet.", "import", "Import responses")
mend_views.show_outcome()
section = services.study.ask("claim")
sections.show(section)
if any(row.group["state"] == "open" for row in section.rows):
    ui.link("label", "Label its stage")
with st.expander("State a claim", expanded=not section.rows):
    claim_form.state(services)
claim_form.offer_to_withdraw(services, section)
