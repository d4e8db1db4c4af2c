"""CSV and TSV, with any of the usual separators."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from irisaudit.importers import limits
from irisaudit.importers.files import columnar, grid
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options
from irisaudit.importers.table import AlsoInBlocks, Row, Table

SEPARATORS = (",", "\t", ";", "|")
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


def read(file: InputFile, options: Options) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARS))
    separator = max(SEPARATORS, key=lambda candidate: _rank(file, candidate, options))
    first_line = next(file.lines(), "")
    # Saving with Windows line ends changes those inside cells too, and must not make them other text.
    line_end = first_line[len(first_line.rstrip("\r\n")) :]
    padded = separator == "," and first_line.count(", ") == first_line.count(",") > 0
    quoting: Any = csv.QUOTE_NONE if separator in "\t|" and _is_unquoted(file, separator) else csv.QUOTE_MINIMAL

    def rows() -> Iterator[Row]:
        lines = file.lines()
        if line_end.startswith("\r"):
            lines = (line.removesuffix(line_end) + "\n" if line.endswith(line_end) else line for line in lines)
        reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=padded, quoting=quoting)
        start = 1
        try:
            for cells in reader:
                yield start, cells
                start = reader.line_num + 1
        except csv.Error as error:
            problem = (
                f"a cell has over {limits.CELL_CHARS:,} characters, or a quote is never closed. Mend that cell."
                if "field limit" in str(error)
                else 'a quoted cell is not closed properly. Write a quote inside a cell as two ("").'
            )
            raise file.error(problem, f"line {start}") from None

    table = grid.table_of(file, "tsv" if separator == "\t" else "csv", rows, options, "line")
    top = [cells for _, cells in itertools.islice(rows(), grid.HEADER_SEARCH)]
    is_regular = not (padded or quoting == csv.QUOTE_NONE or line_end == "\r" or grid.find_header(top, options)[1])
    if not (is_regular and columnar.can_read(file)):
        return table
    blocks = partial(columnar.of_csv, file, separator, top[0], line_end == "\r\n")
    return replace(table, rows=AlsoInBlocks(table.rows, blocks))


def _is_unquoted(file: InputFile, separator: str) -> bool:
    """Whether every line is a whole row, and some cell opens a quote that it does not close."""
    width, has_stray = 0, False
    for line in file.lines():
        cells = line.rstrip("\r\n").split(separator)
        if line.strip() and (width or len(cells) > 1):  # a title above the header has no separator
            if len(cells) != (width := width or len(cells)):
                return False
            has_stray |= any(cell.startswith('"') and not _QUOTED.fullmatch(cell) for cell in cells)
    return has_stray


def _rank(file: InputFile, separator: str, options: Options) -> tuple[int, int]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        reader = csv.reader(io.StringIO(file.opening, newline=""), delimiter=separator)
        rows.extend(itertools.islice(reader, grid.HEADER_SEARCH))
    return grid.find_header(rows, options)[0]
