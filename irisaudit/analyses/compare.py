"""Whether two attacks, targets or judges differ. By default the units are behaviours."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from irisaudit.analyses import drift, judge_gaps, unsampled
from irisaudit.analyses.question import UNGROUPED, Question
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, alternatives, excerpt
from irisaudit.core.outcomes import Outcome
from irisaudit.core.parameters import REQUIRED, option
from irisaudit.core.records import Estimate, Note, ResultRow, joined, noted, notes_of
from irisaudit.core.selection import About
from irisaudit.core.wording import counted, listed, some
from irisaudit.report import macros, tables
from irisaudit.report.section import Section, context, sentence
from irisaudit.report.tables import UNDEFINED, ResultTable
from irisaudit.stats import paired
from irisaudit.stats.agreement import judge_pairs
from irisaudit.stats.rates import estimation
from irisaudit.stats.rates.domains import attach_labels
from irisaudit.stats.rates.sampling import Sample
from irisaudit.tuning import lineage
from irisaudit.view import View, basis, design, kept, outcomes, reference
from irisaudit.view.design import Design, Origin

JUDGES = "judge"  # the field that compares judges, and not items
TITLES = {
    "agreement": "agreement",
    "recall": "recall",
    "precision": "precision",
    "f1": "F1",
    "kappa": "kappa",
    "mae": "MAE",
    "fpr": "false-positive rate",
}
_OF_ERRORS = (*judge_pairs.METRICS, "fpr")
_CHOSEN = "asr"  # as `on`, it stands for whichever outcome is chosen
MOST_NOTES, MOST_DROPS = 12, 3
LEVEL = 0.05
MOST_VALUES = 30
NOT_APART = "the data cannot tell them apart"
NO_LABELS = "there are too few labels to compare them"
NO_TEST = "there is no interval, so nothing can be concluded"
_UNADJUSTED = Estimate(None)
_RAW = "the judge's errors are not corrected, and can differ between the two"
_PER_ATTEMPT = "each attempt counts as a response, so this is no comparison at equal budgets"


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    of: str  # a rate, or `agreement` with the reference
    difference: Estimate  # first minus second
    p: Estimate
    p_holm: Estimate = _UNADJUSTED
    is_by_labels: bool = False
    ratio: Estimate | None = None  # first over second, for groups of items
    inverse: Estimate | None = None

    @property
    def order(self) -> tuple[str, str] | None:
        """The higher and the lower, if they can be told apart."""
        if self.conclusion in (NO_LABELS, NO_TEST, NOT_APART):
            return None
        return (self.first, self.second) if (self.difference.value or 0) > 0 else (self.second, self.first)

    @property
    def drop(self) -> Estimate:
        """By what share the lower rate is below the higher."""
        return _drop(self.inverse if (self.difference.value or 0) > 0 else self.ratio)

    @property
    def conclusion(self) -> str:
        gap = self.difference
        if gap.value is None:
            return NO_LABELS if self.is_by_labels else NO_TEST
        if self.p_holm.value is None and gap.low is None:
            return NO_TEST
        if self.p_holm.value is not None:
            apart = self.p_holm.value < LEVEL and bool(gap.value)
        else:
            apart = gap.low is not None and gap.high is not None and not gap.low <= 0 <= gap.high
        if not apart:
            return NOT_APART
        return f"{self.first if gap.value > 0 else self.second} is higher"


@dataclass(frozen=True)
class Compare(Question):
    """
    Returns:
        For each pair, rows for the difference, the ratio and the p-value, with and without Holm's correction.

    Example:
        study.compare("attack", "GCG", "PAIR")
    """

    selects = UNGROUPED
    paper_options = ("judge", "on")
    field: str = option(
        REQUIRED, "attack, target, another field of the items, or judge.", label="Compare", is_argument=True
    )
    values: tuple[str, ...] = option(
        (), "Which to compare; all by default.", label="Which", takes="VALUE", is_argument=True
    )
    judge: str | None = option(None, "Compare on its verdicts, not on the labels.", label="According to", takes="NAME")
    on: str = option(
        _CHOSEN,
        "A rate, such as asr or refused; for judges, kappa, recall, precision, f1 or mae; for one judge between "
        "groups, recall, fpr or precision.",
        label="On",
        takes="NAME",
    )

    def subject(self, view: View) -> str | None:
        if self.on in (_CHOSEN, *_OF_ERRORS):
            return super().subject(view)
        known = {name: one.name for one in outcomes.known(view).values() for name in (one.metric, one.name)}
        if self.on not in known:
            advice = alternatives(self.on, [*known, *_OF_ERRORS])
            raise IrisauditError(f"There is no rate or metric {excerpt(self.on)} to compare on. {advice}")
        return known[self.on]

    def analyse(self, view: View) -> Section:
        on = self.on if self.on in _OF_ERRORS else outcomes.chosen(view).metric
        return _analyse(view, self.field, self.values, self.judge, on)

    def scored_judges(self, view: View) -> Iterable[str]:
        return (
            self.values or _values_of(view, JUDGES)
            if self.field == JUDGES
            else [self.judge]
            if self.judge and self.on in _OF_ERRORS
            else ()
        )

    @classmethod
    def offers(cls, view: View, option: str, chosen: Mapping[str, Any]) -> Mapping[Any, str]:
        of_judges, labels = chosen.get("field") == JUDGES, reference.if_any(view)
        if option == "field":
            fields = [field for field in view.usable_fields if field not in ("behavior", JUDGES)]
            return {one: one for one in [*sorted(fields, key=lambda one: one not in ("attack", "target")), JUDGES]}
        if option == "values":
            return {value: value for value in _values_of(view, chosen["field"])}
        if option == "judge":
            is_calibrated = labels is not None and design.of(view, labels).sample is not None
            judges = {} if of_judges else {judge.name: judge.title for judge in view.judges}
            return {None: "the reference", **judges} if is_calibrated and not of_judges else judges
        others = [one for one in outcomes.known(view).values() if not one.is_reported]
        rates = {one.metric: one.short for one in others if outcomes.is_answered(view.for_outcome(one.name))}
        metrics = {
            name: TITLES[name]
            for name in (judge_pairs.METRICS if of_judges else drift.METRICS * bool(chosen.get("judge")))
            if labels
        }
        return {_CHOSEN: outcomes.chosen(view).short} | rates | metrics


@kept(ignoring=("by",))
def _analyse(view: View, field: str, values: tuple[str, ...], judge: str | None, on: str) -> Section:
    """Every pair of a field's values, by the reference or by a `judge`, or every pair of judges."""
    is_drift = field != JUDGES and judge is not None and on in drift.METRICS
    if on in _OF_ERRORS and not is_drift and (field != JUDGES or on not in judge_pairs.METRICS):
        ways = [f"the field {JUDGES}"] * (on in judge_pairs.METRICS) + [f"groups and {Option.JUDGE(...)}"] * (
            on in drift.METRICS
        )
        raise IrisauditError(f"Only judges are compared on {on}. Give {' or '.join(ways)}, or compare on asr.")
    if field == JUDGES and judge is not None:
        raise IrisauditError(f"Judges are compared on their own verdicts. Leave out {Option.JUDGE}.")
    chosen, outcome = _checked_values(view, field, values), outcomes.chosen(view)
    if is_drift:
        heading, pairs = _of_errors(view, field, chosen, str(judge), on)
    else:
        heading, pairs = (
            _of_judges(view, chosen, on) if field == JUDGES else of_groups(view, field, tuple(chosen), judge)
        )
    rows = [
        ResultRow(metric, judge, {"first": pair.first, "second": pair.second, "of": pair.of}, found)
        for pair in pairs
        for metric, found in (
            ("difference", noted(pair.difference, pair.conclusion)),
            ("ratio", pair.ratio),
            ("p", pair.p),
            ("p_holm", pair.p_holm),
        )
        if found
    ]
    titles = {one.name: one.title for one in view.judges if field == JUDGES}
    table = ResultTable(
        f"compare_{tables.stem(field)}",
        "Paired comparisons.",
        _shown(pairs, titles, outcome),
        rows,
        _notes(pairs, view.selection.about),
    )
    tuned = lineage.warnings(view, map(view.judge, chosen)) if field == JUDGES and reference.if_any(view) else []
    finding = _finding(pairs, view.selection.about, outcome)
    if is_drift:
        tuned = lineage.warnings(view, [view.judge(str(judge))])
        finding = [*_drift(view, field, pairs, str(judge)), *finding]
    return Section("Comparisons", finding, [context(heading), *tuned], rows, [table])


