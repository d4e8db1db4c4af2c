"""The app's entry point: who is here, and which pages they get. Start it with `irisaudit app STUDY`."""

from functools import partial
from pathlib import Path

import streamlit as st

from irisaudit.analyses import registry
from irisaudit.core.records import Role
from irisaudit.web import labeller, questions, ui
from irisaudit.web.parts import filter_bar

_QUESTIONS = {name: (name, one.title, one.icon) for name, one in registry.QUESTIONS.items() if one.icon}
# The steps of a study, each with its pages' names, titles and icons. The sidebar opens only the current step.
STEPS = [
    [("home", "Home", "home")],
    [("import", "Import", "upload")],
    [("judge", "Judge", "gavel")],
    [("sample", "Sample", "casino")],
    [("label", "Label", "keyboard")],
    [("team", "Team", "group"), _QUESTIONS.pop("agreement"), ("adjudicate", "Adjudicate", "balance")],
    [_QUESTIONS.pop("audit"), ("review", "Judge errors", "manage_search"), *map(_QUESTIONS.pop, ("stress", "improve"))],
    [*_QUESTIONS.values()],
    [("export", "Export", "download")],
    [("study", "Study", "history")],
]


def as_page(name: str, title: str, icon: str) -> st.Page:
    source = ui.page_file(name) if Path(ui.page_file(name)).exists() else partial(questions.page, name)
    return st.Page(source, title=title, icon=f":material/{icon}:", url_path=name)


def show_steps(steps: list[list[st.Page]], current: st.Page) -> None:
    with st.sidebar.container(key="steps", gap=None):
        for first, *others in steps:
            st.page_link(first, width="stretch")
            if others and current.title in [page.title for page in (first, *others)]:
                with st.container(key="step-pages", gap=None):
                    for page in others:
                        st.page_link(page, width="stretch")


def main() -> None:
    # Without an icon of its own, the tab would take the page's, which Streamlit fetches from Google.
    st.set_page_config("irisaudit", "⚖️", layout="wide", initial_sidebar_state=220)
    visit = ui.require(Role.ANNOTATOR)
    is_researcher = visit.user.role.includes(Role.RESEARCHER)
    steps = [[as_page(*one) for one in step if is_researcher or one[0] == "label"] for step in STEPS]
    page = st.navigation([page for step in steps for page in step], position="hidden")
    st.session_state["page"] = page.title
    if is_researcher:
        show_steps(steps, page)
    ui.frame(visit)
    if visit.user.name and page.title != "Label":  # that page sends them itself
        with st.sidebar:
            labeller.send_waiting(visit.services, visit.user.name)
    filter_bar.keep_in_address()
    page.run()
