"""Asking a question from a page. Its controls come from its options, so this knows no analysis."""

from collections.abc import Collection, Mapping
from typing import Any

import streamlit as st

from irisaudit.analyses import registry
from irisaudit.core.parameters import REQUIRED, Form, Parameter
from irisaudit.core.selection import Selection
from irisaudit.report.section import Section
from irisaudit.services import Services
from irisaudit.web import sections, ui
from irisaudit.web.parts import filter_bar


def page(name: str) -> None:
    """The page of a question that has no file of its own."""
    services = ui.analysis_page(name).services
    if not services.contents.counts()["items"]:
        ui.empty("There is nothing to ask about yet.", "import", "Import responses")
    chosen = select(services, name)
    with ui.errors_shown(st.info):
        sections.show(ask(services, name, chosen, **controls(services, name, chosen)))


def select(services: Services, name: str, *, by_labels: bool = False) -> Selection:
    """The filter bar, with the controls that matter to this question."""
    question = registry.question(name)
    return filter_bar.show(services, question.selects, question.about, by_labels=by_labels)


def keywords(name: str, selection: Selection) -> dict[str, Any]:
    return selection.keywords(registry.question(name).selects)


def ask(services: Services, name: str, selection: Selection, /, **options: Any) -> Section:
    return services.study.ask(name, **keywords(name, selection), **options)


def chosen_for(name: str) -> dict[str, Any]:
    """The options as this visitor last set them, on whichever page."""
    chosen: dict[str, Any] = st.session_state.setdefault("options", {}).setdefault(name, {})
    return chosen


def controls(
    services: Services, name: str, selection: Selection, only: Collection[str] | None = None, /, **given: Any
) -> dict[str, Any]:
    """A control for each option that is not `given`, or for `only` some. Returns all their values."""
    values, earlier = dict(given), chosen_for(name)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for option in registry.question(name).options():
            if option.name not in given and (only is None or option.name in only):
                offered = services.contents.offers(name, selection, option.name, values)
                if offered is None and option.choices:
                    offered = {choice: choice for choice in option.choices}
                start = earlier.get(option.name, None if option.default is REQUIRED else option.default)
                value = _control(f"option-{name}-{option.name}", option, offered, start)
                values[option.name] = earlier[option.name] = value
    return values


def _control(key: str, option: Parameter, offered: Mapping[Any, str] | None, start: Any) -> Any:
    label, state = option.label or option.name.replace("_", " ").capitalize(), st.session_state
    shared: dict[str, Any] = {"key": key, "help": option.help}
    value = state.get(key, start)
    if option.form is Form.NAMES:
        state[key] = [one for one in value or () if offered is None or one in offered]
        known = state[key] if offered is None else list(offered)
        return tuple(st.multiselect(label, known, placeholder="All", accept_new_options=offered is None, **shared))
    if offered is not None:
        # Streamlit takes None for no choice, so the empty text stands in for it.
        titles = {"" if one is None else one: title for one, title in offered.items()}
        if not titles:
            return None if option.default is REQUIRED else option.default
        state[key] = value if value in titles else next(iter(titles))
        chosen = st.selectbox(label, list(titles), format_func=titles.__getitem__, **shared)
        return None if chosen == "" else chosen
    state[key] = value
    if option.form is Form.SWITCH:
        return st.checkbox(label, **shared)
    if option.form in (Form.WHOLE, Form.NUMBER):
        number = st.number_input(label, value=None, step=1 if option.form is Form.WHOLE else 0.05, width=200, **shared)
        return option.default if number is None else number
    return (st.text_input(label, value=None, **shared) or "").strip() or option.default
