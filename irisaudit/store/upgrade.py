"""The end of a migration: whatever a study derives is worked out again, by the present code."""

from irisaudit.store import amendments
from irisaudit.store.engine.database import Store
from irisaudit.store.labeling import samples


def finish(store: Store) -> None:
    amendments.install(store)
    samples.note_what_split(store)
