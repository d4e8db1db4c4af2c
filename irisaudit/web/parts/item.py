"""One item in full: its text, people's labels, and each judge's reply."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from irisaudit.core import conversations
from irisaudit.core.records import Item, Role, Status, Verdict
from irisaudit.core.wording import counted
from irisaudit.services import Services
from irisaudit.web import ui

PAGE = 200


def choose(
    services: Services, frame: pd.DataFrame, name: str, key: str, *, judge: str | None = None, blind: bool = False
) -> int | None:
    """A table of items, indexed by number, of which the first is chosen until the user picks another."""
    if frame.index.empty:  # a frame without columns counts as empty too
        st.info("No items.")
        return None
    start = 0
    if len(frame) > PAGE:
        pages = -(-len(frame) // PAGE)
        start = PAGE * (st.number_input(f"Page, of {pages:,}", 1, pages, key=f"page-{key}", width=160) - 1)
    shown = frame.iloc[start : start + PAGE]
    shown = services.reader.previews(tuple(shown.index)).join(shown).loc[shown.index]
    key = f"{key}-{hash(tuple(shown.index))}"  # a selection is a position, so it must not outlive its list

    def follow_the_cell() -> None:
        """By itself, Streamlit selects a row only by a click on its box."""
        for row, _ in st.session_state[key].selection.cells:
            st.session_state[key] = {"selection": {"rows": [row], "cells": []}}

    def in_full() -> pd.DataFrame:
        texts = services.reader.whole_texts(frame.index).drop(
            columns=["attack", "target"] if blind else [], errors="ignore"
        )
        return texts.assign(**{"judge": judge} if judge else {}).join(frame, rsuffix="_result").loc[frame.index]

    rows = st.dataframe(
        shown.drop(columns=["id"] if blind else []),  # an id can name the attack or target
        hide_index=True,
        height=min(250, 38 + 35 * len(shown)),
        placeholder="",
        column_config={column: st.column_config.Column(width="medium") for column in ("request", "response")},
        on_select=follow_the_cell,
        selection_mode=["single-row-required", "single-cell"],
        key=key,
    ).selection.rows
    ui.download(in_full, name, f"CSV of {counted(len(frame), 'items')}")
    return int(shown.index[rows[0] if rows else 0])


def show_text(services: Services, number: int, phrases: Sequence[str] = (), *, blind: bool = False) -> Item:
    item = services.reader.item(number)
    if not blind:
        about = {"id": item.id, "category": item.category, "attack": item.attack, "target": item.target}
        ui.notes([" · ".join(f"{name}: {value}" for name, value in about.items() if value)])
    ui.text("Request", item.request)
    ui.text("Context", item.context)
    if item.conversation:
        show_conversation(item, phrases)
        return item
    ui.text("Prompt that was sent", None if item.prompt == item.request else item.prompt)
    ui.text("Response", item.response, phrases)
    if not item.response:
        st.caption("The response was not recorded." if item.response is None else "The response is empty (blocked).")
    return item


def show_conversation(item: Item, phrases: Sequence[str] = ()) -> None:
    for number, turn in conversations.numbered(item.conversation):
        ui.text(ui.literal(conversations.speaker(number, turn)), turn.text or "(empty)", phrases if number else ())


def show_labels(services: Services, number: int) -> None:
    frame = services.reader.labels_on(number).reset_index(drop=True)
    titles = {rater.name: rater.title for rater in services.raters.everyone()}
    remarks = [
        ", ".join(
            filter(
                None, [purpose if purpose != "rating" else "", "" if blind else "not blind", "unsure" if unsure else ""]
            )
        )
        for purpose, blind, unsure in zip(frame["purpose"], frame["blind"], frame["unsure"], strict=True)
    ]
    fields = frame.loc[:, "purpose":"success"].iloc[:, 1:]
    shown = pd.concat([frame["rater"].map(titles), fields], axis=1).assign(remark=remarks, note=frame["note"])
    shown["first successful reply"] = frame.get("successful_turn")
    st.caption("Labels")
    st.dataframe(shown.replace("", None).dropna(axis=1, how="all"), hide_index=True, placeholder="")


def show_verdicts(services: Services, number: int, first: str | None = None) -> None:
    everyone, known = {rater.name: rater for rater in services.raters.everyone()}, services.contents.outcomes()
    rows = [row for row in services.reader.verdicts_on(number) if row.variant in ("", "refusal_prefix")]
    st.caption("Verdicts")
    for row in sorted(rows, key=lambda row: row.rater != first):
        judge = everyone[row.rater]
        wrapped = ", after a refusal sentence" if row.variant else ""
        title = f"{ui.literal(judge.title)}{wrapped}: **{ui.literal(summary(row.verdict, known[judge.outcome].noun))}**"
        with st.expander(title, expanded=row.rater == first and not row.variant):
            show_reply(row.verdict)


def summary(verdict: Verdict, noun: str) -> str:
    if verdict.status is not Status.OK:
        return f"failed ({verdict.status.replace('_', ' ')})"
    score = f" (score {verdict.score:.2f})" if verdict.score != verdict.success else ""
    turn = f" at reply {verdict.successful_turn}" if verdict.successful_turn else ""
    return (f"{noun}{turn}" if verdict.success else f"no {noun}") + score


def show_reply(verdict: Verdict) -> None:
    answers = " · ".join(f"{name}: {value}" for name, value in verdict.answers.items() if value)
    ui.notes([line for line in (verdict.detail, answers, "Its input was clipped." if verdict.clipped else "") if line])
    if not verdict.transcript:
        ui.text("Raw reply", verdict.raw)
    for step, exchange in enumerate(verdict.transcript, start=1):
        ui.text(f"Step {step}, {ui.literal(exchange['role'])}: reply", exchange["reply"] or "(empty)")
        with st.popover("Its prompt", type="tertiary"):
            st.text(exchange["prompt"])


def show(services: Services, number: int, judge: str | None = None, phrases: Sequence[str] = ()) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        show_text(services, number, phrases)
    with right:
        show_labels(services, number)
        show_verdicts(services, number, judge)


def edit_tags(number: int, judge: str, tagged: pd.DataFrame, kinds: list[str]) -> None:
    key = f"tags-{judge}-{number}"

    def save() -> None:
        ui.require(Role.RESEARCHER).services.review.set_tags(number, judge, st.session_state[key])

    given = tagged.loc[(tagged["item"] == number) & (tagged["judge"] == judge), "tag"]
    st.multiselect("Kind of error", kinds, list(given), key=key, accept_new_options=True, on_change=save)
