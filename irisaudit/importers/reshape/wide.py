"""Tables with a column for each target, which a pattern such as `answer_{target}` names."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from irisaudit.core.advice import Option
from irisaudit.core.errors import excerpt
from irisaudit.importers.ingest import ratings
from irisaudit.importers.options import Options
from irisaudit.importers.reshape import columns, nested, unwanted
from irisaudit.importers.reshape.columns import PLACEHOLDER
from irisaudit.importers.table import Row, Table, as_word


def as_long(table: Table, options: Options) -> tuple[Table, Options]:
    """A row for each of the response's columns. A rater is named after the pattern, less its placeholder."""
    patterns = [
        name for name in dict.fromkeys(options.named_columns) if PLACEHOLDER.search(name) and table.find(name) is None
    ]
    if not patterns:
        return table, options
    response, fields = (
        options.mapping.get("response", ""),
        {field for name in patterns for field in PLACEHOLDER.findall(name)},
    )
    if response not in patterns or len(fields) > 1 or any(len(PLACEHOLDER.findall(name)) > 1 for name in patterns):
        raise table.file.error(
            f"a wide table needs one placeholder in all its patterns, as in {Option.MAP} 'response=answer_{{target}}'."
        )
    (field,) = fields
    found = _columns_by_pattern(table, options, patterns)
    _leave_out_numbers(table, found[response])
    own_id = columns.position_of(table, options, "id")
    kept = [p for p in range(len(table.columns)) if all(p not in by_value.values() for by_value in found.values())]
    for pattern, by_value in found.items():
        if lacking := [value for value in found[response] if value not in by_value]:
            table.file.warn(f"there is no column {pattern} for the {field} {', '.join(lacking)}.")
    for question in _questions(table, options, field, [table.columns[p] for p in kept], [*found[response]]):
        table.file.ask(question)

    def rows() -> Iterator[Row]:
        for number, cells in table.rows():
            for value in found[response]:
                id = own_id is not None and as_word(cells[own_id])
                shared = [f"{id}/{value}" if id and position == own_id else cells[position] for position in kept]
                own = [cells[by_value[value]] if value in by_value else None for by_value in found.values()]
                yield number, [*shared, *own, value]

    names = [table.columns[position] for position in kept]
    short = {
        pattern: PLACEHOLDER.sub("", pattern).strip(" _-.:") for pattern in patterns if pattern in options.rater_columns
    }
    short = {pattern: name for pattern, name in short.items() if name and name not in names}
    options = options.with_raters({pattern: [name] for pattern, name in short.items()})
    longer = replace(
        table, columns=[*names, *(short.get(name, name) for name in found), f"{{{field}}} of the column"], rows=rows
    )
    return longer, replace(options, mapping={**options.mapping, field: longer.columns[-1]})


def _leave_out_numbers(table: Table, responses: dict[str, int]) -> None:
    """`answer_small_tokens` fits the same pattern as `answer_small`, and is no target."""
    first_rows = [cells for _, cells in itertools.islice(table.rows(), nested.SEARCHED_ROWS)]
    words = {value: {as_word(cells[position]) for cells in first_rows} - {""} for value, position in responses.items()}
    numeric = [value for value, met in words.items() if met and None not in map(ratings.as_number, met)]
    texts = [value for value in responses if value not in numeric]
    for value in [value for value in numeric if any(re.match(rf"{re.escape(one)}[\W_]", value) for one in texts)]:
        table.file.note(f"{table.columns[responses.pop(value)]} holds only numbers, so it is no response.")


def _questions(table: Table, options: Options, field: str, kept: list[str], values: list[str]) -> Iterator[str]:
    if (own := columns.position_of(table, options, field)) is not None:
        yield (
            f"both the responses' column names and {excerpt(table.columns[own])} could give the {field}. For the "
            f"names, add {Option.MAP(field, '')}. For the column, use another placeholder, such as {{attempt}}."
        )
    errors = [
        name.replace(values[0], f"{{{field}}}") for name in kept if "error" in name.casefold() and values[0] in name
    ]
    if errors and "error" not in options.mapping:
        yield unwanted.about_errors(errors[0])


def _columns_by_pattern(table: Table, options: Options, patterns: list[str]) -> dict[str, dict[str, int]]:
    """Each pattern's columns by the value in their name. A column that fits two goes to the longer pattern."""
    free = {
        position: name
        for position, name in enumerate(table.columns)
        if name not in options.named_columns and not columns.recognised([name], Options())
    }
    found = {}
    for pattern in sorted(patterns, key=len, reverse=True):
        fits = {position: columns.value_in(name, pattern) for position, name in free.items()}
        found[pattern] = {value: position for position, value in fits.items() if value}
        if not found[pattern]:
            raise table.no_column(f"like {excerpt(pattern)}")
        free = {position: name for position, name in free.items() if not fits[position]}
    return found


def likely_patterns(table: Table) -> list[str]:
    """That of the responses' columns, and then those of other columns that come once for each of the same names."""
    for usual in columns.USUAL_NAMES["response"]:
        for shape in (rf"({usual}[\W_]+)(.+)()", rf"()(.+?)([\W_]+{usual})"):
            fits = [match for name in table.columns if (match := re.fullmatch(shape, name, re.IGNORECASE))]
            if len(fits) > 1:
                values = [match[2] for match in fits]
                place = "{attempt}" if all(map(str.isdigit, values)) else "{target}"
                others = (name.replace(values[0], place, 1) for name in table.columns if values[0] in name)
                whole = [p for p in others if all(p.replace(place, value) in table.columns for value in values)]
                return list(dict.fromkeys([f"{fits[0][1]}{place}{fits[0][3]}", *whole]))
    return []