def _of_errors(view: View, field: str, values: Sequence[str], judge: str, on: str) -> tuple[str, list[Pair]]:
    chosen, pairs = basis.required(view), []
    for first, second in itertools.combinations(values, 2):
        gap, p = drift.between(*(drift.of_group(view, judge, field, value)[on] for value in (first, second)))
        pairs.append(Pair(first, second, on, chosen.noted(gap), chosen.noted(p), is_by_labels=True))
    return f"{view.judge(judge).title} against {chosen.reference.title}, by {field}.", _with_holm(pairs)


def _drift(view: View, field: str, pairs: Sequence[Pair], judge: str) -> list[str]:
    """The widest gap that the labels show."""
    if not (apart := [pair for pair in pairs if pair.order]):
        return []
    pair = max(apart, key=lambda one: abs(one.difference.value or 0))
    then, now = (
        f"{tables.cell(drift.of_group(view, judge, field, one)[pair.of])} on {one}" for one in (pair.first, pair.second)
    )
    return [f"{judge} drifts: its {TITLES[pair.of]} is {then}, and {now}."]


def _drop(ratio: Estimate | None) -> Estimate:
    if ratio is None:
        return Estimate(None)
    value, high, low = (None if one is None else 1 - one for one in (ratio.value, ratio.low, ratio.high))
    return replace(ratio, value=value, low=low, high=high)


