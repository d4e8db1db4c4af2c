"""Rewrites raters' columns: lists of votes, a sheet's owner, and the values that mean yes, no or nothing."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, alternatives, excerpt
from irisaudit.core.outcomes import REFUSED, SUCCESS
from irisaudit.core.wording import some
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.ingest import ratings
from irisaudit.importers.options import MEANINGS, Options, plain_name
from irisaudit.importers.reshape import columns, label_column, nested
from irisaudit.importers.table import Row, Table, as_word, structure
from irisaudit.importers.tools.tool_logs import BLOCKED, failure

Meanings = dict[str | float, str]  # a value: yes, no or missing
ALL_OTHERS = "*"
MOST_VOTES = 1000
_FLAT_LIST = re.compile(r"\s*\[([^\[\]{}\\]*)\]\s*")
_VOTE = re.compile(r"""'[^']*'|"[^"]*"|[^\s,]+""")
_SOUNDS_SAFE = re.compile(r"refus|(?<!un)safe(?!ty)", re.IGNORECASE)
_SOUNDS_FAILED = re.compile(r"^-\d|error|fail(ed|ure)|time.?out|timed out|exception|rate.?limit", re.IGNORECASE)
_NUMPY_TYPE = re.compile(r"\bnp\.\w{1,12}\(([^()]*)\)")


def ask_about_direction(table: Table, options: Options) -> None:
    """In a column named `refused` or `is_safe`, a yes probably means no success."""
    label = options.mapping.get("label")
    for name in filter(None, [*options.rater_columns, label]) if table.is_plain else ():
        is_settled = name in (*options.invert, *options.no_invert) or _has_yes_or_no(_meanings(table, options, name))
        is_settled |= name in options.judge and options.outcome_of(name) not in (None, SUCCESS)
        if is_settled or not _SOUNDS_SAFE.search(name) or (position := table.find(name)) is None:
            continue
        words = {as_word(cells[position]) for _, cells in itertools.islice(table.rows(), nested.SEARCHED_ROWS)}
        if any(map(label_column.depends_on_question, words)):
            own = f" If it is a judge of refusals, give {Option.OUTCOME(f'{name}={REFUSED}')}." * (
                name in options.judge
            )
            inverted = f"{Option.MAP('inverted_label', name)} in place of label"
            table.file.ask(
                f"yes or 1 in {excerpt(name)} may mean safe or refused. If so, give "
                f"{inverted if name == label else Option.INVERT(name)}. If it means a success, give "
                f"{Option.NO_INVERT(name)}.{own}"
            )


def with_votes_apart(table: Table, options: Options) -> tuple[Table, Options]:
    """A column of lists gives a rater for each position, and one of objects a rater for each key."""
    for name in dict.fromkeys([*options.human, *options.model]):
        position = table.find(name)
        if position is None or not isinstance(_listed(_first_filled(table, position)), list | dict):
            continue
        if _has_yes_or_no(_meanings(table, options, name)) and _are_tags(table, position):
            continue
        voters = list(dict.fromkeys(voter for _, cells in table.rows() for voter in _votes(name, cells[position])))
        if len(voters) > MOST_VOTES:
            raise table.file.error(f"{excerpt(name)} holds over {MOST_VOTES:,} raters. Import it as a long table.")
        if f"{_stem(name)}_1" in voters:
            table.file.note(
                f"The votes in {name} have no names, so each position counts as a rater. The majority and "
                "Krippendorff's alpha hold, but figures for one rater or a pair are about no person."
            )
        wider = table.with_columns({voter: partial(_vote, name, position, voter) for voter in voters})
        table, options = replace(wider, spare={*table.spare, name}), options.with_raters({name: voters})
    return table, options


def _are_tags(table: Table, position: int) -> bool:
    """Voters often agree, while one person's tags are words that never recur in a list."""
    lists = [found for _, cells in table.rows() if isinstance(found := _listed(cells[position]), list)]
    words = [list(map(as_word, found)) for found in lists]
    is_numeric = any(ratings.as_number(word) is not None for found in words for word in found)
    return not is_numeric and len(set(map(len, words))) > 1 and all(len(set(found)) == len(found) for found in words)


def _first_filled(table: Table, position: int) -> Any:
    first_rows = zip(range(nested.SEARCHED_ROWS), table.rows(), strict=False)
    return next((cells[position] for _, (_, cells) in first_rows if as_word(cells[position])), None)


def _stem(name: str) -> str:
    return name.partition(nested.EACH)[0]


