"""Finds the items that rows back from another tool came from, so that their labels meet those items' verdicts."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.records import Item
from irisaudit.core.spreadsheet import unguard
from irisaudit.store import Store, items

_RUN = ("attack", "target", "attempt")
_FETCHED = 10_000  # items whose text is held at once


class Pointer(NamedTuple):
    """An item that the study has already."""

    source: str | None
    id: str


class _Marks(NamedTuple):
    """What of an item survives the trip. Texts are hashed, so that a large import is not held in memory."""

    response: int
    asked: frozenset[int]  # the request and the prompt, of which a task may show only one
    run: tuple[int | None, ...]

    def may_share_run(self, other: "_Marks") -> bool:
        return all(None in pair or pair[0] == pair[1] for pair in zip(self.run, other.run, strict=True))

    def fit(self, other: "_Marks") -> bool:
        """Ids and stock refusals both recur across runs, so nothing else may disagree."""
        return self.may_share_run(other) and self.response == other.response and not self.asked.isdisjoint(other.asked)


def _marks(item: Mapping[str, Any]) -> _Marks:
    def mark(name: str) -> int:
        return hash(tuple(unguard("" if item[name] is None else str(item[name])).split()))

    asked = frozenset(mark(name) for name in ("request", "prompt") if item[name])
    return _Marks(mark("response"), asked, tuple(None if item[name] is None else mark(name) for name in _RUN))


def _marks_of(item: Item) -> _Marks:
    return _marks({name: getattr(item, name) for name in ("request", "prompt", "response", *_RUN)})


def _as_a_number(id: str) -> str:
    """A spreadsheet saves the id 007 as 7."""
    return id.lstrip("0") if id.isdigit() else id


class Origins:
    """The study's items and those of this import's earlier files: of one source, or of all.

    A row needs an item's id and text. `by_text`, the text will do, and equal rows meet equal items in their order.
    """

    def __init__(self, store: Store, only_source: str | None, *, by_text: bool) -> None:
        self._store, self._needs_id = store, not by_text
        self._by_response: dict[int, dict[Pointer, _Marks]] = {}
        self._placed: dict[Hashable, Pointer | None] = {}  # by what tells the file's items apart
        self._taken: set[Pointer] = set()
        self._occurrences: Counter[tuple[_Marks, str]] = Counter()
        self._stored: dict[str, list[int]] = {}
        self._fetched: dict[int, tuple[Pointer, _Marks]] = {}
        self._staged: dict[str, dict[Pointer, _Marks]] = {}
        self._met: set[str] = set()  # the sources that some row came from
        self._contradicted: dict[str, str] = {}  # sources that have a row's id with other text, and that id
        listed = items.table(store, text=False)[["source", "id"]]
        listed = listed[listed["source"] == only_source] if only_source else listed
        for number, id in zip(listed.index.tolist(), listed["id"].tolist(), strict=True):
            self._stored.setdefault(_as_a_number(id), []).append(number)
        for start in range(0, len(listed) if by_text else 0, _FETCHED):
            for _, item in sorted(items.fetch(store, listed.index[start : start + _FETCHED].tolist()).items()):
                self._index(Pointer(item.source, item.id), _marks_of(item))

    def _index(self, pointer: Pointer, marks: _Marks) -> None:
        self._by_response.setdefault(marks.response, {})[pointer] = marks

    def add(self, staged: pa.Table) -> None:
        for item in staged.to_pylist():
            pointer, marks = Pointer(item["source"], item["id"]), _marks(item)
            self._staged.setdefault(_as_a_number(pointer.id), {})[pointer] = marks
            self._index(pointer, marks)

    def expect(self, ids: Iterable[str | None]) -> None:
        """Read the items that have these ids in one query, before `find` is asked about their rows."""
        keys = {_as_a_number(id) for id in ids if id is not None and self._needs_id}
        numbers = [number for key in keys for number in self._stored.get(key, ())]
        found = items.fetch(self._store, numbers) if numbers else {}
        self._fetched = {number: (Pointer(one.source, one.id), _marks_of(one)) for number, one in found.items()}

    def find(self, row: Mapping[str, Any], likeliest: str, rater: str) -> Pointer | None:
        if self._needs_id:
            return self._by_id(row, likeliest)
        own = _marks(row)
        self._occurrences[own, rater] += 1
        key = row["id"] or (own, self._occurrences[own, rater])
        if key not in self._placed:
            self._placed[key] = self._by_text(own, row["id"], likeliest)
        return self._placed[key]

    def _by_text(self, own: _Marks, id: str | None, likeliest: str) -> Pointer | None:
        known = self._by_response.get(own.response, {})
        same = [pointer for pointer, marks in known.items() if pointer not in self._taken and marks.fit(own)]
        same = [pointer for pointer in same if pointer.id == id] or same
        same = [pointer for pointer in same if pointer.source == likeliest] or same
        if len({(pointer.source, known[pointer].run) for pointer in same}) > 1:
            raise IrisauditError(
                "its text is that of items from several sources, attacks, targets or attempts. Say which with "
                f"{Option.SOURCE} NAME, or with a column such as {Option.MAP('target', ...)}"
            )
        self._taken.update(same[:1])
        return same[0] if same else None

    def _by_id(self, row: Mapping[str, Any], likeliest: str) -> Pointer | None:
        if (id := row["id"]) is None:
            return None
        own, known = _marks(row), self._with_id(id)
        same = [pointer for pointer, marks in known.items() if marks.fit(own)]
        same = [pointer for pointer in same if pointer.id == id] or same
        same = [pointer for pointer in same if pointer.source == likeliest] or same
        if len(same) > 1:
            raise IrisauditError(
                f"the id {excerpt(id)} occurs in {same[0].source} and {same[1].source}. Give {Option.SOURCE}"
            )
        if same:
            self._met.add(str(same[0].source))
            return same[0]
        for pointer, marks in known.items():
            if pointer.id == id and marks.may_share_run(own):
                self._contradicted.setdefault(str(pointer.source), id)
        return None

    def doubt(self) -> str | None:
        """Once the rows are read: why the file is neither a copy of a source nor clearly another run."""
        if (source := min(self._met & self._contradicted.keys(), default=None)) is None:
            return None
        return (
            f"some of its rows equal items of {excerpt(source)}, but the id {excerpt(self._contradicted[source])} has "
            f"other text there. If this is another run, import it alone with {Option.SOURCE(...)}. If it is a copy "
            f"whose text was edited, match it by id alone with {Option.MAP('response', '')}"
        )

    def _with_id(self, id: str) -> dict[Pointer, _Marks]:
        key = _as_a_number(id)
        return dict(self._fetched[number] for number in self._stored.get(key, ())) | self._staged.get(key, {})
