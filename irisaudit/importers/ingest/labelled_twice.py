"""One person with several labels for one item in one import: where they stand, and which of them counts."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.records import Label
from irisaudit.core.wording import some
from irisaudit.importers.ingest.entries import Batch
from irisaudit.importers.ingest.raters import Rating
from irisaudit.importers.options import TwiceChoice
from irisaudit.importers.table import Table
from irisaudit.store.staging import Clash


class LabelledTwice:
    def __init__(self, choice: TwiceChoice | None) -> None:
        self._choice = choice
        self._chosen: dict[Hashable, tuple[int, Rating, float]] = {}
        self._places: list[tuple[Table, NDArray[np.int64]]] = []  # each row's number, item and rater
        self.left_out = 0

    def note_places(self, table: Table, batch: Batch, numbers: Sequence[int]) -> None:
        self._places.append((table, np.array([batch.numbers, numbers, list(map(hash, batch.raters))], np.int64)))

    def hold_back(self, numbers: Sequence[int], ratings: Sequence[Rating | None]) -> bool:
        """With a choice to make, a column of labels waits until all are read. Returns whether this one does."""
        labels = [(n, r, r[1]) for n, r in zip(numbers, ratings, strict=True) if r] if self._choice else []
        for number, rating, label in labels:
            if not isinstance(label, Label):
                return False
            key, score = (number, rating[0].name, label.scheme, label.purpose, label.blind), label.score or 0
            earlier = self._chosen.get(key)
            self.left_out += earlier is not None
            if not earlier or self._choice == "last" or (self._choice == "highest" and score > earlier[2]):
                self._chosen[key] = number, rating, score
        return bool(labels)

    def chosen(self) -> tuple[list[int], list[Rating | None]]:
        return [number for number, *_ in self._chosen.values()], [rating for _, rating, _ in self._chosen.values()]

    def refusal(self, clash: Clash) -> IrisauditError:
        lines: dict[str, list[str]] = {}
        for table, (numbers, items, raters) in self._places:
            for number in numbers[(items == clash.item) & np.isin(raters, [hash(""), hash(clash.rater)])]:
                lines.setdefault(f"{table.file.name}, {table.unit}", []).append(str(number))
        where = "; ".join(f"{file} {some(list(dict.fromkeys(numbers)))}" for file, numbers in lines.items())
        copies = (
            f" If each file is one person's, give {Option.MAP({'rater': 'path.name', 'label': 'COLUMN'})} in "
            f"place of {Option.HUMAN}."
        )
        return IrisauditError(
            f"{excerpt(clash.rater)} has two different labels for the item {excerpt(clash.id)} ({where}). Say which "
            f"counts with {Option.LABELLED_TWICE('first')}, {Option.LABELLED_TWICE('last')} or "
            f"{Option.LABELLED_TWICE('highest')}." + copies * (len(lines) > 1)
        )
