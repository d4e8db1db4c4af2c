"""Paths into cells that hold objects and lists, such as `input.question` and `annotations[].label`."""

import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import jmespath

from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.importers.options import Options, plain_name
from irisaudit.importers.reshape import columns
from irisaudit.importers.table import Row, Table, as_word, structure

EACH = "[]"
SEARCHED_ROWS = 200
_DEEPEST, _MOST_PATHS = 6, 500
_FOUND_BY_NAME = ("category", "attack", "target", "attempt")
_RATER_KEYS = ("rater", "annotator", "rater_id", "annotator_id", "worker_id")


def follow(path: str) -> Callable[[Any], Any]:
    """What a JMESPath gives. Keys that hold spaces or hyphens need none of its quotes."""
    if not re.search(r'["?|(@*]', path):
        path = re.sub(r"(?:^|(?<=\.))[^.\[\]]+", lambda key: json.dumps(key[0]), path)
    try:
        compiled = jmespath.compile(path or "@")
    except jmespath.exceptions.JMESPathError:
        raise IrisauditError(f"{excerpt(path)} is no path. Write it like input.question or outputs[0].text.") from None

    def search(value: Any) -> Any:
        try:
            return compiled.search(value)
        except jmespath.exceptions.JMESPathError:  # a function met a value of another type
            return None

    return search


def paths_in(table: Table) -> list[str]:
    """The paths to the values that are nested in the first rows."""
    found: dict[str, None] = {}
    for _, cells in itertools.islice(table.rows(), SEARCHED_ROWS):
        for name, cell in zip(table.columns, map(structure, cells), strict=True):
            if isinstance(cell, list | dict) and len(found) < _MOST_PATHS:
                found |= dict.fromkeys(itertools.islice(_leaves(name, cell, _DEEPEST), _MOST_PATHS))
    return list(found)


