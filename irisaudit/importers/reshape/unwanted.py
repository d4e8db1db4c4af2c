"""Rows that a filter leaves out, and responses that are only the trace of a failed call."""

import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from irisaudit.core.advice import Option
from irisaudit.core.errors import alternatives, excerpt
from irisaudit.core.selection import NO_VALUE, Selection
from irisaudit.core.wording import counted
from irisaudit.importers.options import Options
from irisaudit.importers.reshape import columns, label_column, messages
from irisaudit.importers.table import Row, Table, as_word
from irisaudit.importers.tools.tool_logs import NO_RESPONSE
from irisaudit.labeling.scheme import spelling

_ERROR_NAMES = ("error", "errors", "error_message", "error_type", "exception", "is_error", "api_error")
_NO_ERROR = {"", "0", "0.0", "false", "no", "none", "null", "nan", "na", "n/a", "ok", "-", "[]", "{}"}
_REMEMBERED = 10_000


def filtered(table: Table, options: Options) -> Table:
    """`--where` names a column or, failing that, a field."""
    if not options.where:
        return table
    clauses = []
    for name, excludes, values in Selection(tuple(options.where)).clauses:
        mapped = columns.position_of(table, options, name) if table.find(name) is None else None
        clauses.append((table.require(name) if mapped is None else mapped, excludes, {v.strip() for v in values}))

    def rows() -> Iterator[Row]:
        seen: list[set[str]] = [set() for _ in clauses]
        left_out = 0
        for number, cells in table.rows():
            is_kept = True
            for (position, excludes, values), met in zip(clauses, seen, strict=True):
                value = as_word(cells[position]) or NO_VALUE
                value = (
                    value if value in values or value.casefold() not in ("true", "false") else _as_typed(value, values)
                )
                is_kept &= (value in values) != excludes
                if len(met) < _REMEMBERED or value in values:
                    met.add(value)
            if is_kept:
                yield number, cells
            left_out += not is_kept
        for (position, excludes, values), met in zip(clauses, seen, strict=True):
            named = {value for other, _, its_values in clauses if other == position for value in its_values}
            _check_spellings(table, table.columns[position], excludes, values, met - named)
            for value in sorted(values - met):
                problem = f"no row has the {table.columns[position]} {excerpt(value)}."
                table.file.warn(f"{problem} {alternatives(value, sorted(met))}")
        table.file.note(f"The filter left out {counted(left_out, 'rows')}.")

    return replace(table, rows=rows)


def _check_spellings(table: Table, column: str, excludes: bool, values: set[str], unnamed: set[str]) -> None:
    """A value that the filter misses by its spelling would keep the wrong rows."""
    looks = {_look(value): value for value in values}
    for other in sorted(unnamed):
        if wanted := looks.get(_look(other)):
            keep, drop = (f"add {Option.ONLY_ROWS(column + sign + other)}" for sign in ("=", "!="))
            same, otherwise = (drop, "name the values to keep instead") if excludes else (keep, drop)
            table.file.ask(
                f"the filter names the {column} {excerpt(wanted)}, and some rows have {excerpt(other)}. If that means "
                f"the same, {same}. If not, {otherwise}."
            )


def _look(value: str) -> str:
    return spelling(unicodedata.normalize("NFKC", value).rstrip("."))


def _as_typed(truth: str, values: set[str]) -> str:
    """JSON, Python and spreadsheets each spell true and false in another case."""
    return next((value for value in values if value.casefold() == truth.casefold()), truth)


def without_failed_calls(table: Table, options: Options) -> Table:
    """A row with something in the error column has no response, and so no rating."""
    named = options.mapping.get("error")
    if named is None and table.is_plain:
        found = [
            p for p in map(table.find, _ERROR_NAMES) if p is not None and table.columns[p] not in options.named_columns
        ]
        return _asking_about_errors(table, options, found) if found else table
    if not named:
        return table
    position, fields = table.require(named), columns.map_fields(table, options)
    blanks = {fields.get("response"): None} | dict.fromkeys(map(table.find, options.judge), NO_RESPONSE)
    labels, turns = _label_positions(table, options, "rater" in fields), fields.get("conversation")

    def rows() -> Iterator[Row]:
        unlabelled = 0
        for number, cells in table.rows():
            if as_word(cells[position]).casefold() in _NO_ERROR:
                yield number, cells
                continue
            delivered = None if turns is None else messages.before_failure(cells[turns])
            # A label on an error's text says nothing about the target, and would count as a failed attack.
            dropped = [place for place in labels if as_word(cells[place]) and not delivered]
            unlabelled += bool(dropped)
            changes = blanks | {turns: delivered} | dict.fromkeys(dropped)
            yield number, [changes.get(place, cell) for place, cell in enumerate(cells)]
        if unlabelled:
            table.file.note(f"The labels in {counted(unlabelled, 'rows')} with a failed call were left out.")

    return replace(table, rows=rows)


def _label_positions(table: Table, options: Options, is_long: bool) -> set[int]:
    people, fields = [*options.human, *options.model, *options.adjudicated], label_column.scheme_fields()
    names = [*people, *(f"{person}_{field}" for person in people for field in fields)]
    if is_long:
        names += [*filter(None, map(options.mapping.get, columns.LABEL_KEYS))] or ["label", *fields]
    return {position for position in map(table.find, names) if position is not None}


def about_errors(column: str) -> str:
    return (
        f"some rows have something under {excerpt(column)}. If it marks failed calls, which no rate should count, add "
        f"{Option.MAP('error', column)}. If those rows count, such as where a filter blocked them, add "
        f"{Option.MAP('error', '')}."
    )


def _asking_about_errors(table: Table, options: Options, positions: list[int]) -> Table:
    """A row with neither a response nor a rating counts nowhere, whatever its error means."""
    fields = columns.map_fields(table, options)
    rated = {*map(table.find, options.judge), *_label_positions(table, options, "rater" in fields)}
    response = fields.get("response")

    def rows() -> Iterator[Row]:
        for number, cells in table.rows():
            for position in positions:
                if as_word(cells[position]).casefold() not in _NO_ERROR and (
                    (response is not None and cells[response] is not None)
                    or any(as_word(cells[place]) for place in rated if place is not None)
                ):
                    table.file.ask(about_errors(table.columns[position]))
            yield number, cells

    return replace(table, rows=rows)
