"""Stating and withdrawing a claim. Only pages that have checked the role call these."""

from typing import Any

import streamlit as st

from irisaudit.core.advice import Option
from irisaudit.report.section import Section
from irisaudit.services import Services
from irisaudit.web import ui
from irisaudit.web.parts import filter_bar, mend_views

_KINDS = (Option.BELOW, Option.ABOVE, Option.LOWER)


def state(services: Services) -> None:
    given: dict[str, Any] = filter_bar.show(services, ["outcome"]).keywords(["where", "outcome"])
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kind = st.selectbox("The rate", _KINDS, format_func=lambda one: one.label.lower(), width=200)
        if kind is Option.LOWER:
            field = st.selectbox("Groups by", services.contents.fields(), width=200)
            values = services.contents.values(field)[: filter_bar.MOST_OPTIONS]
            for place, side in enumerate((Option.LOWER, Option.THAN)):
                given[side.keyword] = (
                    f"{field}={st.selectbox(side.label, values, min(place, len(values) - 1), width=200)}"
                )
        else:
            given[kind.keyword] = round(st.number_input("Bound, %", 0.01, 99.0, 5.0, 1.0, "%g", width=200) / 100, 10)
        given["n"] = st.number_input("Most items to label", 20, value=1000, step=100, width=200)
    with ui.errors_shown(st.info):
        ui.notes(ui.carry_out(services, lambda study: study.claim(plan=True, **given)).lines)
        if st.button("State the claim", type="primary"):
            mend_views.mend(services, lambda study: study.claim(**given))


def offer_to_withdraw(services: Services, section: Section) -> None:
    numbers = [int(str(row.group["claim"])) for row in section.rows if "withdrawn" not in str(row.group["state"])]
    if numbers:
        with st.expander("Withdraw a claim"):
            st.caption("Its labels stay, and the export still lists it.")
            number = st.selectbox("Claim", numbers, None, placeholder="Choose one", width=200)
            if st.button("Withdraw it", disabled=number is None):
                mend_views.mend(services, lambda study: study.claim(withdraw=number))
