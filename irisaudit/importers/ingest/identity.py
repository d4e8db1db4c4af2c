"""Decides whether a row is a new item, one that the study has, or a clash of ids."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import compress, count, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from irisaudit.core import hashing
from irisaudit.core.advice import Option
from irisaudit.core.columns import as_arrow
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.records import Item
from irisaudit.importers.ingest.matching import Pointer
from irisaudit.store import items
from irisaudit.store.amendments import ADDABLE_FIELDS, Amendments
from irisaudit.store.staging import Stage, text_mark

Fields = Mapping[str, Sequence[Any]]

# Metadata is left out, so a column can become a rater in a later import.
_HASHED = (
    "request", "prompt", "context", "response", "behavior", "category",
    "attack", "target", "attempt", "attacker_calls", "judge_calls",
)  # fmt: skip


def digest(item: Item) -> int:
    """A hash of an item's own fields."""
    return hashing.of_fields(*(getattr(item, name) for name in _HASHED))


def digests(fields: Fields) -> list[int]:
    return _of_rows([as_arrow(fields[name], pa.string()).cast(pa.binary()) for name in _HASHED])


def _of_rows(columns: list[pa.ChunkedArray]) -> list[int]:
    """`hashing.of_fields` of each row, whose bytes pyarrow joins."""
    options = pc.JoinOptions("replace", hashing.NO_FIELD)
    joined = pc.binary_join_element_wise(*columns, pa.scalar(hashing.BETWEEN_FIELDS), options=options)
    joined = joined.chunk(0) if joined.num_chunks == 1 else joined.combine_chunks()
    _, offsets, data = joined.buffers()
    ends, view = np.frombuffer(offsets, np.int32, len(joined) + 1).tolist(), memoryview(data)
    hashes = b"".join([hashlib.sha256(view[start:end]).digest() for start, end in pairwise(ends)])
    return list(np.frombuffer(hashes, ">u8")[::4].tolist())


def _text_mark(fields: Fields, row: int) -> str:
    return text_mark(*(fields[name][row] for name in items.TEXTS))


class ClashError(IrisauditError):
    """A row has the id of an earlier import's item, and other text."""


class UnknownIdError(IrisauditError):
    """A row without a response points at no item."""


