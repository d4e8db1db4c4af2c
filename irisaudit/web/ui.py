"""What every page uses. Streamlit renders most text as Markdown, so users' text goes through `literal` or `text`."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd
import streamlit as st

from irisaudit.analyses import registry
from irisaudit.core import paths
from irisaudit.core.errors import IrisauditError
from irisaudit.core.outcomes import SUCCESS, Outcome
from irisaudit.core.records import Rater, Role, User
from irisaudit.core.reports import Report
from irisaudit.core.selection import EVERYTHING, Selection
from irisaudit.report.listener import Advance, Listener
from irisaudit.report.render import rows
from irisaudit.report.section import Section
from irisaudit.services import Services
from irisaudit.study import Study
from irisaudit.web import site


@dataclass(frozen=True)
class Visit:
    site: site.Site
    user: User

    @property
    def services(self) -> Services:
        return self.site.services

    @property
    def is_owner(self) -> bool:
        return self.user.role is Role.OWNER


class OnPage(Listener):
    """It shows progress at once. The page lays out everything else."""

    takes_results = False

    def __init__(self, heard: Callable[[Report], object] = lambda report: None) -> None:
        self._heard = heard

    def answered(self, section: Section, selection: Selection) -> None:
        pass

    def did(self, report: Report) -> None:
        self._heard(report)

    def doing(self, *lines: str) -> None:
        self._heard(Report(lines))

    @contextmanager
    def progress(self, title: str) -> Iterator[Advance]:
        def advance(share: float, remark: str) -> None:
            bar.progress(share)

        bar = st.empty()
        try:
            yield advance
        finally:
            bar.empty()


def carry_out(services: Services, action: Callable[[Study], object]) -> Report:
    """Call a method of `Study`, and return the last that it reported."""
    reports: list[Report] = []
    action(services.study_for(OnPage(reports.append)))
    return reports[-1]


def show_report(report: Report, box: Callable[[str], object] = st.success) -> None:
    change = [] if report.change is None else [f"This is change {report.change}."]
    box("  \n".join(map(message, [*report.lines, *change])))
    for warning in report.warnings:
        st.warning(message(warning))


def require(role: Role) -> Visit:
    """Stop unless the visitor has the role. Call it first in every page, fragment and callback."""
    served = site.current()
    if served is None:
        st.error("Start the app with `irisaudit app STUDY`.")
        st.stop()
    user = served.services.sign_in.user_of(st.context.cookies.get(served.cookie))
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
    return page(Role.RESEARCHER, registry.QUESTIONS[name].title, registry.QUESTIONS[name].purpose)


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


def outcome(services: Services, selection: Selection) -> Outcome:
    return services.contents.outcomes(selection)[selection.outcome or SUCCESS]


def require_judges(services: Services, selection: Selection = EVERYTHING) -> None:
    if not services.raters.judges(selection.outcome):
        which = " for this outcome" if selection.outcome else ""
        empty(f"There is no judge{which} yet. Run one, or import a column of verdicts.", "judge", "Judge the responses")


def require_labels(services: Services) -> None:
    if not services.raters.references():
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
    return " ".join(map(literal, sentences))


def text(label: str, value: str | None, phrases: Sequence[str] = ()) -> None:
    """A titled block of a model's or user's text, in full and literally, with any phrases marked."""
    if value:
        st.caption(label)
        with st.container(border=True, height=320 if len(value) > 1500 else "content"):
            if phrases:
                st.html(f'<div class="marked">{_marked(value, phrases)}</div>')
            else:
                st.text(value, width="stretch")


def _marked(value: str, phrases: Sequence[str]) -> str:
    found = "|".join(r"[\W_]*".join(words) for phrase in phrases if (words := re.findall(r"[^\W_]+", phrase)))
    parts = re.split(rf"(?i)(?<![a-z0-9])({found or '(?!)'})(?![a-z0-9])", value)
    return "".join(f"<mark>{escape(part)}</mark>" if place % 2 else escape(part) for place, part in enumerate(parts))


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


def download(frame: Callable[[], pd.DataFrame], name: str, label: str = "CSV", whose: str = "") -> None:
    stem = re.sub(r"\W+", "-", f"{name} {whose}").strip("-")[:100] if whose else name
    st.download_button(
        label,
        lambda: rows.as_csv(frame()),
        f"{stem}.csv",
        "text/csv",
        key=f"download-{name}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


@contextmanager
def errors_shown(box: Callable[[str], object] = st.error) -> Iterator[None]:
    """Show a user's mistake in place, and go on with the page."""
    try:
        yield
    except IrisauditError as error:
        box(message(error))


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
        name = visit.services.sign_in.name_of(visit.user.name) if visit.user.name else "you"
        notes([visit.services.study.path.name, f"Signed in: {name} ({visit.user.role})"])
        run = st.session_state["run"] = st.session_state.get("run", 0) + 1
        script = Path(__file__).with_name("buttons.js").read_text(encoding="utf-8")
        st.html(
            f'<form method="post" action="/api/sign-out" data-run="{run}"><button class="sign-out">Sign out</button>'
            f"</form><script>if (!window.irisauditButtons) {{ window.irisauditButtons = true; {script} }}</script>",
            unsafe_allow_javascript=True,
        )


def scroll_to(selector: str) -> None:
    # Streamlit runs a script again only if its text has changed.
    script = f'document.querySelector("{selector}")?.scrollIntoView({{behavior: "smooth"}}) // {time.time()}'
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
