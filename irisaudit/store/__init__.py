"""A study on disk: all SQL, the migrations and the lock."""

from irisaudit.store.engine.database import Store

__all__ = ["Store"]