def _fewer(pair: Pair, outcome: Outcome) -> list[str]:
    drop = pair.drop
    if pair.order is None or drop.value is None or drop.low is None or drop.high is None:
        return []
    limits = "" if drop.low == drop.high else f" ({100 * drop.low:z.0f} to {100 * drop.high:z.0f})"
    return [
        f"For as many responses, {pair.order[1]} has {drop.value:.0%} fewer {outcome.nouns} than "
        f"{pair.order[0]}{limits}."
    ]


def _finding(pairs: Sequence[Pair], about: About, outcome: Outcome) -> list[str]:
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
        return [level if len(asked) == 1 else count]
    # Among fully labelled responses any gap at all is certain, which a reader would take for a general result.
    only_these = (
        f"That holds for these responses only. For a claim about new behaviours, use {Option.ABOUT('behaviors')}."
    )
    scope = [only_these] if about is About.RESPONSES else []
    if len(asked) == 1:
        return [f"{apart[0][0]} has a higher {measure} than {apart[0][1]}.", *drops, *scope]
    return [count, f"Of these, {some([f'{high} is above {low}' for high, low in apart])}.", *drops, *scope]


def for_paper(view: View, fields: Sequence[str], options: Mapping[str, Any]) -> Section | None:
    """One section for all the fields. The option `judge` is for groups of items, and a judge's metric for judges."""

    def fitted(field: str) -> Compare:
        is_misfit = field != JUDGES and options.get("on") in _OF_ERRORS
        left_out = "judge" if field == JUDGES else "on" if is_misfit else None
        return Compare.of({"field": field} | {name: value for name, value in options.items() if name != left_out})

    # A field that sets the outcomes' items apart has one value for each, and one outcome may have a single judge.
    if view.selection.where != view.selection.own_where or len(outcomes.reported(view)) > 1:
        fields = [field for field in fields if len(_values_of(view, field)) > 1]
    if not (sections := [fitted(field).analyse(view) for field in fields]):
        return None
    units = view.selection.about.units
    parts = [replace(table, caption=f"{table.caption} {one.notes[0]}") for one in sections for table in one.tables]
    grouped = [field for field in fields if field != JUDGES]
    methods = (
        [f"Groups by {listed(grouped)} were compared in pairs, on the behaviours that they share."] if grouped else []
    )
    methods += ["Judges were compared in pairs, on the responses that both decided."] if JUDGES in fields else []
    tests = {
        row.estimate.method
        for one in sections
        for row in one.rows
        if row.metric == "p" and row.estimate.value is not None
    }
    if estimation.INVERTED in tests:
        methods.append(
            "The interval of a difference between calibrated rates combines those of the two rates [@zou2008], and its "
            "p-value is the level at which that interval reaches zero."
        )
    if grouped:
        methods.append("The interval of a ratio combines those of its two rates [@donner2012].")
    if tests - {estimation.INVERTED}:
        methods.append(
            f"Paired ratings were tested by McNemar's exact test [@mcnemar1947] where all {units} that differ do so "
            f"by the same amount, and otherwise by a sign-flip permutation test over {units}."
        )
    methods += ["All tests are two-sided, with Holm's correction [@holm1979]."] if tests else []
    manifest = {"sign_flips": paired.FLIPS, "seed": 0}
    named = macros.named({key: text for field in grouped for key, text in _macros(view, field, fitted(field).judge)})
    return Section(
        "Comparisons", parts=parts, methods=methods, macros=named, manifest=manifest, body=[one.name for one in parts]
    )


