"""A study's outcomes: what its scheme defines, what its judges decide, and what the user has set."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import pandas as pd

from irisaudit.core.errors import IrisauditError, alternatives, excerpt
from irisaudit.core.outcomes import SHIPPED, SUCCESS, Outcome, is_usable_name, usual
from irisaudit.core.records import Item
from irisaudit.labeling import schemes
from irisaudit.labeling.scheme import Field, OutcomeWords, Scheme
from irisaudit.store import Store, amendments, items, raters


def of(store: Store, scheme: Scheme | None = None) -> dict[str, Outcome]:
    """By name, success first. The words are those of the scheme, by default the one in which annotators label."""
    scheme, now = scheme or schemes.active(store), amendments.of(store)
    decided = [rater.outcome for rater in raters.everyone(now).values() if not rater.is_hidden]
    reported = {*scheme.own_outcomes, *now.outcomes, *decided}
    found = {}
    for name in filter(is_usable_name, dict.fromkeys([SUCCESS, *scheme.events, *now.outcomes, *decided, *SHIPPED])):
        one, words = usual(name), scheme.outcomes.get(name, OutcomeWords())
        is_told = name != SUCCESS and name in scheme.events and scheme.blocked
        found[name] = replace(
            one,
            title=now.outcomes.get(name, {}).get("title") or words.title or one.title,
            noun=words.noun or one.noun,
            opposite=words.opposite,
            higher_is_better=one.higher_is_better if words.higher_is_better is None else words.higher_is_better,
            is_reported=name in reported,
            where=now.items_of(name),
            when_empty=bool(scheme.says(name, scheme.blocked)) if is_told else one.when_empty,
        )
    return found


def reported(store: Store, scheme: Scheme | None = None) -> tuple[Outcome, ...]:
    return tuple(one for one in of(store, scheme).values() if one.is_reported)


def named(known: dict[str, Outcome], name: str) -> Outcome:
    if name not in known:
        raise IrisauditError(f"The study has no outcome {excerpt(name)}. {alternatives(name, list(known))}")
    return known[name]


def is_about(outcome: Outcome, item: Item) -> bool:
    return outcome.is_about(partial(items.value_in, item))


def asked_of(scheme: Scheme, wanted: Iterable[Outcome], item: Item) -> list[Field]:
    """The fields that an annotator is asked about an item."""
    return scheme.fields_for([one.name for one in wanted if is_about(one, item)])


def said_by(scheme: Scheme, event: str, answers: "pd.Series[str]") -> "pd.Series[float]":
    """For each label's stored answers: 1, 0, or NaN where they leave the event open."""
    said = {text: scheme.says(event, json.loads(text)) for text in answers.unique()}
    return answers.astype(object).map(said).astype("float64")
