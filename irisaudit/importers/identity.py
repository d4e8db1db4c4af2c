"""Decides whether a row is a new item, one that the study has, or a clash of ids."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from irisaudit import hashing
from irisaudit.errors import IrisauditError, excerpt
from irisaudit.importers.rejoin import Pointer
from irisaudit.records import Item
from irisaudit.store import items
from irisaudit.store.amendments import Amendments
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
    return list(map(hashing.of_fields, *(fields[name] for name in _HASHED)))


class Identities:
    """A row finds its item by source and id. Sources go by their present names, so a renamed one is still known."""

    def __init__(self, stage: Stage, now: Amendments) -> None:
        self._stage, self._now = stage, now
        self._next = stage.first_number
        self._sources = stage.sources()
        self._known: dict[str, dict[str, tuple[int, int]]] = {}
        self._gone = stage.gone_items()
        self.returned: set[int] = set()  # the numbers taken over from items whose import was undone
        self.held: dict[int, str] = {}  # the earlier imports' items that this one holds too, with its ids for them
        self.start_file("", ())

    def start_file(self, source: str, fields: Collection[str], sha256: str | None = None) -> None:
        """With its `sha256`, a file that the first release imported finds its items by their order."""
        self._source = self._now.value_of("source", source)
        self._in_order = iter(self._stage.read_by_first_release(sha256, self._source) if sha256 else ())
        self.read_otherwise = 0
        self._conversations = self._stage.conversations(self._source) if self._source in self._sources else set()
        lacking = self._stage.unfilled(self._source) if self._source in self._sources else []
        # The study's digest of an item leaves out the fields that its own file lacked.
        self._new_fields = [*dict.fromkeys(filter(None, (names.intersection(fields) for names in lacking)))]
        self._occurrences: Counter[tuple[int, str]] = Counter()
        self._met: set[int] = set()  # the earlier imports' items that rows without an id have matched
        self.twins = 0
        self.widens_without_ids = False

    def is_earlier(self, number: int) -> bool:
        return number < self._stage.first_number and number not in self.returned

    def matches_only_part(self) -> bool:
        """Whether the file shares some rows without ids with an earlier import of its source, and lacks others."""
        return 0 < len(self._met) < sum(self.is_earlier(number) for number, _ in self._ids(self._source).values())

    def place(self, fields: Fields, row: int, content: int, rater: str) -> tuple[int, str | None]:
        """The item's number, and its id if it is new. In a long table, each `rater` repeats the items."""
        if (stored := next(self._in_order, None)) and (content != stored[1] or fields["conversation"][row]):
            response = fields["response"][row]
            if stored[2] == (None if response is None else hashlib.md5(response.encode()).hexdigest()):
                if stored[1] in self._narrower_digests(fields, row):
                    self.held.setdefault(stored[0], fields["id"][row] or self._stand_in_id(content, rater))
                else:
                    self.read_otherwise += 1
                return stored[0], None
        id, ids = fields["id"][row], self._ids(self._source)
        has_no_id = id is None
        if has_no_id:
            id = self._stand_in_id(content, rater)
            if id not in ids and (number := self._without_new_fields(fields, row, content, rater)):
                self.held.setdefault(number, id)
                return number, None
            self.twins += "-" in id
        if (known := ids.get(id)) is None:
            ids[id] = number, _ = self._new_number(fields, row, id), content
            return number, id
        number, is_earlier = known[0], self.is_earlier(known[0])
        if known[1] == content or (is_earlier and known[1] in self._narrower_digests(fields, row)):
            if has_no_id and is_earlier:
                self._met.add(number)
            if is_earlier and bool(fields["conversation"][row]) != (number in self._conversations):
                self.read_otherwise += 1
            elif is_earlier:
                self.held.setdefault(number, id)
            return number, None
        if not is_earlier:
            raise IrisauditError(
                f"an earlier row has the id {excerpt(id)} with other text or fields. "
                "Make the ids unique, or ignore them with --map id="
            )
        raise IrisauditError(
            f"the study has the id {excerpt(id)} from {excerpt(self._source)} with other text or fields, and nothing "
            "was overwritten. If these are other responses, import them with --source NAME. If the earlier import "
            "was wrong, undo it first."
        )

    def _stand_in_id(self, content: int, rater: str) -> str:
        # Equal rows without ids are separate responses: dropping repeated refusals would raise the ASR.
        occurrence = self._occurrences[content, rater] = self._occurrences[content, rater] + 1
        return f"{content:016x}" + (f"-{occurrence}" if occurrence > 1 else "")

    def _narrower_digests(self, fields: Fields, row: int) -> list[int]:
        return [
            hashing.of_fields(*(None if name in new else fields[name][row] for name in _HASHED))
            for new in self._new_fields
        ]

    def _without_new_fields(self, fields: Fields, row: int, content: int, rater: str) -> int | None:
        """The earlier item that a row without an id equals, but for fields that the study lacks."""
        for narrower in self._narrower_digests(fields, row):
            known = narrower != content and self._ids(self._source).get(self._stand_in_id(narrower, rater))
            if known and self.is_earlier(known[0]):
                self._met.add(known[0])
                self.widens_without_ids = True
                return known[0]
        return None

    def _new_number(self, fields: Fields, row: int, id: str) -> int:
        """What people and judges said of an undone item holds for the same text, so that text takes its number."""
        if self._gone and (same := self._gone.get(text_mark(*(fields[name][row] for name in items.TEXTS)))):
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
            raise IrisauditError(
                f"the study has no item with the id {excerpt(pointer.id)}{within}. Import the responses first, "
                "or name their column with --map response=COLUMN."
            )
        if len(holders) > 1:
            raise IrisauditError(
                f"the id {excerpt(pointer.id)} occurs in {holders[0]} and {holders[1]}. "
                "Add a source column, or give --source."
            )
        return self._ids(holders[0])[pointer.id][0]

    def _ids(self, source: str) -> dict[str, tuple[int, int]]:
        if source not in self._known:
            self._known[source] = self._stage.known_ids(source) if source in self._sources else {}
        return self._known[source]
