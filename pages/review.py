import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import questions, sections, ui
from irisaudit.web.parts import audit_views, item, label_form, spot_views

visit = ui.page(Role.RESEARCHER, "Judge errors", "See where a judge's errors gather, read them, and tag their kind.")
services = visit.services
selection = audit_views.with_groups(services, audit_views.choose(services))
section = questions.ask(services, "diagnose", selection)
with sections.finding(section):
    spot_views.buttons(section)
if section.warnings:
    st.warning(ui.message(*section.warnings))
with st.expander("The search's figures"):
    ui.notes(section.notes)
    sections.parts(section, "weak_spots", "weak_spots_unseen")
spot_views.of_labels(services, selection, section)

st.subheader("Items", anchor="items")
judge, frame = audit_views.choose_items(services, selection, questions.ask(services, "audit", selection))
tagged = services.review.tags()
kinds = list(dict.fromkeys([*services.review.ERROR_KINDS, *tagged["tag"]]))
with st.container(horizontal=True):
    search, wanted = st.text_input("Search the text"), st.multiselect("With any of these tags", kinds)
frame, phrases = spot_views.narrowed(services, selection, services.review.with_tags(frame, judge, wanted))
if search.strip():
    frame = frame[frame.index.isin(services.reader.containing(search.strip()))]

if (number := item.choose(services, frame, "judge-errors", "review", judge=judge)) is not None:
    item.show(services, number, judge, phrases)
    item.edit_tags(number, judge, tagged, kinds)
    with st.expander("Give your own label"):
        st.caption("You have seen the verdict, so this label is marked not blind and stays out of the reference.")
        if label_form.require_name(visit):
            label_form.for_item(services, services.raters.scheme_of(selection), number, "label", blind=False)
audit_views.scroll_to_items()

if not tagged.empty:
    st.subheader("Tags so far", anchor=False)
    ui.table(tagged.groupby(["judge", "tag"]).size().reset_index(name="items"), "tags")
