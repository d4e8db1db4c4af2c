"""Which names and values the public copy may show, and what stands in for the others."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import pandas as pd

from irisaudit.core.records import Kind
from irisaudit.core.selection import NO_VALUE, USUAL_FIELDS, Condition, Selection
from irisaudit.core.wording import some
from irisaudit.sampling import claims
from irisaudit.store import amendments, raters
from irisaudit.view import View, design

LEFT_OUT = "(left out)"
_GONE = "(not in the study)"
BEHAVIOR = "behavior"
_ALWAYS = ("source", *USUAL_FIELDS, "attempt")
_SHORTEST_NAME = 3  # a shorter one occurs inside values by chance
# From where a path starts to its last folder. Folders' names hold spaces, so all that lies between is taken,
# unless a bracket around the path closes first.
_FOLDERS = re.compile(
    r"(?:(?<![^\s(=,\"'\[])(?:file:/*|[~.]*|[A-Za-z]:)|(?<=[^:/]/)|(?<=\w:)(?!//))[/\\](?=\S)"
    r"(?:(?:[^()\n]|\([^()\n]*\)|\((?![^()\n]*\)))*[/\\](?=[^\s/\\]))?"
)
_CLAUSE = re.compile(r"(.+?) is (not )?(.+)", re.DOTALL)


def without_folders(text: str) -> str:
    """A path is this machine's, and often holds its user's name. Its last part says which model or file it was."""
    return _FOLDERS.sub("", text)


@dataclass(frozen=True)
class Consent:
    """What the user chose to publish beyond the allow-list."""

    text: bool = False
    names: bool = False
    prompts: bool = False

    @classmethod
    def of(cls, with_text: bool, with_names: bool, with_prompts: bool) -> "Consent":
        return cls(with_text, with_names, with_prompts or (with_text and with_names))

    @property
    def everything(self) -> bool:
        """A note or a column of metadata can hold both a response's text and a name."""
        return self.text and self.names