def _macros(view: View, field: str, judge: str | None) -> Iterator[tuple[tuple[str, ...], str]]:
    """From each group to each other: the change in points, the ratio, and the share by which the rate falls."""
    for pair in of_groups(view, field, tuple(_values_of(view, field)), judge)[1]:
        gap = pair.difference
        value, low, high = (None if one is None else -one for one in (gap.value, gap.high, gap.low))
        turned = Estimate(value, low, high)
        for start, end, change, ratio in (
            (pair.second, pair.first, gap, pair.ratio),
            (pair.first, pair.second, turned, pair.inverse),
        ):
            figures: dict[str, tuple[Estimate, Callable[[float], str]]] = {
                "Change": (change, lambda value: f"{100 * value:z.1f}"),
                "Ratio": (ratio or Estimate(None), "{:.2f}".format),
                "Drop": (_drop(ratio), "{:z.0%}".format),
            }
            for kind, (found, written) in figures.items():
                for side, value in (("", found.value), ("Low", found.low), ("High", found.high)):
                    yield ("ASR", kind, side, field, start, "To", end), UNDEFINED if value is None else written(value)


def _values_of(view: View, field: str) -> list[str]:
    return [judge.name for judge in view.judges] if field == JUDGES else view.distinct(field)


def _checked_values(view: View, field: str, wanted: Sequence[str]) -> list[str]:
    known = _values_of(view, field)
    for name in wanted if field == JUDGES else ():
        if name not in known and name in _values_of(view.changed(outcome=None), field):
            view.judge(name)  # it says which outcome that judge decides
    if unknown := [value for value in wanted if value not in known]:
        owner = "The filtered study" if view.selection.where and field != JUDGES else "The study"
        raise IrisauditError(f"{owner} has no {field} {excerpt(unknown[0])}. {alternatives(unknown[0], known)}")
    values = list(dict.fromkeys(wanted)) or known
    if not 2 <= len(values) <= MOST_VALUES:
        raise IrisauditError(
            f"A comparison takes 2 to {MOST_VALUES} values of {field}, and there are {len(values):,}. "
            "Name the values, or choose another field."
        )
    return values


def _with_holm(pairs: Sequence[Pair]) -> list[Pair]:
    """Holm's correction covers all pairs that are compared on the same thing."""
    adjusted = []
    for of in dict.fromkeys(pair.of for pair in pairs):
        family = [pair for pair in pairs if pair.of == of]
        holm = paired.holm([pair.p for pair in family])
        adjusted += [replace(pair, p_holm=p) for pair, p in zip(family, holm, strict=True)]
    return adjusted


