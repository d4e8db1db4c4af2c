"""Whether two attacks, targets or judges differ. By default the units are behaviours."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from irisaudit.analyses.compare import drift, wording
from irisaudit.analyses.compare.groups import of_groups
from irisaudit.analyses.compare.judges import of_judges
from irisaudit.analyses.compare.pairs import TITLES, as_drop
from irisaudit.analyses.question import UNGROUPED, Question
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, alternatives, excerpt
from irisaudit.core.parameters import REQUIRED, option
from irisaudit.core.records import Estimate, ResultRow, noted
from irisaudit.core.wording import listed
from irisaudit.report import macros, tables
from irisaudit.report.section import Section, context
from irisaudit.report.tables import UNDEFINED, ResultTable
from irisaudit.stats import paired
from irisaudit.stats.agreement import judge_pairs
from irisaudit.stats.rates import estimation
from irisaudit.tuning import lineage
from irisaudit.view import View, design, kept, outcomes, reference

JUDGES = "judge"  # the field that compares judges, and not items
_OF_ERRORS = (*judge_pairs.METRICS, "fpr")
_CHOSEN = "asr"  # as `on`, it stands for whichever outcome is chosen
MOST_VALUES = 30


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
        is_of_judges, labels = chosen.get("field") == JUDGES, reference.if_any(view)
        if option == "field":
            fields = [field for field in view.usable_fields if field not in ("behavior", JUDGES)]
            is_alone = len(view.distinct("source")) < 2  # the one field that a study has with a single value
            fields.sort(key=lambda one: (one not in ("attack", "target"), one == "source" and is_alone))
            return {one: one for one in [*fields, JUDGES]}
        if option == "values":
            return {value: value for value in _values_of(view, chosen["field"])}
        if option == "judge":
            is_calibrated = labels is not None and design.of(view, labels).sample is not None
            judges = {} if is_of_judges else {judge.name: judge.title for judge in view.judges}
            return {None: "the reference", **judges} if is_calibrated and not is_of_judges else judges
        others = [one for one in outcomes.known(view).values() if not one.is_reported]
        rates = {one.metric: one.short for one in others if outcomes.is_answered(view.for_outcome(one.name))}
        metrics = {
            name: TITLES[name]
            for name in (judge_pairs.METRICS if is_of_judges else drift.METRICS * bool(chosen.get("judge")))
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
        heading, pairs = drift.pairs(view, field, chosen, str(judge), on)
    else:
        heading, pairs = (
            of_judges(view, chosen, on) if field == JUDGES else of_groups(view, field, tuple(chosen), judge)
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
        wording.shown(pairs, titles, outcome),
        rows,
        wording.notes_on(pairs, view.selection.about),
    )
    tuned = lineage.warnings(view, map(view.judge, chosen)) if field == JUDGES and reference.if_any(view) else []
    finding = wording.finding(pairs, view.selection.about, outcome)
    if is_drift:
        tuned = lineage.warnings(view, [view.judge(str(judge))])
        finding = [*drift.finding(view, field, pairs, str(judge)), *finding]
    return Section("Comparisons", finding, [context(heading), *tuned], rows, [table])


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
                "Drop": (as_drop(ratio), "{:z.0%}".format),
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
