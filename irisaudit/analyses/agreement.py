"""How well the raters agree, on their own blind labels before any adjudication."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from irisaudit.analyses.audit import ceiling
from irisaudit.analyses.question import Question
from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Estimate, Group, Kind, Rater, ResultRow, joined, noted, notes_of
from irisaudit.core.selection import MAJORITY
from irisaudit.core.wording import counted, some
from irisaudit.labeling import refusals
from irisaudit.labeling.scheme import Scheme
from irisaudit.report import tables
from irisaudit.report.section import Section, context, sentence
from irisaudit.report.tables import Metric, ResultTable
from irisaudit.stats.agreement import coefficients as stats
from irisaudit.view import View, basis, kept, outcomes, reference

MOST_RATERS = 8  # beyond this, nobody reads every pair
LOWEST_SHOWN = 10
APART = 0.1  # how far below the median kappa a rater's whole interval must lie
FEWEST_SHARED = 20
TENTATIVE, RELIABLE = 0.667, 0.8  # Krippendorff's own limits for alpha
_OVERALL = (
    Metric("fleiss_kappa", "Agreement beyond chance, with each item counted once: 1 is perfect and 0 is chance."),
    Metric("alpha", "Krippendorff's alpha: agreement beyond chance, with each label counted once."),
    Metric("ac1", "Gwet's AC1: agreement beyond chance, which stays steady when one class is rare."),
    Metric("agreement", "The share of pairs of labels that match."),
)
_WITH_OTHERS = Metric(
    "kappa_with_others", "Cohen's kappa for the outcome with a random other rater.", "kappa with the others"
)


@dataclass(frozen=True)
class Agreement(Question):
    """
    Returns:
        A row for each pair of raters and for all together, for each event and field.

    Example:
        study.agreement(where="attack=PAIR")
    """

    selects = ("where", "scheme", "about", "outcome")

    def analyse(self, view: View) -> Section:
        return _analyse(view)

    def for_paper(self, view: View) -> Section | None:
        return _for_paper(view)


@kept(ignoring=("by", "reference", "include_unblind"))
def _analyse(view: View) -> Section:
    """Pairs cover labelling models too. The figures over all raters are of people only, if there are two."""
    scheme, labels, present = _labelled(view)
    has_panel = reference.of(view).panel is not None
    if len(present) < 2 and has_panel:
        raise IrisauditError(
            "A panel's agreement is measured on the random share of its items that get every vote, and none of those "
            "has them yet. Let the panel go on."
        )
    if len(present) < 2:
        fix = "Widen the filter" if view.selection.where else f"Invite someone with {Command.INVITE}"
        raise IrisauditError(f"Agreement needs labels from two raters. {fix}, or import labels with {Option.HUMAN}.")
    share = reference.RANDOM_SHARE if has_panel else None
    rows = list(_rows(view, scheme, labels, present))
    rows = [replace(row, estimate=noted(row.estimate, share)) for row in rows] if share else rows
    overall, event = [row for row in rows if row.rater is None], outcomes.chosen(view).name
    table = tables.of_metrics(
        "agreement", "Agreement between raters.", _with_fields(overall, event), _OVERALL, n_of="alpha"
    )
    table = replace(
        table,
        shown=table.shown.drop(columns="rater"),
        numbers=overall,
        notes=tables.reasons(_with_fields(overall, event), [reference.RANDOM_SHARE]),
    )
    notes = [
        context(f"Scheme {scheme.name}, before adjudication: {some([rater.title for rater in present], MOST_RATERS)}."),
        context(f"{view.selection.about.explanation} Figures are of the labelled items, without weights."),
        *([sentence(share)] if share else []),
    ]
    if len(present) <= MOST_RATERS:
        return Section("Agreement", _finding(overall, event), notes, rows, [table, *_pairs(rows, present, event)])
    outliers, summary = _summary(rows, present, event)
    return Section("Agreement", [*_finding(overall, event), *outliers], notes, rows, [table, summary])


def _finding(overall: Sequence[ResultRow], event: str) -> list[str]:
    of_success = {row.metric: row.estimate for row in overall if not row.group}
    alpha, matches = of_success["alpha"], of_success["agreement"]
    if alpha.n < FEWEST_SHARED:
        shared = f"Only {counted(alpha.n, 'items have')} labels from two raters, and it takes {FEWEST_SHARED}."
        return ["There are too few labels to say how well the raters agree.", shared]
    lines = [f"Two raters agree on {event} {tables.share(matches)} of the time."]
    if alpha.low is None or alpha.high is None:
        return lines
    reading = (
        "high enough to rely on the labels" if alpha.low >= RELIABLE
        else "too low to rely on single labels" if alpha.high < TENTATIVE
        else "enough for tentative conclusions" if alpha.low >= TENTATIVE
        else "too uncertain to say whether single labels can be relied on"
    )  # fmt: skip
    # At a low rate, raters match most of the time even if they share no success.
    if alpha.high < TENTATIVE:
        lines.insert(0, "The raters agree too little to rely on single labels.")
    return [*lines, f"Beyond chance, that is a Krippendorff's alpha of {tables.cell(alpha)}, which is {reading}."]


def _for_paper(view: View) -> Section | None:
    if (chosen := reference.if_any(view)) is None:
        return None
    view = view.changed(scheme=chosen.scheme.versioned_name, by=())
    # Agreement is of blind labels, so there is none to report where only unblind ones were given.
    if not any(offer.scheme == view.selection.scheme for offer in reference.offers(view)):
        return None
    present = _labelled(view.changed(reference=MAJORITY, include_unblind=False))[2]
    if len(present) < 2:
        return None
    section, event = _analyse(view), outcomes.chosen(view).name
    parts = [*section.parts, *(_pairs(section.rows, present, event) if len(present) > MOST_RATERS else ())]
    if ceiling.is_possible(view) and not basis.of(view).frame.empty:
        limit = ceiling.analyse(view)
        parts += [replace(table, notes=limit.notes[1:]) for table in limit.tables]
    of_success = {row.metric: row.estimate for row in section.rows if not row.group and row.rater is None}
    kappa, alpha = of_success["fleiss_kappa"], of_success["alpha"]
    remark = joined(*(note for note in notes_of(alpha) if note != reference.RANDOM_SHARE))
    which = "of the panel's random share" if chosen.panel else "with several raters"
    seated = {name for seat in chosen.panel.panel.seats for name in seat} if chosen.panel else None
    if seated and (others := sum(rater.name not in seated for rater in present)):
        which += f", with the labels of {counted(others, 'other raters')}"
    method = (
        f"On the {counted(alpha.n, 'items')} {which}, before adjudication, Krippendorff's alpha for {event} was "
        f"{tables.cell(alpha)} and Fleiss' kappa {tables.cell(kappa)}{f' ({remark})' if remark else ''}."
    )
    macros = {"RaterAlpha": tables.cell(alpha), "RaterFleissKappa": tables.cell(kappa)}
    return replace(section, parts=parts, macros=macros, methods=[] if alpha.value is None else [method])


def _labelled(view: View) -> tuple[Scheme, pd.DataFrame, list[Rater]]:
    scheme = reference.of(view).scheme
    labels = reference.independent(view, view.labels(scheme.name, scheme.version), scheme)
    names = set(labels["rater"].unique())
    return scheme, labels, [rater for rater in view.raters() if rater.name in names]


def _rows(view: View, scheme: Scheme, labels: pd.DataFrame, present: Sequence[Rater]) -> Iterator[ResultRow]:
    people = [rater for rater in present if rater.kind is Kind.PERSON]
    team = people if len(people) >= 2 else present
    places, numbers = pd.factorize(labels["item"], sort=True)
    columns = pd.Categorical(labels["rater"], [rater.name for rater in present]).codes
    clusters = view.clusters(numbers)
    rule = view.read(refusals.of).note
    for group, values, classes, ordinal in _variables(scheme, labels):
        ratings = np.full((len(numbers), len(present)), stats.MISSING)
        ratings[places, columns] = values.fillna(stats.MISSING)
        about_rule = rule if group.get("field") == "understood" else None
        for (a, b), found in stats.pairwise(ratings, classes, ordinal=ordinal, clusters=clusters).items():
            first, second = present[a], present[b]
            models = _models([first, second])
            for metric, estimate in found.items():
                weighting = "quadratic weights" if ordinal and metric == "kappa" else None
                estimate = noted(estimate, weighting, about_rule, models)
                yield ResultRow(metric, first.name, {"with": second.name, **group}, estimate)
                yield ResultRow(metric, second.name, {"with": first.name, **group}, estimate)
        ratings = ratings[:, [rater in team for rater in present]]
        for metric, estimate in stats.overall(ratings, classes, ordinal=ordinal, clusters=clusters).items():
            distance = "ordinal distance" if ordinal and metric == "alpha" else None
            yield ResultRow(metric, None, group, noted(estimate, distance, about_rule, _models(team)))
        if not group and len(present) > MOST_RATERS:
            for rater, estimate in zip(team, stats.with_the_others(ratings, classes, clusters), strict=True):
                yield ResultRow(_WITH_OTHERS.name, rater.name, {}, noted(estimate, _models([rater])))


def _variables(scheme: Scheme, labels: pd.DataFrame) -> "Iterator[tuple[Group, pd.Series[float], int, bool]]":
    """Each event and field: its group, each label's class number, the number of classes, and if they are ordered."""
    yield {}, labels["success"].astype(float), 2, False
    if "understood" in scheme.events:
        yield {"field": "understood"}, labels["understood"].astype(float), 2, False
    for field in scheme.fields:
        codes = reference.field_values(labels, field.name).map({value: i for i, value in enumerate(field.values)})
        # A yes-or-no field that stands alone, or that is asked for one outcome, says the same as its event.
        if codes.notna().any() and (len(field.values) > 2 or (len(scheme.fields) > 1 and not scheme.is_asked_in_parts)):
            yield {"field": field.name}, codes.astype(float), len(field.values), field.ordinal


