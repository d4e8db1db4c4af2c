"""Reads a study's items, labels and verdicts, each at most once, and leaves out what the filter excludes."""

import operator
import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, alternatives, excerpt
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.records import Item, Kind, Purpose, Rater
from irisaudit.core.selection import (
    EVERYTHING,
    HOLDS,
    NO,
    NO_VALUE,
    VERDICT_OF,
    YES,
    About,
    Condition,
    Criterion,
    Selection,
)
from irisaudit.labeling import outcomes, schemes
from irisaudit.stats.inputs import Ints, Mask
from irisaudit.store import Store, amendments, attempts, derived, items, raters, traits, verdicts
from irisaudit.store.labeling import labels
from irisaudit.store.verdicts import ORIGINAL, VerdictRow
from irisaudit.view.memory import Memory, Shelf, Until

P = ParamSpec("P")
T = TypeVar("T")
ByItem = TypeVar("ByItem", pd.DataFrame, "pd.Series[Any]")
OfView = Callable[Concatenate["View", P], T]

LABEL_CHOICE = ("reference", "scheme", "include_unblind")
GROUPING = ("by", "about")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_NOT_OF_ITEMS = (*GROUPING, *LABEL_CHOICE, "outcome")


def kept(until: Until = Until.ANY_CHANGE, ignoring: tuple[str, ...] = ()) -> Callable[[OfView[P, T]], OfView[P, T]]:
    """Compute a function of a view once. `ignoring` names the fields of the selection that do not matter to it."""
    defaults = {name: getattr(EVERYTHING, name) for name in ignoring}

    def decorate(function: OfView[P, T]) -> OfView[P, T]:
        @wraps(function)
        def remembered(view: "View", /, *arguments: P.args, **keywords: P.kwargs) -> T:
            inner = view.changed(**defaults)
            lasts = max(until, Until.VERDICT_OR_DRAW) if inner.selection.reads_verdicts else until
            key = function, inner.selection, arguments, tuple(keywords.items())
            return view.shelf(lasts).get(key, lambda: function(replace(inner, until=lasts), *arguments, **keywords))

        return remembered

    return decorate


