"""Reads the regular parts of CSV and JSON Lines with pyarrow, many times faster than row by row.

pyarrow forgives what would lose rows, such as a quote that is never closed. So each piece of a file is checked, and
from the first one in doubt the file is left to the reader of rows, which also names a fault's line.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv, json

from irisaudit.core.errors import IrisauditError
from irisaudit.importers import limits
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.table import Block

T = TypeVar("T")
PIECE_BYTES = 2**22
_QUOTE, _NEWLINE, _RETURN = b'"\n\r'
_KINDS = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_(), type(None): pa.null()}
Piece = tuple[memoryview, NDArray[np.int64]]  # whole records, and the line on which each one starts


def can_read(file: InputFile) -> bool:
    return file.encoding.lower() in ("utf-8", "utf-8-sig")


def of_csv(file: InputFile, separator: str, header: Sequence[str], is_windows: bool) -> Iterator[Block | None]:
    """For a file whose first row is its header. None stands for a piece in doubt."""
    names = list(map(str, range(len(header))))
    parsing = csv.ParseOptions(delimiter=separator, newlines_in_values=True)
    types = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), null_values=[])

    def block(piece: Piece) -> Block | None:
        data, lines = piece
        data = memoryview(bytes(data).replace(b"\r\n", b"\n")) if is_windows else data
        reading = csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names)
        table, skipped = csv.read_csv(pa.py_buffer(data), reading, parsing, types), int(lines[0] == 1)
        found = _checked(table.slice(skipped), lines[skipped:])
        if found is None:
            return None
        # One column that is always filled, and never as in the header, rules out blank rows and repeated headers.
        shortest_first = sorted(range(len(header)), key=lambda place: table[place].nbytes)
        return (
            found
            if any({"", header[place].strip()}.isdisjoint(found.words(place)) for place in shortest_first)
            else None
        )

    return _ahead(block, _pieces(file, separator))


def flat_schema(records: Iterable[Any]) -> pa.Schema | None:
    """The keys of these objects, if each holds one kind of plain value."""
    kinds: dict[str, set[type]] = {}
    for record in records:
        if not isinstance(record, dict):
            return None
        for key, value in record.items():
            kinds.setdefault(key, set()).update([type(value)] * (value is not None))
    alone = {key: {float} if own == {int, float} else own or {type(None)} for key, own in kinds.items()}
    if not alone or any(
        len(own) > 1 or not own <= _KINDS.keys() or not key.isprintable() for key, own in alone.items()
    ):
        return None
    return pa.schema({key: _KINDS[own.pop()] for key, own in alone.items()})


def of_lines(file: InputFile, schema: pa.Schema, threads: int = 1) -> Iterator[Block | None]:
    parsing = json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")

    def block(piece: Piece) -> Block | None:
        data, lines = piece
        table = json.read_json(pa.py_buffer(data), json.ReadOptions(False, len(data) + 1), parsing)
        table.validate(full=True)
        floats = (column for column in table.columns if pa.types.is_floating(column.type))
        is_rounded = any((pc.max(pc.abs(column)).as_py() or 0) >= 2**53 for column in floats)
        return None if is_rounded else _checked(table, lines)

    return _ahead(block, _pieces(file, None), threads)


def _checked(table: pa.Table, lines: NDArray[np.int64]) -> Block | None:
    return Block.of_arrow(lines.tolist(), table.columns) if len(table) == len(lines) else None


def _pieces(file: InputFile, separator: str | None) -> Iterator[Piece | None]:
    """With a separator, a line break inside quotes ends no record, and every quote must be where CSV allows one."""
    rest, line = b"", 1
    for block, is_last in _with_end(file.blocks(size=PIECE_BYTES)):
        data = rest + block if rest or line > 1 else block.removeprefix(b"\xef\xbb\xbf")
        view = np.frombuffer(data, np.uint8)
        breaks = np.flatnonzero(view == _NEWLINE)
        quotes = np.flatnonzero(view == _QUOTE) if separator else breaks[:0]
        ends = np.flatnonzero(np.searchsorted(quotes, breaks) % 2 == 0)
        size = int(breaks[ends[-1]]) + 1 if len(ends) else 0
        rest = data[size:]
        if len(rest) > limits.CELL_CHARS or (is_last and rest) or not _are_in_place(view[:size], quotes, separator):
            yield None
            return
        if size:
            starts, lengths = np.r_[0, ends[:-1] + 1], np.diff(breaks[ends], prepend=-1)
            is_filled = (lengths > 2) | ((lengths == 2) & (view[breaks[ends] - 1] != _RETURN))
            if is_filled.any():
                yield memoryview(data)[:size], line + starts[is_filled]
            line += int(ends[-1]) + 1


def _with_end(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    """A last line need not end in a line break."""
    yield from ((block, False) for block in blocks)
    yield b"\n", True


def _are_in_place(view: NDArray[np.uint8], quotes: NDArray[np.int64], separator: str | None) -> bool:
    quotes, beside = quotes[quotes < len(view)], [ord(separator or ","), _NEWLINE, _RETURN, _QUOTE]
    # The piece ends in a line break, which thus also stands before its first byte.
    return bool(np.isin(view[quotes[::2] - 1], beside).all() and np.isin(view[quotes[1::2] + 1], beside).all())


def _ahead(read: Callable[[T], Block | None], pieces: Iterator[T | None], threads: int = 1) -> Iterator[Block | None]:
    """pyarrow parses the next pieces while Python works on this one."""

    def attempt(piece: T | None) -> Block | None:
        try:
            return None if piece is None else read(piece)
        except (pa.ArrowException, IrisauditError):
            return None

    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Block | None]] = deque()
        for piece in pieces:
            waiting.append(pool.submit(attempt, piece))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        yield from (one.result() for one in waiting)
