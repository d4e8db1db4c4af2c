"""In a long table without ids, rows with equal text are paired by their order. This checks that order can tell."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from irisaudit.core.advice import Option
from irisaudit.importers.ingest.entries import Batch, Entries

_MOST_ANSWERS = 12
_TELLING_FIELDS = ("prompt", "context", "behavior", "category", "attack", "target", "attempt")


class _Row(NamedTuple):
    number: int
    place: int  # among the rows, where `number` may count lines
    rater: str
    answers: Any
    metadata: str | None


class Pairing:
    def __init__(self, reader: Entries) -> None:
        self._reader = reader
        self._applies = reader.is_long and reader.has_items and not reader.table.repeats_items
        self._by_text: dict[int, list[_Row]] = {}
        self._count = 0

    def add(self, batch: Batch, digests: Sequence[int]) -> None:
        for row, digest in enumerate(digests if self._applies else ()):
            if batch.fields["id"][row] is None and not batch.pointers[row]:
                rating = batch.ratings[-1][row]
                answers = rating and tuple(rating[1].answers.items())
                entry = _Row(
                    batch.numbers[row], self._count + row, batch.raters[row], answers, batch.fields["metadata"][row]
                )
                self._by_text.setdefault(digest, []).append(entry)
        self._count += len(digests)

    def check(self) -> None:
        if not self._by_text:
            return
        shared = [rows for rows in self._by_text.values() if len({row.rater for row in rows}) > 1]
        doubtful = next((rows for rows in shared if _depends_on_order(rows) and not self._is_item_by_item(rows)), None)
        telling = self._telling_columns(shared)
        reader, table = self._reader, self._reader.table
        fix = f"{Option.MAP('id', self._id(telling))}" if telling else f"{Option.MAP('id', ...)}"
        if doubtful:
            places = ", ".join(str(row.number) for row in doubtful[:6])
            raise table.file.error(
                f"{table.unit}s {places} have the same text and no id, so their labels could be paired in two ways. "
                f"Say what identifies an item, such as {fix}."
            )
        if telling and reader.options.equal_rows != "merge":
            raise table.file.error(
                f"some rows with the same text differ in {', '.join(telling)}. If they are other items, add {fix}. "
                f"If they are one, add {Option.EQUAL_ROWS('merge')}."
            )

    def _id(self, telling: list[str]) -> str:
        """The text is part of it unless one column tells the texts apart by itself."""
        texts: dict[tuple[str | None, ...], set[int]] = {}
        for digest, rows in self._by_text.items():
            for row in rows:
                texts.setdefault(tuple(map(json.loads(row.metadata or "{}").get, telling)), set()).add(digest)
        reader = self._reader
        is_enough = len(telling) == 1 and all(len(digests) == 1 and None not in key for key, digests in texts.items())
        own = ("request", "response", *(name for name in reader.fields if name in _TELLING_FIELDS))
        return "+".join([*telling, *(() if is_enough else (reader.table.columns[reader.fields[name]] for name in own))])

    def _is_item_by_item(self, rows: list[_Row]) -> bool:
        """Whether the rows come in unbroken runs with one row of each rater, as in a table that is sorted by item."""
        size = len({row.rater for row in rows})
        runs = [rows[start : start + size] for start in range(0, len(rows), size)]
        return all(len({row.rater for row in run}) == size == run[-1].place - run[0].place + 1 for run in runs)

    def _telling_columns(self, shared: list[list[_Row]]) -> list[str]:
        """Those that split the rows of one text into items, unlike a row's number, a time or a further answer."""
        found = []
        cells = [[json.loads(row.metadata or "{}") for row in rows] for rows in shared]
        for name in self._reader.other_columns:
            by_text = [Counter(row.get(name) for row in rows) for rows in cells]
            if not any(len(values) > 1 and None not in values for values in by_text):
                continue
            sizes = [size for values in by_text for size in values.values()]
            distinct = len({value for values in by_text for value in values})
            is_per_row = sizes.count(1) > sum(sizes) / 2
            # A rater's other answers are a few values that recur under all texts, and leave a dissenter alone.
            is_answer = distinct <= _MOST_ANSWERS and len(sizes) >= 2 * distinct and 1 in sizes
            if not (is_per_row or is_answer):
                found.append(name)
        return found


def _depends_on_order(rows: list[_Row]) -> bool:
    """Whether at least two raters treat the equal rows unequally, which takes in leaving some unrated."""
    by_rater: dict[str, list[Any]] = {}
    for row in rows:
        by_rater.setdefault(row.rater, []).append(row.answers)
    most = max(map(len, by_rater.values()))
    uneven = [
        answers for answers in by_rater.values() if any(answers) and (len(set(answers)) > 1 or len(answers) < most)
    ]
    return len(uneven) > 1
