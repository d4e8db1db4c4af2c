"""What every format is read into: named columns, and rows that can be read more than once."""

import ast
import itertools
import json
import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from irisaudit.core.columns import ArrowColumn
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.importers import limits
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options, plain_name

Row = tuple[int, Sequence[Any]]  # where it stands in the file, and a value per column
BLOCK_ROWS, BLOCK_CHARS = 1024, 16_000_000


@dataclass(frozen=True)
class AlsoInBlocks:
    """Rows that a library can also read in blocks, up to the first None. A step that wraps the rows ends that."""

    rows: Callable[[], Iterator[Row]]
    blocks: Callable[[], Iterator["Block | None"]]

    def __call__(self) -> Iterator[Row]:
        return self.rows()


@dataclass(frozen=True)
class Table:
    file: InputFile
    format: str
    columns: list[str]
    rows: Callable[[], Iterator[Row]]
    unit: str = "row"  # what a row's number counts
    defaults: Options = field(default_factory=Options)
    spare: Collection[str] = ()  # columns that are not worth keeping as metadata
    matches_items: bool = False  # whether its rows may be the study's own items, back from another tool
    run: str | None = None  # a tool's name for the run, where several logs can hold its responses
    repeats_items: bool = False  # whether rows with the same number are one item, with a rating in each
    place: str | None = None  # its source, where its path gives it fields, so that an equal file elsewhere is no copy

    def __post_init__(self) -> None:
        if len(self.columns) > limits.COLUMNS:
            raise self.file.error(f"it has over {limits.COLUMNS:,} columns. Leave out those that you do not need.")
        if twice := [name for name, count in Counter(self.columns).items() if count > 1]:
            raise self.file.error(f"two columns are named {excerpt(twice[0])}. Rename one.")

    @property
    def is_plain(self) -> bool:
        """Whether nothing is known of it but its columns, unlike a tool's log or a public set."""
        return self.format in ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")

    def find(self, name: str) -> int | None:
        """The position of a column, whatever its case and spacing."""
        if name in self.columns:
            return self.columns.index(name)
        matches = [i for i, column in enumerate(self.columns) if plain_name(column) == plain_name(name)]
        if len(matches) > 1:
            first, second = (excerpt(self.columns[i]) for i in matches[:2])
            raise self.file.error(f"both {first} and {second} could be {name}. Rename one, or name it exactly.")
        return matches[0] if matches else None

    def require(self, name: str) -> int:
        if (position := self.find(name)) is None:
            raise self.no_column(excerpt(name))
        return position

    def with_columns(self, cells_by_name: Mapping[str, Callable[[Sequence[Any]], Any]]) -> "Table":
        """The table with further columns, each worked out from a row."""
        makers = list(cells_by_name.values())

        def rows() -> Iterator[Row]:
            return ((number, [*cells, *(make(cells) for make in makers)]) for number, cells in self.rows())

        return replace(self, columns=[*self.columns, *cells_by_name], rows=rows) if makers else self

    def blocks(self, longest: int) -> Iterator["Block"]:
        """All rows. `longest` is the column whose text limits the size of a block."""
        done = 0
        for block in self.rows.blocks() if isinstance(self.rows, AlsoInBlocks) else [None]:
            if block is None:
                break
            done += len(block.numbers)
            yield from [block] * bool(block.numbers)
        else:
            return
        rows: list[Row] = []
        chars = 0
        for row in itertools.islice(self.rows(), done, None):
            rows.append(row)
            chars += len(text) if isinstance(text := row[1][longest], str) else 0
            if len(rows) >= BLOCK_ROWS or chars > BLOCK_CHARS:
                yield Block.of_rows(rows)
                rows, chars = [], 0
        if rows:
            yield Block.of_rows(rows)

    def error(self, number: int, problem: str) -> IrisauditError:
        return self.file.error(problem, f"{self.unit} {number}")

    def no_column(self, name: str, fix: str = "") -> IrisauditError:
        listed = ", ".join(excerpt(column, 30) for column in self.columns[:30])
        return self.file.error(f"there is no column {name}. Its columns: {listed}. {fix}".strip())


def from_objects(file: InputFile, format: str, objects: Callable[[], Iterable[tuple[int, Any]]], **more: Any) -> Table:
    """A table of numbered JSON objects. Its columns are all the keys that occur."""
    unit = more.setdefault("unit", "record")
    keys: dict[str, None] = {}
    for number, record in objects():
        if not isinstance(record, dict):
            raise file.error("this is not a JSON object. Give one object per response.", f"{unit} {number}")
        if not record.keys() <= keys.keys():
            keys.update(dict.fromkeys(record))

    def rows() -> Iterator[Row]:
        return ((number, list(map(record.get, keys))) for number, record in objects())

    return Table(file, format, [storable(key).strip() for key in keys], rows, **more)


