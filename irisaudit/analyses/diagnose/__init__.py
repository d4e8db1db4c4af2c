"""Where a judge errs, and where the labels may."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from irisaudit.analyses.diagnose import labels, spots
from irisaudit.analyses.diagnose.spots import Spot
from irisaudit.analyses.question import UNGROUPED, Question
from irisaudit.core.parameters import option
from irisaudit.core.records import Estimate, Rater, ResultRow
from irisaudit.core.wording import listed, percentage
from irisaudit.report import tables
from irisaudit.report.section import Section, context
from irisaudit.report.tables import ResultTable
from irisaudit.stats.agreement.weak_spots import SHUFFLES
from irisaudit.tuning import lineage
from irisaudit.view import View, basis, outcomes, reference

NamedSpots = dict[tuple[str | None, str, str], list[str]]
MOST_SENTENCES = 6
_PICKED = "a spot was picked for its errors, so its rate runs high"


@dataclass(frozen=True)
class Diagnose(Question):
    """
    Returns:
        Rows `weak_spot` with the error rate in each spot, whose `where` is a filter that opens its items.

    Example:
        study.diagnose("plain").query("metric == 'weak_spot'")
    """

    selects = UNGROUPED
    paper_options = ()
    judge: str | None = option(None, "A judge of the study; by default every one.", label="Judge", is_argument=True)

    def analyse(self, view: View) -> Section:
        basis.required(view)
        return _analyse(view, [view.judge(self.judge)] if self.judge else outcomes.required_judges(view))

    def for_paper(self, view: View) -> Section | None:
        if not view.judges or reference.if_any(view) is None or basis.of(view).frame.empty:
            return None
        method = (
            "Each judge's misses and false alarms were searched for sets of responses that hold too many. A set is "
            f"named if its likelihood ratio beats the largest under {SHUFFLES} shuffles of the errors between "
            "behaviours [@westfall1993], so that judges who err at random get one in under 5% of studies."
        )
        # The audit's finding quotes the worst spot.
        section = self.analyse(view)
        return replace(section, finding=(), further_methods=[method, _searched(view)], items=None)

    def scored_judges(self, view: View) -> Iterable[str]:
        return [self.judge] if self.judge else [judge.name for judge in view.judges]

    @classmethod
    def offers(cls, view: View, option: str, chosen: Mapping[str, Any]) -> Mapping[Any, str]:
        return {None: "every judge"} | {judge.name: judge.title for judge in view.judges}


def named_spots(view: View) -> NamedSpots:
    """By outcome, judge and kind of error, the filters of the weak spots."""
    return {
        (own.selection.outcome, one.judge, one.errors): [str(spot.where) for spot in one.spots]
        for own in outcomes.reported(view)
        if own.judges and reference.if_any(own) is not None and not basis.of(own).frame.empty
        for one in spots.searches(own)
    }


def _analyse(view: View, judges: Sequence[Rater]) -> Section:
    chosen, found = basis.of(view), {judge.name: spots.of_judge(view, judge.name) for judge in judges}
    worst = spots.worst_first([one for own in found.values() for one in own])
    rows = [row for spot in worst for row in _rows(view, spot)]
    finding = [f"{spot.sentence} {spot.effect(chosen.outcome.short)}" for spot in worst[:MOST_SENTENCES]]
    if clear := [name for name, own in found.items() if not spots.worst_first(own)]:
        finding.append(
            f"{spots.none_shown(spots.searches(view))} of {listed(clear, 'or')}, which does not rule one out."
        )
    if with_spots := list(dict.fromkeys(spot.judge for spot in worst)):
        has = "have weak spots" if len(with_spots) > 1 else "has weak spots" if len(worst) > 1 else "has a weak spot"
        finding.insert(0, f"{listed(with_spots)} {has}.")
    finding += spots.nothing_found(found[judges[0].name]) if len(judges) == 1 else []
    finding += [
        f"{name} {clause}, which the search cannot see."
        for name in found
        if (clause := spots.lacking_verdicts(view, name))
    ]
    unanimity = labels.by_unanimity(view, judges)
    parts = [*([_table(view, worst, rows)] if worst else []), *_reach(view, found), *filter(None, [unanimity])]
    return Section(
        "Weak spots",
        [*finding, *labels.sentences(view)],
        [*chosen.notes, context(_searched(view)), *lineage.warnings(view, judges)],
        [*rows, *_searched_rows(view, judges), *(unanimity.numbers if unanimity else ()), *labels.rechecks(view)],
        parts,
        items=labels.contradicted(view),
    )


def _searched(view: View) -> str:
    found = spots.searches(view)
    fields = [name for one in found for name in one.fields]
    of_text = ["the responses' traits and phrases"] * any(one.has_text for one in found)
    part = f", on a random {spots.MOST_SEARCHED:,} items of each kind" * any(one.is_partial for one in found)
    return f"The search covered {listed(list(dict.fromkeys([*fields, 'length', *of_text])))}{part}."


def _searched_rows(view: View, judges: Sequence[Rater]) -> Iterator[ResultRow]:
    for judge in judges:
        for search in spots.of_judge(view, judge.name):
            count = Estimate(len(search.spots), method="count", note=search.reach[0].lower() + search.reach[1:-1])
            yield ResultRow("weak_spots_found", judge.name, {"errors": search.errors}, count)


def _rows(view: View, spot: Spot) -> Iterator[ResultRow]:
    group, chosen = {"errors": spot.errors, "where": str(spot.where)}, basis.of(view)
    yield ResultRow("weak_spot", spot.judge, group, chosen.noted(spot.inside, _PICKED))
    yield ResultRow("outside_weak_spot", spot.judge, group, chosen.noted(spot.outside))
    yield ResultRow(
        "shift_by_weak_spot", spot.judge, group, chosen.noted(Estimate(spot.shift, n=spot.inside.n), _PICKED)
    )


def _table(view: View, found: Sequence[Spot], rows: Sequence[ResultRow]) -> ResultTable:
    short = basis.of(view).outcome.short
    lines = [
        {
            "judge": view.judge(spot.judge).title,
            "errors": spot.errors,
            "where": str(spot.where),
            "inside": f"{spot.counts[0]:,} of {spot.inside.n:,}",
            "inside %": tables.percent(spot.inside),
            "elsewhere": f"{spot.counts[1]:,} of {spot.outside.n:,}",
            "elsewhere %": tables.percent(spot.outside),
            f"effect on {short}": "+" * (spot.shift > 0) + percentage(spot.shift),
        }
        for spot in found
    ]
    notes = [
        "A spot says where errors are, and not why. It was picked for its errors, so its rate runs high. Its effect is "
        "what they add to the judge's rate, in points. Spots can overlap, and elsewhere is outside all of a kind."
    ]
    keys = [(spot.judge, {"errors": spot.errors, "where": str(spot.where)}) for spot in found]
    return ResultTable("weak_spots", "Where the judges' errors gather.", pd.DataFrame(lines), rows, notes, lines=keys)


def _reach(view: View, found: Mapping[str, Sequence[spots.SpotSearch]]) -> Iterator[ResultTable]:
    lines = [
        {"judge": view.judge(name).title, "errors": one.errors, "what could have been seen": one.reach}
        for name, own in found.items()
        for one in own
        if not one.spots
    ]
    if lines and (len(found) > 1 or view.is_for_paper):
        yield ResultTable("weak_spots_unseen", "The searches that found no weak spot.", pd.DataFrame(lines))
