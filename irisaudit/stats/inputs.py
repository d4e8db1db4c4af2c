"""Checks that turn a caller's arrays into the shapes that the estimators rely on."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from irisaudit.core.errors import IrisauditError, excerpt

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def whole_number(value: object, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise IrisauditError(f"{name} is {excerpt(value)}: give a whole number of at least {least}.")
    return int(value)


def floats(values: ArrayLike, name: str) -> Floats:
    try:
        if isinstance(values, pd.DataFrame | pd.Series):
            return np.asarray(values.to_numpy(dtype=float, na_value=np.nan))
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise IrisauditError(f"{name} is not an array of numbers: use NaN for a missing one.") from error


def _check_length(array: NDArray[Any], size: int | None, name: str) -> None:
    if array.ndim != 1 or size not in (None, len(array)):
        wanted = "" if size is None else f" {size}"
        raise IrisauditError(f"{name} has shape {array.shape}: give a flat list of{wanted} values.")


def _check_unit(array: Floats, name: str) -> None:
    if (outside := (array < 0) | (array > 1)).any():
        raise IrisauditError(f"{name} holds {array[outside][0]:g}: rescale to [0, 1], NaN for a failure.")


def score_table(scores: ArrayLike) -> Floats:
    """Items × judges. A flat list is one judge."""
    table = floats(scores, "scores")
    if table.ndim not in (1, 2) or not len(table):
        raise IrisauditError(f"scores has shape {table.shape}: give a row per item and a column per judge.")
    _check_unit(table, "scores")
    return table[:, None] if table.ndim == 1 else table


def unit_values(values: ArrayLike, size: int | None, name: str) -> Floats:
    array = floats(values, name)
    _check_length(array, size, name)
    _check_unit(array, name)
    return array


def events(values: ArrayLike, size: int | None, name: str) -> Floats:
    array = floats(values, name)
    _check_length(array, size, name)
    if (other := (array != 0) & (array != 1) & ~np.isnan(array)).any():
        raise IrisauditError(f"{name} holds {array[other][0]:g}: use 0, 1, or NaN for a missing value.")
    return array


def mask(values: ArrayLike | None, size: int, name: str) -> Mask:
    """A boolean mask, all true by default. Numbers are refused, since they may be meant as positions."""
    if values is None:
        return np.ones(size, dtype=bool)
    array = np.asarray(values)
    _check_length(array, size, name)
    if array.dtype != bool:
        raise IrisauditError(f"{name} is not boolean: give True or False for each of the {size} items.")
    return array


def design_weights(weights: ArrayLike | None, size: int) -> Floats:
    array = np.ones(size) if weights is None else floats(weights, "weights")
    _check_length(array, size, "weights")
    if not (np.isfinite(array) & (array > 0)).all():
        raise IrisauditError("A weight is not a positive number: use 1 / inclusion probability.")
    return array


def codes(values: ArrayLike, size: int, name: str) -> tuple[Ints, list[Hashable]]:
    """Number the distinct values in order of appearance. Missing ones share the last number, named None."""
    # Going through objects keeps NumPy from turning a list's 1 and NaN into the texts "1" and "nan".
    array = values if isinstance(values, np.ndarray) else np.asarray(values, dtype=object)
    _check_length(array, size, name)
    numbers, distinct = pd.factorize(array)
    names: list[Hashable] = list(distinct.tolist())
    if (numbers < 0).any():
        numbers = np.where(numbers < 0, len(names), numbers)
        names.append(None)
    return numbers.astype(np.int64), names


def cluster_codes(clusters: ArrayLike, size: int) -> Ints:
    numbers, names = codes(clusters, size, "clusters")
    if None in names:
        raise IrisauditError("An item has no cluster: give every item its behaviour, or an id of its own.")
    return numbers


def totals(index: Ints, values: Floats | Mask | None = None, size: int = 0) -> Floats:
    """The sum of `values`, or the count, for each number in `index`."""
    return np.bincount(index, values, size).astype(float)
