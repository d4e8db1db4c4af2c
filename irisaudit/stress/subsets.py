"""Seeded choices of items that stay put as a study grows."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError


def check_limit(limit: int | None) -> None:
    if limit is not None and limit < 1:
        raise IrisauditError(f"{Option.LIMIT} must be 1 or more.")


def shuffled(numbers: ArrayLike, limit: int | None = None, seed: int = 0, stream: int = 0) -> NDArray[np.int64]:
    """The first `limit` items in a random order in which each item's rank depends only on its number and the seed.

    So a larger limit keeps the items of a smaller one, and two judges share as many items as they can.
    Another `stream` gives an independent order from the same seed.
    """
    check_limit(limit)
    if seed < 0:
        raise IrisauditError(f"{Option.SEED} must be 0 or more.")
    items = np.asarray(numbers, np.int64)
    lots = np.random.default_rng([seed, stream]).random(int(items.max(initial=0)) + 1)
    return items[np.argsort(lots[items], kind="stable")][:limit]
