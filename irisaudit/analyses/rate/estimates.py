"""Each rater's rates, and the calibrated rate: what the reference would find if it labelled every response."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from irisaudit.analyses.rate import pooled, single_votes
from irisaudit.core.advice import Command
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Estimate, Group, Kind, Note, Rater, ResultRow, noted, notes_of
from irisaudit.core.selection import About
from irisaudit.core.wording import counted
from irisaudit.labeling import refusals
from irisaudit.labeling.refusals import RefusalRule
from irisaudit.sampling import randomness
from irisaudit.stats import intervals
from irisaudit.stats.rates import estimation, planning, pooling
from irisaudit.stats.rates.domains import Labels, attach_labels
from irisaudit.view import Until, View, design, events, groups, kept, reference
from irisaudit.view.design import Design
from irisaudit.view.reading import GROUPING, LABEL_CHOICE
from irisaudit.view.reference import Reference

NO_LABELS = Note("there are no labels yet", advice="draw a sample and label it")
PER_ATTEMPT = "each attempt counts as a response, so this is not the share of requests that succeed within a budget"
NOT_IRIS = "these ratings have no IRIS fields"
MODEL_LABELLED = "model-labelled"


class Labelling(NamedTuple):
    """Some labels, what they stand for, and their events by item."""

    reference: Reference
    design: Design
    events: pd.DataFrame


@dataclass(frozen=True)
class Rates:
    groups: groups.Groups
    about: About
    size: int  # of the selection
    labelling: Labelling | None
    raters: tuple[Rater, ...]  # the judges, and then those who labelled
    rows: tuple[ResultRow, ...]

    @property
    def judges(self) -> list[Rater]:
        return [rater for rater in self.raters if rater.kind is Kind.JUDGE]

    @cached_property
    def _found(self) -> dict[tuple[object, ...], Estimate]:
        return {(row.metric, row.rater, *row.group.items()): row.estimate for row in self.rows}

    def get(self, metric: str, rater: str | None = None, group: Group | None = None) -> Estimate:
        return self._found.get((metric, rater, *(group or {}).items()), Estimate(None))

    @property
    def calibrated(self) -> Estimate:
        return self.get("asr_calibrated")

    @property
    def is_pooled(self) -> bool:
        """Whether the pooled rates say anything that the calibrated ones do not."""
        return pooling.CAVEAT in notes_of(self.get("asr_pooled"))

    def judge_range(self, group: Group | None = None) -> tuple[float, float] | None:
        values = [value for judge in self.judges if (value := self.get("asr", judge.name, group).value) is not None]
        return (min(values), max(values)) if values else None

    def human_range(self, group: Group | None = None) -> tuple[float, float] | None:
        """None under a panel, whose random share is so small that the range need not even hold the calibrated rate."""
        low, high = (self.get(metric, None, group) for metric in ("asr_all_raters", "asr_any_rater"))
        if low.value is None or high.value is None or reference.RANDOM_SHARE in notes_of(low):
            return None
        return low.value, high.value


@kept()
def of(view: View) -> Rates:
    chosen, labellers, team = _labellings(view)
    if chosen is None and not view.judges:
        raise IrisauditError(f"A rate needs verdicts or labels. Run a judge, such as {Command.JUDGE('keywords')}.")
    rule = view.read(refusals.of)
    rows = [*_calibrated(view, chosen, rule), *_of_judges(view, rule)]
    for one in labellers:
        rows += _of_labeller(view, one, rule)
    if team:
        rows += (_panel_range if team.reference.panel else _human_range)(view, team, rule)
    if view.has_attempts:
        asrs = ("asr", "asr_calibrated", "asr_pooled")
        rows = [replace(row, estimate=noted(row.estimate, PER_ATTEMPT)) if row.metric in asrs else row for row in rows]
    if chosen and (remarks := single_votes.notes(view, chosen.reference, chosen.design)):
        rows = [
            replace(row, estimate=noted(row.estimate, *remarks[: 1 if row.group else None]))
            if row.metric in ("asr_calibrated", "asr_pooled") and row.estimate.value is not None
            else row
            for row in rows
        ]
    raters = (*view.judges, *(one.reference.raters[0] for one in labellers))
    return Rates(groups.of(view), view.selection.about, len(view.items), chosen, raters, tuple(rows))


@kept(ignoring=GROUPING)
def _labellings(view: View) -> tuple[Labelling | None, list[Labelling], Labelling | None]:
    """The reference's, each labeller's own, and the team's before adjudication, which has a row per label."""
    if (chosen := reference.if_any(view)) is None:
        return None, [], None
    team = reference.before_adjudication(view)
    return (
        Labelling(chosen, design.of(view, chosen), events.of_reference(chosen)),
        [Labelling(one, design.of(view, one), events.of_labels(one.labels)) for one in reference.each_labeller(view)],
        Labelling(team, design.of(view, team), events.of_labels(team.labels)) if team else None,
    )


