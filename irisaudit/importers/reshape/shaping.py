"""Brings a table into the shape that `Entries` reads: a row per response or rating, and a column per field."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from irisaudit.core import hashing
from irisaudit.core.advice import Option
from irisaudit.importers.files import folders
from irisaudit.importers.options import Options
from irisaudit.importers.reshape import chat, columns, label_column, nested, recoding, unwanted, wide
from irisaudit.importers.table import Table, as_word

_LONGEST_ID_PART = 40


def shaped(table: Table, given: Options) -> tuple[Table, Options]:
    """The table, and the options in terms of its columns."""
    options = settled(table, given)
    table, options = nested.with_paths(folders.with_path(table, options), options)
    table, options = wide.as_long(table, options)
    table, options = chat.with_messages(unwanted.filtered(_with_joined(table, options), options), options)
    recoding.ask_about_direction(table, options)
    table, options = recoding.with_owner(*recoding.with_votes_apart(table, options))
    table = recoding.with_meanings(unwanted.without_failed_calls(table, options), options)
    return label_column.with_label(table, options.mapping), options


def settled(table: Table, options: Options) -> Options:
    """The user's options over the format's own. Naming any rater column, or "" for none, replaces its raters."""
    defaults = table.defaults
    raters = options if options.rater_columns else defaults
    replaced = () if options.mapping.keys().isdisjoint(columns.LABEL_KEYS) else columns.LABEL_KEYS
    return replace(
        options,
        scheme=options.scheme or defaults.scheme,
        outcome=[*(one for one in defaults.outcome if one.partition("=")[0] in raters.judge), *options.outcome],
        outcomes=defaults.outcomes if options.scheme in (None, defaults.scheme) else {},
        source=options.source or defaults.source,
        mapping={**{key: column for key, column in defaults.mapping.items() if key not in replaced}, **options.mapping},
        human=list(filter(None, raters.human)),
        model=list(filter(None, raters.model)),
        judge=list(filter(None, raters.judge)),
        adjudicated=list(filter(None, raters.adjudicated)),
    )


def _with_joined(table: Table, options: Options) -> Table:
    """A column for each field that is mapped to several, as in `id=conversation+turn`."""
    joined = {
        name: partial(_join, [table.require(part) for part in name.split("+")], field == "id")
        for field, name in options.mapping.items()
        if "+" in name and table.find(name) is None
    }
    return table.with_columns(joined)


def _join(positions: list[int], is_id: bool, cells: Sequence[Any]) -> str:
    parts = [as_word(cells[position]) for position in positions]
    # Ids appear in exports that hold no text, so they must not carry any.
    if is_id and any(len(part) > _LONGEST_ID_PART or " " in part or "/" in part for part in parts):
        return f"{hashing.of_fields(*parts):016x}"
    return "/".join(parts) if any(parts) else ""


def advice(table: Table, field: str) -> str:
    """The flags that would probably give a table the field that it lacks."""
    if field == "response" and (patterns := wide.likely_patterns(table)):
        raters = "".join(f", and {Option.HUMAN} or {Option.JUDGE_COLUMN(pattern)}" for pattern in patterns[1:2])
        return f"If it has several, give {Option.MAP('response', patterns[0])}{raters}."
    if paths := nested.paths_in(table):
        names = columns.USUAL_NAMES[field]
        fitting = [path for path in paths if nested.last_key(path) in names]
        fitting += [path for path in paths if path.partition(".")[0].removesuffix(nested.EACH) in names]
        chats = [path.rpartition(nested.EACH)[0] for path in paths if path.endswith(("[].role", "[].from"))]
        if (position := chat.first_with_turns(table, table.columns)) is not None:
            chats, fitting = [table.columns[position]], []
        if chats and not fitting:
            return f"If its chat messages hold it, give {Option.MAP('messages', chats[0])}."
        fitting.sort(key=lambda path: path.endswith((".role", ".from", ".type")))
        return (
            f"Name it with {Option.MAP(field, fitting[0] if fitting else 'PATH')}. Its paths: {', '.join(paths[:30])}."
        )
    return f"Name it with {Option.MAP(field, ...)}."
