"""Sections and tables as lines for a terminal."""

from collections.abc import Iterator

import pandas as pd
from rich.cells import cell_len

from irisaudit.core.wording import printable
from irisaudit.report.section import Section


def of_section(answer: Section) -> Iterator[str]:
    """The finding, the notes and the tables. A note that following sections share is given once."""
    said: set[str] = set()
    for section in answer.in_turn:
        yield from ([""] if said else [])
        yield from ([f"{section.title}."] if section.finding and section.finding[0] in said else [])
        yield from (line for line in (*section.finding, *section.notes) if line not in said)
        said |= {*section.finding, *section.notes}
        yield from section.difference.splitlines()
        for table in section.tables:
            yield from ("", table.caption, *of_frame(table.shown.rename(columns=table.titles)), *table.notes)


def of_frame(frame: pd.DataFrame) -> list[str]:
    """Every cell in full: a number that is cut short to fit would be a wrong one."""
    rows = [list(frame.columns), *frame.astype(object).where(frame.notna(), "").to_numpy().tolist()]
    cells = [[f"{cell:.2f}" if isinstance(cell, float) else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    header, *lines = (
        "   ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    )
    return ["", header, "─" * (sum(widths) + 3 * (len(widths) - 1)), *lines, ""]
