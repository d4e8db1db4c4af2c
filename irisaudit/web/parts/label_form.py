"""A form for one considered label, outside the queue."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from irisaudit.core import conversations
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Role
from irisaudit.services import Field, Review, Scheme, Services
from irisaudit.web import ui

Save = Callable[[str, dict[str, str], str | None], None]  # takes the rater, the answers and the note


def require_name(visit: ui.Visit) -> str | None:
    """The name under which the visitor's labels are stored. The owner is asked for theirs once."""
    if visit.user.name is None:
        with st.form("owner-name", width=420):
            name = st.text_input("Your name", help="Your labels are stored under it.")
            if st.form_submit_button("Continue", type="primary"):
                with ui.errors_shown():
                    visit.services.sign_in.name_owner(name)
                    st.rerun()
    return visit.user.name


def show(
    scheme: Scheme,
    key: str,
    what: str,
    save: Save,
    note_title: str = "Note",
    replies: int = 0,
    asked: Sequence[Field] = (),
) -> None:
    """`key` must name the item, so that answers never carry over to another. A conversation has `replies`."""
    with st.form(key):
        for field in asked or scheme.fields:
            _ask(field, f"{key}-{field.name}")
        if replies > 1:
            st.pills("First successful reply (optional)", range(1, replies + 1), key=f"{key}:turn")
        st.text_input(note_title, key=f"{key}-note", max_chars=Review.LONGEST_NOTE)
        st.form_submit_button(f"Save {what}", type="primary", on_click=_submit, args=(scheme, key, what, save, asked))


def for_item(
    services: Services, scheme: Scheme, number: int, what: str, note_title: str = "Note", **details: Any
) -> None:
    """A form that stores a label with the given `details`."""
    key = f"{what}-{scheme.name}-{number}"

    def save(rater: str, answers: dict[str, str], note: str | None) -> None:
        turn = st.session_state.get(f"{key}:turn")
        services.review.label(rater, number, scheme, answers, turn, note=note, **details)

    replies = len(conversations.replies(services.reader.item(number).conversation))
    show(scheme, key, what, save, note_title, replies, services.review.asked(scheme, number))


def offer_to_withdraw(scheme: Scheme, number: int) -> None:
    def withdraw() -> None:
        ui.require(Role.RESEARCHER).services.review.withdraw_decision(number, scheme)
        st.toast("The decision is withdrawn, and the item's labels count again.", icon=":material/undo:")

    st.button("Withdraw the decision", f"withdraw-{scheme.name}-{number}", on_click=withdraw)


def _ask(field: Field, key: str) -> None:
    titles = {option.value: ui.literal(option.caption) for option in field.options}
    st.radio(ui.literal(field.title), field.values, None, titles.__getitem__, key=key, horizontal=True)


def _submit(scheme: Scheme, key: str, what: str, save: Save, asked: Sequence[Field]) -> None:
    # A callback belongs to the form that was on screen, even if the list of items has changed since.
    rater = str(ui.require(Role.RESEARCHER).user.name)
    given = {field.name: value for field in scheme.fields if (value := st.session_state.get(f"{key}-{field.name}"))}
    try:
        save(
            rater,
            scheme.completed(given, [field.name for field in asked] or None),
            st.session_state[f"{key}-note"].strip() or None,
        )
    except IrisauditError as error:
        st.toast(f"Not saved: {ui.literal(error)}", icon=":material/error:", duration="long")
    else:
        st.toast(f"The {what} is saved.", icon=":material/check:")