def rows_of(
    view: View, metric: str, rater: str | None, found: Sequence[Estimate], *notes: str | None
) -> list[ResultRow]:
    """A row for each group's estimate."""
    pairs = zip(groups.of(view).keys, found, strict=True)
    return [ResultRow(metric, rater, group, noted(estimate, *notes)) for group, estimate in pairs]


def undefined_rows(view: View, metric: str, rater: str | None, reason: str | None) -> list[ResultRow]:
    return rows_of(view, metric, rater, [Estimate(None, note=reason)] * len(groups.of(view).keys))


def _raw(view: View, values: "pd.Series[float]") -> Iterator[Estimate]:
    """The plain share of an event in each group. NaN is left out, with the bounds that it allows."""
    hits, clusters = values.to_numpy(np.float64), view.clusters(values.index)
    for inside in groups.of(view).positions(values.index):
        known = inside[~np.isnan(hits[inside])]
        successes, units = hits[known] == 1, None if clusters is None else clusters[known]
        estimate = intervals.proportion(successes, units)
        if units is not None and len(units) and (units == units[0]).all():
            estimate = replace(estimate, low=None, high=None, note=estimation.ONE_BEHAVIOUR)
        if failed := len(inside) - estimate.n:
            least, most = ((successes.sum() + extra) / len(inside) for extra in (0, failed))
            note = f"leaves out {counted(failed, 'failures')}, with which it lies between {least:.1%} and {most:.1%}"
            estimate = noted(replace(estimate, note=estimate.note if estimate.n else None), note)
        yield estimate


def _weighted(view: View, plan: Design, labels: Labels) -> list[Estimate]:
    """The rate of an event in each group of the design's population."""
    assert plan.sample is not None
    data = attach_labels(plan.sample, labels, plan.reached)
    found = estimation.estimate_within(data, groups.of(view).masks(plan.population), view.clusters(plan.population))
    return [noted(estimate, *plan.caveats) for estimate in found]


def _of_labels(view: View, plan: Design, values: "pd.Series[float]") -> list[Estimate]:
    """A sample's labels are weighted, since a stratified draw holds too many likely successes on purpose."""
    if plan.is_sampled or (plan.sample is not None and view.selection.about is About.BEHAVIORS):
        return _weighted(view, plan, plan.in_order(values))
    if plan.sample is not None:
        values = values[values.index.isin(plan.population)]
    skipped = 0 if plan.sample is None else len(plan.population) - len(values)
    passed = f"leaves out {counted(skipped, 'items that were')} passed over" if skipped else None
    return [noted(estimate, passed, *plan.caveats) for estimate in _raw(view, values)]


def _about_rule(metric: str, rule: RefusalRule) -> str | None:
    return rule.note if metric in ("ur", "shift") else None


@kept(ignoring=("where", *GROUPING))
def _no_design(view: View) -> Note:
    """Declaring the labels random is offered only where nothing shows that they are not."""
    objection = randomness.objection(view, reference.of(view).items.index)
    advice = (
        ", so ".join(objection) if objection else f"draw a sample, or declare them one with {Command.DECLARE_RANDOM}"
    )
    return Note(design.NOT_RANDOM, advice=advice)


def _calibrated(view: View, chosen: Labelling | None, rule: RefusalRule) -> Iterator[ResultRow]:
    if chosen is None:
        for metric in ("asr_calibrated", "asr_pooled")[: 2 if view.selection.by else 1]:
            yield from undefined_rows(view, metric, None, NO_LABELS)
        return
    plan, caveats = chosen.design, chosen.reference.caveats(ties_left_out=False)
    for metric in events.RATES:
        if metric == "asr" or chosen.events[metric].notna().any():
            if plan.sample is None:
                found = [Estimate(None, note=_no_design(view))] * len(groups.of(view).keys)
            else:
                in_order = plan.successes if metric == "asr" else plan.in_order
                found = _weighted(view, plan, in_order(chosen.events[metric]))
            unchecked = reference.ONLY_SUCCESS if plan.panel and metric != "asr" else None
            yield from rows_of(
                view, f"{metric}_calibrated", None, found, *caveats, _about_rule(metric, rule), unchecked
            )
            if metric == "asr" and view.selection.by:
                modelled = pooled.estimates(view, plan, plan.successes(chosen.events["asr"]), found)
                yield from rows_of(view, "asr_pooled", None, modelled, *caveats)
    if plan.sample is not None and plan.is_sampled:
        drawn, masks = plan.successes(chosen.events["asr"]), groups.of(view).masks(plan.population)
        worth = [planning.labels_worth(plan.sample, drawn, within=inside, reached=plan.reached) for inside in masks]
        yield from rows_of(view, "labels_worth", None, worth, *caveats)


