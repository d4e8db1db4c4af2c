"""Creating, opening and copying a study file. Callers hold the lease's turn."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection as Connection

from irisaudit.core.advice import Command
from irisaudit.core.errors import IrisauditError
from irisaudit.store import migrations
from irisaudit.store.engine.lease import patience

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # A study may come from a stranger, and its views must not read this machine's files.
    "enable_external_access": False,
    "memory_limit": "1GB",
}


def create(path: Path) -> None:
    """Build an empty study beside `path` and move it there, so that a crash leaves no half-made file."""
    draft = path.with_name(path.name + ".new.duckdb")
    for leftover in (draft, _log_of(draft), _log_of(path)):
        leftover.unlink(missing_ok=True)
    with duckdb.connect(draft, config=_CONFIG) as connection:
        migrations.migrate(connection)
    draft.replace(path)


def in_memory() -> Connection:
    """An empty study without a file, and so without the limit on memory that a file makes up for."""
    unlimited = {name: value for name, value in _CONFIG.items() if name != "memory_limit"}
    connection = duckdb.connect(":memory:", config=unlimited)
    migrations.migrate(connection)
    return connection


def connect(path: Path, finish_upgrade: Callable[[Connection], object]) -> Connection:
    """Open a study of the current format, migrating an older one after a backup."""
    connection = _open(path)
    try:
        version = migrations.format_version(connection)
    except duckdb.CatalogException:
        connection.close()
        raise _not_a_study(path) from None
    if version == len(migrations.MIGRATIONS):
        return connection
    connection.close()
    if version > len(migrations.MIGRATIONS):
        raise IrisauditError(
            f"{path.name} has format {version}, from a newer irisaudit; this one reads up to "
            f"{len(migrations.MIGRATIONS)}. Upgrade irisaudit. The file was not changed."
        )
    copy(path, path.with_name(f"{path.stem}.format-{version}.backup{path.suffix}"))
    connection = _open(path)
    try:
        migrations.migrate(connection, finish_upgrade)
    except BaseException:
        connection.close()
        raise
    return connection


def copy(path: Path, destination: Path, complete: Callable[[Connection], object] | None = None) -> None:
    """Copy a closed study into one file, without writing to it. `complete` may add to the copy."""
    check_name(destination.resolve())
    with _open(path, read_only=True), drafted(destination) as draft:  # no other program writes while it is open
        try:
            _log_of(draft).unlink(missing_ok=True)
            shutil.copyfile(path, draft)
            if _log_of(path).exists():  # of a process that crashed, or whose disk was full
                shutil.copyfile(_log_of(path), _log_of(draft))
            with _open(draft) as connection:
                if complete:
                    complete(connection)
                connection.execute("CHECKPOINT")
        finally:
            _log_of(draft).unlink(missing_ok=True)
        _log_of(destination).unlink(missing_ok=True)


@contextmanager
def drafted(destination: Path) -> Iterator[Path]:
    """A file to write, which then takes the destination's place whole and on disk, or not at all."""
    draft = destination.with_name(destination.name + ".part")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(destination.parent)


def sync_folder(folder: Path) -> None:
    """Make a new name in the folder outlast a power cut. Windows cannot open a folder, and some drives refuse."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _log_of(path: Path) -> Path:
    return path.with_name(path.name + ".wal")


def check_name(path: Path) -> None:
    """DuckDB takes what follows a question mark for a URL's query, and would put its log in the wrong place."""
    if "?" in str(path):
        raise IrisauditError(f"A study's path cannot hold a question mark, and {path} does. Rename the file or folder.")


def check_start(path: Path) -> None:
    """DuckDB would open a CSV or Parquet file as a database of its own."""
    if not path.is_file():
        raise no_such_study(path)
    with path.open("rb") as file:
        if file.read(12)[8:] != b"DUCK":
            raise _not_a_study(path)


def _open(path: Path, *, read_only: bool = False) -> Connection:
    check_start(path)
    deadline = time.monotonic() + patience()
    while True:
        try:
            return duckdb.connect(path, read_only, config=_CONFIG)
        except (duckdb.IOException, duckdb.ConnectionException) as error:
            if not any(sign in str(error) for sign in ("set lock", "another process", "same database file")):
                raise
            if time.monotonic() > deadline:
                raise IrisauditError(
                    f"{path.name} is open in another program. Close that DuckDB connection; "
                    "in a notebook, use irisaudit.Study, which shares the file."
                ) from None
            time.sleep(0.05)


def no_such_study(path: Path) -> IrisauditError:
    return IrisauditError(f"There is no study at {path}. To create one, use {Command.IMPORT}.")


def _not_a_study(path: Path) -> IrisauditError:
    return IrisauditError(
        f"{path.name} is not an irisaudit study, or its start is damaged. Give the study's .duckdb file "
        "first, or restore a backup. The file was not changed."
    )


def is_fault(error: Exception) -> bool:
    """Whether the disk or the file is at fault, and not the SQL. A wrong checksum has no class of its own."""
    kinds = (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException, duckdb.SerializationException)
    return isinstance(error, (OSError, *kinds)) or "corrupt" in str(error)[:100].casefold()


def is_full(error: Exception) -> bool:
    return any(sign in str(error) for sign in ("No space left", "not enough space", "File too large", "quota"))


def explain(path: Path, error: Exception) -> str:
    cause = " ".join(str(error).split())
    if is_full(error):
        return f"The disk of {path.name} is full, so this was not saved. Free some space."
    if any(sign in cause for sign in ("Permission denied", "Read-only")):
        return f"{path} or its folder is not writable. Copy the study to a folder that is."
    if isinstance(error, OSError):
        return f"{cause}. Check the path and the disk."
    return f"{path.name} could not be used and may be damaged; restore a backup. ({cause[:200]})"
