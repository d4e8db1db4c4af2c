"""An .xlsx workbook with one filled sheet."""

import io
import itertools
import re
import warnings
import zipfile
from bisect import bisect
from typing import Any, NamedTuple

from irisaudit.core.errors import IrisauditError, first_problem
from irisaudit.core.wording import some
from irisaudit.importers import limits
from irisaudit.importers.files import grid
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options, plain_name
from irisaudit.importers.table import Table

Rows = dict[int, list[Any]]  # the filled rows by number, each up to its last filled cell
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):([A-Z]{1,3})(\d{1,7})"')
_TOO_MANY_CELLS = f"a sheet spans over {limits.SHEET_CELLS:,} cells. Delete its unused columns, or save it as CSV."


class _Span(NamedTuple):
    name: str
    rows: list[int]
    columns: range


def open_archive(file: InputFile) -> zipfile.ZipFile:
    """A zip file whose members' declared sizes, beyond which nothing is unpacked, are within the limits."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(b"".join(file.blocks(limits.WHOLE_FILE_BYTES))))
    except zipfile.BadZipFile:
        raise file.error("it is damaged or cut short. Save or download it again.") from None
    most = limits.most_unpacked(file.size, limits.WHOLE_FILE_BYTES)
    if sum(member.file_size for member in archive.infolist()) > most:
        raise file.too_large(most)
    return archive


def read(file: InputFile, options: Options) -> Table:
    import openpyxl

    archive = open_archive(file)
    sheets, across = {}, {}
    try:
        # A program that writes a workbook takes any text that begins with = for a formula, and computes none.
        is_computed = b'fullCalcOnLoad="1"' not in archive.read("xl/workbook.xml")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            for sheet in openpyxl.load_workbook(archive.fp, read_only=True, data_only=is_computed).worksheets:
                if rows := _filled_rows(file, sheet, is_computed):
                    across[sheet.title] = _fill_merged(rows, archive.read(sheet._worksheet_path))
                    sheets[sheet.title] = rows
    except IrisauditError:
        raise
    except Exception as error:  # the reader raises many kinds on a damaged file
        raise file.error(f"it is no readable .xlsx workbook ({first_problem(error)}). Save it again.") from None
    headers = {name: grid.find_header([*rows.values()][: grid.HEADER_SEARCH], options) for name, rows in sheets.items()}
    with_data = [name for name, ((known_columns, _), _) in headers.items() if known_columns >= 2]
    if len(with_data or sheets) > 1:
        raise file.error(f"it has several sheets ({', '.join(with_data or sheets)}). Save each as a file of its own.")
    chosen = next(iter(with_data or sheets), "")
    if len(sheets) > 1:
        file.note(f"Only the sheet {chosen!r} has the columns of a log; the others were left out.")
    rows = sheets.get(chosen, {})
    width = max(map(len, rows.values()), default=0)
    if width * len(rows) > limits.SHEET_CELLS:
        raise file.error(_TOO_MANY_CELLS)
    if rows:
        header = [*rows][headers[chosen][1]]
        _fill_across(file, options, rows, header, [span for span in across[chosen] if span.rows[0] > header])
        width = max(map(len, rows.values()))
    return grid.table_of(
        file,
        "xlsx",
        lambda: ((number, row + [""] * (width - len(row))) for number, row in rows.items()),
        options,
        "row",
    )


def _filled_rows(file: InputFile, sheet: Any, is_computed: bool) -> Rows:
    from openpyxl.utils import get_column_letter
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some writers declare them wrongly, which would drop rows
    rows: Rows = {}
    formulas: list[str] = []
    cells = chars = 0
    most = limits.most_unpacked(file.size, limits.WHOLE_FILE_BYTES)
    for number, values in enumerate(sheet.values, start=1):
        filled = {place: getattr(value, "text", value) for place, value in enumerate(values) if value is not None}
        texts = {place: value for place, value in filled.items() if isinstance(value, str)}
        if (cells := cells + len(values)) > limits.SHEET_CELLS:
            raise file.error(_TOO_MANY_CELLS)
        if (chars := chars + sum(map(len, texts.values()))) > most:  # cells can share one stored text
            raise file.too_large(most)
        width = max((place + 1 for place, value in filled.items() if str(value).strip()), default=0)
        if width > limits.COLUMNS:
            raise file.error(
                f"it lies past column {limits.COLUMNS:,}. Empty it.", f"cell {get_column_letter(width)}{number}"
            )
        if not is_computed:
            formulas += [f"{get_column_letter(place + 1)}{number}" for place, text in texts.items() if text[:1] == "="]
        if width:
            rows[number] = [
                unescape(texts[place]) if place in texts else filled.get(place, "") for place in range(width)
            ]
    if formulas:
        file.warn(
            f"no spreadsheet has computed this workbook, so what begins with = was read as text "
            f"({some(formulas)}). If those are formulas, open the workbook and save it first."
        )
    return rows


def _fill_merged(rows: Rows, xml: bytes) -> list[_Span]:
    """A cell that is merged over several rows has its value in each. Returns those that span columns too."""
    from openpyxl.utils import column_index_from_string

    numbers, across = list(rows), []
    for letters, first, last_letters, last in _MERGED.findall(xml):
        left, right = (column_index_from_string(text.decode()) - 1 for text in (letters, last_letters))
        top = rows.get(int(first), [])
        if left >= len(top) or top[left] == "":
            continue
        below = numbers[bisect(numbers, int(first)) : bisect(numbers, int(last))]
        if left != right:
            name = (letters + first + b":" + last_letters + last).decode()
            across.append(_Span(name, [int(first), *below], range(left, right + 1)))
        for number in below:
            _put(rows[number], left, top[left])
    return across


def _fill_across(file: InputFile, options: Options, rows: Rows, header: int, spans: list[_Span]) -> None:
    """A rating that is merged across raters' columns is that of each. Any other such cell has no one meaning."""
    names = {place: plain_name(str(name)) for place, name in enumerate(rows[header]) if str(name).strip()}
    raters = set(map(plain_name, options.rater_columns))
    for span in spans:
        covered = [place for place in names if place in span.columns]
        if all(names[place] in raters for place in covered):
            for number, place in itertools.product(span.rows, covered):
                _put(rows[number], place, rows[number][span.columns[0]])
        elif len(covered) > 1:
            file.ask(
                f"the cells {span.name} are merged, and may hold for each of their columns or only the first. "
                "Unmerge them, and fill in those for which they hold."
            )


def _put(row: list[Any], place: int, value: Any) -> None:
    row += [""] * (place + 1 - len(row))
    row[place] = value
