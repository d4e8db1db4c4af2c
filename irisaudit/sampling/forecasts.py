"""The intervals that a number of labels will buy, and the labels that an interval takes."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Kind
from irisaudit.core.wording import counted, listed, percentage
from irisaudit.labeling import schemes
from irisaudit.report.tables import UNDEFINED, ResultTable
from irisaudit.sampling import draws
from irisaudit.sampling.draws import Part, SamplingFrame, Strata
from irisaudit.stats.inputs import Floats, Ints
from irisaudit.stats.rates import planning
from irisaudit.stats.rates.planning import Forecast
from irisaudit.stats.rates.rehearsal import Rehearsal
from irisaudit.stats.rates.strata import RARE, forecast_chances
from irisaudit.view import View, groups, kept, reference

_FACTORS = (0.25, 0.5, 1, 2, 4)
_CLOSE_ENOUGH = 1.05  # a forecast is no finer than this


class Outlook(NamedTuple):
    table: ResultTable
    margin: float  # the half-width to expect from the number of labels that was asked about


class _Aim(NamedTuple):
    """Something that a paper reports, and its margin by the number of labels."""

    name: str  # of its column among the numbers
    title: str
    margin: Callable[[int], float]


def judges_err(view: View, source: SamplingFrame, judge_error: float) -> str:
    """What a forecast assumes."""
    known = np.any([~np.isnan(_labels(view, source, part)) for part in source.parts], axis=0)
    if count := int(known.sum()):
        return f"the judges err as on the {counted(count, 'items')} labelled so far"
    return f"the judges are wrong {judge_error:.0%} of the time"


def _assumption(view: View, source: SamplingFrame, judge_error: float) -> str:
    which = f"the responses whose {view.selection.filter_words}" if view.selection.where else "these responses"
    return f"for {which}, if {judges_err(view, source, judge_error)}"


@kept()
def outlook(view: View, strata: Strata, n: int, judge_error: float, *, with_others: bool = True) -> Outlook:
    """The interval to expect from `n` labels and, `with_others`, from a few smaller and larger numbers."""
    source = draws.frame(view, strata)
    return _outlook(view, source, n, judge_error, with_others)


def _labels(view: View, source: SamplingFrame, part: Part) -> Floats:
    """What people have said of the outcome so far, by item of the population."""
    scheme, people = view.read(schemes.active), [person.name for person in view.raters(Kind.PERSON)]
    given = view.changed(where=(), outcome=part.outcome.name).labels(scheme.name, scheme.version)
    said = reference.majority(given[given["rater"].isin(people)])["success"]
    return np.asarray(said.reindex(source.population), np.float64)


def chances(view: View, source: SamplingFrame, part: Part, judge_error: float) -> Floats:
    """Each item's chance of a yes. Labels outside a filter count too, since a new checkpoint has none of its own."""
    found = np.zeros(len(source.population))
    found[part.inside] = forecast_chances(
        part.score[part.inside], judge_error, _labels(view, source, part)[part.inside]
    )
    return found


def _expected(source: SamplingFrame, part: Part, expected: Floats, n: int) -> Forecast:
    return planning.expected_width(source.layout(n), expected, source.aim & part.inside)


def _names(source: SamplingFrame, part: Part) -> tuple[str, str]:
    """How the columns of one outcome end among the numbers, and how their titles start."""
    return "" if part is source.parts[0] else f"_{part.outcome.name}", f"{part.outcome.short}: " * (
        len(source.parts) > 1
    )


def _outlook(view: View, source: SamplingFrame, n: int, judge_error: float, with_others: bool) -> Outlook:
    each = [(part, chances(view, source, part, judge_error)) for part in source.parts]
    found = {n: [_expected(source, *pair, n) for pair in each]}
    for size in {round(n * factor) for factor in _FACTORS if with_others} - {n}:
        with suppress(IrisauditError):  # so few or so many cannot be drawn
            found[size] = [_expected(source, *pair, size) for pair in each]
    lines = [each for _, each in sorted(found.items())]
    numbers = pd.DataFrame({"labels": [each[0].n for each in lines]})
    shown = numbers.map("{:,}".format)
    for place, part in enumerate(source.parts):
        end, start = _names(source, part)
        numbers[f"margin{end}"] = [each[place].width / 2 for each in lines]
        numbers[f"margin_of_random_labels{end}"] = [each[place].humans_alone / 2 for each in lines]
        shown[f"{start}expected interval (points)"] = numbers[f"margin{end}"].map(_points)
        shown[f"{start}with plain random labels"] = numbers[f"margin_of_random_labels{end}"].map(_points)
    rates = [
        f"the {part.outcome.short} {percentage(one.assumed_rate, 0)}%"
        for part, one in zip(source.parts, found[n], strict=True)
    ]
    caption = (
        f"A forecast of the 95% interval {_assumption(view, source, judge_error)}, which would make {listed(rates)}. "
        "Worse judges, or claims about new behaviours, widen it."
    )
    notes = [*source.notes, *filter(None, (rare_events(part) for part in source.parts))]
    return Outlook(ResultTable("forecast", caption, shown, numbers, notes), found[n][0].width / 2)


