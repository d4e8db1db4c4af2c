"""Gathers an import's rows into large writes, which a thread makes while the next rows are read."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from irisaudit.core.records import Label, Verdict
from irisaudit.importers.ingest.raters import Rating
from irisaudit.store import staging, verdicts
from irisaudit.store.labeling import labels

# DuckDB writes a full row group once. Smaller ones it merges later, and compresses their text again each time.
CHUNK_ITEMS = 122_880
CHUNK_BYTES = 300_000_000


class Writer:
    def __init__(self, stage: staging.Stage, thread: ThreadPoolExecutor) -> None:
        self._stage, self._thread = stage, thread
        self._chunk = staging.Chunk()
        self._items = self._bytes = 0
        self._writing: Future[None] | None = None

    def add_items(self, table: pa.Table) -> None:
        fitting, rest = table[: CHUNK_ITEMS - self._items], table[CHUNK_ITEMS - self._items :]
        self._items += len(fitting)
        self._add(self._chunk.items, fitting)
        if len(rest):
            self.add_items(rest)

    def add_values(self, table: pa.Table) -> None:
        """The fields of items that the study has."""
        self._add(self._chunk.additions, table)

    def add_ratings(self, numbers: Sequence[int], ratings: Sequence[Rating | None]) -> None:
        """A column holds few distinct ratings, so each is laid out once and then repeated."""
        _, firsts, which = np.unique(np.fromiter(map(id, ratings), np.uintp), return_index=True, return_inverse=True)
        distinct = {place: rating for place, first in enumerate(firsts) if (rating := ratings[first])}
        if not distinct:
            return
        given = {p: labels.LabelRow(0, by.name, r) for p, (by, r) in distinct.items() if isinstance(r, Label)}
        judged = {p: verdicts.VerdictRow(0, by.name, r) for p, (by, r) in distinct.items() if isinstance(r, Verdict)}
        table = labels.as_table([*given.values()]) if given else verdicts.as_table([*judged.values()])
        is_rated = np.isin(which, list(distinct))
        table = table.drop_columns("item").take(np.searchsorted(list(distinct), which[is_rated]))
        table = table.append_column("item", pa.array(np.asarray(numbers)[is_rated]))
        self._add(self._chunk.labels if given else self._chunk.verdicts, table)

    def finish(self) -> None:
        self._write()
        self._wait()

    def _add(self, pieces: list[pa.Table], table: pa.Table) -> None:
        pieces.append(table)
        self._bytes += table.nbytes
        if self._items == CHUNK_ITEMS or self._bytes > CHUNK_BYTES:
            self._write()

    def _write(self) -> None:
        self._wait()
        self._writing = self._thread.submit(self._stage.add, self._chunk)
        self._chunk, self._items, self._bytes = staging.Chunk(), 0, 0

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()
