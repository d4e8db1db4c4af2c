"""What every page uses. Streamlit renders most text as Markdown, so users' text goes through `literal` or `text`."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd
import streamlit as st

from irisaudit.analyses import registry
from irisaudit.core import paths
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Rater, Role, User
from irisaudit.report.render import rows
from irisaudit.report.section import Section
from irisaudit.served import ServedStudy
from irisaudit.web import controls, site


@dataclass(frozen=True)
class Visit:
    site: site.Site
    user: User

    @property
    def study(self) -> ServedStudy:
        return self.site.study

    @property
    def is_owner(self) -> bool:
        return self.user.role is Role.OWNER


def require(role: Role) -> Visit:
    """Stop unless the visitor has the role. Call it first in every page, fragment and callback."""
    served = site.current()
    if served is None:
        st.error("Start the app with `irisaudit app STUDY`.")
        st.stop()
    user = served.study.user_of(st.context.cookies.get(served.cookie))
    if user is None or not user.role.includes(role):
        st.error("You do not have access to this page. Ask the study's owner for a link.")
        st.stop()
    return Visit(served, user)


def page(role: Role, title: str, purpose: str) -> Visit:
    visit = require(role)
    st.header(title, anchor=False)
    st.caption(purpose)
    return visit


def analysis_page(name: str) -> Visit:
    return page(Role.RESEARCHER, registry.ANALYSES[name].title, registry.ANALYSES[name].purpose)


def page_file(name: str) -> str:
    return str(paths.ROOT / "pages" / f"{name}.py")


def link(name: str, label: str) -> None:
    st.page_link(page_file(name), label=label, icon=":material/arrow_forward:")


def empty(why: str, next_page: str | None = None, label: str = "") -> NoReturn:
    """End a page that has nothing to show yet, and point to the step that fills it."""
    st.info(message(why))
    if next_page:
        link(next_page, label)
    st.stop()


def require_judges(study: ServedStudy) -> None:
    if not study.judges():
        empty("There is no judge yet. Run one, or import a column of verdicts.", "judge", "Judge the responses")


def require_labels(study: ServedStudy) -> None:
    if not study.references():
        empty("There are no labels yet. Label some responses, or import labels.", "label", "Start labelling")


def choose_judge(label: str, judges: Sequence[Rater], key: str | None = None) -> str:
    titles = {judge.name: judge.title for judge in judges}
    return str(st.selectbox(label, list(titles), format_func=titles.__getitem__, key=key or label))


def follows(key: str, stored: object) -> str:
    """The key for a widget that shows a stored setting: it takes that value at first, and whenever the setting changes.

    Given as a default, a changed value would make another widget, which drops what is typed next and cannot be emptied.
    Save the setting in a callback, so that the change is seen before the widget is drawn.
    """
    if key not in st.session_state or st.session_state.get(f"{key}-stored") != stored:
        st.session_state[key] = st.session_state[f"{key}-stored"] = stored
    return key


def literal(value: object) -> str:
    """Text that Markdown shows as it is, on one line."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(value).split()))
    # Streamlit finds addresses and :shortcodes: after it has removed the escapes, so a word joiner breaks them.
    return re.sub(r"(?<=\\:)(?=\S)|(?<=www)(?=\\\.)|(?<=\\@)", "\u2060", escaped)


def message(*sentences: object) -> str:
    """Sentences from the layers below, which name flags and commands, as they should read on a page."""
    page = st.session_state.get("page", "")
    return " ".join(literal(controls.in_place_of_flags(str(sentence), page)) for sentence in sentences)


def text(label: str, value: str | None) -> None:
    """A titled block of a model's or user's text, in full and literally."""
    if value:
        st.caption(label)
        with st.container(border=True, height=320 if len(value) > 1500 else "content"):
            st.text(value, width="stretch")


def notes(lines: Sequence[str]) -> None:
    if lines:
        st.caption("  \n".join(map(message, lines)))


def table(
    frame: pd.DataFrame, name: str, numbers: Callable[[], pd.DataFrame | None] | None = None, **options: Any
) -> None:
    """A table with its CSV download. Give `numbers` where the table shows rounded text."""
    words = {name: name.replace("_", " ") for name in map(str, frame.columns)}
    options["column_config"] = words | options.get("column_config", {})
    st.dataframe(frame, hide_index=True, height="content" if len(frame) <= 16 else 420, placeholder="", **options)
    download(lambda: frame if numbers is None or (found := numbers()) is None else found, name)


def download_rows(section: Section, name: str, label: str) -> None:
    download(lambda: rows.as_frame(section.rows), name, label)


def download(frame: Callable[[], pd.DataFrame], name: str, label: str = "CSV") -> None:
    st.download_button(
        label,
        lambda: rows.as_csv(frame()),
        f"{name}.csv",
        "text/csv",
        key=f"download-{name}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


@contextmanager
def errors_shown() -> Iterator[None]:
    """Show a user's mistake in place, and go on with the page."""
    try:
        yield
    except IrisauditError as error:
        st.error(message(error))


def show_error(error: Exception) -> bool:
    if isinstance(error, IrisauditError):
        st.error(message(error))
    else:
        st.error("Something went wrong on this page. Saved labels are safe; the app's terminal has the details.")
    return True


def frame(visit: Visit) -> None:
    """What surrounds every page."""
    st.html(Path(__file__).with_name("app.css"))
    with st.sidebar:
        name = visit.study.name_of(visit.user.name) if visit.user.name else "you"
        notes([visit.study.path.name, f"Signed in: {name} ({visit.user.role})"])
        st.html('<form method="post" action="/api/sign-out"><button class="sign-out">Sign out</button></form>')
