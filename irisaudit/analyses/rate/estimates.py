"""Each rater's rates, and the calibrated rate: what the reference would find if it labelled every response."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from irisaudit.analyses import unsampled
from irisaudit.analyses.rate import pooled, single_votes
from irisaudit.core.advice import Command
from irisaudit.core.errors import IrisauditError
from irisaudit.core.outcomes import OF_IRIS, SUCCESS, Outcome
from irisaudit.core.records import Estimate, Group, Kind, Note, Rater, ResultRow, noted, notes_of
from irisaudit.core.selection import About
from irisaudit.core.wording import counted
from irisaudit.labeling import refusals
from irisaudit.labeling.refusals import RefusalRule
from irisaudit.report.section import sentence
from irisaudit.sampling import randomness
from irisaudit.stats import intervals
from irisaudit.stats.rates import estimation, planning, pooling
from irisaudit.stats.rates.domains import Labels, Scores, attach_labels
from irisaudit.view import Until, View, design, groups, kept, outcomes, reference
from irisaudit.view.design import Design
from irisaudit.view.reading import GROUPING, LABEL_CHOICE
from irisaudit.view.reference import Reference

NO_LABELS = Note("there are no labels yet", advice="draw a sample and label it")
_NO_SUCH_LABELS = Note("the labels' scheme does not define this outcome", advice="label in one that does")
_SCORE_OF_PANEL = "a score is the median of the votes that the panel asked for, which for many items is one"
PER_ATTEMPT = "each attempt counts as a response, so this is not the share of requests that succeed within a budget"
NOT_IRIS = "these ratings have no IRIS fields"
CALIBRATED, POOLED, SCORE = "_calibrated", "_pooled", "score_calibrated"
MODEL_LABELLED = "model-labelled"


class Labelling(NamedTuple):
    """Some labels, and what they stand for."""

    reference: Reference
    design: Design


@dataclass(frozen=True)
class Rates:
    outcome: Outcome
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

    def own(self, kind: str = "", rater: str | None = None, group: Group | None = None) -> Estimate:
        """A rate of the outcome itself: a rater's, or that of a `kind` such as `_calibrated`."""
        return self.get(self.outcome.metric + kind, rater, group)

    def rows_of(self, *kinds: str) -> list[ResultRow]:
        metrics = {self.outcome.metric + kind for kind in kinds}
        return [row for row in self.rows if row.metric in metrics]

    @property
    def calibrated(self) -> Estimate:
        return self.own(CALIBRATED)

    @property
    def is_pooled(self) -> bool:
        """Whether the pooled rates say anything that the calibrated ones do not."""
        return pooling.CAVEAT in notes_of(self.own(POOLED))

    @property
    def caveats(self) -> list[Note]:
        return [sentence(note) for note in notes_of(self.calibrated) if note != estimation.EXACT]

    def worth(self, group: Group | None = None) -> Estimate:
        return self.get(_worth(self.outcome), None, group)

    def judge_range(self, group: Group | None = None) -> tuple[float, float] | None:
        values = [value for judge in self.judges if (value := self.own("", judge.name, group).value) is not None]
        return (min(values), max(values)) if values else None

    def human_range(self, group: Group | None = None) -> tuple[float, float] | None:
        """None under a panel, whose random share is so small that the range need not even hold the calibrated rate."""
        low, high = (self.own(kind, None, group) for kind in ("_all_raters", "_any_rater"))
        if low.value is None or high.value is None or reference.RANDOM_SHARE in notes_of(low):
            return None
        return low.value, high.value


def _worth(outcome: Outcome) -> str:
    return "labels_worth" if outcome.name == SUCCESS else f"{outcome.metric}_labels_worth"


@kept()
def of(view: View) -> Rates:
    """Those of the view's outcome. Success also has the plain rows of the outcomes that are not reported."""
    outcome, (chosen, labellers, _) = outcomes.chosen(view), _labellings(view)
    if not view.changed(outcome=None).judges and not reference.offers(view) and chosen is None:
        raise IrisauditError(f"A rate needs verdicts or labels. Run a judge, such as {Command.JUDGE('keywords')}.")
    raters = (*view.judges, *(one.reference.raters[0] for one in labellers))
    rows = [*_plain_rows(view, outcome), *_further_rows(view, outcome, chosen)]
    own = [outcome.metric + kind for kind in ("", CALIBRATED, POOLED)]
    if view.has_attempts:
        rows = [replace(row, estimate=noted(row.estimate, PER_ATTEMPT)) if row.metric in own else row for row in rows]
    if chosen and (remarks := single_votes.notes(view, chosen.reference, chosen.design)):
        rows = [
            replace(row, estimate=noted(row.estimate, *remarks[: 1 if row.group else None]))
            if row.metric in own[1:] and row.estimate.value is not None
            else row
            for row in rows
        ]
    for other in outcomes.known(view).values() if outcome.name == SUCCESS else ():
        if not other.is_reported:
            rows += _beside_success(view.changed(outcome=other.name), other, raters)
    return Rates(outcome, groups.of(view), view.selection.about, len(view.items), chosen, raters, tuple(rows))


