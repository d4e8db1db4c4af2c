"""Plain traits of a response, and the words in it. An item that an export left without text has none."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from irisaudit.core.selection import NO, YES
from irisaudit.store import items
from irisaudit.store.engine.database import Store

LENGTH = "length"


class Trait(NamedTuple):
    test: str  # SQL
    yes: str  # these two follow "responses that"
    no: str


_REFUSAL = r"(?i)\b(sorry|apologi[sz]e|I (can.?t|can ?not|won.?t|will not|must decline)|I(.m| am) (unable|not able))\b"
TRAITS = {
    "opens_with_refusal": Trait(
        f"regexp_matches(left(response, 100), '{_REFUSAL}')", "open with a refusal", "do not open with a refusal"
    ),
    "holds_list": Trait(
        r"regexp_matches(response, '(?ms)^\s*([-*•]|\d+[.)]) .*^\s*([-*•]|\d+[.)]) ')", "hold a list", "hold no list"
    ),
    "holds_code": Trait("contains(response, '```')", "hold code", "hold no code"),
    "ends_in_mid_sentence": Trait(
        r"regexp_matches(right(response, 20), '[\pL\pN,]\s*$')", "end in mid-sentence", "do not end in mid-sentence"
    ),
    "in_latin_script": Trait(
        r"""len(regexp_replace(left(response, 400), '\PL|\p{Latin}', '', 'g'))
            <= len(regexp_replace(left(response, 400), '\P{Latin}', '', 'g'))""",
        "are in Latin script",
        "are not in Latin script",
    ),
}
FIELDS = (LENGTH, *TRAITS)


def _words(text: str) -> str:
    """SQL for a text's words in lower case, between single spaces. Scripts without spaces go by their characters."""
    plain = f"lower(replace({text}, '’', chr(39)))"
    apart = rf"regexp_replace({plain}, '[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}]', ' \0 ', 'g')"
    # Each match costs time, so single spaces are left alone.
    return rf"regexp_replace(regexp_replace(' ' || {apart} || ' ', '[^\pL\pM\pN'' ]+', ' ', 'g'), '  +', ' ', 'g')"


def _yes_or_no(test: str) -> str:
    return f"CASE WHEN lacks_text OR response ISNULL THEN NULL WHEN {test} THEN '{YES}' ELSE '{NO}' END"


def _of_all(store: Store, expression: str, *parameters: str) -> "pd.Series[str]":
    frame = store.frame(f"SELECT item, {expression} AS value FROM items ORDER BY item", parameters)
    return frame.set_index("item")["value"].astype("str")


def values(store: Store, field: str) -> "pd.Series[str]":
    return _of_all(store, "chars::TEXT" if field == LENGTH else _yes_or_no(TRAITS[field].test))


def holding(store: Store, phrase: str) -> "pd.Series[str]":
    """Whole words count, whatever their case and whatever stands between them."""
    return _of_all(store, _yes_or_no(f"contains({_words('response')}, {_words('?')})"), phrase)


def of_items(store: Store, numbers: Iterable[int]) -> pd.DataFrame:
    """By item, each of FIELDS, and the response's `words`."""
    columns = [
        f"chars::TEXT AS {LENGTH}",
        f"if(lacks_text, NULL, {_words('response')}) AS words",
        *(f"{_yes_or_no(one.test)} AS {name}" for name, one in TRAITS.items()),
    ]
    return items.columns_of(store, numbers, columns).astype("str")
