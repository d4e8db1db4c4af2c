"""The sets of items in which a judge's errors are looked for. Each is a filter, so that a user can open it."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from irisaudit.core.selection import HOLDS, NO_VALUE, YES, Condition, Criterion, Selection
from irisaudit.stats.agreement.weak_spots import FEWEST_ITEMS
from irisaudit.stats.inputs import Ints, Mask
from irisaudit.store import traits
from irisaudit.store.derived import SPLIT
from irisaudit.store.traits import LENGTH, TRAITS
from irisaudit.view import View
from irisaudit.view.reading import as_numbers, in_natural_order

MOST_PHRASES, LONGEST_PHRASE, MOST_VALUES = 1000, 3, 200
_FEW_NUMBERS = 10  # a field with no more is also searched value by value
# Alone, these only stand in for a response's length, and give nobody anything to fix.
_FILLERS = frozenset(("a", "an", "and", "the", "of", "to", "in", "on", "at", "for", "with", "or", "is", "it", "that"))
_CUTS = np.r_[0.05, np.arange(1, 10) / 10, 0.95]


class Plainness(IntEnum):
    VALUE = 0
    BAND = 1
    TRAIT = 2
    PHRASE = 3


class Sets(NamedTuple):
    where: list[Condition]
    plainness: Ints
    members: sparse.csr_array  # sets × items
    has_text: bool
    fields: list[str]  # those that tell the items apart


def among(view: View, numbers: pd.Index) -> Sets:
    own = view.traits_of(numbers)
    # A behaviour's errors move together anyway, so none is a spot.
    names = [name for name in view.fields if name not in ("behavior", SPLIT)]
    stored = view.values_of(numbers, names)
    if "turns" in view.derived_fields:
        stored["turns"] = view.turn_counts.reindex(numbers, fill_value=1).astype("str")
    columns = {str(name): in_natural_order(one) for name, one in stored.items() if one.nunique(dropna=False) > 1}
    fields = list(columns)
    columns |= {name: in_natural_order(own[name]) for name in traits.FIELDS if view.is_measured(name)}
    found = [
        (where, plainness, mask)
        for name, values in columns.items()
        for where, plainness, mask in _of_field(name, values)
        if FEWEST_ITEMS <= mask.sum() <= len(numbers) - FEWEST_ITEMS
    ]
    phrases, holding = _phrases(own["words"].fillna(""))
    masks = np.array([mask for *_, mask in found], np.float32).reshape(len(found), len(numbers))
    return Sets(
        [where for where, *_ in found] + [Condition(str(Criterion("response", HOLDS, one)), YES) for one in phrases],
        np.array([plainness for _, plainness, _ in found] + [Plainness.PHRASE] * len(phrases), np.int64),
        sparse.vstack([sparse.csr_array(masks), holding], format="csr", dtype=np.float32),
        bool(own["words"].notna().any()),
        fields,
    )


def _of_field(name: str, values: "pd.Series[str]") -> Iterator[tuple[Condition, Plainness, Mask]]:
    numbers, codes = as_numbers(values).to_numpy(), values.cat.codes.to_numpy()
    known = np.sort(numbers[np.isfinite(numbers)])
    is_scale = len(known) == (codes >= 0).sum() and len(np.unique(known)) > 2
    if is_scale or (name == LENGTH and len(known)):
        are_whole = (known % 1 == 0).all()
        for cut in np.unique(
            np.quantile(known, _CUTS).round() if are_whole else np.quantile(known, _CUTS, method="higher")
        ):
            for sign, mask in ((">=", numbers >= cut), ("<", numbers < cut)):
                criterion = Criterion(name, sign, np.format_float_positional(cut, trim="-"))
                yield Condition(str(criterion), YES), Plainness.BAND, mask
    if name != LENGTH and (not is_scale or len(np.unique(known)) <= _FEW_NUMBERS):
        present, counts = np.unique(codes, return_counts=True)
        for code in np.sort(present[np.argsort(-counts, kind="stable")[:MOST_VALUES]]):
            where = Condition(name, NO_VALUE if code < 0 else values.cat.categories[code])
            yield where, Plainness.TRAIT if name in TRAITS or code < 0 else Plainness.VALUE, codes == code


def _phrases(words: "pd.Series[str]") -> tuple[list[str], sparse.csr_array]:
    """The runs of words that most responses hold. Every audit counts them, for which CountVectorizer is too slow."""
    split = pc.ascii_split_whitespace(pa.array(words.str.strip().tolist(), pa.large_string()))
    coded, item = split.flatten().dictionary_encode(), pc.list_parent_indices(split).to_numpy()
    word, vocabulary = coded.indices.to_numpy().astype(np.int64), coded.dictionary.to_pylist()
    runs: list[tuple[str, ...]] = [()]
    found: list[str] = []
    blocks: list[sparse.csr_array] = []
    place, run = np.arange(len(word)), np.zeros(len(word), np.int64)
    for length in range(LONGEST_PHRASE):
        fits = item[np.minimum(place + length, len(word) - 1)] == item[place]
        place, run = (one[fits & (place + length < len(word))] for one in (place, run))
        run, keys = pd.factorize(run * len(vocabulary) + word[place + length])
        holds = sparse.csr_array((np.ones(len(run), bool), (run, item[place])), (len(keys), len(words)))
        # A longer run is no more frequent than its start.
        frequent = _commonest(np.diff(holds.indptr), np.diff(holds.indptr) >= FEWEST_ITEMS)
        runs = [(*runs[key // len(vocabulary)], vocabulary[key % len(vocabulary)]) for key in keys[frequent]]
        place, run = place[np.isin(run, frequent)], np.searchsorted(frequent, run[np.isin(run, frequent)])
        found, blocks = [*found, *map(" ".join, runs)], [*blocks, holds[frequent]]
    holding = sparse.vstack(blocks, format="csr")
    counts = np.diff(holding.indptr)
    is_worded = np.array([any(map(str.isalpha, one)) and one not in _FILLERS for one in found], bool)
    chosen = _commonest(counts, is_worded & (counts <= len(words) - FEWEST_ITEMS))
    return [found[one] for one in chosen], holding[chosen]


def _commonest(counts: Ints, allowed: Mask) -> Ints:
    places = np.flatnonzero(allowed)
    return np.sort(places[np.argsort(-counts[places], kind="stable")[:MOST_PHRASES]])


def in_words(view: View, where: Condition) -> str:
    """What follows "responses" to name the set."""
    criterion = Criterion.of(where.field)
    if criterion and criterion.sign == HOLDS:
        return f"that hold “{criterion.operand}”"
    if criterion and criterion.field == LENGTH and view.is_measured(LENGTH):
        size = f"{int(criterion.operand):,} characters"
        return f"of under {size}" if criterion.sign == "<" else f"of {size} or more"
    if where.field in TRAITS and view.is_measured(where.field) and where.value != NO_VALUE:
        return f"that {TRAITS[where.field].yes if where.value == YES else TRAITS[where.field].no}"
    return f"whose {Selection((where,)).filter_words}"