class Identities:
    """A row meets the item of its source that has its id or, without ids, the next one with its text.

    Either may have fields that the other lacks. Sources go by their present names, so a renamed one is still known.
    """

    def __init__(self, stage: Stage, now: Amendments) -> None:
        self._stage, self._now = stage, now
        self._next = stage.first_number
        self._sources = stage.sources()
        self._known: dict[str, dict[str, tuple[int, int]]] = {}
        self._by_text = cache(stage.by_text)
        self._gone = stage.gone_items()
        self.returned: set[int] = set()  # the numbers taken over from items whose import was undone
        self.held: dict[int, str] = {}  # the earlier imports' items that this one holds too, with its ids for them
        self.start_file("")

    def start_file(self, source: str) -> None:
        self._source = self._now.value_of("source", source)
        self._is_known = self._source in self._sources
        self._conversations = self._stage.conversations(self._source) if self._is_known else set()
        self._occurrences: Counter[tuple[int, str]] = Counter()
        self._met: dict[str, int] = {}  # the earlier imports' items that rows have met, by the rows' ids
        self._taken: set[int] = set()  # those among them that were met by their text
        self.twins = 0
        self.is_loose = False  # whether a row without an id has met an item with other columns

    def is_earlier(self, number: int) -> bool:
        return number < self._stage.first_number and number not in self.returned

    def matches_only_part(self) -> bool:
        """Whether the file shares some rows without ids with an earlier import of its source, and lacks others."""
        return 0 < len(self._taken) < sum(self.is_earlier(number) for number, _ in self._ids(self._source).values())

    def place_new(self, given: Sequence[str | None], contents: list[int], raters: list[str]) -> dict[str, int] | None:
        """What `place` gives each row, at once, where all are plainly new items. Otherwise None."""
        ids = [id or f"{content:016x}" for id, content in zip(given, contents, strict=True)]
        numbers, known = dict(zip(ids, count(self._next))), self._ids(self._source)
        if self._is_known or self._gone or len(numbers) < len(ids) or not known.keys().isdisjoint(ids):
            return None
        if None in given:
            self._occurrences.update(compress(zip(contents, raters, strict=True), (id is None for id in given)))
        known.update(zip(ids, zip(numbers.values(), contents, strict=True), strict=True))
        self._next += len(ids)
        return numbers

    def place(self, fields: Fields, row: int, content: int, rater: str) -> tuple[int, str | None]:
        """The item's number, and its id if it is new. In a long table, each `rater` repeats the items."""
        given, ids = fields["id"][row], self._ids(self._source)
        id = given or self._stand_in_id(content, rater)
        known = ids.get(id)
        if known and not self.is_earlier(known[0]):
            if known[1] != content:
                raise IrisauditError(
                    f"an earlier row has the id {excerpt(id)} with other text or fields. "
                    f"Make the ids unique, or ignore them with {Option.MAP('id', '')}"
                )
            return known[0], None
        if self._is_known and (number := self._earlier(fields, row, id, content)):
            self._met[id] = number
            self._taken.update(() if given else [number])
            self.held.setdefault(number, id)
            return number, None
        if known and (given or known[0] not in self._taken):
            raise ClashError(
                f"the study has the id {excerpt(id)} from {excerpt(self._source)} with other text or fields, and "
                f"nothing was overwritten. If these are other responses, import them with {Option.SOURCE(...)}. If "
                "the earlier import was wrong, undo it first."
            )
        while id in ids:  # a row with more columns has met the item that this stand-in names
            id = self._stand_in_id(content, rater)
        self.twins += not given and "-" in id
        ids[id] = number, _ = self._new_number(fields, row, id), content
        return number, id

    def _stand_in_id(self, content: int, rater: str) -> str:
        # Equal rows without ids are separate responses: dropping repeated refusals would raise the ASR.
        occurrence = self._occurrences[content, rater] = self._occurrences[content, rater] + 1
        return f"{content:016x}" + (f"-{occurrence}" if occurrence > 1 else "")

    def _earlier(self, fields: Fields, row: int, id: str, content: int) -> int | None:
        """The earlier imports' item that a row is."""
        number, digest = self._ids(self._source).get(id, (0, None))
        is_free = number not in self._taken or self._met.get(id) == number
        if digest == content and is_free and bool(fields["conversation"][row]) == (number in self._conversations):
            return number  # as below, but without reading any text
        has_id, own = fields["id"][row] is not None, [fields[name][row] for name in ADDABLE_FIELDS]
        for stored in self._by_text(self._source).get(_text_mark(fields, row), ()):
            if has_id and (number or not stored.has_no_id):
                is_named = stored.id == id
            else:
                is_named = stored.item == self._met[id] if id in self._met else stored.item not in self._taken
            if is_named and all(None in pair or pair[0] == pair[1] for pair in zip(own, stored.values, strict=True)):
                if not (has_id and number):
                    self.is_loose = True
                    self._taken.add(stored.item)
                return stored.item
        return None

    def _new_number(self, fields: Fields, row: int, id: str) -> int:
        """What people and judges said of an undone item holds for the same text, so that text takes its number."""
        if self._gone and (same := self._gone.get(_text_mark(fields, row))):
            # A stock refusal recurs in unrelated logs, so the id or the source must agree too.
            best = max(same, key=lambda gone: (gone.id == id, gone.source == self._source))
            if best.id == id or best.source == self._source:
                same.remove(best)
                self.returned.add(best.item)
                return best.item
        self._next += 1
        return self._next - 1

    def find(self, pointer: Pointer) -> int:
        sources = list(dict.fromkeys([*self._sources, *self._known]))
        if pointer.source:  # a sheet may be older than a rename of the source, or newer
            sources = [pointer.source if pointer.source in sources else self._now.value_of("source", pointer.source)]
        holders = [source for source in sources if pointer.id in self._ids(source)]
        if not holders:
            within = f" from {excerpt(pointer.source)}" if pointer.source else ""
            raise UnknownIdError(f"the study has no item with the id {excerpt(pointer.id)}{within}.")
        if len(holders) > 1:
            raise IrisauditError(
                f"the id {excerpt(pointer.id)} occurs in {holders[0]} and {holders[1]}. "
                f"Add a source column, or give {Option.SOURCE}."
            )
        return self._ids(holders[0])[pointer.id][0]

    def _ids(self, source: str) -> dict[str, tuple[int, int]]:
        if source not in self._known:
            self._known[source] = self._stage.known_ids(source) if source in self._sources else {}
        return self._known[source]