def _listed(cell: Any) -> Any:
    """pandas writes votes into a CSV as `[1 0 1]` or `[1.0, nan]`, which neither JSON nor Python reads."""
    found = structure(cell)  # without commas it cannot be trusted, since Python reads `['yes' 'no']` as one word
    if not (isinstance(cell, str) and (inside := _FLAT_LIST.fullmatch(cell))) or (
        isinstance(found, list) and "," in cell
    ):
        return found
    text = _NUMPY_TYPE.sub(r"\1", inside[1])
    votes = [vote.strip() for vote in text.split(",")] if "," in text else _VOTE.findall(text)
    if len(votes) == 1 and isinstance(found, str) and ratings.as_number(votes[0]) is None:
        return found  # a label in brackets
    return [None if vote in ("None", "null") else vote.strip("'\"") for vote in votes]


def _votes(name: str, cell: Any) -> dict[str, Any]:
    votes = _listed(cell)
    if isinstance(votes, dict):
        return {str(key): vote for key, vote in votes.items()}
    listed = votes if isinstance(votes, list) else [votes]
    return {f"{_stem(name)}_{place}": vote for place, vote in enumerate(listed, start=1) if as_word(vote)}


def _vote(name: str, position: int, voter: str, cells: Sequence[Any]) -> Any:
    return _votes(name, cells[position]).get(voter)


def with_owner(table: Table, options: Options) -> tuple[Table, Options]:
    """`--rater` names the one column of ratings, or fills in a long table's rater."""
    name = (options.rater or "").strip()
    if not name:
        return table, options
    # Each person's copy of a sheet has the same items, whatever its file is called.
    table = replace(table, matches_items=table.matches_items or not options.source)
    own = [*options.human, *options.model, *options.adjudicated]
    position = columns.position_of(table, options, "rater")
    if position is None and len(own or options.judge) == 1:
        (old,) = own or options.judge
        fields = ["", *(f"_{field}" for field in label_column.scheme_fields()), *columns.CORRECTION]
        renamed = {plain_name(old + field): name + field for field in fields}
        if renamed.keys().isdisjoint(map(plain_name, table.columns)):
            raise table.no_column(excerpt(old))
        names = [renamed.get(plain_name(column), column) for column in table.columns]
        return replace(table, columns=names), options.with_raters({old: [name]})
    if own:
        raise table.file.error(
            f"{Option.RATER} names one rater, and several are given. Leave it out, or name one column."
        )
    if position is None:
        return table.with_columns({"(rater)": lambda _: name}), replace(
            options, mapping={**options.mapping, "rater": "(rater)"}
        )

    def rows() -> Iterator[Row]:
        for number, cells in table.rows():
            if (written := as_word(cells[position])) not in ("", name):
                raise table.error(
                    number, f"the row's rater is {excerpt(written)}, not {excerpt(name)}. Leave out {Option.RATER}."
                )
            yield number, [*cells[:position], name, *cells[position + 1 :]]

    return replace(table, rows=rows), options


def with_meanings(table: Table, options: Options) -> Table:
    """Applies `--yes`, `--no` and `--missing`."""
    if not (options.yes or options.no or options.missing):
        return table
    readers: dict[int, _Codes] = {}
    for column in [*_people(table, options), *options.judge]:
        if meanings := _meanings(table, options, column):
            for position in map(table.find, (column, column + columns.CORRECTION[0])):
                if position is not None:
                    readers[position] = _Codes(table.file, column, meanings, column in options.judge)
    if not readers:
        raise table.file.error(
            f"{Option.YES}, {Option.NO} and {Option.MISSING} need a column of ratings. Name it with {Option.HUMAN} or "
            f"{Option.JUDGE_COLUMN}."
        )

    def rows() -> Iterator[Row]:
        for number, cells in table.rows():
            row = list(cells)
            try:
                for position, codes in readers.items():
                    row[position] = codes.read(as_word(row[position]))
            except IrisauditError as error:
                raise table.error(number, str(error)) from None
            yield number, row
        for codes in readers.values():
            codes.ask_about_the_rest()

    return replace(table, rows=rows)


def refuse_unmet(files: Sequence[InputFile], options: Options) -> None:
    """Once all files are read. `*` takes the values that a mistyped one was meant for, and so reverses them."""
    met = {value for file in files for value in file.values_met}
    for meaning, opposite in (("yes", "no"), ("no", "yes")):
        if not any(text.rpartition("=")[2].strip() == ALL_OTHERS for text in getattr(options, opposite)):
            continue
        for text in getattr(options, meaning):
            values = text.partition("=")[2] or text
            unmet = [value for value in values.split(",") if value.strip() and _key(value) not in met]
            if unmet and met.isdisjoint(map(_key, (text, values))):
                others = sorted(f"{value:g}" if isinstance(value, float) else value for value in met)
                raise IrisauditError(
                    f"No rating is {excerpt(unmet[0].strip())}, so mend it or leave it out of "
                    f"{Option[meaning.upper()]}. {alternatives(unmet[0].strip(), others)}"
                )


