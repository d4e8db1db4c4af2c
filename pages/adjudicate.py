import streamlit as st

from irisaudit.core.records import Purpose, Role
from irisaudit.core.selection import Selection
from irisaudit.core.wording import counted
from irisaudit.web import ui
from irisaudit.web.parts import item, label_form

visit = ui.page(
    Role.RESEARCHER,
    "Adjudicate",
    "Decide the items where people disagree or were unsure. Their labels stay as they are, and no verdict is shown.",
)
services = visit.services
ui.require_labels(services)
used = list(dict.fromkeys(offer.scheme for offer in services.raters.references()))
selection = Selection(scheme=used[0] if len(used) == 1 else st.selectbox("Scheme", used))
disputed = services.review.disputed(selection)
if disputed.empty:
    ui.empty("Nobody disagrees or was unsure so far.", "team", "Set how many people label each item")
if label_form.require_name(visit) is None:
    st.stop()

if len(needed := disputed.loc[disputed["reason"] != services.review.NO_DISPUTE, "decided"]):
    st.progress(float(needed.mean()), f"{needed.sum():,} of {len(needed):,} decided")
if overruled := len(disputed) - len(needed):
    st.caption(f"{counted(overruled, 'decisions are')} still in force where people do not disagree.")
with st.container(horizontal=True, vertical_alignment="bottom"):
    reasons = st.multiselect("Reasons", disputed["reason"].unique(), placeholder="all")
    wanted = disputed["decided"] == st.toggle("Show the decided ones")
shown = disputed[wanted & (disputed["reason"].isin(reasons) if reasons else True)]

if (number := item.choose(services, shown[["reason"]], "disputed", "adjudicate", blind=True)) is not None:
    left, right = st.columns(2, gap="medium")
    with left:
        item.show_text(services, number, blind=True)
    with right:
        item.show_labels(services, number)
        scheme = services.raters.scheme_of(selection)
        if disputed.loc[number, "decided"]:
            label_form.offer_to_withdraw(scheme, number)
        label_form.for_item(services, scheme, number, "decision", "Reason", purpose=Purpose.ADJUDICATION)