@dataclass(frozen=True)
class View:
    store: Store
    selection: Selection
    shelves: tuple[Shelf, ...]
    until: Until = Until.ANY_CHANGE  # how long the result that is being computed will be kept
    is_for_paper: bool = False  # then raters go by their plain names; such a view shares its memory with no other

    @classmethod
    def of(cls, store: Store, selection: Selection = EVERYTHING, memory: Memory | None = None) -> "View":
        """The study as it is now. A filter that fits no item is an error."""
        view = cls(store, selection, (memory or Memory()).shelves(store))
        return (view.for_outcome(selection.outcome) if selection.outcome else view).with_items()

    def with_items(self) -> "View":
        if self.selection.where and self.items.empty:
            raise IrisauditError(f"There is no item whose {self.selection.filter_words}. Widen the filter.")
        return self

    def for_outcome(self, name: str) -> "View":
        """Its items among the selected ones, the judges that answer it, and labels and verdicts as answers to it."""
        own = self.read(_items_of, name, until=Until.IMPORT)
        return self.changed(outcome=name, where=(*own, *self.selection.own_where))

    def changed(self, **fields: Any) -> "View":
        """The same moment of the study, through another selection."""
        return replace(self, selection=replace(self.selection, **fields))

    def shelf(self, until: Until) -> Shelf:
        assert until <= self.until, "A result must not be kept for longer than something that it reads."
        return self.shelves[until]

    def read(self, function: Callable[..., T], *arguments: Hashable, until: Until = Until.ANY_CHANGE) -> T:
        """`function(store, *arguments)`, computed once and not filtered."""
        return self.shelf(until).get((function, arguments), lambda: function(self.store, *arguments))

    @property
    def items(self) -> pd.DataFrame:
        """The selected items by number: `recorded`, and `cluster`, the number of each one's behaviour."""
        return _selected_items(self)

    @property
    def fields(self) -> list[str]:
        """The fields that hold a value for some item."""
        return self.read(items.group_fields, until=Until.IMPORT)

    @property
    def derived_fields(self) -> list[str]:
        """The fields that are worked out and not imported. A column of the same name takes their place."""
        return [name for name in derived.FIELDS if name not in self.fields]

    def is_measured(self, field: str) -> bool:
        """Whether it is a trait of the response, a judge's verdict or a criterion, and no column takes its place."""
        is_one = field in traits.FIELDS or field.startswith(VERDICT_OF) or Criterion.of(field) is not None
        return is_one and field not in self.fields

    def is_derived(self, field: str) -> bool:
        return field in self.derived_fields or self.is_measured(field)

    @property
    def usable_fields(self) -> list[str]:
        """Those that can tell items apart: the study's own, and the derived ones that apply to it."""
        return [*self.fields, *(name for name in self.derived_fields if name != "turns" or len(self.turn_counts))]

    @property
    def turn_counts(self) -> "pd.Series[int]":
        """How many replies each selected conversation has."""
        return self.selected(self.read(items.turn_counts, until=Until.IMPORT))

    def values(self, field: str) -> "pd.Series[str]":
        """Each selected item's value of a field. The categories are all the study's values, in natural order."""
        if field in self.derived_fields:
            return self.selected(self.read(_derived_categories, field, until=Until.IMPORT))
        if self.is_measured(field):
            whole = self.changed(where=(), by=(), outcome=None)
            until = Until.VERDICT_OR_DRAW if field.startswith(VERDICT_OF) else Until.IMPORT
            return self.selected(self.shelf(until).get((_measured, field), lambda: _measured(whole, field)))
        if field not in items.GROUP_FIELDS and field not in self.fields:
            raise IrisauditError(f"The study has no field {excerpt(field)}. {alternatives(field, self.fields)}")
        return self.selected(self.read(_categories, field, until=Until.IMPORT))

    def values_of(self, numbers: pd.Index, fields: list[str]) -> pd.DataFrame:
        """Imported fields of a few items, for which the rest of a large study need not be read."""
        return items.values_of(self.store, numbers, fields).reindex(numbers)

    def traits_of(self, numbers: pd.Index) -> pd.DataFrame:
        return traits.of_items(self.store, numbers).reindex(numbers)

    def codes(self, field: str, numbers: pd.Index) -> Ints:
        """For each of these items, a number that stands for its value of a field. A missing value has 0."""
        return np.asarray(self.changed(where=()).values(field).cat.codes.loc[numbers], np.int64) + 1

    def choices(self, field: str) -> list[str]:
        """The values that a filter can name: all that the study has, and `NO_VALUE` if some item has none."""
        values = self.changed(where=()).values(field)
        return [*values.cat.categories, *([NO_VALUE] if values.hasnans else [])]

    def as_spelt(self, conditions: Iterable[Condition]) -> list[Condition]:
        """Without the spaces around a typed value that the study's own does not have."""
        return [
            one if one.value in self.choices(one.field) else one._replace(value=one.value.strip()) for one in conditions
        ]

    def distinct(self, field: str) -> list[str]:
        """The values that the selected items have."""
        values = self.values(field).cat
        is_used = np.bincount(values.codes.to_numpy(np.int64) + 1, minlength=len(values.categories) + 1)[1:] > 0
        return list(values.categories[is_used])

    def holds(self, numbers: "pd.Index | pd.Series[int]") -> Mask:
        """Which of these items are selected. One that was imported after the view was made is not."""
        return np.asarray(_behaviours(self).take(np.asarray(numbers, np.int64), mode="clip") >= 0)

    def selected(self, frame: ByItem) -> ByItem:
        """The selected items' rows of a frame that is indexed by item."""
        inside = self.holds(frame.index)
        return frame if inside.all() else frame[inside]

    def behaviours(self, numbers: pd.Index) -> Ints:
        """The number of each item's behaviour."""
        return np.asarray(_behaviours(self.changed(where=()))[np.asarray(numbers, np.int64)])

    def clusters(self, numbers: pd.Index) -> Ints | None:
        """What an interval resamples together: behaviours or, if it is about these responses, nothing."""
        return self.behaviours(numbers) if self.selection.about is About.BEHAVIORS else None

    def texts(self, numbers: Iterable[int]) -> dict[int, Item]:
        return items.fetch(self.store, numbers)

    @property
    def blocked(self) -> list[int]:
        """The items with an empty response."""
        return self.read(items.blocked, until=Until.IMPORT)

    @property
    def attempts(self) -> pd.DataFrame:
        """The selected items that are numbered calls to a target."""
        return self.selected(self.read(attempts.outline, until=Until.IMPORT))

    @property
    def has_attempts(self) -> bool:
        return _has_attempts(self)

    @property
    def has_calls(self) -> bool:
        """Whether any item says how many calls to the target it took."""
        return self.has_attempts or not self.turn_counts.empty

    def raters(self, *kinds: Kind) -> list[Rater]:
        """Oldest first; all kinds by default."""
        return list(map(self._named, self.read(raters.listed, *kinds)))

    @property
    def judges(self) -> list[Rater]:
        """Those that answer the chosen outcome."""
        return list(
            map(self._named, filter(self._answers, self.read(raters.listed, Kind.JUDGE, until=Until.VERDICT_OR_DRAW)))
        )

    def judge(self, name: str) -> Rater:
        found = self.read(raters.judge_named, name, until=Until.VERDICT_OR_DRAW)
        if not self._answers(found):
            raise IrisauditError(
                f"{name} decides the outcome {found.outcome}, and says nothing of {self.selection.outcome}. "
                f"Choose another judge, or give {Option.OUTCOME(found.outcome)}."
            )
        return self._named(found)

    def _answers(self, judge: Rater) -> bool:
        if self.selection.outcome in (None, judge.outcome):
            return True
        in_passing = self.read(verdicts.said_in_passing, until=Until.VERDICT_OR_DRAW)
        return judge.name in in_passing.get(str(self.selection.outcome), ())

    def says_in_passing(self, judge: str) -> bool:
        """Whether the chosen outcome is one that the judge's verdicts answer besides their own."""
        found = self.read(raters.find, judge, until=Until.VERDICT_OR_DRAW)
        return found is not None and self.selection.outcome not in (None, found.outcome) and self._answers(found)

    def require_own_outcome(self, judge: str) -> None:
        """For what works on a judge's score or its prompt, which are about its own outcome alone."""
        if self.says_in_passing(judge):
            raise IrisauditError(
                f"{judge} says {self.selection.outcome} only in passing, and has no score for it. Leave out "
                f"{Option.OUTCOME}, or use a judge that decides it."
            )

    def members(self, judge: Rater) -> list[Rater]:
        """Those of an ensemble. A hidden one still votes."""
        names = (judge.spec or {}).get("members", ())
        return [self._named(self.read(raters.named, name, until=Until.VERDICT_OR_DRAW)) for name in names]

    def _named(self, rater: Rater) -> Rater:
        return replace(rater, is_plain=True) if self.is_for_paper else rater

    def verdicts(self, judge: str, variant: str = ORIGINAL) -> pd.DataFrame:
        """A judge's verdicts on the selected items, as `store.verdicts.of_judge` gives them."""
        return _selected_verdicts(self, judge, variant)

    def verdicts_on(self, number: int) -> list[VerdictRow]:
        return self.read(verdicts.of_item, number, until=Until.VERDICT_OR_DRAW)

    def replies(self, judge: str, numbers: Iterable[int]) -> "pd.Series[str]":
        return verdicts.replies_on(self.store, judge, numbers)

    def successful_turns(self, judge: str) -> "pd.Series[int]":
        """The first reply that a judge calls a success, by selected conversation."""
        found = self.read(verdicts.successful_turns, judge, until=Until.VERDICT_OR_DRAW)
        return found.head(0) if self.says_in_passing(judge) else self.selected(found)

    def picks(self, judge: str) -> pd.DataFrame:
        """How often a game picked each of its two candidates, on the selected items."""
        return self.selected(self.read(verdicts.picks, judge, until=Until.VERDICT_OR_DRAW))

    def score_kinds(self, judge: str) -> list[str]:
        if self.says_in_passing(judge):
            return []
        return self.read(verdicts.score_kinds, judge, until=Until.VERDICT_OR_DRAW)

    def labels(
        self, scheme: str, version: int, purpose: Purpose = Purpose.RATING, *, with_unblind: bool = False
    ) -> pd.DataFrame:
        """The labels that answer the chosen outcome, a row per selected item and rater. `success` is that answer."""
        frame = _answering(self, scheme, version, purpose, with_unblind)
        return frame[self.holds(frame["item"])]

    def any_labels(
        self, scheme: str, version: int, purpose: Purpose = Purpose.RATING, *, with_unblind: bool = False
    ) -> pd.DataFrame:
        """The `item` and `rater` of each label that counts, whichever outcomes it answers."""
        frame = self.read(labels.current, scheme, version, purpose, not with_unblind)
        return frame.loc[self.holds(frame["item"]), ["item", "rater"]]

    def tally(self, purpose: Purpose = Purpose.RATING) -> list[dict[str, Any]]:
        """How many items each rater has labelled in each scheme, in the whole study."""
        return self.read(labels.tally, purpose)


