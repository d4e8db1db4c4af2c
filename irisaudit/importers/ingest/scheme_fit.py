"""Tells from a table's columns and values which scheme and scale its ratings are in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from irisaudit.core.advice import Option
from irisaudit.core.errors import excerpt
from irisaudit.core.records import Kind, Rater
from irisaudit.importers.ingest import ratings
from irisaudit.importers.options import Options
from irisaudit.importers.table import Table
from irisaudit.labeling import schemes
from irisaudit.labeling.scheme import Scheme
from irisaudit.store import Store

Positions = dict[str, int]  # a scheme's field: its column
_DISTINCT = 500  # values kept per column to tell its scheme and scale


@dataclass
class SchemeFit:
    """In place of a rater, None stands for whoever a long table's row names."""

    store: Store
    table: Table
    options: Options
    named: Sequence[Rater]
    is_long: bool
    rows_name_scheme: bool

    def columns(self, rater: Rater | None, scheme: Scheme) -> Positions | None:
        """A rater's column for each field, or None if the table lacks one that is needed."""
        prefix = f"{rater.name}_" if rater else ""
        found = {f.name: p for f in scheme.fields if (p := self.table.find(prefix + f.name)) is not None}
        single = self.table.find(rater.name if rater else "label")
        complete = all(f.optional or f.name in found for f in scheme.fields)
        if single is not None and (len(scheme.fields) == 1 or (rater and rater.kind is Kind.JUDGE and not complete)):
            return {scheme.fields[0].name: single} if rater or not found else found
        return found if complete or (found and scheme.is_asked_in_parts and self._is_meant(scheme)) else None

    def _is_meant(self, scheme: Scheme) -> bool:
        """One column of a scheme's several is no sign of that scheme, so the user or the study must have chosen it."""
        return scheme.name == self._chosen.name

    @cached_property
    def _chosen(self) -> Scheme:
        return schemes.load(self.store, self.options.scheme) if self.options.scheme else schemes.active(self.store)

    def check_range(self, judge: Rater, positions: Positions) -> None:
        """One range holds for every judge column, and would turn a column of 0 and 1 into no success at all."""
        if len(self.options.judge) > 1 and self.options.judge_range and self.options.judge_range[1] > 1:
            numbers = [ratings.as_number(value) for position in positions.values() for value in self._values[position]]
            if max((number for number in numbers if number is not None), default=0) == 1:
                raise self.table.file.error(
                    f"{excerpt(judge.name)} has no score above 1, so {Option.JUDGE_RANGE} may not be its scale. "
                    "Import the file once for each scale, naming only that scale's judges."
                )

    def choose_scheme(self) -> Scheme:
        """The named scheme, or else the first that reads every label."""
        if self.options.scheme:
            return schemes.load(self.store, self.options.scheme)
        active = schemes.active(self.store)
        labellers: list[Rater | None] = [rater for rater in self.named if rater.kind is not Kind.JUDGE]
        if self.is_long and not self.rows_name_scheme:
            labellers.append(None)
        known = schemes.available(self.store)
        candidates = [active, known["harm"], *known.values()]
        fitting = [s for s in candidates if all(self.columns(rater, s) for rater in labellers)]
        if len(fitting) < 2 or len(fitting[0].fields) > 1 or not labellers:
            return fitting[0] if fitting else active
        # Where none reads them all, the error should come from the likeliest one.
        return min(fitting, key=lambda scheme: sum(self._unreadable(rater, scheme) for rater in labellers))

    def _unreadable(self, rater: Rater | None, scheme: Scheme) -> int:
        positions = self.columns(rater, scheme) or {}
        return sum(
            not f.read(value) and ratings.as_number(value) not in (f.scores.values() if len(positions) == 1 else ())
            for f in scheme.fields
            if f.name in positions
            for value in self._values[positions[f.name]]
            if not ratings.is_missing(f, value)
        )

    def as_scores(self, scheme: Scheme, positions: Positions, rater: Rater | None) -> bool:
        if not ratings.is_graded(scheme) or self.rows_name_scheme:
            return False
        (position,) = positions.values()
        values = self._values[position]
        told = ratings.written_as_scores(scheme.fields[0], values)
        is_judge = rater is not None and rater.kind is Kind.JUDGE
        if told is None and 1 in map(ratings.as_number, values) and not (is_judge and self.options.judge_range):
            # People who labelled one file shared a scale. A judge's may be any.
            people = [] if is_judge else [peer for peer in self.named if peer.kind is not Kind.JUDGE]
            peers = [p for peer in people for p in (self.columns(peer, scheme) or {}).values()]
            scales = {ratings.written_as_scores(scheme.fields[0], self._values[peer]) for peer in peers} - {None}
            if len(scales) != 1:
                name = scheme.fields[0].name
                fix = (
                    f"Give {Option.JUDGE_RANGE}."
                    if is_judge
                    else f"Write {name}-1 for the bottom, or the highest value."
                )
                raise self.table.file.error(
                    f"the scale of {excerpt(self.table.columns[position])} is unclear: its 1 could be the bottom of "
                    f"1 to 5 or the top of 0 to 1. {fix}"
                )
            told = scales.pop()
        return bool(told)

    @cached_property
    def _values(self) -> dict[int, set[str]]:
        """The distinct values of every column that might hold a rating."""
        owners: list[Rater | None] = [*self.named, *([None] if self.is_long else [])]
        known = [*schemes.available(self.store).values()]
        if self.options.scheme:
            known.append(schemes.load(self.store, self.options.scheme))
        values: dict[int, set[str]] = {
            p: set() for owner in owners for scheme in known for p in (self.columns(owner, scheme) or {}).values()
        }
        for block in self.table.blocks(self.table.find("response") or 0):
            for position, seen in values.items():
                new = (text for text in dict.fromkeys(block.words(position)) if text and text not in seen)
                seen.update(islice(new, _DISTINCT - len(seen)))
        return values
