"""A private copy of a study, so that a long export reads one moment and holds up nobody."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from irisaudit.store import amendments, history
from irisaudit.store.database import Store
from irisaudit.store.history import ChangeKind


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
    if names:
        with copy.write():
            history.record(copy, ChangeKind.ANONYMISE, names)
            amendments.install(copy)