def rare_events(part: Part, labels_of_a_percent: int = 300) -> str | None:
    if not 0 < (part.score[part.inside] >= 0.5).mean() < RARE:
        return None
    return (
        f"The judges flag few responses, so those get at least a fifth of the labels. The upper limit of the "
        f"{part.outcome.short} comes from the others, and no judge can lower it: a limit of 1% takes about "
        f"{labels_of_a_percent} labels among them, and one of 0.1% about {10 * labels_of_a_percent:,}."
    )


def _points(margin: float) -> str:
    return UNDEFINED if math.isnan(margin) else f"± {100 * margin:.1f}"


def _aims(view: View, strata: Strata, judge_error: float) -> list[_Aim]:
    source = draws.frame(view, strata)
    return [
        _Aim(aim.name + end, start + aim.title, aim.margin)
        for part in source.parts
        for end, start in [_names(source, part)]
        for aim in _of_part(view, source, part, judge_error)
    ]


def _of_part(view: View, source: SamplingFrame, part: Part, judge_error: float) -> list[_Aim]:
    """The cells and comparisons of the fields that the draw uses or, if it uses none, of attack and target."""
    own = view.for_outcome(part.outcome.name)
    fields = [field for field in source.by or groups.MAIN_FIELDS if len(own.distinct(field)) > 1]
    if not fields:
        return []
    factors = [view.codes(field, source.population) for field in fields]
    cells = np.asarray(pd.DataFrame(np.transpose(factors)).groupby(list(range(len(fields)))).ngroup(), np.int64)

    @lru_cache(maxsize=1)  # one holds several arrays of the population's size
    def rehearsed(n: int) -> Rehearsal:
        return Rehearsal(source.layout(n), chances(view, source, part, judge_error), source.aim & part.inside)

    def comparison(field: str, factor: Ints) -> _Aim:
        return _Aim(f"margin_between_{field}", f"difference by {field}", lambda n: rehearsed(n).of_comparison(factor))

    cell = f"cell of {' × '.join(fields)}" if len(fields) > 1 else f"one {fields[0]}"
    return [
        _Aim("margin_per_cell", cell, lambda n: rehearsed(n).of_groups(cells)),
        _Aim("margin_per_pooled_cell", f"{cell}, pooled", lambda n: rehearsed(n).of_pooled_cells(part.scores, factors)),
        *map(comparison, fields, factors),
    ]


def _if_possible(aim: _Aim, n: int) -> float:
    """So few labels may not cover the strata, and so many cells may not be pooled."""
    try:
        return aim.margin(n)
    except IrisauditError:
        return math.nan


@kept()
def of_groups(view: View, strata: Strata, n: int, judge_error: float) -> ResultTable | None:
    """The same numbers of labels as in the `outlook`, for a table's cells and for comparisons."""
    if not (aims := _aims(view, strata, judge_error)):
        return None
    sizes = pd.DataFrame(outlook(view, strata, n, judge_error).table.numbers)["labels"].tolist()
    numbers = pd.DataFrame([{"labels": size} | {aim.name: _if_possible(aim, size) for aim in aims} for size in sizes])
    shown = pd.DataFrame({"labels": numbers["labels"].map("{:,}".format)})
    shown = shown.assign(**{aim.title: numbers[aim.name].map(_points) for aim in aims})
    caption = "The mean interval to expect for a group, and for the difference between two, in points."
    notes = ["Pooled intervals hold on average over the groups. A claim that one group beats another cannot use them."]
    return ResultTable("forecast_by_group", caption, shown, numbers, notes)


@kept()
def labels_needed(view: View, strata: Strata, points: float, judge_error: float) -> ResultTable:
    """How many labels in all give ± `points`: for the whole, for a cell and for a comparison."""
    if not 0.1 <= points < 50:
        raise IrisauditError("The margin is in percentage points, from 0.1 to under 50. For ±5 points, give 5.")
    source = draws.frame(view, strata)

    def margin(part: Part, expected: Floats, n: int) -> float:
        return _expected(source, part, expected, n).width / 2

    wholes = [
        _Aim(
            "margin",
            f"{_names(source, part)[1]}the whole rate",
            partial(margin, part, chances(view, source, part, judge_error)),
        )
        for part in source.parts
    ]
    aims = [*wholes, *_aims(view, strata, judge_error)]
    needed = [_least(aim, points / 100, max(source.drawn_before, 1), source.most) for aim in aims]
    numbers = pd.DataFrame({"for": [aim.title for aim in aims], "labels": pd.array(needed, "Int64")})
    texts = [UNDEFINED if n is None else f"{n:,}{' (all)' if n == source.most else ''}" for n in needed]
    caption = (
        f"The labels in all that a 95% interval of ± {points:g} points takes {_assumption(view, source, judge_error)}."
    )
    shown = numbers.assign(labels=texts)
    return ResultTable("labels_needed", caption, shown, numbers.assign(margin=points / 100), source.notes)


def _least(aim: _Aim, margin: float, low: int, high: int) -> int | None:
    """Searches upward from few labels, since rehearsing many is slow. None if not even all are enough."""
    if _if_possible(aim, low) <= margin:
        return low
    enough = None
    while enough is None or enough > max(low * _CLOSE_ENOUGH, low + 1):
        n = min(max(2 * low, 50), high) if enough is None else max(round(math.sqrt(low * enough)), low + 1)
        if _if_possible(aim, n) <= margin:
            enough = n
        elif n == high:
            return None
        else:
            low = n
    return enough
