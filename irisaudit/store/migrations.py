"""The study format. Its version is the number of migrations applied; a released one is never edited."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection as Connection


@dataclass(frozen=True)
class Migration:
    name: str
    sql: str


MIGRATIONS = [
    Migration(path.stem, path.read_text(encoding="utf-8"))
    for path in sorted((Path(__file__).parent / "schema").glob("*.sql"))
]


def format_version(connection: Connection) -> int:
    return int(connection.execute("SELECT count(*) FROM irisaudit_migrations").fetchall()[0][0])


def migrate(connection: Connection, finish: Callable[[Connection], object] | None = None) -> None:
    """Apply the missing migrations, all or none. `finish` runs after the last, in the same transaction."""
    connection.begin()
    connection.execute(
        "CREATE TABLE IF NOT EXISTS irisaudit_migrations "
        "(version INTEGER NOT NULL, name TEXT NOT NULL, applied_at TIMESTAMPTZ NOT NULL)"
    )
    done = format_version(connection)
    for version, migration in enumerate(MIGRATIONS[done:], start=done + 1):
        connection.execute(migration.sql)
        connection.execute("INSERT INTO irisaudit_migrations VALUES (?, ?, now())", [version, migration.name])
    if finish:
        finish(connection)
    connection.commit()