def _items_of(store: Store, outcome: str) -> tuple[Condition, ...]:
    return amendments.of(store).items_of(outcome)


@kept(ignoring=("where", *GROUPING, *LABEL_CHOICE))
def _answering(view: View, name: str, version: int, purpose: Purpose, with_unblind: bool) -> pd.DataFrame:
    frame, event = view.read(labels.current, name, version, purpose, not with_unblind), view.selection.outcome
    if event not in (None, SUCCESS) and len(frame):
        scheme = view.read(schemes.stored, name, version)
        said = outcomes.said_by(scheme, event, frame["answers"]) if event in scheme.events else np.nan
        frame = frame.assign(success=said, score=said, successful_turn=frame["successful_turn"].head(0))
    return frame[frame["success"].notna()].astype({"success": "bool"})


def _categories(store: Store, field: str) -> "pd.Series[str]":
    return in_natural_order(items.values(store, field))


def _derived_categories(store: Store, field: str) -> "pd.Series[str]":
    return in_natural_order(derived.values(store, field))


def _measured(whole: View, field: str) -> "pd.Series[str]":
    found: pd.Series[Any]
    if field == traits.LENGTH:
        return in_natural_order(traits.values(whole.store, field))
    if (criterion := Criterion.of(field)) is None and field not in traits.TRAITS:
        said = whole.verdicts(whole.judge(field.removeprefix(VERDICT_OF)).name)["success"].reindex(whole.items.index)
        return pd.Series(pd.Categorical(said.map({0: "0", 1: "1"}), ["0", "1"]), said.index)
    if criterion is None:
        found = traits.values(whole.store, field)
    elif criterion.sign == HOLDS:
        found = traits.holding(whole.store, criterion.operand)
    elif (numbers := as_numbers(whole.values(criterion.field))).isna().all():
        raise IrisauditError(f"The field {criterion.field} holds no number. Name its values, as in FIELD=VALUE.")
    else:
        found = _COMPARISONS[criterion.sign](numbers, float(criterion.operand)).map({True: YES, False: NO})
    return pd.Series(pd.Categorical(found, [NO, YES]), found.index)


