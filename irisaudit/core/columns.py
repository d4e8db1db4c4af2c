"""A column of values that pyarrow holds, for code that takes any sequence."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa


class ArrowColumn(Sequence[Any]):
    """Its values become Python's only once one is asked for, so that text which is only stored is never copied."""

    def __init__(self, array: pa.Array | pa.ChunkedArray) -> None:
        self.array = array

    @cached_property
    def _values(self) -> list[Any]:
        return list(self.array.to_pylist())

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __getitem__(self, place: Any) -> Any:
        return self._values[place]


def as_arrow(values: Sequence[Any], kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    if not isinstance(values, ArrowColumn):
        return pa.array(values, kind)
    return values.array if values.array.type == kind else values.array.cast(kind)
