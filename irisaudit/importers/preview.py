"""A first look at an upload, from which the app asks how to read its columns."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from irisaudit.core.reports import Report
from irisaudit.importers import formats
from irisaudit.importers.options import Options
from irisaudit.importers.reshape import chat, columns, nested, shaping, wide
from irisaudit.importers.table import Table, as_text

ROWS = 5
LONGEST_CELL = 200


class Preview:
    """The first of the files, as it would be read without options."""

    fields = (*columns.USUAL_NAMES, "messages", "conversation", "error")

    def __init__(self, paths: Sequence[Path], encoding: str | None = None) -> None:
        self.table = table = formats.open_tables(paths, Options(encoding=encoding))[0]
        self.report = Report(
            [f"The first rows of {table.file.name}, read as {table.format}.", *table.file.notes],
            [f"In {table.file.name}, {one}" for one in table.file.warnings],
        )
        self.rows = _first_rows(table, {name: p for p, name in enumerate(table.columns) if name != columns.TURNS})
        with_messages, self.defaults = chat.with_messages(table, shaping.settled(table, Options()))
        places = columns.map_fields(with_messages, self.defaults)
        self.columns_found = {field: with_messages.columns[p] for field, p in places.items() if field != "conversation"}
        # What a field can be read from.
        self.choices = [
            *(name for name in with_messages.columns if name != columns.TURNS),
            *wide.likely_patterns(table), *nested.paths_in(table), "path.name",
        ]  # fmt: skip

    def as_read(self, keywords: Mapping[str, Any]) -> pd.DataFrame:
        """The first rows' fields and ratings under these options."""
        table, options = shaping.shaped(self.table, Options.of(keywords))
        places: dict[str, int | None] = {**columns.map_fields(table, options)}
        places |= {
            name: table.find(name) for name in [*options.rater_columns, *(["label"] if "rater" in places else [])]
        }
        frame = _first_rows(table, {name: place for name, place in places.items() if place is not None})
        return (
            frame.drop(columns="conversation") if "conversation" in frame and not frame["conversation"].any() else frame
        )


def _first_rows(table: Table, places: Mapping[str, int]) -> pd.DataFrame:
    first = itertools.islice(table.rows(), ROWS)
    cells = [[(as_text(row[place]) or "")[:LONGEST_CELL] for place in places.values()] for _, row in first]
    return pd.DataFrame(cells, columns=list(places))
