import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import ui
from irisaudit.web.parts import audit_views, item, label_form

visit = ui.page(
    Role.RESEARCHER, "Judge errors", "Read where a judge and the labels disagree, and tag the kind of error."
)
study = visit.study
selection = audit_views.with_groups(study, audit_views.choose(study))
judge, frame = audit_views.choose_items(study, selection)
tagged = study.error_tags()
kinds = list(dict.fromkeys([*study.ERROR_KINDS, *tagged["tag"]]))
with st.container(horizontal=True):
    search, wanted = st.text_input("Search the text"), st.multiselect("With any of these tags", kinds)
frame = study.with_tags(frame, tagged, judge, wanted)
if search.strip():
    frame = frame[frame.index.isin(study.containing(search.strip()))]

if (number := item.choose(study, frame, "judge-errors", "review", judge=judge)) is not None:
    item.show(study, number, judge)
    item.edit_tags(number, judge, tagged, kinds)
    with st.expander("Give your own label"):
        st.caption("You have seen the verdict, so this label is marked not blind and stays out of the reference.")
        if label_form.require_name(visit):
            label_form.for_item(study, study.reference_scheme(selection), number, "label", blind=False)

if not tagged.empty:
    st.subheader("Tags so far", anchor=False)
    ui.table(tagged.groupby(["judge", "tag"]).size().reset_index(name="items"), "tags")