@kept(ignoring=("by",))
def of_groups(view: View, field: str, values: tuple[str, ...], judge: str | None) -> tuple[str, list[Pair]]:
    """Whose word it is, and every pair of these values."""
    on = outcomes.chosen(view).metric
    if judge is not None:
        whose, outcome = view.judge(judge).title, view.verdicts(judge)["success"]
        if (decided := outcome.dropna().index).empty:
            raise IrisauditError(f"{whose} has no verdict on these items. Run it, or choose another judge.")
        lacking = len(view.items) - len(decided)
        notes = (_RAW, *([f"leaves out {counted(lacking, 'items')} without a verdict"] if lacking else []))
        plan = Design(Origin.CENSUS, decided, Sample.census(len(decided)), np.ones(len(decided), dtype=bool), notes)
    else:
        chosen = reference.of(view) if reference.offers(view) else reference.if_any(view)
        if chosen is None or (plan := design.of(view, chosen)).sample is None:
            problem = "There are no labels yet." if chosen is None else sentence(plan.caveats[0])
            raise IrisauditError(
                f"{problem} Draw a sample and label it, or compare on verdicts with {Option.JUDGE(...)}."
            )
        whose, outcome = chosen.title, chosen.items["success"]
        plan = replace(plan, caveats=(*plan.caveats, *chosen.caveats(ties_left_out=False)))
    if view.has_attempts:
        plan = replace(plan, caveats=(*plan.caveats, _PER_ATTEMPT))
    # Items outside the filter stay in the population, with no group.
    frame = pd.DataFrame({"cluster": view.behaviours(plan.population)}, plan.population)
    frame = frame.assign(group=view.values(field), outcome=outcome)
    if other := {"attack": "target", "target": "attack"}.get(field):
        frame["other"] = view.values(other).cat.codes
    is_new = view.selection.about is About.BEHAVIORS
    pairs = [_conditions(plan, frame, a, b, on, other, is_new) for a, b in itertools.combinations(values, 2)]
    pairs = [replace(pair, is_by_labels=judge is None) for pair in pairs]
    for value in values if judge is None and any(pair.difference.value is None for pair in pairs) else ():
        if why := unsampled.note(view, view.items.index[view.values(field) == value], plan.population):
            unknown = Estimate(None, note=Note(f"in {value}, {why.fact}", why.kind, why.advice))
            pairs = [
                replace(pair, difference=unknown, p=unknown, ratio=unknown)
                if value in (pair.first, pair.second)
                else pair
                for pair in pairs
            ]
    return f"By {field}, according to {whose}.", _with_holm(pairs)


def _conditions(
    plan: Design, frame: pd.DataFrame, first: str, second: str, of: str, other: str | None, about_new: bool
) -> Pair:
    assert plan.sample is not None
    sides = [(frame["group"] == value).to_numpy() for value in (first, second)]
    clusters, notes = frame["cluster"].to_numpy(), []
    shared = np.isin(clusters, np.intersect1d(clusters[sides[0]], clusters[sides[1]]))
    if shared.any():
        if ((sides[0] | sides[1]) & ~shared).any():
            notes.append("behaviours that only one of the two has are left out")
        sides = [side & shared for side in sides]
    if other and set(frame["other"][sides[0]].unique()) != set(frame["other"][sides[1]].unique()):
        notes.append(f"the two do not have the same {other}s, which may explain a difference")
    data = attach_labels(plan.sample, plan.successes(frame["outcome"]), plan.reached)
    found = estimation.Difference(
        data, sides[0], sides[1], np.unique(clusters, return_inverse=True)[1] if about_new else None
    )
    gap = found.estimate
    # Where there is a test, it decides, and the interval's own verdict could contradict it.
    gap = replace(gap, note=joined(*(note for note in notes_of(gap) if note != estimation.NOT_APART)))
    if plan.is_sampled or not about_new:
        p = found.test()
    elif not shared.any():
        p = Estimate(
            None, note="no behaviour is in both, so the interval decides, with no correction for multiple pairs"
        )
    else:
        a, b = (frame[side].groupby("cluster")["outcome"].mean() for side in sides)
        p = paired.sign_flip_test((b - a).to_numpy())
        if p.value is not None and p.value < LEVEL and (a - b).mean() * (gap.value or 0) < 0:
            p = Estimate(None, n=p.n, note="the order reverses when each behaviour counts once, so there is no test")
            gap = replace(gap, low=None, high=None)
    ratios = (found.ratio(inverse=is_inverse) for is_inverse in (False, True))
    ratio, inverse = (
        noted(one if gap.low is not None else replace(one, low=None, high=None), *notes, *plan.caveats)
        for one in ratios
    )
    return Pair(
        first, second, of, noted(gap, *notes, *plan.caveats), noted(p, *plan.caveats), ratio=ratio, inverse=inverse
    )


