import streamlit as st

from irisaudit.records import Role
from irisaudit.web import ui
from irisaudit.web.parts import runs

visit = ui.page(Role.RESEARCHER, "irisaudit", "Can you trust this attack success rate, and what is the true one?")
study = visit.study
runs.watch(visit)
if warning := study.set_aside():
    st.warning(ui.literal(warning))
steps = study.milestones()
upcoming = next((step for step in steps if not step.done), None)

for step in steps:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        icon = "check_circle" if step.done else "arrow_circle_right" if step is upcoming else "radio_button_unchecked"
        st.page_link(ui.page_file(step.page), label=f"**{step.title}**", icon=f":material/{icon}:", width=150)
        st.markdown(("**Next.** " if step is upcoming else "") + ui.literal(step.status), width="stretch")

if not (raters := study.rater_table()).empty:
    st.subheader("Raters", anchor=False)
    ui.table(raters, "raters")
    with st.container(horizontal=True):
        ui.download(study.labels, "labels", "All labels")
        ui.download(study.verdicts, "verdicts", "All verdicts")
