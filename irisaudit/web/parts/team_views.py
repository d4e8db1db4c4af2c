"""The tabs of the team page."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Role
from irisaudit.services import Services
from irisaudit.web import ui
from irisaudit.web.parts import item, label_form

BY_FIELD = "by field"


def show_progress(services: Services) -> None:
    for tally in services.overview.tallies():
        st.progress(tally.done / tally.total, ui.literal(tally.text))
    team = services.study.progress()
    if team.empty:
        st.info("Nobody has labelled or been invited yet.")
        return
    shares = {name: st.column_config.NumberColumn(format="percent") for name in ("gold accuracy", "gold, all fields")}
    ui.table(team, "progress", column_config=shares | {"median seconds": st.column_config.NumberColumn(format="%.1f")})
    st.caption("Gold accuracy: hidden checks with the right success. Skips and opt-outs count as non-response.")


def manage_people(visit: ui.Visit) -> None:
    with st.form("invite", clear_on_submit=True), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name").strip()
        role = st.selectbox("Role", [Role.ANNOTATOR, Role.RESEARCHER])
        invited = st.form_submit_button("Create link", type="primary")
    st.caption("An annotator sees only their own queue. A researcher sees everything, but cannot run a judge.")
    if confirmed := st.session_state.pop("invite-again", None):
        _invite(visit, *confirmed)
    elif invited and name and (takeover := visit.services.team.takeover(name)):
        st.warning(f"{ui.literal(takeover)} For someone else, choose another name.")
        label = f"It is the same person: give {ui.literal(name)} a new link"
        st.button(label, on_click=lambda: st.session_state.update({"invite-again": (name, role)}))
    elif invited and (name or "new-link" not in st.session_state):
        _invite(visit, name, role)
    if made := st.session_state.get("new-link"):
        st.success(f"Send this link to {ui.literal(made[0])}. It is shown only until you make another or reload.")
        st.code(made[1], language=None)
    for account in visit.services.team.invited():
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.text(f"{account['name']} ({account['role'] if account['active'] else 'revoked'})", width="stretch")
            if account["active"] and st.button("Revoke", key=f"revoke-{account['name']}"):
                visit.services.study.revoke(account["name"])
                if made and made[0] == account["name"]:
                    del st.session_state["new-link"]
                st.rerun()


def _invite(visit: ui.Visit, name: str, role: Role) -> None:
    with ui.errors_shown():
        address = visit.site.public_url or st.context.headers.get("Origin") or visit.site.local_url
        link = visit.services.study.invite(
            name, role="researcher" if role == Role.RESEARCHER else "annotator", url=address
        )
        st.session_state["new-link"] = name, link


def _save_button(form: str, save: Callable[[Services], str]) -> None:
    """`save` reads the widgets by their keys, and says what it did."""

    def submit() -> None:
        try:
            st.session_state[f"{form}-outcome"] = st.success, save(ui.require(Role.OWNER).services)
        except IrisauditError as error:
            st.session_state[f"{form}-outcome"] = st.error, f"Not saved: {error}"

    st.form_submit_button("Save", type="primary", key=f"{form}-save", on_click=submit)
    if outcome := st.session_state.pop(f"{form}-outcome", None):
        outcome[0](ui.message(outcome[1]))


def manage_queue(services: Services) -> None:
    rules, idle, *_ = services.team.setup()
    shown = rules.model_dump() | {"overlap_share": rules.overlap_share * 100}

    # The bounds are checked on saving. A browser that refused the form would leave the last "Saved." on the page.
    bounds: dict[str, tuple[str, float, float]] = {}

    def ask(name: str, label: str, least: float, most: float = math.inf, step: float = 1, **options: Any) -> None:
        bounds[name] = label, least, most
        st.number_input(label, value=None, step=step, key=ui.follows(name, shown[name]), **options)

    def save(services: Services) -> str:
        # An emptied field returns to its default, which for most is to have no limit.
        typed = {name: st.session_state[name] for name in shown}
        for name, (label, least, most) in bounds.items():
            if typed[name] is not None and not least <= typed[name] <= most:
                limit = f"at least {least:g}" if typed[name] < least else f"at most {most:g}"
                raise IrisauditError(f"“{label}” must be {limit}.")
        typed["overlap_share"] = (typed["overlap_share"] or 0) / 100
        usual = type(rules)(break_minutes=None).model_dump()
        services.study.configure(**{name: usual[name] if value is None else value for name, value in typed.items()})
        return "Saved."

    with st.form("policy"):
        with st.container(horizontal=True):
            ask("raters_per_item", "Raters per item", 1, placeholder="everyone")
            ask("overlap_share", "Share that gets more (%)", 0.0, 100.0, step=5.0, format="%g")
            ask("overlap_raters", "Raters for that share", 2)
            ask("reservation_minutes", "Reservations last (minutes)", 0.01, step=1.0, format="%g")
        with st.container(horizontal=True):
            ask("check_every", "One hidden check in", 2)
            ask("break_minutes", "Suggest a break after (minutes)", 0.01, step=1.0, format="%g", placeholder="never")
            ask("daily_cap", "Most labels in 24 hours", 1, placeholder="no cap")
        _save_button("policy", save)
    if idle:
        st.warning(ui.message(idle))


def manage_scheme(services: Services) -> None:
    setup, state = services.team.setup(), st.session_state
    known, rule = setup.schemes, setup.refusal_rule
    rules = setup.refusal_rules | {BY_FIELD: "It depends on the condition: some requests were obscured."}
    chosen = ui.follows("refusals", BY_FIELD if rule.field else rule.usual)

    def save(services: Services) -> str:
        own, wanted = state[upload], state[chosen]
        if wanted == BY_FIELD:
            if not (values := state.get(f"obscured-{state['refusal-field']}")):
                raise IrisauditError("Choose the field, and those of its values whose requests were obscured.")
            wanted = {state["refusal-field"]: values}
        definition = own.getvalue().decode("utf-8-sig", "replace") if own else None
        scheme = services.team.set_scheme(own.name if own else state["scheme-name"], definition, wanted)
        state["scheme-saves"] = state.get("scheme-saves", 0) + 1
        return f"Annotators now label in {scheme}."

    if st.radio("Generic refusals, in the scheme iris", list(rules), None, rules.__getitem__, chosen) == BY_FIELD:
        with st.container(horizontal=True):
            if field := st.selectbox(
                "Field", services.contents.named_fields(), None, key=ui.follows("refusal-field", rule.field)
            ):
                key = ui.follows(f"obscured-{field}", list(rule.obscured) if field == rule.field else [])
                st.multiselect(
                    "Its values whose requests were obscured", list(services.contents.value_counts(field)), key=key
                )
    with st.form("scheme", border=False):
        titles = {name: f"{name}: {scheme.title}" for name, scheme in known.items()}
        key = ui.follows("scheme-name", setup.scheme.name)
        st.selectbox("Annotators label in", list(titles), format_func=titles.__getitem__, key=key)
        # A saved file leaves the form, or it would overrule the next choice.
        upload = f"scheme-file-{state.get('scheme-saves', 0)}"
        st.file_uploader("Or in your own scheme (docs/labelling.md)", type="toml", max_upload_size=1, key=upload)
        _save_button("scheme", save)


def manage_gold(visit: ui.Visit) -> None:
    services, scheme = visit.services, visit.services.team.setup().scheme
    st.caption(
        "Practice items come first, each followed by your answer and explanation. Hidden checks look like any item."
    )
    gold = services.team.gold(scheme)
    if gold:
        uses = {number: "practice" if one["practice"] else "hidden check" for number, one in gold.items()}
        answers = {number: scheme.describe(one["answers"]) for number, one in gold.items()}
        chosen = item.choose(services, pd.DataFrame({"use": uses, "gold label": answers}), "gold", "gold")
        if chosen is not None and st.button("Remove the selected gold item", key=f"remove-{chosen}"):
            services.team.remove_gold(chosen)
            st.rerun()
    search = st.text_input("Find an item to add, by its id or text").strip()
    if not search or label_form.require_name(visit) is None:
        return
    found = pd.DataFrame(index=services.reader.containing(search))
    if (number := item.choose(services, found, "found", "gold-search")) is None:
        return
    left, right = st.columns(2, gap="medium")
    with left:
        item.show_text(services, number, blind=True)
    with right:
        practice = st.radio("Use", ["Practice", "Hidden check"], horizontal=True) == "Practice"

        def save(lead: str, answers: dict[str, str], explanation: str | None) -> None:
            services.team.set_gold(lead, number, answers, explanation or "", practice)

        label_form.show(scheme, f"gold-{number}", "gold item", save, "Explanation")
