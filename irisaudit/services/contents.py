"""What a study holds, for the lists in a page's controls and for its empty states."""

from collections.abc import Iterator, Mapping
from typing import Any

from irisaudit.analyses import registry
from irisaudit.core.outcomes import Outcome
from irisaudit.core.records import Rater
from irisaudit.core.selection import EVERYTHING, Selection
from irisaudit.history import renaming
from irisaudit.importers.ingest import duplicates
from irisaudit.labeling import progress
from irisaudit.labeling.progress import Milestone, Tally
from irisaudit.labeling.scheme import Scheme
from irisaudit.services.service import Service
from irisaudit.store import Store, items, raters
from irisaudit.tuning import lineage
from irisaudit.tuning.lineage import Version
from irisaudit.view import Until, groups, outcomes, reference
from irisaudit.view.reference import Offer


class Contents(Service):
    def counts(self) -> dict[str, int]:
        return self._view().read(items.counts, until=Until.IMPORT)

    def check(self, selection: Selection) -> None:
        """Refuse a filter that fits no item."""
        self._view(selection)

    def fields(self) -> list[str]:
        return self._view().usable_fields

    def named_fields(self) -> list[str]:
        """The imported ones whose values are names."""
        return self._view().read(renaming.fields, until=Until.IMPORT)

    def usual_fields(self, selection: Selection) -> tuple[str, ...]:
        return groups.usual_fields(self._view(selection))

    def outcomes(self, selection: Selection = EVERYTHING) -> dict[str, Outcome]:
        return outcomes.known(self._view(selection))

    def values(self, field: str) -> list[str]:
        return self._view().choices(field)

    def value_counts(self, field: str) -> dict[str, int]:
        return self._view().read(items.value_counts, field, until=Until.IMPORT)

    def offers(
        self, question: str, selection: Selection, option: str, chosen: Mapping[str, Any]
    ) -> Mapping[Any, str] | None:
        return registry.question(question).offers(self._view(selection), option, chosen)


class Raters(Service):
    def everyone(self) -> list[Rater]:
        return self._view().raters()

    def judges(self, outcome: str | None = None) -> list[Rater]:
        """All, or those that answer an outcome."""
        return self._view().changed(outcome=outcome).judges

    def named(self, name: str) -> Rater:
        """Also one that is hidden."""
        return raters.named(self._store, name)

    def references(self) -> list[Offer]:
        return reference.offers(self._view())

    def scheme_of(self, selection: Selection) -> Scheme:
        return reference.of(self._view(selection)).scheme

    def versions(self) -> dict[str, Version]:
        return self._view().read(lineage.versions)

    def was_tested(self, judge: str) -> bool:
        return self._view().read(lineage.was_consulted, judge)


class Overview(Service):
    def milestones(self) -> Iterator[Milestone]:
        return progress.milestones(self._view())

    def tallies(self) -> list[Tally]:
        return progress.tallies(self._view())

    def stray_labels(self) -> str | None:
        return progress.set_aside(self._store)

    def doubtful_names(self) -> list[str]:
        return self._view().read(_doubtful_names)


def _doubtful_names(store: Store) -> list[str]:
    return list(duplicates.since(store, {}))
