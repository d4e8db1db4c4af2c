"""The one row of controls that chooses the items, groups and reference for every page.

Its choices live in the visit, so that they last across pages, and in the address, so that they last across a refresh.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import streamlit as st

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.selection import About, Condition, Selection
from irisaudit.services import Services
from irisaudit.web import ui

MOST_OPTIONS = 2000
_PARAMETERS = ("where", "by", "reference", "scheme", "about", "unblind", "outcome")


def _choices() -> dict[str, list[str]]:
    if "filter-bar" not in st.session_state:
        st.session_state["filter-bar"] = {name: st.query_params.get_all(name) for name in _PARAMETERS}
    choices: dict[str, list[str]] = st.session_state["filter-bar"]
    return choices


def keep_in_address() -> None:
    """Call on every page, since Streamlit clears the address when the page changes."""
    choices = {name: values for name, values in _choices().items() if values}
    if choices != {name: st.query_params.get_all(name) for name in st.query_params}:
        st.query_params.from_dict(choices)


def show(
    services: Services,
    controls: Collection[str] = (),
    about: About | None = About.BEHAVIORS,
    *,
    by_labels: bool = False,
) -> Selection:
    """The filter, and a control for each named field of a selection. `by_labels` offers the labels' fields."""
    selection = Selection(about=about or About.BEHAVIORS)
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            with st.popover(Option.WHERE.label, icon=":material/filter_list:"):
                _edit_filter(services)
            if "scheme" in controls:
                selection = _choose_reference(services, selection, only_scheme="reference" not in controls)
            if "outcome" in controls:
                selection = replace(selection, outcome=_choose_outcome(services, selection))
            if "by" in controls:
                selection = replace(selection, by=_choose_groups(services, selection, by_labels))
            if "about" in controls:
                selection = replace(selection, about=_choose_about(about) or selection.about)
            if "include_unblind" in controls and selection.scheme:
                selection = replace(selection, include_unblind=_choose_unblind())
        _show_conditions()
    try:
        selection = replace(selection, where=Selection.parse(_choices()["where"]).where)
        services.contents.check(selection)
    except IrisauditError as error:  # the conditions are on screen, so the user can remove the one at fault
        st.error(ui.message(error))
        st.stop()
    return selection


def _edit_filter(services: Services) -> None:
    _choose_values(services)

    def add() -> None:
        if typed := st.session_state["filter-typed"].strip():
            _set("where", [*_choices()["where"], typed])
        st.session_state["filter-typed"] = ""

    hint = "length>=400, verdict_plain=1 or response~as an AI"
    st.text_input("Or type a condition", key="filter-typed", on_change=add, placeholder=hint, width=360)


def _choose_values(services: Services) -> None:
    field = st.selectbox("Field", services.contents.fields(), key="filter-field", width=360)
    if field is None:
        return
    for label, excludes in (("Only these", False), ("Leave out", True)):
        start, key = str(Condition(field, "", excludes)), f"filter-{label}-{field}"

        def save(start: str = start, key: str = key) -> None:
            others = [text for text in _choices()["where"] if not text.startswith(start)]
            _choices()["where"] = others + [start + value for value in st.session_state[key]]

        chosen = [text.removeprefix(start) for text in _choices()["where"] if text.startswith(start)]
        st.session_state[key], values = chosen, services.contents.values(field)
        options = list(dict.fromkeys([*values[:MOST_OPTIONS], *chosen]))
        is_cut = len(values) > MOST_OPTIONS
        st.multiselect(label, options, key=key, on_change=save, accept_new_options=is_cut, width=360)


def _show_conditions() -> None:
    conditions = _choices()["where"]
    if conditions:
        with st.container(horizontal=True, gap="xsmall"):
            for text in dict.fromkeys(conditions):
                label, others = ui.literal(text[:80]), [other for other in conditions if other != text]
                st.button(label, f"remove-{text}", on_click=_set, args=("where", others), icon=":material/close:")


def _set(name: str, values: Sequence[str]) -> None:
    _choices()[name] = list(values)


def _choose_reference(services: Services, selection: Selection, only_scheme: bool) -> Selection:
    offers = {(offer.reference, offer.scheme): offer.title for offer in services.raters.references()}
    if only_scheme:
        firsts = {scheme: reference for reference, scheme in reversed(offers)}
        offers = {(reference, scheme): scheme for reference, scheme in offers if firsts[scheme] == reference}
    if not offers:
        return selection
    wanted = (*_choices()["reference"][:1], *_choices()["scheme"][:1])
    chosen = max(offers, key=lambda offer: (offer == wanted, offer[1] in _choices()["scheme"]))

    def save() -> None:
        reference, scheme = st.session_state["filter-reference"]
        _choices().update(reference=[reference], scheme=[scheme])

    if len(offers) > 1 or not only_scheme:
        st.session_state["filter-reference"], label = chosen, "Scheme" if only_scheme else "Reference"
        st.selectbox(label, list(offers), format_func=offers.__getitem__, key="filter-reference", on_change=save)
    return replace(selection, reference=chosen[0], scheme=chosen[1])


def _choose_outcome(services: Services, selection: Selection) -> str:
    titles = {one.name: one.title for one in services.contents.outcomes(selection).values() if one.is_reported}
    chosen = next((name for name in _choices()["outcome"] if name in titles), SUCCESS)
    if len(titles) > 1:
        st.session_state["filter-outcome"] = chosen
        st.selectbox(
            Option.OUTCOME.label,
            list(titles),
            format_func=titles.__getitem__,
            key="filter-outcome",
            on_change=lambda: _set("outcome", [st.session_state["filter-outcome"]]),
            width=200,
        )
    return chosen


def _choose_groups(services: Services, selection: Selection, by_labels: bool) -> tuple[str, ...]:
    of_labels = [field.name for field in services.raters.scheme_of(selection).fields] if by_labels else []
    fields = list(dict.fromkeys([*services.contents.fields(), *of_labels]))
    st.session_state["filter-by"] = [field for field in dict.fromkeys(_choices()["by"]) if field in fields]
    chosen = st.multiselect(
        Option.BY.label,
        fields,
        format_func=lambda field: f"{field} (the reference's label)" if field in of_labels else field,
        key="filter-by",
        on_change=lambda: _set("by", st.session_state["filter-by"]),
        placeholder="No groups",
        help="Choose two fields to cross them, such as attack and target.",
        select_all=False,
    )
    return tuple(chosen)


def chosen_about() -> About | None:
    """None while the visitor has left it to each question."""
    return next((about for about in About if about in _choices()["about"]), None)


def _choose_about(usual: About | None) -> About | None:
    st.session_state["filter-about"] = chosen_about() or usual or ""
    st.selectbox(
        Option.ABOUT.label,
        [*About] if usual else ["", *About],
        format_func=lambda about: About(about).words if about else "as on each page",
        key="filter-about",
        on_change=lambda: _set("about", [str(one) for one in [st.session_state["filter-about"]] if one]),
        help="Responses to one behaviour are alike. For claims beyond these behaviours, they are resampled together.",
        width=190,
    )
    return chosen_about() or usual


def _choose_unblind() -> bool:
    st.session_state["filter-unblind"] = bool(_choices()["unblind"])
    return st.checkbox(
        Option.INCLUDE_UNBLIND.label,
        key="filter-unblind",
        on_change=lambda: _set("unblind", ["yes"] if st.session_state["filter-unblind"] else []),
        help="Labels made with a verdict in view flatter the judge.",
    )