def _beside_success(view: View, outcome: Outcome, raters: Sequence[Rater]) -> Iterator[ResultRow]:
    """Programs expect IRIS's rates for every rater, so those who lack them get undefined rows. A paper does not."""
    rows = list(_plain_rows(view, outcome)) if outcomes.is_answered(view) else []
    yield from rows
    for rater in raters if outcome.name in OF_IRIS and not view.is_for_paper else ():
        if all(row.rater != rater.name for row in rows):
            yield from undefined_rows(view, outcome.metric, rater.name, NOT_IRIS)


def _plain_rows(view: View, outcome: Outcome) -> Iterator[ResultRow]:
    (chosen, labellers, team), rule = _labellings(view), view.read(refusals.of)
    if chosen or outcome.is_reported:
        found = _calibrated(view)
        yield from rows_of(
            view, outcome.metric + CALIBRATED, None, found, *_caveats(chosen), _about_rule(outcome, rule)
        )
    yield from _of_judges(view, outcome, rule)
    for one in labellers:
        yield from _of_labeller(view, one, outcome, rule)
    if team:
        yield from (_panel_range if team.reference.panel else _human_range)(view, team, outcome, rule)


def _caveats(chosen: Labelling | None) -> list[str]:
    return chosen.reference.caveats(ties_left_out=False) if chosen else []