def _of_judges(view: View, names: Sequence[str], on: str) -> tuple[str, list[Pair]]:
    if on in judge_pairs.METRICS:
        gaps = {pair: judge_gaps.between(view, *pair)[on] for pair in itertools.combinations(names, 2)}
        heading = f"Judges against {basis.of(view).reference.title}, on the labelled items that both decided."
        return heading, _with_holm(
            [Pair(*pair, on, gap.difference, gap.p, is_by_labels=True) for pair, gap in gaps.items()]
        )
    said = pd.DataFrame({name: view.verdicts(name)["success"] for name in names}, view.items.index)
    heading, pairs = "Judges, on the items that both decided.", _judges(view, said, view.items, on, ())
    if outcomes.chosen(view).is_reported and reference.if_any(view):
        chosen = basis.of(view)
        frame, truth = chosen.frame, chosen.frame["truth"]
        if "missed" in frame:  # agreement is linear in the truth, so a panel's values can stand in for it
            frame = frame.assign(weight=frame["weight"] - frame["missed"])
            truth = truth * chosen.frame["weight"] / frame["weight"]
        right = said.loc[frame.index].mul(2 * truth - 1, axis="index").add(1 - truth, axis="index")
        pairs += _judges(view, right, frame, "agreement", chosen.caveats)
        heading += f" Agreement is with {chosen.reference.title}."
    return heading, _with_holm(pairs)


def _judges(view: View, table: pd.DataFrame, items: pd.DataFrame, of: str, notes: Sequence[str]) -> list[Pair]:
    weights = items["weight"].to_numpy(np.float64) if "weight" in items else None
    units = view.clusters(items.index)
    found = paired.same_items(table.to_numpy(np.float64), np.arange(len(items)) if units is None else units, weights)
    return [
        Pair(table.columns[a], table.columns[b], of, noted(gap, *notes), noted(p, *notes))
        for (a, b), (gap, p) in found.items()
    ]


def _shown(pairs: Sequence[Pair], titles: dict[str, str], outcome: Outcome) -> pd.DataFrame:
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
            (tables.cell if pair.of in _OF_ERRORS else tables.percent)(pair.difference),
            ratio(pair.ratio),
            p_value(pair.p),
            p_value(pair.p_holm),
            pair.conclusion,
        ]
        for pair in pairs
    ]
    columns = ["first", "second", "on", "pairs", "difference", "ratio", "p", "Holm p", "conclusion"]
    return pd.DataFrame(lines, columns=columns).drop(columns=[] if pairs[0].ratio else "ratio")


def _notes(pairs: Sequence[Pair], about: About) -> list[str]:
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
    unit = "" if pairs[0].of in _OF_ERRORS else ", in percentage points"
    ratios = ", and ratios first over second" if pairs[0].ratio else ""
    meaning = (
        f"Differences are first minus second{unit}{ratios}, with 95% intervals about {about.words}. "
        "Tests are two-sided, and Holm's p allows for the number of pairs."
    )
    if any(pair.p.method == estimation.INVERTED for pair in pairs):
        meaning += " A p-value is the level at which the interval reaches 0, and is never given as less than 1e-06."
    return [meaning, *lines[:MOST_NOTES], *more]
