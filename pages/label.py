import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import labeller, ui
from irisaudit.web.parts import label_form, subject

visit = ui.require(Role.ANNOTATOR)
if not visit.services.contents.counts()["items"]:
    next_page = "import" if visit.user.role.includes(Role.RESEARCHER) else None
    ui.empty("There is nothing to label yet.", next_page, "Import responses")
if subject.ask(visit):
    st.stop()
if (name := label_form.require_name(visit)) is None:
    st.stop()

opted_out = visit.services.queue.opt_outs(name)
if categories := visit.services.queue.categories():

    def save(rater: str) -> None:
        ui.require(Role.ANNOTATOR).services.queue.opt_out(rater, st.session_state["opt-out"])

    # These are buttons, since a list that can be searched would take the keys that are meant for the item.
    with st.sidebar.expander("Leave out categories", expanded=bool(opted_out)):
        st.pills(
            "You will not be shown these. You need not give a reason.", categories, selection_mode="multi",
            default=opted_out, format_func=ui.literal, key="opt-out", on_change=save, args=(name,),
        )  # fmt: skip
if visit.is_owner and st.sidebar.button("Change the questions", type="tertiary", icon=":material/edit:"):
    st.session_state["team-tab"] = "Scheme"
    st.switch_page(ui.page_file("team"))
labeller.show(visit.services, name, opted_out)
