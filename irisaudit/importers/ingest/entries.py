"""Rows become records: an item, or a pointer to one, with its labels and verdicts."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from irisaudit.core import conversations
from irisaudit.core.advice import Option
from irisaudit.core.columns import ArrowColumn
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.spreadsheet import unguard
from irisaudit.importers import limits
from irisaudit.importers.ingest import matching, ratings
from irisaudit.importers.ingest.matching import Pointer
from irisaudit.importers.ingest.raters import RaterColumns, Rating
from irisaudit.importers.options import Options
from irisaudit.importers.reshape import columns, shaping
from irisaudit.importers.table import Block, Table
from irisaudit.store import Store, items

_LONG_TEXT = ("request", "prompt", "context", "response", "conversation")
_COUNTS = ("attempt", "attacker_calls", "judge_calls")


class Batch(NamedTuple):
    """Some rows. Each list has an entry for each of them."""

    numbers: list[int]
    fields: dict[str, Sequence[Any]]  # those of Item, as they are stored; none in a table of labels alone
    pointers: list[Pointer | None]  # where a row is no item of its own
    ratings: list[list[Rating | None]]
    raters: list[str]  # whose row it is in a long table, even where they gave no label; else ''


class Entries:
    """A table, read as the options say."""

    def __init__(self, store: Store, table: Table, options: Options) -> None:
        self._store = store
        table, self.options = shaping.shaped(table, options)
        self.table = table
        self.fields = columns.map_fields(table, self.options)
        rater_column = self.fields.pop("rater", None)
        if rater_column is None and any(map(options.mapping.get, columns.LABEL_KEYS)):
            raise table.no_column(
                "for the rater", f"Name it with {Option.MAP('rater', ...)}, or give {Option.HUMAN(...)} instead."
            )
        has_raters = rater_column is not None or self.options.rater_columns
        self.has_items = "response" in self.fields or "id" not in self.fields or not has_raters
        for name in ("response", "request") if self.has_items else ():
            if name not in self.fields:
                raise table.no_column(f"for the {name}", shaping.advice(table, name))
        self.raters = RaterColumns(store, table, self.options, rater_column)
        self.is_long = rater_column is not None
        used = {
            *self.fields.values(),
            *self.raters.positions,
            rater_column,
            *map(table.find, {*table.spare, columns.TURNS}),
        }
        self.other_columns = {name: i for i, name in enumerate(table.columns) if i not in used}
        self._source_column = table.find("source")
        by_text = options.equal_rows == "merge"
        self.origins = (
            matching.Origins(store, self.options.source, by_text=by_text) if table.matches_items or by_text else None
        )

    def read(self, source: str) -> Iterator[Batch]:
        for block in self.table.blocks(self.fields.get("response", 0)):
            yield self._batch(block, source)
        # A sheet is a copy as a whole, while a labelling tool's project can mix known items with new ones.
        if self.origins and self.options.rater and (doubt := self.origins.doubt()):
            raise self.table.file.error(doubt)

    def _batch(self, block: Block, source: str) -> Batch:
        try:
            fields = self._fields(block, source) if self.has_items else {}
            pointers, given = self._pointers(block, fields), list(self.raters.read(block))
            return Batch(block.numbers, fields, pointers, given, block.words(self.raters.rater_column))
        except IrisauditError as error:
            problem = f"{str(error).rstrip('.')}."
        if half := len(block.numbers) // 2:  # halving finds the first row that is at fault
            self._batch(block.part(slice(half)), source)
            self._batch(block.part(slice(half, None)), source)
        raise self.table.error(block.numbers[0], problem)

    def _pointers(self, block: Block, fields: dict[str, Sequence[Any]]) -> list[Pointer | None]:
        if not self.has_items:
            sources = block.words(self._source_column)
            coded, named = self._behind_codes(sources), zip(sources, block.words(self.fields["id"]), strict=True)
            return [
                coded.get(source) or Pointer(unguard(source) or self.options.source, unguard(id))
                for source, id in named
            ]
        if self.origins is None:
            return [None] * len(block.numbers)
        pointers: list[Pointer | None] = []
        self.origins.expect(fields["id"])
        raters = block.words(self.raters.rater_column)
        for place, named_source in enumerate(block.words(self.other_columns.get("source"))):
            row = {name: values[place] for name, values in fields.items()}
            pointers.append(self.origins.find(row, unguard(named_source) or row["source"], raters[place]))
        return pointers

    def _behind_codes(self, sources: Sequence[str]) -> dict[str, Pointer]:
        """A sheet has a code for the item where other tables have its source."""
        codes = set(filter(items.SHEET_CODE.fullmatch, set(sources)))
        found = items.by_sheet_code(self._store, codes) if codes else {}
        if unknown := codes - set(found):
            raise IrisauditError(
                f"the study has no item with the code {min(unknown)}. Import the sheet into the study that wrote it, "
                "with its source column unchanged"
            )
        return {code: Pointer(*item) for code, item in found.items()}

    def _fields(self, block: Block, source: str) -> dict[str, Sequence[Any]]:
        size = len(block.numbers)
        fields: dict[str, Sequence[Any]] = dict.fromkeys(items.COLUMNS, ArrowColumn(pa.nulls(size, pa.string())))
        for name, position in self.fields.items():
            if name in _LONG_TEXT:
                if not block.is_plain_text(position) and not {list, dict}.isdisjoint(
                    map(type, block.columns[position])
                ):
                    raise IrisauditError(
                        f"the {name} is a list or object, not text. {shaping.advice(self.table, name)}"
                    )
                texts = block.texts(position)
                fields[name] = texts if name == "response" else [t if t and not t.isspace() else None for t in texts]
            elif name in _COUNTS:
                fields[name] = [_count(name, text) if text else None for text in block.words(position)]
            else:
                fields[name] = [text or None for text in block.words(position)]
        if None in fields["request"]:
            elsewhere = shaping.advice(self.table, "request")
            raise IrisauditError(f"the request is empty. Fill it in, or remove the row. Is it elsewhere? {elsewhere}")
        if "conversation" in self.fields:
            _check_turns(fields["conversation"])
        if self.other_columns:
            fields["metadata"] = self._metadata(block)
        return fields | {"source": [source] * size}

    def _metadata(self, block: Block) -> list[str | None]:
        members = []
        for name, position in self.other_columns.items():
            texts, key = block.texts(position), json.dumps(name)
            written = {text: f"{key}: {json.dumps(text)}" if text else "" for text in set(texts)}
            members.append(map(written.__getitem__, texts))
        joined = (", ".join(filter(None, row)) for row in zip(*members, strict=True))
        return [f"{{{text}}}" if text else None for text in joined]


def _check_turns(cells: Sequence[str | None]) -> None:
    for cell in (one for one in cells if one and one.count('"assistant"') > limits.REPLIES):
        if len(conversations.replies(conversations.from_json(cell))) > limits.REPLIES:
            raise IrisauditError(f"the conversation has over {limits.REPLIES:,} replies. Split it, or leave it out")


def _count(name: str, text: str) -> int:
    number = ratings.as_number(text)
    # "1,000" and "1.000" are a thousand to some and one to others.
    if number is None or not number.is_integer() or not 0 <= number < 2**31 or text[-4:] in (",000", ".000"):
        raise IrisauditError(f"{name} is {excerpt(text)}. Write a whole number, 0 or more, in digits alone")
    return int(number)