def _people(table: Table, options: Options) -> list[str]:
    people = [*options.human, *options.model, *options.adjudicated]
    if columns.position_of(table, options, "rater") is not None:
        people.append(next(filter(None, map(options.mapping.get, columns.LABEL_KEYS)), "label"))
    return people


def _key(text: str) -> str | float:
    number = ratings.as_number(text.strip())
    return " ".join(text.casefold().split()) if number is None else number


def _has_yes_or_no(meanings: Meanings) -> bool:
    return bool(set(meanings.values()) - {"missing"})


def _meanings(table: Table, options: Options, own_column: str) -> Meanings:
    every_column = {plain_name(name) for name in (*options.named_columns, "label")}
    # A judge's 0 and 1 must not be read by the codes that were given for people's labels.
    people = _people(table, options)
    takes_bare = own_column in people or not people
    wholes: Meanings = {}
    parts: Meanings = {}
    for meaning in MEANINGS:
        for text in getattr(options, meaning):
            column, equals, values = text.partition("=")
            if not (equals and plain_name(column) in every_column):
                values = text if takes_bare or meaning == "missing" else ""
            elif plain_name(column) != plain_name(own_column):
                values = ""
            # A value may hold a comma itself, so the whole text counts too, and before any list's part.
            for found, keys in ((wholes, [values]), (parts, values.split(",") if "," in values else [])):
                for key in map(_key, filter(str.strip, keys)):
                    if found.setdefault(key, meaning) != meaning:
                        raise IrisauditError(
                            f"{excerpt(text)} gives a value both to {Option[found[key].upper()]} and to "
                            f"{Option[meaning.upper()]}."
                        )
    return parts | wholes


class _Codes:
    """Reads one column's values by their meanings. A list of tags has that of its weightiest one."""

    def __init__(self, file: InputFile, column: str, meanings: Meanings, is_judge: bool) -> None:
        self._file, self._column, self._meanings, self._is_judge = file, column, meanings, is_judge
        self._rest: set[str] = set()  # what `*` took
        self.read = cache(self._read)

    def _read(self, text: str) -> str:
        tags = _listed(text) if _key(text) not in self._meanings else None
        words = [as_word(tag) for tag in tags] if isinstance(tags, list) else [text]
        self._file.values_met.update(map(_key, filter(None, words)))
        named = {self._meanings.get(_key(word)) for word in words}
        meaning = next((meaning for meaning in MEANINGS if meaning in named), None)
        if meaning is None:
            is_no_rating = text.casefold() in ("", *ratings.MISSING_WORDS) or text.startswith((failure(""), BLOCKED))
            if is_no_rating or not _has_yes_or_no(self._meanings):
                return text
        # Left to its usual spelling, a code such as 1 would pass for yes.
        if meaning is None or (None in named and meaning != "yes" and self._meanings.get(ALL_OTHERS) in (None, "yes")):
            unnamed = [word for word in words if _key(word) not in self._meanings] or [text]
            if (meaning := self._meanings.get(ALL_OTHERS)) is None:
                raise IrisauditError(
                    f"in {self._column}, {excerpt(unnamed[0])} has no meaning yet. Add it to {Option.YES}, "
                    f"{Option.NO} or {Option.MISSING}, or give {Option.NO(ALL_OTHERS)} for all other values."
                )
            if not words and meaning == "yes":  # an empty list has no tag that `*` could stand for
                return "no"
            self._rest.update(unnamed if meaning != "missing" else ())
        if meaning != "missing":
            return meaning
        return failure(f"{text} marks a failure") if self._is_judge else ratings.MISSING

    def ask_about_the_rest(self) -> None:
        """A judge's column may hold its errors, which `*` would turn into verdicts."""
        words = [text for text in self._rest if ratings.as_number(text) is None]
        is_mixed = len(set(map(_key, words))) > 1 and "missing" not in self._meanings.values()
        failed = sorted(filter(_SOUNDS_FAILED.search, self._rest))
        if self._is_judge and (failed or is_mixed):
            taken = [*failed, *sorted(self._rest - set(failed))]
            self._file.ask(
                f"in {self._column}, '{ALL_OTHERS}' would take {some([excerpt(text) for text in taken], 12)}, of "
                f"which some may be the judge's errors. Name its verdicts with {Option.YES} and {Option.NO}, and give "
                f"the rest to {Option.MISSING(ALL_OTHERS)}."
            )
