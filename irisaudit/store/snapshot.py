"""A private copy of a study, so that a long export reads one moment and holds up nobody."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from irisaudit.store.database import Store

_NAME_COLUMNS = {"label_rows": "rater", "opt_outs": "rater", "reservations": "rater", "accounts": "name"}


@contextmanager
def taken(store: Store) -> Iterator[Store]:
    """The copy lies beside the study, where its text may be, and is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="snapshot-", dir=store.local) as folder:
        store.backup(Path(folder) / store.path.name)
        copy = Store.open(Path(folder) / store.path.name)
        try:
            yield copy
        finally:
            copy.close()


def rename(copy: Store, names: Mapping[str, str]) -> None:
    """Give raters other names, all at once, so that two may swap theirs."""
    if not names:
        return
    with copy.with_table(pa.table({"old": list(names), "new": list(names.values())})):
        for table, column in _NAME_COLUMNS.items():
            copy.execute(f"UPDATE {table} SET {column} = given.new FROM given WHERE {table}.{column} = given.old")
        # Names are unique, so they go by way of ones that no rater can have.
        copy.execute("UPDATE raters SET name = chr(1) || given.new FROM given WHERE name = given.old")
    copy.execute("UPDATE raters SET name = name[2:] WHERE starts_with(name, chr(1))")
