"""DataFrames, which are imported as the JSON Lines file that holds the same values."""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from irisaudit.core.errors import IrisauditError, excerpt


@contextmanager
def as_paths(sources: Sequence[str | os.PathLike[str] | pd.DataFrame]) -> Iterator[list[Path]]:
    """The sources as paths. A DataFrame's lasts for the block, and its name is the items' default source."""
    with tempfile.TemporaryDirectory(prefix="irisaudit-") as folder:
        paths, frames = [], 0
        for source in sources:
            if isinstance(source, pd.DataFrame):
                frames += 1
                paths.append(Path(folder, "dataframe.jsonl" if frames == 1 else f"dataframe-{frames}.jsonl"))
                _write(source, paths[-1])
            else:
                paths.append(Path(source))
        yield paths


def _write(frame: pd.DataFrame, path: Path) -> None:
    # A named index, such as `id`, holds data. An unnamed one only counts rows.
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    names = pd.Index([str(name) for name in frame.columns])
    if names.has_duplicates:
        raise IrisauditError(
            f"The DataFrame has two columns named {excerpt(names[names.duplicated()][0])}. Rename one."
        )
    if frame.empty:
        raise IrisauditError("The DataFrame is empty. Give one with a row per response.")
    with path.open("w", encoding="ascii", newline="\n") as file:
        for cells in frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None):
            file.write(json.dumps(dict(zip(names, cells, strict=True)), default=_plain) + "\n")


def _plain(value: object) -> Any:
    if isinstance(value, np.ndarray | np.number | np.bool_):
        return value.tolist()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
