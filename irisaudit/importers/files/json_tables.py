"""JSON and JSON Lines."""

import itertools
import json
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.importers.files import columnar
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options
from irisaudit.importers.reshape import messages, nested
from irisaudit.importers.table import AlsoInBlocks, Row, Table, from_objects

_LINES_FOR_KEYS = 200


def is_lines(file: InputFile) -> bool:
    """Whether the first line is a whole object or list and more follows. Suffixes are often wrong."""
    if not file.opening.startswith(("{", "[")):
        return False
    text = (
        file.opening if "\n" in file.opening or file.suffix == ".json" else "".join(itertools.islice(file.lines(), 2))
    )
    first, _, rest = text.partition("\n")
    is_named_so = file.suffix in (".jsonl", ".ndjson") and first.startswith("{")
    try:
        json.loads(first, strict=False)
    except (ValueError, RecursionError):
        return is_named_so
    return bool(rest.strip()) or is_named_so


def objects_in_lines(file: InputFile) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(file.lines(keep_endings=False), start=1):
        if not line.isspace():
            yield number, file.parse_json(line, f"line {number}")


def read_lines(file: InputFile, options: Options) -> Table:
    file.hash_meanwhile()  # finding the columns takes a pass of its own, which leaves a core idle
    first = itertools.islice(objects_in_lines(file), _LINES_FOR_KEYS)
    schema = columnar.flat_schema(record for _, record in first) if columnar.can_read(file) else None
    if schema is None or not all(columnar.of_lines(file, schema, threads=2)):
        return from_objects(file, "jsonl", lambda: _as_records(objects_in_lines(file)), unit="line")

    def rows() -> Iterator[Row]:
        return ((number, list(map(record.get, schema.names))) for number, record in objects_in_lines(file))

    both = AlsoInBlocks(rows, partial(columnar.of_lines, file, schema))
    return Table(file, "jsonl", [name.strip() for name in schema.names], both, "line")


def _as_records(values: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """A list in place of a record is a conversation."""
    return ((number, {"messages": value} if type(value) is list else value) for number, value in values)


def read(file: InputFile, options: Options) -> Table:
    document = file.document
    if (path := options.mapping.get("rows")) and not (document := nested.follow(path)(document)):
        raise file.error(
            f"it has nothing at {excerpt(path)}. Give {Option.MAP('rows', '')} the path to its list of responses."
        )
    records = _records(file, document)
    return from_objects(file, "json", lambda: _as_records(enumerate(records, start=1)))


def _records(file: InputFile, document: Any) -> list[Any]:
    """A list of objects, bare or under one key, or any of the shapes that pandas writes."""
    if isinstance(document, list):
        return [document] if messages.is_list_of_them(document) else document
    if not isinstance(document, dict):
        raise file.error("it holds no list of objects. Give one object per response.")
    lists = [key for key, value in document.items() if value and isinstance(value, list) and isinstance(value[0], dict)]
    if any(messages.is_list_of_them(document[key]) for key in lists):
        return [document]
    if len(lists) > 1:
        raise file.error(
            f"it holds several lists ({', '.join(lists[:5])}). Name that of the responses with "
            f"{Option.MAP('rows', lists[0])}."
        )
    values = list(document.values())
    try:
        if lists and lists != ["messages"]:
            return list(document[lists[0]])
        if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
            return [dict(zip(map(str, document["columns"]), row, strict=True)) for row in document["data"]]
        if values and not lists and all(isinstance(value, list) for value in values):
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    except (ValueError, TypeError):
        raise file.error("its columns differ in length. Save it as a list of objects.") from None
    if values and all(isinstance(value, dict) for value in values):
        row_numbers = dict.fromkeys(key for value in values for key in value)
        if all(key.isdigit() for key in row_numbers):
            return [{column: cells.get(key) for column, cells in document.items()} for key in row_numbers]
        return [{"id": key} | value for key, value in document.items()]
    return [document]


def first_object(file: InputFile) -> dict[str, Any]:
    """That of the first line, by which a format is told, or an empty one."""
    try:
        first = next(objects_in_lines(file), (0, None))[1]
    except IrisauditError:
        return {}
    return first if isinstance(first, dict) else {}
