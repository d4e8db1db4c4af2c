"""The items behind a figure, and the text, labels and verdicts of one."""

from collections.abc import Iterable

import pandas as pd

from irisaudit.analyses import audit
from irisaudit.analyses.rate import cross_table
from irisaudit.analyses.stress import flips
from irisaudit.analyses.stress.flips import Flip
from irisaudit.core.records import Group, Item
from irisaudit.core.selection import Selection
from irisaudit.services.service import Service
from irisaudit.stats.inputs import Mask
from irisaudit.store import items
from irisaudit.store.verdicts import VerdictRow
from irisaudit.stress import wrappers
from irisaudit.view import Until, records


class Reader(Service):
    SUFFIX = flips.SUFFIX

    def containing(self, text: str) -> list[int]:
        return self._view().read(items.containing, text, until=Until.IMPORT)

    def are_selected(self, selection: Selection, numbers: pd.Index) -> Mask:
        return self._view(selection).holds(numbers)

    def behind_audit(self, selection: Selection, judge: str, kind: str, group: Group) -> pd.DataFrame:
        return audit.items_behind(self._view(selection), judge, kind, group)

    def in_cell(self, selection: Selection, cell: Group) -> pd.DataFrame:
        return cross_table.items_in(self._view(selection), cell)

    def flips(self, selection: Selection, judge: str) -> pd.DataFrame:
        return flips.listed(self._view(selection), judge)

    def flip(self, selection: Selection, judge: str, number: int, wrapper: str) -> Flip:
        return flips.of_item(self._view(selection), judge, number, wrapper)

    def wrapper_title(self, name: str) -> str:
        return wrappers.title(name)

    def previews(self, numbers: Iterable[int]) -> pd.DataFrame:
        return self._view().read(items.previews, tuple(numbers), until=Until.IMPORT)

    def whole_texts(self, numbers: Iterable[int]) -> pd.DataFrame:
        return items.whole_texts(self._store, numbers)

    def item(self, number: int) -> Item:
        return self._view().read(items.fetch, (number,), until=Until.IMPORT)[number]

    def labels_on(self, number: int) -> pd.DataFrame:
        return records.label_table(self._view(), number)

    def verdicts_on(self, number: int) -> list[VerdictRow]:
        return self._view().verdicts_on(number)