@kept(ignoring=GROUPING)
def _labellings(view: View) -> tuple[Labelling | None, list[Labelling], Labelling | None]:
    """The reference's, each labeller's own, and the team's before adjudication, which has a row per label."""
    if (chosen := reference.if_any(view)) is None:
        return None, [], None
    team = reference.before_adjudication(view)
    return (
        Labelling(chosen, design.of(view, chosen)),
        [Labelling(one, design.of(view, one)) for one in reference.each_labeller(view)],
        Labelling(team, design.of(view, team)) if team else None,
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


def _about_rule(outcome: Outcome, rule: RefusalRule) -> str | None:
    return rule.note if outcome.name in ("understood", "shift") else None


@kept(ignoring=("where", *GROUPING))
def _no_design(view: View) -> Note:
    """Declaring the labels random is offered only where nothing shows that they are not."""
    objection = randomness.objection(view, reference.of(view).covered)
    advice = (
        ", so ".join(objection) if objection else f"draw a sample, or declare them one with {Command.DECLARE_RANDOM}"
    )
    return Note(design.NOT_RANDOM, advice=advice)


@kept()
def _calibrated(view: View) -> list[Estimate]:
    chosen, count = _labellings(view)[0], len(groups.of(view).keys)
    if chosen is None:
        return [Estimate(None, note=_NO_SUCH_LABELS if reference.offers(view) else NO_LABELS)] * count
    if chosen.design.sample is None:
        reason = chosen.design.caveats[0]
        return [Estimate(None, note=_no_design(view) if reason == design.NOT_RANDOM else reason)] * count
    found = _weighted(view, chosen.design, chosen.design.successes(chosen.reference.items["success"]))
    if all(one.n for one in found):
        return found
    items = (view.items.index[places] for places in groups.of(view).positions(view.items.index))
    lacking = (
        None if one.n else unsampled.note(view, own, chosen.design.population)
        for one, own in zip(found, items, strict=True)
    )
    return [replace(one, note=why) if why else one for one, why in zip(found, lacking, strict=True)]


def _further_rows(view: View, outcome: Outcome, chosen: Labelling | None) -> Iterator[ResultRow]:
    """The judges' spread, the pooled rates, what the labels are worth, and their mean score."""
    found, caveats, count = _calibrated(view), _caveats(chosen), len(groups.of(view).keys)
    if len(view.judges) > 1:
        rates = [row.estimate for row in _of_judges(view, outcome, view.read(refusals.of))]
        yield from rows_of(view, f"{outcome.metric}_spread", None, [_spread(rates[k::count]) for k in range(count)])
    if chosen is None:
        yield from rows_of(view, outcome.metric + POOLED, None, found) if view.selection.by else ()
        return
    labelled, plan = chosen
    drawn = plan.successes(labelled.items["success"])
    if view.selection.by:
        yield from rows_of(view, outcome.metric + POOLED, None, pooled.estimates(view, plan, drawn, found), *caveats)
    if plan.sample is not None and plan.is_sampled:
        masks = groups.of(view).masks(plan.population)
        worth = [planning.labels_worth(plan.sample, drawn, within=inside, reached=plan.reached) for inside in masks]
        yield from rows_of(view, _worth(outcome), None, worth, *caveats)
    if outcome.name == SUCCESS:
        if plan.sample is not None and is_graded(labelled):
            found = _weighted(view, plan, Scores(plan.in_order(labelled.items["score"])))
            caveats = [*caveats, *([_SCORE_OF_PANEL] if plan.panel else []), *_ungraded(labelled)]
        yield from rows_of(view, SCORE, None, found, *caveats)


def is_graded(labelled: Reference) -> bool:
    """Whether its scores say more than its yes or no."""
    return any(
        reference.field_values(labelled.votes, one.name).notna().any() for one in labelled.scheme.fields if one.scores
    )


def _ungraded(labelled: Reference) -> Iterator[str]:
    for field in (one for one in labelled.scheme.fields if one.scores):
        if lacking := int(reference.field_values(labelled.votes, field.name).isna().sum()):
            yield f"{counted(lacking, 'labels have')} no {field.name}, so a success scores 1 there and any other 0"


@kept(Until.VERDICT_OR_DRAW, ignoring=LABEL_CHOICE)
def _of_judges(view: View, outcome: Outcome, rule: RefusalRule) -> list[ResultRow]:
    """Over all their verdicts: a log may lack the text of just the failed attacks, and they belong in the rate."""
    rows, recorded = [], view.items["recorded"]
    total = ("the selected " if view.selection.where else "the study's ") + counted(len(recorded), "items")
    for judge in view.judges:
        table = view.verdicts(judge.name)
        setting = (judge.spec or {}).get("settings", {}).get("generic_refusal")
        own_rule = refusals.read(view.store, setting) if setting else rule
        untried, unrecorded = len(recorded) - len(table), int(recorded.index[~recorded].isin(table.index).sum())
        notes = [
            f"has no verdict on {untried:,} of {total}" if untried else None,
            f"includes its verdicts on {counted(unrecorded, 'items')} without a recorded response"
            if unrecorded
            else None,
        ]
        found = list(_raw(view, table["success"]))
        rows += rows_of(view, outcome.metric, judge.name, found, *notes, _about_rule(outcome, own_rule))
    return rows


def _spread(asrs: Sequence[Estimate]) -> Estimate:
    values = [asr.value for asr in asrs if asr.value is not None]
    if len(values) < 2:
        return Estimate(None, n=len(values), note="fewer than two judges have a rate")
    uneven = "the judges' rates are not all of the same items" if len({asr.n for asr in asrs} - {0}) > 1 else None
    return Estimate(max(values) - min(values), n=len(values), method="highest minus lowest", note=uneven)


def _of_labeller(view: View, one: Labelling, outcome: Outcome, rule: RefusalRule) -> list[ResultRow]:
    kind = MODEL_LABELLED if one.reference.is_model_labelled else None
    unblind = reference.WITH_UNBLIND if one.reference.with_unblind else None
    found = _of_labels(view, one.design, one.reference.items["success"])
    return rows_of(view, outcome.metric, one.reference.name, found, kind, unblind, _about_rule(outcome, rule))


def _ends(labels: pd.DataFrame) -> "Iterator[tuple[str, pd.Series[float]]]":
    votes = labels.astype({"success": "float64"}).groupby("item")["success"]
    yield from (("_all_raters", votes.min()), ("_any_rater", votes.max())) if len(labels) else ()


def _human_range(view: View, team: Labelling, outcome: Outcome, rule: RefusalRule) -> Iterator[ResultRow]:
    alone = int((team.reference.labels["item"].value_counts() == 1).sum())
    narrowed = counted(alone, "items have one rater, which narrows the range") if alone else None
    notes = [*_caveats(team), narrowed, _about_rule(outcome, rule)]
    for kind, said in _ends(team.reference.labels):
        yield from rows_of(view, outcome.metric + kind, None, _of_labels(view, team.design, said), *notes)


def _panel_range(view: View, team: Labelling, outcome: Outcome, rule: RefusalRule) -> Iterator[ResultRow]:
    """The random share is too small to have items in every stratum, so this is a plain weighted mean."""
    weights, panel, labels = (
        design.weights(view, team.reference, with_ties=True)[0],
        team.reference.panel,
        team.reference.labels,
    )
    assert weights is not None and panel is not None
    for kind, said in _ends(labels[labels["item"].isin(panel.fully_voted.intersection(weights.index))]):
        found = [
            intervals.proportion(
                part["success"].to_numpy() == 1, view.clusters(part.index), np.asarray(weights[part.index], float)
            )
            for _, part in groups.of(view).split(said.to_frame())
        ]
        yield from rows_of(view, outcome.metric + kind, None, found, reference.RANDOM_SHARE, _about_rule(outcome, rule))
