"""A first look at an upload, from which the app asks how to read its columns."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from irisaudit.importers import columns, formats
from irisaudit.importers.table import Options, as_text

ROWS = 5
LONGEST_CELL = 200


class Preview:
    """The first of the files, as it would be read without options."""

    fields = tuple(columns.USUAL_NAMES)

    def __init__(self, paths: Sequence[Path]) -> None:
        self.table = table = formats.open_tables(paths, Options())[0]
        first = itertools.islice(table.rows(), ROWS)
        cells = [[(as_text(cell) or "")[:LONGEST_CELL] for cell in row] for _, row in first]
        self.rows = pd.DataFrame(cells, columns=table.columns)
        self.defaults = formats.settled(table, Options())

    @property
    def columns_found(self) -> dict[str, str]:
        """The column that each field would be read from."""
        places = columns.map_fields(self.table, self.defaults)
        return {field: self.table.columns[place] for field, place in places.items()}