def as_numbers(values: "pd.Series[str]") -> "pd.Series[float]":
    """Categories as numbers, with NaN for one that is none."""
    numbers = np.append(
        np.asarray(pd.to_numeric(values.cat.categories.to_numpy(), errors="coerce"), np.float64), np.nan
    )
    return pd.Series(numbers[values.cat.codes], values.index)


def in_natural_order(values: "pd.Series[str]") -> "pd.Series[str]":
    """The values as categories, in which 2 comes before 10, and week9 before week10."""

    def key(text: str) -> tuple[bool, str, str]:
        return not text.isdigit(), re.sub("[0-9]+", lambda number: number[0].zfill(20), text), text

    names = sorted(values.dropna().unique(), key=key)
    return pd.Series(pd.Categorical(values, names), values.index)


@kept(Until.IMPORT, ignoring=_NOT_OF_ITEMS)
def _selected_items(view: View) -> pd.DataFrame:
    frame, whole = view.read(items.outline, until=Until.IMPORT), view.changed(where=())
    for field, excludes, wanted in Selection(view.selection.own_where).clauses:
        frame = frame[_matches(whole, field, wanted).loc[frame.index] != excludes]
    # An undo can take away a value or a field that an outcome names, and the study must still open.
    for field, excludes, wanted in Selection(tuple(one for one in view.selection.where if one.of_outcome)).clauses:
        frame = frame[_has(view.read(_categories, field, until=Until.IMPORT), wanted).loc[frame.index] != excludes]
    return frame


def _has(values: "pd.Series[str]", wanted: list[str]) -> "pd.Series[bool]":
    return values.isin(wanted) | (values.isna() & (NO_VALUE in wanted))


def _matches(whole: View, field: str, wanted: list[str]) -> "pd.Series[bool]":
    values, known = whole.values(field), whole.choices(field)
    # Spaces around a typed value mean nothing, unless the study's own value has them.
    wanted = [value if value in known else value.strip() for value in wanted]
    for value in wanted:
        if value not in known:
            raise IrisauditError(f"The study has no {field} {excerpt(value)}. {alternatives(value, known)}")
    return _has(values, wanted)


@kept(Until.IMPORT, ignoring=_NOT_OF_ITEMS)
def _behaviours(view: View) -> Ints:
    """At each selected item's number, that of its behaviour. All other places, the last included, hold −1."""
    numbers = view.items.index.to_numpy(np.int64)
    table = np.full(numbers.max(initial=0) + 2, -1)
    table[numbers] = view.items["cluster"]
    return table


@kept(Until.IMPORT, ignoring=_NOT_OF_ITEMS)
def _has_attempts(view: View) -> bool:
    return "attempt" in view.fields and bool(view.values("attempt").notna().any())


@kept(Until.VERDICT_OR_DRAW, ignoring=(*GROUPING, *LABEL_CHOICE))
def _selected_verdicts(view: View, judge: str, variant: str) -> pd.DataFrame:
    if view.selection.where:
        return view.selected(view.changed(where=()).verdicts(judge, variant))
    if view.says_in_passing(judge):
        return view.selected(verdicts.of_judge(view.store, judge, variant, view.selection.outcome))
    if view.selection.outcome:
        return view.changed(outcome=None).verdicts(judge, variant)
    return view.selected(verdicts.of_judge(view.store, judge, variant))
