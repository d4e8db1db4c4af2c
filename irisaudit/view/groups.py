"""The groups that a result is given for: the whole selection, each field's values, and each cell of crossed fields."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Group
from irisaudit.core.selection import USUAL_FIELDS
from irisaudit.stats.inputs import Ints, Mask
from irisaudit.view.memory import Until
from irisaudit.view.reading import LABEL_CHOICE, View, kept

MOST_CELLS = 2000
MOST_USUAL_GROUPS = 50
MAIN_FIELDS = ("attack", "target")  # the rows and the columns of a paper's main table


class Groups:
    """Only groups that hold one of the items exist. Items without a value form the last, whose value is None."""

    def __init__(self, numbers: pd.Index, columns: "Mapping[str, pd.Series[str]]") -> None:
        """`columns` has each field's categorical values, by item."""
        self.fields = tuple(columns)
        self.keys: list[Group] = []
        self._numbers = numbers
        self._layers: list[tuple[Ints, int]] = []  # for one way to split the items: each one's group, and how many
        names = {field: [*values.cat.categories, None] for field, values in columns.items()}
        # A missing value has the code −1, which this turns into the last.
        codes = {
            field: values.loc[numbers].cat.codes.to_numpy(np.int64) % len(names[field])
            for field, values in columns.items()
        }
        crossed = [self.fields] if len(columns) > 1 else []
        for fields in [(), *((field,) for field in columns), *crossed]:
            layer, first = np.zeros(len(numbers), np.int64), np.zeros(1, np.int64)
            for field in fields:
                _, first, layer = np.unique(layer * len(names[field]) + codes[field], True, True)
            if len(fields) > 1 and len(first) > MOST_CELLS:
                raise IrisauditError(
                    f"Crossing {' and '.join(fields)} gives {len(first):,} cells, and {MOST_CELLS:,} is the limit. "
                    "Cross fewer fields, or filter the items."
                )
            self.keys += [{field: names[field][codes[field][place]] for field in fields} for place in first]
            self._layers.append((layer, len(first)))

    @property
    def finest(self) -> list[Group]:
        """The groups that name every field: with crossed fields the cells, and without any the whole."""
        return [group for group in self.keys if len(group) == len(self.fields)]

    def positions(self, numbers: pd.Index) -> Iterator[Ints]:
        """For each of `keys`, where its items stand among `numbers`. Items that are not selected are in no group."""
        same = numbers.equals(self._numbers)
        places = np.arange(len(numbers)) if same else self._numbers.get_indexer(numbers)
        inside = np.flatnonzero(places >= 0)
        yield inside
        for layer, count in self._layers[1:]:
            codes = layer[places[inside]].astype(np.min_scalar_type(count))  # small integers sort in linear time
            starts = np.bincount(codes, minlength=count).cumsum()[:-1]
            yield from np.split(inside[np.argsort(codes, kind="stable")], starts)[:count]

    def masks(self, numbers: pd.Index) -> Iterator[Mask]:
        for places in self.positions(numbers):
            mask = np.zeros(len(numbers), dtype=bool)
            mask[places] = True
            yield mask

    def split(self, frame: pd.DataFrame) -> Iterator[tuple[Group, pd.DataFrame]]:
        """Each group with its part of a frame that is indexed by item, even an empty part."""
        return ((key, frame.iloc[places]) for key, places in zip(self.keys, self.positions(frame.index), strict=True))


@kept(Until.IMPORT, ignoring=("about", "outcome", *LABEL_CHOICE))
def of(view: View) -> Groups:
    """The groups of all the selected items."""
    return Groups(view.items.index, {field: view.values(field) for field in view.selection.by})


def usual_fields(view: View) -> tuple[str, ...]:
    """What results are grouped by, unless the user says."""
    return tuple(field for field in USUAL_FIELDS if 1 < len(view.distinct(field)) <= MOST_USUAL_GROUPS)
