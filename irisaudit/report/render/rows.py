"""Result rows as JSON, data frames and CSV."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from irisaudit.core import spreadsheet
from irisaudit.core.records import ResultRow
from irisaudit.core.selection import NO_VALUE, Selection
from irisaudit.report import tables
from irisaudit.report.section import Section
from irisaudit.report.tables import ResultTable

_ESTIMATE = ("value", "low", "high", "n", "method", "note")


def _numbers(row: ResultRow) -> dict[str, Any]:
    found = row.estimate
    note = found.note and str(found.note)
    return {
        "value": found.value,
        "low": found.low,
        "high": found.high,
        "n": found.n,
        "method": found.method,
        "note": note,
    }


def as_json(section: Section, selection: Selection) -> str:
    rows = section.rows
    flat = [{"metric": row.metric, "rater": row.rater, "group": dict(row.group), **_numbers(row)} for row in rows]
    return json.dumps({"rows": flat, "where": list(map(str, selection.where))}, allow_nan=False)


def as_frame(rows: Sequence[ResultRow]) -> pd.DataFrame:
    """A row per number. Each group key is a column, empty where the number is for all its values."""
    keys = list(dict.fromkeys(key for row in rows for key in row.group))
    names = dict(zip(keys, tables.headers(keys, ("metric", "rater", *_ESTIMATE)), strict=True))
    flat = [
        {"metric": row.metric, "rater": row.rater, **_numbers(row)}
        | {names[key]: NO_VALUE if value is None else value for key, value in row.group.items()}
        for row in rows
    ]
    frame = pd.DataFrame(flat, columns=["metric", "rater", *names.values(), *_ESTIMATE])
    return frame.astype(dict.fromkeys(("value", "low", "high"), "float64"))


def unrounded(table: ResultTable) -> pd.DataFrame | None:
    """The numbers behind a table, if it has any."""
    if isinstance(table.numbers, pd.DataFrame):
        return table.numbers
    return as_frame(table.numbers) if table.numbers else None


def as_csv(frame: pd.DataFrame, guard: Callable[[str], str] = spreadsheet.guard) -> bytes:
    """CSV that a spreadsheet opens as UTF-8, and in which no text runs as a formula."""
    safe = spreadsheet.guarded(frame, guard).rename(columns=lambda name: spreadsheet.guard(str(name)))
    return safe.to_csv(index=False, lineterminator="\n").encode("utf-8-sig")