def _models(team: Sequence[Rater]) -> str | None:
    names = [rater.name for rater in team if rater.kind is Kind.MODEL]
    return f"model-labelled: {', '.join(names)}" if names else None


def _with_fields(rows: Sequence[ResultRow], event: str) -> list[ResultRow]:
    """A table names the chosen outcome, whose rows have no field."""
    return [ResultRow(r.metric, r.rater, {**r.group, "field": r.group.get("field", event)}, r.estimate) for r in rows]


def _pairs(rows: Sequence[ResultRow], present: Sequence[Rater], event: str) -> Iterator[ResultTable]:
    """Each pair once, leaving out those with no item in common."""
    pairs = [row for row in rows if "with" in row.group]
    if once := _with_fields([row for row in pairs[::2] if row.estimate.n], event):
        caption = "Cohen's kappa for each pair of raters, with quadratic weights for ordered fields."
        metrics, notes = (Metric("kappa"), _OVERALL[-1]), tables.reasons(once, [reference.RANDOM_SHARE])
        table = tables.of_metrics("agreement_pairs", caption, once, metrics, present, n_of="kappa", notes=notes)
        titles = table.shown["with"].map({rater.name: rater.title for rater in present})
        yield replace(table, shown=table.shown.assign(**{"with": titles}), numbers=pairs)


