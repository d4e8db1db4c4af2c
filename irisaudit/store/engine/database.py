"""The handle through which all SQL runs."""

import atexit
import os
import shutil
import threading
import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection as Connection

from irisaudit.core.errors import IrisauditError
from irisaudit.store.engine import files
from irisaudit.store.engine.inbox import Inbox
from irisaudit.store.engine.lease import Lease, is_held

Parameters = Sequence[Any] | Mapping[str, Any]

_stores: dict[tuple[int, Path], "Store"] = {}
_stores_lock = threading.Lock()


class Store:
    """One study file. A process has one Store per file, which all its threads share."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Locks, logs and addresses: what belongs to this machine and must not travel with the study.
        self.local = path.with_name(path.name + ".local")
        self.import_lock = self.local / "import.lock"  # held by whoever adds items
        self.staging_lock = self.local / "staging.lock"  # held while they do so in chunks
        self._lease = Lease(path, self.local, self._connect)
        self.inbox = Inbox(path)
        self._writer = threading.RLock()
        self._thread = threading.local()
        self._remembered: dict[Hashable, Any] = {}
        self._forgotten_file = self.local / "forgotten"  # its content changes whenever any process calls `forget`

    @staticmethod
    def open(path: str | os.PathLike[str], *, create: bool = False) -> "Store":
        store = Store.find(path, create=create)
        store.value("SELECT 1")
        return store

    @staticmethod
    def find(path: str | os.PathLike[str], *, create: bool = False) -> "Store":
        """The handle, without opening the file, which may have to be migrated."""
        resolved = Path(path).expanduser().resolve()
        files.check_name(resolved)
        if resolved.is_dir():
            raise IrisauditError(f"{path} is a folder. A study is one file, such as study.duckdb.")
        if not create and not resolved.exists():
            raise files.no_such_study(Path(path))
        with _stores_lock:
            store = _stores.setdefault((os.getpid(), resolved), Store(resolved))
        with store._explained():
            if resolved.exists() and not store.local.exists():  # so that a wrong file gets no folder beside it
                files.check_start(resolved)
            store.local.mkdir(parents=True, exist_ok=True)
            if not resolved.exists():
                with store._lease.closed_file():
                    if not resolved.exists():
                        files.create(resolved)
                        store._remembered = {}
        return store

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One transaction: everything read inside it, by any store function, is of one moment."""
        if (cursor := getattr(self._thread, "cursor", None)) is not None:
            yield cursor
            return
        with self._explained(), self._lease.cursor() as cursor, self._transaction(cursor, only_reads=True):
            yield cursor

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction that no other writer overlaps. It is on disk when the block ends."""
        if (cursor := getattr(self._thread, "cursor", None)) is not None:
            if unfiled := getattr(self._thread, "unfiled", None):  # this transaction will be taken back
                raise unfiled
            with self._writer:
                yield cursor
            return
        with self._explained(), self._lease.cursor() as cursor, self._writer, self._transaction(cursor):
            yield cursor

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """A write that is taken back when the block ends, to see what it would do."""
        with self.write() as cursor:
            yield
            cursor.rollback()
            cursor.begin()

    def rows(self, sql: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
        with self.read() as cursor:
            return cursor.execute(sql, parameters).fetchall()

    def records(self, sql: str, parameters: Parameters = ()) -> list[dict[str, Any]]:
        with self.read() as cursor:
            result = cursor.execute(sql, parameters)
            names = [column[0] for column in result.description]
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    def frame(self, sql: str, parameters: Parameters = ()) -> pd.DataFrame:
        with self.read() as cursor:
            return cursor.execute(sql, parameters).df()

    def execute(self, sql: str, parameters: Parameters = ()) -> None:
        with self.write() as cursor:
            cursor.execute(sql, parameters)

    def insert(self, table: str, rows: pa.Table) -> None:
        """Append rows by column name."""
        if rows.num_rows:
            with self.with_table(rows):
                self.execute(f"INSERT INTO {table} BY NAME SELECT * FROM given")

    @contextmanager
    def with_table(self, rows: pa.Table) -> Iterator[None]:
        """A write in which SQL sees `rows` as the table `given`."""
        with self.write() as cursor:
            cursor.register("given", rows)
            yield
            cursor.unregister("given")

    def receive(self, labels: Sequence[Mapping[str, Any]]) -> None:
        """Keep annotators' labels without waiting for the study. Every transaction that begins later sees them."""
        with self._explained():
            self.inbox.put(labels)

    def settle(self) -> None:
        """Move the received labels into the study now."""
        if self.inbox.waiting():
            self.value("SELECT 1")

    def remembered(self, key: Hashable, read: Callable[[], Any]) -> Any:
        """`read()`, kept until a write in any process calls `forget`. None is not kept."""
        if getattr(self._thread, "cursor", None) is not None:  # this transaction may be older, or newer
            return read()
        known = self._remembered
        try:
            key = key, self._forgotten_file.read_bytes()
        except FileNotFoundError:
            key = key, None
        except OSError:
            return read()
        if (value := known.get(key)) is None and (value := read()) is not None:
            known[key] = value  # if it was outdated meanwhile, `known` or the key is no longer in use
        return value

    def forget(self) -> None:
        """Call inside a write that changes something remembered."""
        self._thread.forgets = True
        # Another process that sees this has to wait for its turn to read again, and so for the commit.
        self._forgotten_file.write_text(uuid.uuid4().hex)

    def prefer_this_process(self) -> None:
        """Let this process go before imports and judge runs, because people are waiting for it."""
        self._lease.is_preferred = True

    def backup(self, destination: Path) -> None:
        """Nothing is written on the study's disk, which may be full."""
        with self._explained(destination), self._lease.closed_file():
            files.copy(self.path, destination, self.inbox.insert_into)

    def move(self, destination: Path) -> None:
        """Rename a study that no other process knows of."""
        with self._explained(), self._lease.closed_file():
            self.path.replace(destination)
        shutil.rmtree(self.local, ignore_errors=True)

    def delete(self) -> None:
        with self._lease.closed_file():
            self.path.unlink()
        shutil.rmtree(self.local, ignore_errors=True)

    def close(self) -> None:
        """Let go of the file now. The next call opens it again."""
        with self._explained():
            self._lease.release()
        self.inbox.remove_if_empty()

    def _connect(self) -> Connection:
        from irisaudit.store import upgrade  # it is built on this module

        connection = files.connect(self.path, lambda migrated: upgrade.finish(UnsharedStore(migrated)))
        if is_held(self.staging_lock):
            # Else handovers would merge the import's chunks over and over, for seconds at a time.
            connection.execute("SET max_vacuum_tasks = 0")
        return connection

    @contextmanager
    def _transaction(self, cursor: Connection, *, only_reads: bool = False) -> Iterator[None]:
        unfiled = None
        if self.inbox.waiting():
            try:
                with self._writer:
                    self.inbox.file_into(cursor)
            except duckdb.Error as error:
                error.add_note(f"The newest labels are safe in {self.inbox.folder.name}; keep it beside the study.")
                if not (only_reads and files.is_full(error)) or isinstance(error, duckdb.FatalException):
                    raise
                unfiled = error
        self._thread.cursor, self._thread.unfiled = cursor, unfiled
        try:
            cursor.begin()
            if unfiled:  # on a full disk, a reader sees the waiting labels in a transaction that is never committed
                self.inbox.insert_into(cursor)
            yield
            if not unfiled:
                cursor.commit()  # without it, closing the cursor rolls back
        finally:
            self._thread.cursor = None
            if vars(self._thread).pop("forgets", False):
                self._remembered = {}

    @contextmanager
    def _explained(self, written: Path | None = None) -> Iterator[None]:
        try:
            yield
        except (OSError, duckdb.Error) as error:
            if not files.is_fault(error):
                raise
            if isinstance(error, duckdb.FatalException):
                with suppress(duckdb.Error):
                    self._lease.release()  # DuckDB refuses all work until the file is opened again
            remarks = getattr(error, "__notes__", ())
            raise IrisauditError(
                " ".join([files.explain(written if written and files.is_full(error) else self.path, error), *remarks])
            ) from error


class UnsharedStore(Store):
    """A study on a connection that only this thread has, which needs no lease, inbox or transactions of its own."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(Path("unshared"))
        self._thread.cursor = connection

    @classmethod
    @contextmanager
    def in_memory(cls) -> Iterator[Store]:
        with files.in_memory() as connection:
            yield cls(connection)

    def forget(self) -> None:
        """Nothing is remembered, and no other process has to be told."""


@atexit.register
def _close_all() -> None:
    for (pid, _), store in list(_stores.items()):
        if pid == os.getpid():
            with suppress(IrisauditError):
                store.close()
