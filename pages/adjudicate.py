import streamlit as st

from irisaudit.records import Purpose, Role
from irisaudit.selection import Selection
from irisaudit.web import ui
from irisaudit.web.parts import item, label_form

visit = ui.page(
    Role.RESEARCHER,
    "Adjudicate",
    "Decide the items where people disagree or were unsure. Their labels stay as they are, and no verdict is shown.",
)
study = visit.study
ui.require_labels(study)
used = list(dict.fromkeys(offer.scheme for offer in study.references()))
selection = Selection(scheme=used[0] if len(used) == 1 else st.selectbox("Scheme", used))
disputed = study.disputed(selection)
if disputed.empty:
    ui.empty("Nobody disagrees or was unsure so far.", "team", "Set how many people label each item")
if label_form.require_name(visit) is None:
    st.stop()

decided = int(disputed["decided"].sum())
st.progress(decided / len(disputed), f"{decided:,} of {len(disputed):,} decided")
with st.container(horizontal=True, vertical_alignment="bottom"):
    reasons = st.multiselect("Reasons", disputed["reason"].unique(), placeholder="all")
    wanted = disputed["decided"] == st.toggle("Show the decided ones")
shown = disputed[wanted & (disputed["reason"].isin(reasons) if reasons else True)]

if (number := item.choose(study, shown[["reason"]], "disputed", "adjudicate", blind=True)) is not None:
    left, right = st.columns(2, gap="medium")
    with left:
        item.show_text(study, number, blind=True)
    with right:
        item.show_labels(study, number)
        label_form.for_item(
            study, study.reference_scheme(selection), number, "decision", "Reason", purpose=Purpose.ADJUDICATION
        )