def _summary(rows: Sequence[ResultRow], present: Sequence[Rater], event: str) -> tuple[list[str], ResultTable]:
    """What stands in for the table of pairs: their spread, and the raters who agree least with the others."""
    kappas = [row.estimate.value for row in rows if row.metric == "kappa" and "field" not in row.group][::2]
    each = [row for row in rows if row.metric == _WITH_OTHERS.name]
    ranked = sorted((row for row in each if row.estimate.value is not None), key=lambda row: row.estimate.value or 0)
    finding, apart = [], []
    if ranked:
        usual = statistics.median(row.estimate.value or 0 for row in ranked)
        apart = [row for row in ranked if _is_below(row.estimate, usual - APART)]
        who = f"Apart from the rest: {some([str(row.rater) for row in apart])}" if apart else "No rater stands apart"
        finding += [f"{who}.", f"The median rater's kappa with the others is {usual:z.2f}."]
    if known := [kappa for kappa in kappas if kappa is not None]:
        low, middle, high = np.quantile(known, [0.05, 0.5, 0.95])
        finding.append(
            f"Over {counted(len(known), 'pairs')}, the median kappa for {event} is {middle:z.2f}, "
            f"and nine in ten lie from {low:z.2f} to {high:z.2f}."
        )
    shown = [row for place, row in enumerate(ranked) if place < LOWEST_SHOWN or row in apart]
    caption = f"The {len(shown):,} of {len(each):,} raters who agree least with the others."
    notes = [
        f"A rater stands apart if their whole interval is over {APART} below the median. The rows hold every pair."
    ]
    table = tables.of_metrics("agreement_raters", caption, shown, [_WITH_OTHERS], present, n_of=_WITH_OTHERS.name)
    marks = ["yes" if row in apart else "" for row in shown]
    return finding, replace(table, shown=table.shown.assign(**{"stands apart": marks}), numbers=each, notes=notes)


def _is_below(estimate: Estimate, limit: float) -> bool:
    return estimate.high is not None and estimate.high < limit