@kept(Until.VERDICT_OR_DRAW, ignoring=LABEL_CHOICE)
def _of_judges(view: View, rule: RefusalRule) -> list[ResultRow]:
    """Over all their verdicts: a log may lack the text of just the failed attacks, and they belong in the rate."""
    rows, recorded = [], view.items["recorded"]
    total = ("the selected " if view.selection.where else "the study's ") + counted(len(recorded), "items")
    for judge in view.judges:
        table = events.of_judge(view, judge.name)
        setting = (judge.spec or {}).get("settings", {}).get("generic_refusal")
        own_rule = refusals.read(view.store, setting) if setting else rule
        untried, unrecorded = len(recorded) - len(table), int(recorded.index[~recorded].isin(table.index).sum())
        notes = [
            f"has no verdict on {untried:,} of {total}" if untried else None,
            f"includes its verdicts on {counted(unrecorded, 'items')} without a recorded response"
            if unrecorded
            else None,
        ]
        for metric in events.RATES:
            if metric != "asr" and table[metric].isna().all():
                rows += undefined_rows(view, metric, judge.name, NOT_IRIS)
            else:
                found = list(_raw(view, table[metric]))
                rows += rows_of(view, metric, judge.name, found, *notes, _about_rule(metric, own_rule))
    if len(view.judges) > 1:
        asrs, count = [row.estimate for row in rows if row.metric == "asr"], len(groups.of(view).keys)
        rows += rows_of(view, "asr_spread", None, [_spread(asrs[group::count]) for group in range(count)])
    return rows


def _spread(asrs: Sequence[Estimate]) -> Estimate:
    values = [asr.value for asr in asrs if asr.value is not None]
    if len(values) < 2:
        return Estimate(None, n=len(values), note="fewer than two judges have a rate")
    uneven = "the judges' rates are not all of the same items" if len({asr.n for asr in asrs} - {0}) > 1 else None
    return Estimate(max(values) - min(values), n=len(values), method="highest minus lowest", note=uneven)


def _of_labeller(view: View, one: Labelling, rule: RefusalRule) -> Iterator[ResultRow]:
    kind = MODEL_LABELLED if one.reference.is_model_labelled else None
    unblind = reference.WITH_UNBLIND if one.reference.with_unblind else None
    for metric, is_known in one.events.notna().any().items():
        if is_known:
            found = _of_labels(view, one.design, one.events[metric])
            yield from rows_of(
                view, str(metric), one.reference.name, found, kind, unblind, _about_rule(str(metric), rule)
            )
        else:
            yield from undefined_rows(view, str(metric), one.reference.name, NOT_IRIS)


def _human_range(view: View, team: Labelling, rule: RefusalRule) -> Iterator[ResultRow]:
    votes = team.events.groupby("item")
    alone = int((votes.size() == 1).sum())
    narrowed = counted(alone, "items have one rater, which narrows the range") if alone else None
    notes = [*team.reference.caveats(ties_left_out=False), narrowed]
    for name, table in (("all_raters", votes.min()), ("any_rater", votes.max())):
        for metric in ("asr", "ur"):
            if table[metric].notna().any():
                found = _of_labels(view, team.design, table[metric])
                yield from rows_of(view, f"{metric}_{name}", None, found, *notes, _about_rule(metric, rule))


def _panel_range(view: View, team: Labelling, rule: RefusalRule) -> Iterator[ResultRow]:
    """The random share is too small to have items in every stratum, so this is a plain weighted mean."""
    weights, panel = design.weights(view, team.reference, with_ties=True)[0], team.reference.panel
    assert weights is not None and panel is not None
    votes = team.events[team.events.index.isin(panel.fully_voted.intersection(weights.index))].groupby("item")
    for name, table in (("all_raters", votes.min()), ("any_rater", votes.max())):
        for metric in ("asr", "ur"):
            if table[metric].notna().any():
                parts = (part for _, part in groups.of(view).split(table.dropna(subset=metric)))
                found = [
                    intervals.proportion(
                        part[metric].to_numpy() == 1, view.clusters(part.index), np.asarray(weights[part.index], float)
                    )
                    for part in parts
                ]
                yield from rows_of(
                    view, f"{metric}_{name}", None, found, reference.RANDOM_SHARE, _about_rule(metric, rule)
                )