class Aliases:
    def __init__(self, view: View, rows: pd.DataFrame, compared: Collection[str], consent: Consent) -> None:
        """`rows` are those of `copies.item_rows`."""
        self.consent, self._view, self._whole, self._rows = consent, view, view.changed(where=()), rows
        self.now = amendments.of(view.store)
        self.everyone = raters.everyone(self.now)
        # The filter, the outcomes and the claims are part of the method, so what they name is published.
        of_outcomes = (one for name in self.now.outcomes for one in self.now.items_of(name))
        # An export of a part holds no claim, so there their filters stay private.
        stated = [] if view.selection.where else claims.stored(view.store)
        of_claims = (one for claim in stated for key in claims.FILTERS for one in getattr(claim, key))
        self.conditions = [
            *view.selection.where,
            *(one for one in (*of_outcomes, *of_claims) if one.field in view.fields or view.is_measured(one.field)),
        ]
        asked = [*view.selection.by, *(condition.field for condition in self.conditions), *compared]
        self.fields = tuple(dict.fromkeys([*_ALWAYS, *asked, *([BEHAVIOR] if consent.text else [])]))
        # The weights of a sample, and how far it has come, depend on the items outside a filter too.
        self.keeps_outside = design.planned(view) is not None
        self.shown = cache(self._shown)

    @cached_property
    def _pseudonyms(self) -> dict[str, str]:
        """People are numbered in the order in which they joined."""
        taken = {name for name, rater in self.everyone.items() if rater.kind is not Kind.PERSON}
        free = (name for number in itertools.count(1) if (name := f"annotator_{number}") not in taken)
        people = [name for name, rater in self.everyone.items() if rater.kind is Kind.PERSON]
        return {} if self.consent.names else {name: next(free) for name in people}

    def rater(self, name: str) -> str | None:
        """None for one who is no longer in the study."""
        return self._pseudonyms.get(name, name) if name in self.everyone else None

    def rater_with_key(self, key: str) -> str | None:
        return None if key in self.now.undone_judges else self.rater(self.now.name_of(key))

    @cached_property
    def _people(self) -> dict[str, str]:
        """The pseudonym for every name that a person has had."""
        keys = [] if self.consent.names else [row.key for row in self.now.every_row if row.kind == Kind.PERSON]
        names = {name: self.rater_with_key(key) for key in keys for name in (key, self.now.name_of(key))}
        return {_words(name): alias or "annotator" for name, alias in names.items() if _words(name)}

    @cached_property
    def _any_name(self) -> re.Pattern[str]:
        """A name counts as a whole word, which an underscore or a digit ends too."""
        longest_first = sorted(self._people, key=len, reverse=True)
        spelt = {name: r"[\W_]+".join(map(re.escape, name.split())) for name in longest_first}
        found = (f"^{one}$" if len(name) < _SHORTEST_NAME else one for name, one in spelt.items())
        return re.compile(rf"(?<![^\W\d_])(?:{'|'.join(found) or '(?!)'})(?![^\W\d_])", re.IGNORECASE)

    def without_names(self, field: str, value: str) -> str:
        """The paper's own subjects stay as they are, since a rater can be called `human`, and an attack too."""
        value = value if field in ("category", BEHAVIOR) else without_folders(value)
        if field in (*USUAL_FIELDS, "attempt", BEHAVIOR):
            return value
        return self._any_name.sub(lambda found: self._people.get(_words(found[0]), "annotator"), value)

    def names_left_in(self, items: pd.DataFrame, copied_raters: pd.DataFrame) -> Iterator[str]:
        """Warnings, where something that is published as it is holds a person's name."""
        others = copied_raters.loc[copied_raters["kind"] != Kind.PERSON, "key"]
        texts = {f"The items' {field}": items[field] for field in ("id", *USUAL_FIELDS)} | {"A judge or model": others}
        for subject, values in texts.items() if self._people else ():
            found = {name for value in values.dropna().unique() for name in self._any_name.findall(value)}
            if named := sorted(name for name in found if len(name) >= _SHORTEST_NAME):
                yield f"{subject} names {some(named)}, like one of the annotators. Check that before you share it."

    def _shown(self, field: str) -> dict[str, str]:
        """The public form of each value that the selected items have, or that the filter names."""
        if field not in self.fields and field not in self._view.derived_fields:
            return {}
        known = self._whole.choices(field)
        named = [one.value for one in self.conditions if one.field == field]
        wanted = {*self._view.distinct(field), *(value if value in known else value.strip() for value in named)}
        values = [value for value in known if value in wanted and value != NO_VALUE]
        if field == BEHAVIOR and not self._names_behaviours:
            numbered = self.numbered_behaviours.groupby(self._whole.values(field), observed=True).first()
            return {value: numbered[value] for value in values}
        found = {value: self.without_names(field, value) for value in values}
        taken = {value for value, alias in found.items() if alias == value}
        for value, alias in found.items():
            if alias != value:  # two spellings of a name must not become one group
                numbered_aliases = itertools.chain([alias], (f"{alias} ({k})" for k in itertools.count(2)))
                found[value] = next(one for one in numbered_aliases if one not in taken)
                taken.add(found[value])
        return found

    @cached_property
    def _names_behaviours(self) -> bool:
        """Without text, a behaviour whose name is a request must not be named, and then none is."""
        return self.consent.text or not self._rows["is_named_by_request"].any()

    @cached_property
    def numbered_behaviours(self) -> "pd.Series[str]":
        """By item. They sort as the real names do, on whose order the resampling of budgets depends."""
        goals = self._rows["goal"].astype("str")
        return "behaviour " + goals.str.zfill(len(str(self._rows["goal"].max())))

    def value(self, field: str, value: str) -> str:
        return self.shown(field).get(value) or self.shown(field).get(value.strip()) or self.without_names(field, value)

    @property
    def selection(self) -> Selection:
        given = self._view.selection
        where = tuple(one._replace(value=self.value(one.field, one.value)) for one in given.where)
        return replace(given, where=where, reference=self.rater(given.reference) or given.reference)

    def outcome(self, name: str, keys: Collection[str]) -> dict[str, object]:
        """These parts of what is set for an outcome, as they are now: what it was before may hold a name."""
        where = [[*self._if_present(one.field, one.value), one.excludes] for one in self.now.items_of(name)]
        title = self.now.outcomes.get(name, {}).get("title")
        return {key: value for key, value in {"where": where, "title": title}.items() if key in keys}

    def claim(self, details: Mapping[str, Any]) -> dict[str, Any]:
        def public(one: Condition) -> list[object]:
            shown = (_GONE, _GONE) if self._view.selection.where else self._if_present(one.field, one.value)
            return [*shown, one.excludes]

        filters = {key: list(map(public, self.now.conditions(details[key]))) for key in claims.FILTERS}
        return {key: details[key] for key in ("outcome", "side", "bound", "most", "scheme", "seen")} | filters

    def _if_present(self, field: str, value: str) -> tuple[str, str]:
        """An undone import takes its columns and values with it, and those are not published."""
        if field not in self._view.fields and not self._view.is_derived(field):
            return _GONE, value if value == NO_VALUE else _GONE
        return field, self.value(field, value) if value in (NO_VALUE, *self._whole.choices(field)) else _GONE

    def field(self, name: str) -> str:
        return name if name in (*self.fields, BEHAVIOR, *self._view.derived_fields) else "an unpublished field"

    def filter_words(self, words: str) -> str:
        """A sample's filter, which is stored as `Selection.filter_words`, if it names only what is published."""
        clauses = []
        for clause in map(_CLAUSE.fullmatch, words.split(", and ")):
            shown = self.shown(clause[1]) if clause else {}
            values = [{NO_VALUE: NO_VALUE, **shown}.get(one) for one in clause[3].split(" or ")] if clause else []
            if not clause or not shown or None in values:
                return "fields met a filter that is not published"
            clauses.append(f"{clause[1]} is {clause[2] or ''}{' or '.join(map(str, values))}")
        return ", and ".join(clauses)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))
