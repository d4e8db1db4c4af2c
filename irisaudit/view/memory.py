"""Keeps what was read or computed until the study changes in a way that matters to it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from enum import IntEnum
from typing import Any, TypeVar

from irisaudit.store import Store, settings

T = TypeVar("T")
MOST_RESULTS = 128


class Until(IntEnum):
    """Which changes outdate a result. Each includes those above it."""

    IMPORT = 0
    VERDICT_OR_DRAW = 1
    ANY_CHANGE = 2  # such as one new label


class Shelf:
    """The results of one revision of the study. All visitors of the app share them, so nobody may alter one."""

    def __init__(self, revision: Hashable) -> None:
        self.revision = revision
        self._results: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            if key in self._results:
                self._results.move_to_end(key)
                result: T = self._results[key]
                return result
        result = compute()
        with self._lock:
            self._results[key] = result
            if len(self._results) > MOST_RESULTS:
                self._results.popitem(last=False)
        return result


class Memory:
    """A shelf for each kind of change, so that a new label leaves a million items and their verdicts in place."""

    def __init__(self) -> None:
        self._shelves = tuple(Shelf(None) for _ in Until)

    def shelves(self, store: Store) -> tuple[Shelf, ...]:
        """The shelves of the study as it is now, in the order of `Until`."""
        current = zip(self._shelves, settings.revisions(store), strict=True)
        self._shelves = shelves = tuple(shelf if shelf.revision == now else Shelf(now) for shelf, now in current)
        return shelves
