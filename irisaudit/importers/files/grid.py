"""What CSV and spreadsheets share: finding the header, and rows that must fit it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from irisaudit.core.wording import counted
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options
from irisaudit.importers.reshape import columns
from irisaudit.importers.table import Row, Table

HEADER_SEARCH = 30  # rows


def find_header(rows: Sequence[Sequence[Any]], options: Options) -> tuple[tuple[int, int], int]:
    """The index of the likeliest header, after a rank that lets two ways of splitting be compared."""
    texts = [["" if cell is None else str(cell)[:200] for cell in row] for row in rows]
    widths = [sum(bool(cell.strip()) for cell in row) for row in texts]
    hits = [columns.recognised(row, options) for row in texts]
    if max(hits, default=0) >= 2:
        best = hits.index(max(hits))
        return (hits[best], widths[best]), best
    plausible = (i for i, row in enumerate(texts) if widths[i] >= 2 and not row[0].startswith("# "))
    first = next(plausible, next((i for i, width in enumerate(widths) if width), 0))
    return (hits[first], widths[first]) if texts else (0, 0), first


def table_of(file: InputFile, format: str, read: Callable[[], Iterator[Row]], options: Options, unit: str) -> Table:
    top = list(itertools.islice(read(), HEADER_SEARCH))
    if not any(_filled(cells) for _, cells in top):
        raise file.error("it is empty. It needs a header and a row per response.")
    _, index = find_header([cells for _, cells in top], options)
    number, header = top[index]
    if any(_filled(cells) for _, cells in top[:index]):
        file.note(f"Its header is in {unit} {number}; what stands above was left out.")
    names = [" ".join(str("" if cell is None else cell).split()) or f"column {i + 1}" for i, cell in enumerate(header)]
    width = len(names)
    named = max(i + 1 for i, cell in enumerate(header) if _filled([cell]))

    def rows() -> Iterator[Row]:
        for number, cells in itertools.islice(read(), index + 1, None):
            if not _filled(cells):
                continue
            if cells == header:
                file.note("Its header is repeated further down; the repeats were left out.")
                continue
            if len(cells) < named or (len(cells) > width and _filled(cells[width:])):
                raise file.error(
                    f"it has {counted(len(cells), 'cells')} where the header has {width}. Put quotes "
                    "around text that holds "
                    "the separator or a line break, and remove footers.",
                    f"{unit} {number}",
                )
            yield number, cells if len(cells) == width else [*cells, *[""] * width][:width]

    return Table(file, format, names, rows, unit)


def _filled(cells: Sequence[Any]) -> bool:
    for cell in cells:  # noqa: SIM110 (a generator would cost more than reading the row)
        if cell is not None and str(cell).strip():
            return True
    return False
