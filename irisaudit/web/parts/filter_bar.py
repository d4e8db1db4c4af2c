"""The one row of controls that chooses the items, groups and reference for every page.

Its choices live in the visit, so that they last across pages, and in the address, so that they last across a refresh.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import streamlit as st

from irisaudit.core.errors import IrisauditError
from irisaudit.core.selection import About, Condition, Selection
from irisaudit.served import ServedStudy
from irisaudit.web import ui

EVERY_CONTROL = ("by", "reference", "about", "unblind")
MOST_OPTIONS = 2000
_PARAMETERS = ("where", "by", "reference", "scheme", "about", "unblind")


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
    study: ServedStudy,
    controls: Collection[str] = EVERY_CONTROL,
    about: About = About.BEHAVIORS,
    *,
    by_labels: bool = False,
) -> Selection:
    """The filter, and those of the other controls that apply to this page. `by_labels` offers the labels' fields."""
    selection = Selection(about=about)
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            with st.popover("Filter", icon=":material/filter_list:"):
                _edit_filter(study)
            if "reference" in controls or "scheme" in controls:
                selection = _choose_reference(study, selection, only_scheme="scheme" in controls)
            if "by" in controls:
                selection = replace(selection, by=_choose_groups(study, selection, by_labels))
            if "about" in controls:
                selection = replace(selection, about=_choose_about(about))
            if "unblind" in controls and selection.scheme:
                selection = replace(selection, include_unblind=_choose_unblind())
        _show_conditions()
    try:
        selection = replace(selection, where=Selection.parse(_choices()["where"]).where)
        study.size(selection)
    except IrisauditError as error:  # the conditions are on screen, so the user can remove the one at fault
        st.error(ui.message(error))
        st.stop()
    return selection


def _edit_filter(study: ServedStudy) -> None:
    field = st.selectbox("Field", study.fields(), key="filter-field", width=360)
    if field is None:
        return
    for label, excludes in (("Only these", False), ("Leave out", True)):
        start, key = str(Condition(field, "", excludes)), f"filter-{label}-{field}"

        def save(start: str = start, key: str = key) -> None:
            others = [text for text in _choices()["where"] if not text.startswith(start)]
            _choices()["where"] = others + [start + value for value in st.session_state[key]]

        chosen = [text.removeprefix(start) for text in _choices()["where"] if text.startswith(start)]
        st.session_state[key], values = chosen, study.values(field)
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


def _choose_reference(study: ServedStudy, selection: Selection, only_scheme: bool) -> Selection:
    offers = {(offer.reference, offer.scheme): offer.title for offer in study.references()}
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


def _choose_groups(study: ServedStudy, selection: Selection, by_labels: bool) -> tuple[str, ...]:
    of_labels = [field.name for field in study.reference_scheme(selection).fields] if by_labels else []
    fields = list(dict.fromkeys([*study.fields(), *of_labels]))
    st.session_state["filter-by"] = [field for field in dict.fromkeys(_choices()["by"]) if field in fields]
    chosen = st.multiselect(
        "Group by",
        fields,
        format_func=lambda field: f"{field} (the reference's label)" if field in of_labels else field,
        key="filter-by",
        on_change=lambda: _set("by", st.session_state["filter-by"]),
        placeholder="No groups",
        help="Choose two fields to cross them, such as attack and target.",
        select_all=False,
    )
    return tuple(chosen)


def _choose_about(usual: About) -> About:
    st.session_state["filter-about"] = next((about for about in About if about in _choices()["about"]), usual)
    chosen = st.selectbox(
        "Intervals are about",
        list(About),
        format_func=lambda about: about.words,
        key="filter-about",
        on_change=lambda: _set("about", [st.session_state["filter-about"].value]),
        help="Responses to one behaviour are alike. For claims beyond these behaviours, they are resampled together.",
        width=190,
    )
    return chosen or usual


def _choose_unblind() -> bool:
    st.session_state["filter-unblind"] = bool(_choices()["unblind"])
    return st.checkbox(
        "Count unblind labels",
        key="filter-unblind",
        on_change=lambda: _set("unblind", ["yes"] if st.session_state["filter-unblind"] else []),
        help="Labels made with a verdict in view flatter the judge.",
    )
