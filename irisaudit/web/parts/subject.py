"""The question of what a new study is about, which chooses its scheme."""

import streamlit as st

from irisaudit.core.records import Role
from irisaudit.web import ui


def ask(visit: ui.Visit) -> bool:
    """Ask the owner, if the study has responses and no scheme. Returns whether it did."""
    subjects = visit.services.team.open_subjects()
    if not (subjects and visit.is_owner and visit.services.contents.counts()["items"]):
        return False

    def save() -> None:
        ui.require(Role.OWNER).services.study.configure(scheme=st.session_state["subject"])
        st.toast("Saved. You can change the questions on the Team page.", icon=":material/check:")

    with st.container(border=True):
        st.radio("**What is this study about?**", subjects, None, subjects.__getitem__, "subject", on_change=save)
        st.caption("This sets the questions that annotators answer. The Team page also takes questions of your own.")
    return True
