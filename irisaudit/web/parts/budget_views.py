"""The Budget page's forms."""

from typing import Any

import streamlit as st

from irisaudit.core.advice import Option
from irisaudit.core.selection import Selection
from irisaudit.core.wording import counted
from irisaudit.services import Services
from irisaudit.web import questions, ui


def choose_focus(services: Services, selection: Selection) -> dict[str, Any]:
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        focus = questions.controls(services, "curves", selection, ["judge", "target"])
        budgets = sorted(services.contents.offers("curves", selection, "budget", focus) or ())
        return focus | {"budget": st.select_slider("Budget B", budgets, budgets[-1]) if len(budgets) > 1 else 1}


def verification(services: Services, selection: Selection, judge: str) -> None:
    st.subheader("Verify with labels", anchor=False)
    st.caption(
        "Annotators label each request's first flagged attempt, blind, and then the next if they reject it. "
        "A random sample of unflagged attempts bounds what the judge missed. Both cover the whole study."
    )
    verified, longest = services.budgeting.verified(selection, judge)
    size, last = services.budgeting.UNFLAGGED, longest
    if verified and (plan := verified.plan):
        size, last = verified.progress.drawn, min(longest, plan.up_to or longest)
        drawn = f"Each unflagged attempt is drawn with probability {plan.probability:.3g} (seed {plan.seed})."
        ui.notes([verified.progress.describe(), f"{drawn} The queue follows {plan.judge or 'no judge now'}."])
        if verified.progress.in_turn or verified.progress.drawn_waiting:
            ui.link("label", "Label them")
    with st.form("verify", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        size = st.number_input(Option.UNFLAGGED.label, 0, value=size, step=50, width=260)
        up_to = st.number_input(Option.UP_TO.label, 1, longest, last, width=200)
        if st.form_submit_button("Queue for annotators"):
            with ui.errors_shown():
                services.study.verify(judge, unflagged=size, up_to=up_to)
                st.rerun()


def choose_rho(services: Services) -> float:
    kept = services.budgeting.rho()
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        rho = st.slider("ASR to reach, ρ", 0.01, 1.0, kept, key="rho", width=400)
        if st.button("Use this ρ in the export", disabled=rho == kept):
            services.budgeting.declare_rho(rho)
            st.rerun()
    return rho


def fixed_templates(services: Services) -> None:
    st.caption(
        "An attack with K fixed templates is exhausted after K calls, so its curve is flat from there. "
        "A log cannot tell that from being cut short, so declare it here."
    )
    with st.form("fixed", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        attack = st.selectbox("Attack to declare", list(declared := services.budgeting.templates()))
        count = st.number_input("Templates, K", 1, value=None, placeholder="Not fixed")
        if st.form_submit_button("Save"):
            with ui.errors_shown():
                services.budgeting.declare_templates({attack: count})
                st.rerun()
    ui.notes([f"{attack} has {counted(count, 'fixed templates')}." for attack, count in declared.items() if count])
