"""The tabs of the team page."""

import time

import pandas as pd
import streamlit as st

from irisaudit.records import Role
from irisaudit.served import ServedStudy
from irisaudit.web import ui
from irisaudit.web.parts import item, label_form


def show_progress(study: ServedStudy) -> None:
    for part in study.coverage():
        text = f"{part['purpose'].capitalize()}: {part['complete']:,} of {part['items']:,} items have their labels"
        st.progress(part["complete"] / part["items"], text)
    team = study.team(int(time.time() // 600))  # the count of the last 24 hours changes with the time alone
    if team.empty:
        st.info("Nobody has labelled or been invited yet.")
        return
    shares = {name: st.column_config.NumberColumn(format="percent") for name in ("gold accuracy", "gold, all fields")}
    ui.table(team, "progress", column_config=shares | {"median seconds": st.column_config.NumberColumn(format="%.1f")})
    st.caption("Gold accuracy: hidden checks with the right success. Skips and opt-outs count as non-response.")


def manage_people(visit: ui.Visit) -> None:
    with st.form("invite", clear_on_submit=True), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name")
        role = st.selectbox("Role", [Role.ANNOTATOR, Role.RESEARCHER])
        invited = st.form_submit_button("Create link", type="primary")
    st.caption("An annotator sees only their own queue. A researcher sees everything, but cannot run a judge.")
    if invited:
        with ui.errors_shown():
            address = visit.site.public_url or st.context.headers.get("Origin") or visit.site.local_url
            link = visit.study.invite(name, role="researcher" if role == Role.RESEARCHER else "annotator", url=address)
            st.success(f"Send this link to {ui.literal(name)}. It is shown only now, and replaces any earlier one.")
            st.code(link, language=None)
    for account in visit.study.invited():
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.text(f"{account['name']} ({account['role'] if account['active'] else 'revoked'})", width="stretch")
            if account["active"] and st.button("Revoke", key=f"revoke-{account['name']}"):
                visit.study.revoke(account["name"])
                st.rerun()


def manage_queue(study: ServedStudy) -> None:
    now = study.rules()
    with st.form("policy"):
        with st.container(horizontal=True):
            raters = st.number_input("Raters per item", 1, value=now.raters_per_item, placeholder="everyone")
            share = st.number_input("Share that gets more (%)", 0.0, 100.0, now.overlap_share * 100, 5.0, "%g")
            overlap = st.number_input("Raters for that share", 2, value=now.overlap_raters)
            held = st.number_input("Reservations last (minutes)", 0.01, value=now.reservation_minutes, format="%g")
        with st.container(horizontal=True):
            checks = st.number_input("One hidden check in", 2, value=now.check_every)
            pause = st.number_input(
                "Suggest a break after (minutes)", 0.01, value=now.break_minutes, format="%g", placeholder="never"
            )
            cap = st.number_input("Most labels in 24 hours", 1, value=now.daily_cap, placeholder="no cap")
        if st.form_submit_button("Save", type="primary"):
            study.configure(
                raters_per_item=raters, overlap_share=share / 100, overlap_raters=overlap,
                reservation_minutes=held, check_every=checks, break_minutes=pause, daily_cap=cap,
            )  # fmt: skip
            st.success("Saved.")


def manage_scheme(study: ServedStudy) -> None:
    known, rules = study.available_schemes(), study.refusal_rules()
    with st.form("scheme"):
        position = list(known).index(study.active_scheme().name)
        name = st.selectbox("Annotators label in", list(known), position, lambda name: f"{name}: {known[name].title}")
        own = st.file_uploader("Or in your own scheme (docs/labelling.md)", type="toml", max_upload_size=1)
        position = list(rules).index(study.generic_refusal())
        rule = st.radio("Generic refusals, in the scheme iris", list(rules), position, rules.__getitem__)
        if st.form_submit_button("Save", type="primary"):
            with ui.errors_shown():
                definition = own.getvalue().decode("utf-8-sig", "replace") if own else None
                scheme = study.set_scheme(own.name if own else name, definition, rule)
                st.success(f"Annotators now label in {ui.literal(scheme.name)}.")


def manage_gold(visit: ui.Visit) -> None:
    study, scheme = visit.study, visit.study.active_scheme()
    st.caption(
        "Practice items come first, each followed by your answer and explanation. Hidden checks look like any item."
    )
    gold = study.gold(scheme.name, scheme.version)
    if gold:
        uses = {number: "practice" if one["practice"] else "hidden check" for number, one in gold.items()}
        answers = {number: scheme.describe(one["answers"]) for number, one in gold.items()}
        chosen = item.choose(study, pd.DataFrame({"use": uses, "gold label": answers}), "gold", "gold")
        if chosen is not None and st.button("Remove the selected gold item", key=f"remove-{chosen}"):
            study.remove_gold(chosen)
            st.rerun()
    search = st.text_input("Find an item to add, by its id or text").strip()
    if not search or label_form.require_name(visit) is None:
        return
    found = pd.DataFrame(index=study.containing(search))
    if (number := item.choose(study, found, "found", "gold-search")) is None:
        return
    left, right = st.columns(2, gap="medium")
    with left:
        item.show_text(study, number, blind=True)
    with right:
        practice = st.radio("Use", ["Practice", "Hidden check"], horizontal=True) == "Practice"

        def save(lead: str, answers: dict[str, str], explanation: str | None) -> None:
            study.set_gold(lead, number, answers, explanation or "", practice)

        label_form.show(scheme, f"gold-{number}", "gold item", save, "Explanation")
