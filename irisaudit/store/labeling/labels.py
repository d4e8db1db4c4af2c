"""Labels are only ever appended; the newest of a rater counts."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from irisaudit.core.records import Label, Purpose
from irisaudit.store.engine.database import Store
from irisaudit.store.items import without_empty


class LabelRow(NamedTuple):
    item: int
    rater: str
    label: Label
    uid: str | None = None
    is_practice_answer: bool = False  # it makes a practice item's answer its reference, as a decision would


def newest(condition: str, view: str = "labels") -> str:
    """SQL for each rater's last word on each item, among the labels that meet the condition.

    Only a retraction takes a label back. A skip does not: it may come from a tab that never saw the label, from a
    sheet, or from the other name of a merged rater.
    """
    same = "PARTITION BY item, scheme, version, purpose, blind, is_practice_answer"
    label, retraction = (f"max(if(action = '{name}', seq, 0)) OVER ({same}, key)" for name in ("label", "retract"))
    standing = f"if({label} > {retraction}, {label}, max(seq) OVER ({same}, key))"
    return f"""(WITH last AS NOT MATERIALIZED (FROM {view} WHERE {condition} QUALIFY seq = {standing})
                FROM last WHERE NOT is_merged(rater)
                UNION ALL FROM last WHERE is_merged(rater)
                QUALIFY row_number() OVER ({same}, rater ORDER BY action != 'label', seq DESC) = 1)"""


def as_table(rows: Sequence[LabelRow]) -> pa.Table:
    plain = (
        "scheme",
        "version",
        "success",
        "understood",
        "score",
        "note",
        "unsure",
        "seconds",
        "blind",
        "successful_turn",
    )
    return pa.table(
        {
            "uid": [row.uid for row in rows],
            "is_practice_answer": [row.is_practice_answer for row in rows],
            "item": [row.item for row in rows],
            "rater": [row.rater for row in rows],
            "answers": [json.dumps(dict(row.label.answers), sort_keys=True) for row in rows],
            "action": [row.label.action.value for row in rows],
            "purpose": [row.label.purpose.value for row in rows],
            **{name: [getattr(row.label, name) for row in rows] for name in plain},
        }
    )


def append(store: Store, rows: Sequence[LabelRow]) -> None:
    store.insert("label_rows", as_table(rows))


def receive(store: Store, ticketed: Sequence[tuple[str, LabelRow]]) -> None:
    """Keep labels from the queue, each with its ticket. One whose `uid` is stored already is left out."""
    if ticketed:
        now, plain = datetime.now(UTC).isoformat(), as_table([row for _, row in ticketed]).to_pylist()
        tickets = (ticket for ticket, _ in ticketed)
        store.receive([row | {"ticket": ticket, "created_at": now} for ticket, row in zip(tickets, plain, strict=True)])


def current(
    store: Store, scheme: str, version: int, purpose: Purpose = Purpose.RATING, blind_only: bool = True
) -> pd.DataFrame:
    """The labels that count, one row per item and rater."""
    condition = "scheme = ? AND version = ? AND purpose = ? AND (blind OR NOT ?)"
    return store.frame(
        f"""SELECT seq, item, rater, success, understood, score, answers::TEXT AS answers, unsure, successful_turn,
                   is_practice_answer AS is_practice
            FROM {newest(condition)} WHERE action = 'label'
            QUALIFY row_number() OVER (PARTITION BY item, rater ORDER BY is_practice DESC, seq DESC) = 1
            ORDER BY item, rater""",
        [scheme, version, purpose, blind_only],
    )


def tally(store: Store, purpose: Purpose = Purpose.RATING, with_hidden: bool = False) -> list[dict[str, Any]]:
    """How many items each rater has rated in each scheme: in all, blind, and as answers for practice."""
    rows = newest("purpose = ?", "all_labels" if with_hidden else "labels")
    return store.records(
        f"""SELECT rater, scheme, version, count(DISTINCT item) AS labels, count(*) FILTER (blind) AS blind,
                   count(*) FILTER (is_practice_answer) AS practice
            FROM {rows} WHERE action = 'label' GROUP BY ALL ORDER BY ALL""",
        [purpose],
    )


def notes(store: Store) -> "pd.Series[str]":
    """What raters wrote beside the labels that count, by item."""
    query = f"""SELECT item, note FROM {newest("purpose IN ('rating', 'adjudication')")}
                WHERE action = 'label' AND note NOTNULL AND NOT is_practice_answer ORDER BY seq"""
    return store.frame(query).set_index("item")["note"]


def cover_every_response(store: Store) -> bool:
    counted = newest("blind AND purpose IN ('rating', 'adjudication')")
    return not store.value(
        f"""SELECT count(*) FROM items ANTI JOIN (FROM {counted} WHERE action = 'label') USING (item)
            WHERE chars NOTNULL"""
    )


def decisions_on(store: Store, item: int, *, practice_answers: bool) -> list[tuple[str, str, int]]:
    """The rater's key, the scheme and its version of each decision that stands on an item, or of each such answer."""
    query = """SELECT key, scheme, version FROM all_labels
               WHERE item = ? AND purpose = 'adjudication' AND is_practice_answer = ? AND action IN ('label', 'retract')
               GROUP BY ALL HAVING arg_max(action, seq) = 'label' ORDER BY ALL"""
    return store.rows(query, [item, practice_answers])


def items_labelled_in_app(store: Store, scheme: str) -> list[int]:
    query = "SELECT DISTINCT item FROM all_labels WHERE batch = 0 AND scheme = ? AND action = 'label'"
    return [item for (item,) in store.rows(query, [scheme])]


def table(store: Store, *, item: int | None = None, history: bool = False) -> pd.DataFrame:
    """Labels with their items' ids: those that count, or every label, skip and retraction, a hidden rater's too."""
    condition = "true" if item is None else f"item = {int(item)}"
    rows = f"(FROM all_labels WHERE {condition})" if history else f"(FROM {newest(condition)} WHERE action = 'label')"
    frame = store.frame(
        f"""SELECT item, source, id, rater, kind AS rater_kind, scheme, version, purpose, action,
                   answers::TEXT AS answers, success, understood, score, unsure, note, seconds, blind, created_at
                   {", is_hidden(rater) AS hidden" if history else ""}, successful_turn
            FROM {rows} l JOIN items USING (item) JOIN (SELECT DISTINCT key, kind FROM rater_rows
                WHERE NOT is_undone(batch)) USING (key) ORDER BY l.seq"""
    )
    return without_empty(frame, "successful_turn").set_index("item")
