"""Annotators' labels on their way into the study.

A label is safe once it is in the inbox, which needs no turn on the study, so it does not wait for an import,
a judge run or a backup. Every transaction, in any process, first files what the inbox holds.
"""

import json
import os
import re
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection as Connection

from irisaudit.core.errors import IrisauditError
from irisaudit.store.engine import files

_SAVE = re.compile(r"\d+-\d+\.json")  # not a draft, nor a file that the system keeps beside one
_SET_ASIDE = ".other-study"


class Inbox:
    """A folder beside the study with a file per save. Its rows have the columns of `label_rows`, and a `ticket`."""

    def __init__(self, study: Path) -> None:
        # Not in the folder of locks, which people delete after a crash.
        self.folder = study.with_name(study.name + ".inbox")
        self._lock = threading.Lock()
        self._stamp = 0
        # What each (rater, ticket) stands for never changes, so a label can be checked without a turn on the study.
        self.tickets: dict[tuple[str, str], Any] = {}

    def put(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """The rows are on disk when this returns."""
        with self._lock:
            self._stamp = max(self._stamp + 1, time.time_ns())  # in order, even if the clock is set back
            if not self.folder.is_dir():
                self.folder.mkdir(exist_ok=True)
                files.sync_folder(self.folder.parent)
            with files.drafted(self.folder / f"{self._stamp:020}-{os.getpid()}.json") as draft:
                draft.write_text(json.dumps(rows), encoding="utf-8")

    def waiting(self) -> list[Path]:
        try:
            return sorted(file for file in self.folder.iterdir() if _SAVE.fullmatch(file.name))
        except FileNotFoundError:
            return []

    def set_aside(self) -> list[Path]:
        """Saves with tickets that this study never gave out."""
        return sorted(self.folder.glob(f"*{_SET_ASIDE}"))

    def insert_into(self, cursor: Connection) -> tuple[dict[Path, list[dict[str, Any]]], set[str]]:
        """Insert the waiting labels that the study lacks, in order. Returns the saves, and their known tickets."""
        saves = {file: _read(file) for file in self.waiting()}
        arrived = [row for rows in saves.values() for row in rows]
        if not arrived:
            return saves, set()
        tickets = _present(cursor, "reservations", "ticket", [row["ticket"] for row in arrived])
        seen = _present(cursor, "label_rows", "uid", [row["uid"] for row in arrived])
        fresh = []
        for row in arrived:
            if row["ticket"] in tickets and row["uid"] not in seen:
                seen.add(row["uid"])
                fresh.append(row)
        if fresh:
            cursor.register("arrived", pa.Table.from_pylist(fresh))
            cursor.execute("INSERT INTO label_rows BY NAME SELECT * EXCLUDE (ticket) FROM arrived")
            cursor.unregister("arrived")
        return saves, tickets

    def file_into(self, cursor: Connection) -> None:
        """Move the waiting labels into the study. A crash half-way repeats none, thanks to their uids."""
        cursor.begin()
        saves, tickets = self.insert_into(cursor)
        cursor.commit()
        for file, rows in saves.items():
            with suppress(OSError):  # on Windows, a virus scanner may hold it; the next transaction tries again
                if all(row["ticket"] in tickets for row in rows):
                    file.unlink(missing_ok=True)
                else:  # another study had this name, or a backup took its place: stop accepting its tickets
                    self.tickets.clear()
                    file.replace(file.with_suffix(_SET_ASIDE))

    def remove_if_empty(self) -> None:
        with self._lock, suppress(OSError):
            if self._stamp:  # a process that only reads must not take the folder from under one that saves
                self.folder.rmdir()


def _read(file: Path) -> list[dict[str, Any]]:
    try:
        rows: list[dict[str, Any]] = json.loads(file.read_bytes())
    except ValueError:
        raise IrisauditError(
            f"{file} holds saved labels and is damaged. Mend it, or move it away and label those items again."
        ) from None
    return rows


def _present(cursor: Connection, table: str, column: str, uuids: Sequence[str]) -> set[str]:
    query = f"SELECT {column}::TEXT FROM {table} WHERE {column} IN (SELECT unnest(string_split(?, ' '))::UUID)"
    return {value for (value,) in cursor.execute(query, [" ".join(uuids)]).fetchall()}