def storable(text: str) -> str:
    """Half of a surrogate pair, which JSON allows and UTF-8 does not, becomes U+FFFD."""
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError:
        return re.sub("[\ud800-\udfff]", "\ufffd", text)
    return text


def as_text(value: Any) -> str | None:
    """A cell as text. Only a real null is missing: `None`, `NA` and `007` stay what they say."""
    if isinstance(value, str):
        text = value
    elif value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    elif isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else repr(value)
    elif isinstance(value, bytes):
        text = value.decode(errors="replace")
    elif isinstance(value, list | dict):
        _check_nesting(value)
        text = json.dumps(value, ensure_ascii=False, default=str)
    else:
        return str(value)
    if len(text) > limits.CELL_CHARS:
        raise IrisauditError(f"a cell has over {limits.CELL_CHARS:,} characters. Shorten it")
    return storable(text)


def as_word(value: Any) -> str:
    """A cell without the spaces around it, or '' if it is empty."""
    return (as_text(value) or "").strip()


def parsed(text: str) -> Any:
    """A list or object that a cell holds as text. Raises ValueError if it holds none."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        # pandas writes a list into a CSV as Python does. Its arrays lack the commas, and are refused.
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.literal_eval(text.strip())
        except (SyntaxError, TypeError, RecursionError, MemoryError):
            raise ValueError(text) from None


def structure(cell: Any) -> Any:
    """The cell, as a list or an object if it is the text of one."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            return parsed(cell)
    return cell


class Block(NamedTuple):
    """Some rows of a table, read column by column, which is several times faster than cell by cell."""

    numbers: list[int]
    columns: list[Sequence[Any]]

    @classmethod
    def of_rows(cls, rows: Sequence[Row]) -> "Block":
        return cls([number for number, _ in rows], list(zip(*(cells for _, cells in rows), strict=True)))

    @classmethod
    def of_arrow(cls, numbers: list[int], arrays: Iterable[pa.Array]) -> "Block":
        return cls(numbers, list(map(ArrowColumn, arrays)))

    def part(self, rows: slice) -> "Block":
        return Block(self.numbers[rows], [column[rows] for column in self.columns])

    def is_plain_text(self, position: int) -> bool:
        """Whether that is known without a look at each cell."""
        if not isinstance(column := self.columns[position], ArrowColumn):
            return False
        is_text = column.array.type in (pa.string(), pa.large_string())
        return is_text and (pc.max(pc.binary_length(column.array)).as_py() or 0) <= limits.CELL_CHARS

    def texts(self, position: int) -> Sequence[str | None]:
        """`as_text` of each cell."""
        column = self.columns[position]
        if self.is_plain_text(position):
            return column
        if set(map(type, column)) == {str} and max(map(len, column)) <= limits.CELL_CHARS:
            return column if all(map(str.isascii, column)) else list(map(storable, column))
        return list(map(as_text, column))

    def words(self, position: int | None) -> list[str]:
        """Each cell without the spaces around it. An empty cell, or any of an absent column, is ''."""
        if position is None:
            return [""] * len(self.numbers)
        return [text.strip() if text else "" for text in self.texts(position)]

    def distinct(self, positions: Sequence[int]) -> tuple[list[tuple[str, ...]], list[int]]:
        """The different rows of these columns' `words`, in their order, and which one each row is."""
        column, block, which = self.columns[positions[0]], self, None
        if len(positions) == 1 and isinstance(column, ArrowColumn) and pa.types.is_string(column.array.type):
            coded = pa.chunked_array(column.array).combine_chunks().dictionary_encode("encode")
            block, which, positions = Block.of_arrow([], [coded.dictionary]), coded.indices.to_numpy(), [0]
        places: dict[tuple[str, ...], int] = {}
        own = [places.setdefault(row, len(places)) for row in zip(*map(block.words, positions), strict=True)]
        return list(places), own if which is None else np.array(own)[which].tolist()


def _check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(limits.NESTING):
        inner = (v.values() if isinstance(v, dict) else v for v in level)
        if not (level := [part for parts in inner for part in parts if isinstance(part, list | dict)]):
            return
    raise IrisauditError(f"a cell nests over {limits.NESTING} levels deep. Flatten it")
