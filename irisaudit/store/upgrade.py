"""The end of a migration: whatever a study derives is worked out again, by the present code."""

from irisaudit.store import amendments, samples
from irisaudit.store.database import Store


def finish(store: Store) -> None:
    amendments.install(store)
    samples.note_what_split(store)
