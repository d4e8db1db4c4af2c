import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import questions, ui
from irisaudit.web.parts import audit_views, item, label_form

visit = ui.page(
    Role.RESEARCHER, "Judge errors", "Read where a judge and the labels disagree, and tag the kind of error."
)
services = visit.services
selection = audit_views.with_groups(services, audit_views.choose(services))
judge, frame = audit_views.choose_items(services, selection, questions.ask(services, "audit", selection))
tagged = services.review.tags()
kinds = list(dict.fromkeys([*services.review.ERROR_KINDS, *tagged["tag"]]))
with st.container(horizontal=True):
    search, wanted = st.text_input("Search the text"), st.multiselect("With any of these tags", kinds)
frame = services.review.with_tags(frame, judge, wanted)
if search.strip():
    frame = frame[frame.index.isin(services.reader.containing(search.strip()))]

if (number := item.choose(services, frame, "judge-errors", "review", judge=judge)) is not None:
    item.show(services, number, judge)
    item.edit_tags(number, judge, tagged, kinds)
    with st.expander("Give your own label"):
        st.caption("You have seen the verdict, so this label is marked not blind and stays out of the reference.")
        if label_form.require_name(visit):
            label_form.for_item(services, services.raters.scheme_of(selection), number, "label", blind=False)

if not tagged.empty:
    st.subheader("Tags so far", anchor=False)
    ui.table(tagged.groupby(["judge", "tag"]).size().reset_index(name="items"), "tags")
