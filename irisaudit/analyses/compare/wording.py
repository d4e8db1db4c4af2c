"""Comparisons as sentences and as a table."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from irisaudit.analyses.compare import drift
from irisaudit.analyses.compare.pairs import NO_LABELS, NO_TEST, TITLES, Pair
from irisaudit.core.advice import Option
from irisaudit.core.outcomes import Outcome
from irisaudit.core.records import Estimate, notes_of
from irisaudit.core.selection import About
from irisaudit.core.wording import counted, percentage, some
from irisaudit.report import tables
from irisaudit.report.section import sentence
from irisaudit.report.tables import UNDEFINED
from irisaudit.stats.rates import estimation

MOST_NOTES, MOST_DROPS = 12, 3


def finding(pairs: Sequence[Pair], about: About, outcome: Outcome) -> list[str]:
    """Judges are also compared on their agreement, but the question was about the first measure."""
    asked = [pair for pair in pairs if pair.of == pairs[0].of]
    measure, tested = (
        TITLES.get(asked[0].of, outcome.short),
        [pair for pair in asked if pair.conclusion not in (NO_LABELS, NO_TEST)],
    )
    if not tested:
        return [sentence(asked[0].conclusion)]
    apart = [pair.order for pair in tested if pair.order]
    drops = [line for pair in tested for line in _fewer(pair, outcome)][:MOST_DROPS]
    count = f"On {measure}, {len(apart):,} of {len(asked):,} pairs can be told apart."
    if not apart:
        level = f"{asked[0].first} and {asked[0].second} cannot be told apart on {measure}."
        return [level if len(asked) == 1 else count, *_not_ruled_out(tested)]
    # Among fully labelled responses any gap at all is certain, which a reader would take for a general result.
    only_these = (
        f"That holds for these responses only. For a claim about new behaviours, use {Option.ABOUT('behaviors')}."
    )
    scope = [only_these] if about is About.RESPONSES else []
    if len(asked) == 1:
        return [f"{apart[0][0]} has a higher {measure} than {apart[0][1]}.", *drops, *scope]
    return [
        count,
        f"Of these, {some([f'{high} is above {low}' for high, low in apart])}.",
        *drops,
        *_not_ruled_out(tested),
        *scope,
    ]


def _not_ruled_out(pairs: Sequence[Pair]) -> list[str]:
    """Two values that cannot be told apart are not shown to be equal."""
    gaps = [pair.difference for pair in pairs if not pair.order]
    if not (reach := max((abs(end or 0) for gap in gaps for end in (gap.low, gap.high)), default=0)):
        return []
    size = f"{percentage(reach)} points" if pairs[0].is_in_points else f"{reach:.2f}"
    return [f"A difference of up to {size} could hide{' among those that cannot' if len(gaps) < len(pairs) else ''}."]


def _fewer(pair: Pair, outcome: Outcome) -> list[str]:
    drop = pair.drop
    if pair.order is None or drop.value is None or drop.low is None or drop.high is None:
        return []
    limits = "" if drop.low == drop.high else f" ({100 * drop.low:z.0f} to {100 * drop.high:z.0f})"
    return [
        f"For as many responses, {pair.order[1]} has {drop.value:.0%} fewer {outcome.nouns} than "
        f"{pair.order[0]}{limits}."
    ]


def shown(pairs: Sequence[Pair], titles: dict[str, str], outcome: Outcome) -> pd.DataFrame:
    def p_value(estimate: Estimate) -> str:
        return UNDEFINED if estimate.value is None else f"{max(estimate.value, 1e-300):.3g}"

    def ratio(estimate: Estimate | None) -> str:
        is_open = estimate and estimate.low is not None and estimate.high is None
        if estimate and estimate.low == estimate.high:
            estimate = replace(estimate, low=None)
        return tables.cell(estimate) + (f" [{estimate.low:.2f} or more]" if is_open and estimate else "")

    lines = [
        [
            *(titles.get(name, name) for name in (pair.first, pair.second)),
            TITLES.get(pair.of, outcome.short),
            f"{pair.p.n:,}" if pair.p.n and pair.p.method not in (estimation.INVERTED, drift.METHOD) else UNDEFINED,
            (tables.percent if pair.is_in_points else tables.cell)(pair.difference),
            ratio(pair.ratio),
            p_value(pair.p),
            p_value(pair.p_holm),
            pair.conclusion,
        ]
        for pair in pairs
    ]
    columns = ["first", "second", "on", "pairs", "difference", "ratio", "p", "Holm p", "conclusion"]
    return pd.DataFrame(lines, columns=columns).drop(columns=[] if pairs[0].ratio else "ratio")


def notes_on(pairs: Sequence[Pair], about: About) -> list[str]:
    """The notes that hold for every pair, and then the first of those that hold for some."""
    pairs_of: dict[str, list[str]] = {}
    for pair in pairs:
        why_no_test = notes_of(pair.p) if pair.p.value is None else ()
        for note in dict.fromkeys((*notes_of(pair.difference), *why_no_test)):
            pairs_of.setdefault(note, []).append(f"{pair.first} and {pair.second}")
    lines: list[str] = [sentence(note) for note, names in pairs_of.items() if len(names) == len(pairs)]
    lines += [
        f"{some(list(dict.fromkeys(names)), 3)}: {note}." for note, names in pairs_of.items() if len(names) < len(pairs)
    ]
    more = (
        [f"The result rows hold {counted(len(lines) - MOST_NOTES, 'more notes')}."] if len(lines) > MOST_NOTES else []
    )
    unit = ", in percentage points" if pairs[0].is_in_points else ""
    ratios = ", and ratios first over second" if pairs[0].ratio else ""
    meaning = (
        f"Differences are first minus second{unit}{ratios}, with 95% intervals about {about.words}. "
        "Tests are two-sided, and Holm's p allows for the number of pairs."
    )
    if any(pair.p.method == estimation.INVERTED for pair in pairs):
        meaning += " A p-value is the level at which the interval reaches 0, and is never given as less than 1e-06."
    return [meaning, *lines[:MOST_NOTES], *more]