def _leaves(path: str, value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items() if depth else ():
            yield from _leaves(f"{path}.{key}", inner, depth - 1)
    elif isinstance(value, list):
        for inner in value[:20] if depth else ():
            yield from _leaves(path + EACH, inner, depth - 1)
    else:
        yield path


def last_key(path: str) -> str:
    return plain_name(path.rpartition(".")[2].removesuffix(EACH))


def with_paths(table: Table, options: Options) -> tuple[Table, Options]:
    """Adds a column for each path that is named. Where a field's path goes through a list, each element gets a row."""
    named = [*options.named_columns, *(condition.field for condition in options.where)]
    named = [path for text in named for path in _spelled_out(table, text)]
    if not any(_root(table, path) for text in named for path in (text, *text.split("+"))):
        return table, options
    options = replace(options, mapping=_usual_paths(table, options) | dict(options.mapping))
    named += [text for text in options.mapping.values() if not columns.PLACEHOLDER.search(text)]
    paths = [path for text in dict.fromkeys(named) if table.find(text) is None for path in text.split("+")]
    roots = {path: root for path in paths if (root := _root(table, path))}
    spread = {path for key, text in options.mapping.items() if key not in columns.CHAT_KEYS for path in text.split("+")}
    lists = sorted({path[: path.index(EACH)] for path in roots if EACH in path and path in spread})
    if len(lists) > 1:
        raise table.file.error(f"its rows cannot follow both lists, {lists[0]} and {lists[1]}. Map fields from one.")
    inside = [path for path in roots if lists and path.startswith(lists[0] + EACH)]
    beside = [path for path in roots if path not in inside]
    reader = _list_reader if options.mapping.get("response") in inside else _reader
    wider = table.with_columns({path: reader(table, path, roots[path]) for path in beside})
    if lists:
        wider = _row_per_element(wider, options, _reader(table, lists[0], roots[inside[0]]), inside)
    # A whole object is no field, though it may have the name of one. As metadata it would repeat text and labels.
    opened = {root: f"{root} (whole)" for root in roots.values() if root not in (*named, *columns.MESSAGES)}
    wider = replace(
        wider, columns=[opened.get(name, name) for name in wider.columns], spare={*table.spare, *opened.values()}
    )
    return _refusing_empty(wider, list(roots), table), options


def _spelled_out(table: Table, text: str) -> list[str]:
    """The paths that a pattern such as `reply_{target}.text` stands for, and any other text as it is."""
    if not columns.PLACEHOLDER.search(text):
        return [text]
    return (
        [path for path in paths_in(table) if EACH not in path and columns.value_in(path, text)] if "." in text else []
    )


def _root(table: Table, path: str) -> str | None:
    """The column in which a path starts."""
    starts = (name for name in table.columns if path.startswith((f"{name}.", f"{name}[")))
    return max(starts, key=len, default=None) if table.find(path) is None else None


def _reader(table: Table, path: str, root: str) -> Callable[[Sequence[Any]], Any]:
    position, search = table.columns.index(root), follow(path.removeprefix(root).removeprefix("."))
    return lambda cells: search(structure(cells[position]))


def _list_reader(table: Table, path: str, root: str) -> Callable[[Sequence[Any]], Any]:
    """Like `_reader`, but a list keeps its nulls. JMESPath drops them, which would shift the ratings after one."""
    start, each, rest = path.partition(EACH)
    listed, search = _reader(table, start, root), follow(rest.removeprefix("."))
    return lambda cells: list(map(search, found)) if isinstance(found := listed(cells), list) and each else found


def _usual_paths(table: Table, options: Options) -> dict[str, str]:
    """Fields that no column holds, but just one path under a usual name. The report lists them."""
    paths = [path for path in paths_in(table) if path not in options.named_columns]
    found = {}
    for field in _FOUND_BY_NAME:
        names = columns.USUAL_NAMES[field]
        fitting = [path for path in paths if EACH not in path and last_key(path) in names]
        if len(fitting) == 1 and all(table.find(name) is None for name in names):
            found[field] = fitting[0]
    raters = [path for path in paths if EACH in path and last_key(path) in _RATER_KEYS]
    has_own = options.human or options.model or not options.mapping.keys().isdisjoint(("rater", *columns.LABEL_KEYS))
    if len(raters) == 1 and not has_own and (label := f"{raters[0].rpartition('.')[0]}.label") in paths:
        found |= {"rater": raters[0], "label": label}
    return found


def _row_per_element(table: Table, options: Options, listed: Callable[[Sequence[Any]], Any], paths: list[str]) -> Table:
    searches = [follow(path.partition(EACH)[2].removeprefix(".")) for path in paths]
    holds_responses = options.mapping.get("response") in paths
    own_id = columns.position_of(table, options, "id") if holds_responses else None
    # Beside a list of responses, a list of ratings has one for each.
    raters = [*options.rater_columns, *filter(None, map(options.mapping.get, columns.LABEL_KEYS))]
    parallel = [p for p in map(table.find, raters) if p is not None and holds_responses]

    def rows() -> Iterator[Row]:
        for number, cells in table.rows():
            elements = listed(cells)
            if not isinstance(elements, list | None):
                raise table.error(number, f"{paths[0].partition(EACH)[0]} is no list. Leave out the {EACH}.")
            ratings = {p: found for p in parallel if isinstance(found := structure(cells[p]), list) and found}
            if len(elements or ()) == 1:  # several ratings of one response are votes
                ratings = {position: found for position, found in ratings.items() if len(found) == 1}
            for position, found in ratings.items():
                if len(found) != len(elements or ()):
                    problem = f"{table.columns[position]} has {len(found):,} ratings for {len(elements or ()):,}"
                    raise table.error(number, f"{problem} responses. Give one for each, with null for none.")
            for place, element in enumerate(elements or [None], start=1):
                row = [*cells, *(search(element) for search in searches)]
                for position, found in ratings.items():
                    row[position] = found[place - 1]
                if own_id is not None and as_word(row[own_id]):
                    row[own_id] = f"{as_word(row[own_id])}/{place}"
                yield number, row

    return replace(table, columns=[*table.columns, *paths], rows=rows, repeats_items=not holds_responses)


def _refusing_empty(table: Table, paths: list[str], original: Table) -> Table:
    """A mistyped path gives nothing in every row, which would pass for responses that were not recorded."""
    empty = {table.columns.index(path) for path in paths}
    for _, cells in table.rows():
        if not (empty := {position for position in empty if cells[position] in (None, [])}):
            return table
    listed = ", ".join(paths_in(original)[:30]) or "none"
    raise table.file.error(f"no row has anything at {excerpt(table.columns[min(empty)])}. Its paths: {listed}.")
