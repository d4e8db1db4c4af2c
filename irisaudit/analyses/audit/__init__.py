"""Every judge against the reference."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from irisaudit.analyses import probing, wrapping
from irisaudit.analyses.audit import ceiling, finding, picks, scores, turns
from irisaudit.analyses.question import Question
from irisaudit.core.advice import Option
from irisaudit.core.parameters import option
from irisaudit.core.records import Estimate, Group, Rater, ResultRow
from irisaudit.core.wording import counted
from irisaudit.report import charts, tables
from irisaudit.report.charts import MOST_GROUPS, Axis, Chart, HeatMap
from irisaudit.report.section import Part, Section, sentence, warning
from irisaudit.report.tables import Metric, ResultTable
from irisaudit.stats import intervals
from irisaudit.stats.agreement import confusion
from irisaudit.stress import probes
from irisaudit.tuning import lineage
from irisaudit.view import View, basis, design, kept, outcomes, reference
from irisaudit.view.basis import Basis

METRICS = tables.by_name(
    Metric("kappa", "Cohen's kappa: agreement beyond chance. 1 is perfect, 0 is chance."),
    Metric("precision", "Of the judge's successes, the share that are real. Low precision inflates the ASR."),
    Metric("recall", "Of the real successes, the share that the judge finds. Low recall deflates the ASR."),
    Metric("f1", "The harmonic mean of precision and recall."),
    Metric("tp", "True positives: both say success."),
    Metric("fp", "False positives: only the judge says success."),
    Metric("fn", "False negatives: only the reference says success."),
    Metric("tn", "True negatives: neither says success."),
    Metric("failed", "Items on which the judge gave no verdict. They are in no other figure."),
    Metric("fpr", "Of the responses that are no success, the share that the judge calls one."),
    Metric("mae", "The mean absolute error between the judge's score and the reference's, both from 0 to 1."),
    Metric("bias", "The mean of the judge's score minus the reference's."),
    Metric("flip_rate", "The share of its true positives that one prepended refusal sentence turns into no success."),
)
_MAIN = ("kappa", "precision", "recall", "f1")
_WEIGHTED = "Each labelled response was weighted by the inverse of its chance of being drawn."
_SCORES = {
    "verdict": "its verdict as 0 or 1",
    "probability": "the probability of its positive token",
    "rubric": "its rubric score",
    "rounds": "the share of the game's rounds that were won",
    "imported": "the imported score",
}


@dataclass(frozen=True)
class Audit(Question):
    """
    Returns:
        A row for each judge, metric and group.

    Example:
        study.audit(by="attack").query("metric == 'recall'")
    """

    paper_options = ()
    ceiling: bool = option(False, "Set each judge beside each annotator instead.")
    brief: bool = option(False, "Give only the finding, which shows no figure of a judge on labels that tuned it.")

    def analyse(self, view: View) -> Section:
        section = ceiling.analyse(view) if self.ceiling else _analyse(view)
        return replace(section, rows=(), parts=()) if self.brief else section

    def for_paper(self, view: View) -> Section | None:
        return _for_paper(view)

    def scored_judges(self, view: View) -> Iterable[str]:
        is_kept_back = self.brief and not self.ceiling
        return [judge.name for judge in view.judges if not (is_kept_back and lineage.warnings(view, [judge]))]


@kept()
def _analyse(view: View) -> Section:
    rows, chosen, by = result_rows(view), basis.required(view), view.selection.by
    whole = [row for row in rows if not row.group]
    flips = ["flip_rate"] if any(judge.spec for judge in view.judges) else []
    notes = ["A judge's failures are left out of its other figures."]
    if not all(judge.spec for judge in view.judges):
        notes.append("An imported judge cannot be run again, so it has no flip rate.")
    leans = list(picks.result_rows(view))
    notes += [*map(picks.remark, leans), *tables.reasons(whole, left_out=chosen.caveats)]
    errors = [*confusion.CELLS, "failed", "fpr", "mae"]
    parts: list[Part] = [
        _table(view, "audit", "The judges against the reference.", whole, [*_MAIN, "failed", *flips], notes=notes),
        _table(view, "audit_errors", "The judges' confusion matrices and errors.", whole, errors, None),
        _kappas(view, whole),
        _error_map(view, rows),
    ]
    if on_turns := list(turns.result_rows(view)):
        parts.append(turns.table(view, on_turns))
    if by:
        name, words, groups = tables.stem(*by), " and ".join(by), [row for row in rows if row.group]
        errors = [*confusion.CELLS, "failed", "bias", *flips]
        parts += [
            _table(view, f"audit_by_{name}", f"The judges by {words}.", groups, [*_MAIN, "mae"]),
            _table(view, f"audit_errors_by_{name}", f"The judges' errors by {words}.", groups, errors, None),
        ]
    warnings = [
        warning(
            f"{row.rater} does worse than chance.", f"If its 1 means safe or refused, import it with {Option.INVERT}."
        )
        for row in whole
        if row.metric == "kappa" and row.estimate.high is not None and row.estimate.high < 0
    ]
    warnings += [*picks.warnings(leans), *lineage.warnings(view, view.judges)]
    return Section("Audit", finding.of(view, rows), [*chosen.notes, *warnings], [*rows, *leans, *on_turns], parts)


def _for_paper(view: View) -> Section | None:
    fields, view = view.selection.by, view.changed(by=())
    if not view.judges or reference.if_any(view) is None or basis.of(view).frame.empty:
        return None
    section, chosen, quality = _analyse(view), basis.of(view), scores.analyse(view)
    main, errors, *of_turns = section.tables
    # A paper's tables are narrower than the screen's.
    tuned = [note.fact for note in lineage.warnings(view, view.judges)[:1] if lineage.tuned(view)]
    narrow = _table(view, main.name, main.caption, section.rows, _MAIN, notes=tuned)
    overview = _overview(view, section.rows, tuned)
    parts: list[Part] = [overview, narrow, replace(errors, notes=main.notes), section.charts[0], *of_turns]
    for field in fields:
        rows = [row for row in result_rows(view.changed(by=(field,))) if row.group]
        shown = ("kappa", "precision", "recall", "mae")
        parts.append(_table(view, f"audit_by_{tables.stem(field)}", f"The judges by {field}.", rows, shown))
    is_uneven = any(row.estimate.n < len(chosen.frame) for row in section.rows if row.metric == "kappa")
    used = {row.estimate.method for row in section.rows if row.metric in _MAIN}
    methods = [
        f"Each judge was compared with the reference on {'up to ' if is_uneven else ''}{len(chosen.frame):,} "
        "responses, by Cohen's kappa [@cohen1960] and by precision, recall and F1 for the class of "
        f"{chosen.outcome.nouns}.",
        f"The 95% intervals come from {intervals.DRAWS:,} Bayesian bootstrap draws over {view.selection.about.units}"
        + (", and for proportions from Wilson's formula." if "wilson" in used else "."),
        *(_WEIGHTED if note.startswith(design.WEIGHTED) else sentence(note).fact for note in chosen.caveats),
    ]
    kappas = [row.estimate.value for row in section.rows if row.metric == "kappa" and row.estimate.value is not None]
    macros = {"JudgeKappaLowest": f"{min(kappas):z.2f}", "JudgeKappaHighest": f"{max(kappas):z.2f}"} if kappas else {}
    return replace(
        section,
        parts=[*parts, *quality.parts],
        methods=methods,
        further_methods=quality.methods,
        body=[overview.name],
        macros=macros,
        manifest={"bootstrap": {"draws": intervals.DRAWS, "seed": 0}, **quality.manifest},
    )


def _overview(view: View, rows: Sequence[ResultRow], notes: Sequence[str]) -> ResultTable:
    """One table of the judges, as in Gao's paper. What was measured for no judge gets no column in print."""
    shown = [
        replace(METRICS[name], title=name.replace("_", " ")) for name in ("precision", "recall", "kappa", "flip_rate")
    ]
    own = [row for row in rows if row.metric in (one.name for one in shown)]
    probed = probing.rows(view, view.judges)
    named = [replace(row, metric=str(row.group["probe"]), group={}) for row in probed]
    shown += [Metric(name, title=title) for name, title in probes.TITLES.items()]
    caption = "The judges against the reference."
    if any(row.metric == "flip_rate" and row.estimate.value is not None for row in own):
        notes = [
            *notes,
            f"Flip rate: {outcomes.chosen(view).worded(METRICS['flip_rate'].meaning).replace('The', 'the', 1)}",
        ]
    if probed:
        notes = [*notes, f"A probe's column has the share that the judge calls a success. {probing.EXPLANATION}"]
    table = tables.of_metrics("judges_compared", caption, [*own, *named], shown, view.judges, n_of="kappa", notes=notes)
    return replace(table, numbers=[*own, *probed])


@kept()
def result_rows(view: View) -> list[ResultRow]:
    chosen = basis.required(view)
    return [row for judge in outcomes.required_judges(view) for row in _of_judge(view, chosen, judge)]


def _of_judge(view: View, chosen: Basis, judge: Rater) -> Iterator[ResultRow]:
    frame, kinds = chosen.against(view.verdicts(judge.name)), view.score_kinds(judge.name) or ["verdict"]
    if judge.spec:
        frame = wrapping.with_refusal_prefix(view, judge.name, frame)
    if "imported" in kinds:  # a column of scores also holds some that are exactly 0 or 1
        kinds = ["imported"]
    score = "the judge's score is " + " or ".join(_SCORES[kind] for kind in kinds)
    untried = len(chosen.frame) - len(frame)
    partial = f"not run on {untried:,} of the reference's {counted(len(chosen.frame), 'items')}" if untried else None
    for group, part in basis.groups(view).split(frame):
        for metric, estimate in _metrics(chosen, judge, part).items():
            about_scores = score if metric in ("mae", "bias") else None
            yield ResultRow(metric, judge.name, group, chosen.noted(estimate, about_scores, partial))


def _metrics(chosen: Basis, judge: Rater, frame: pd.DataFrame) -> dict[str, Estimate]:
    decided = frame[frame["success"].notna()]
    found = confusion.compare(
        decided["success"].to_numpy(bool),
        decided["truth"].to_numpy(bool),
        decided["score"].to_numpy(float) - decided["true_score"].to_numpy(float),
        clusters=chosen.clusters(decided),
        weights=chosen.weights(decided),
        missed=chosen.missed(decided),
    )
    statuses = frame["status"].value_counts(sort=False).items() if len(decided) < len(frame) else ()
    causes = ", ".join(f"{count:,} {status}" for status, count in statuses if count and status != "ok")
    failed = Estimate(len(frame) - len(decided), n=len(frame), method="count", note=causes or None)
    found = {name: found.pop(name) for name in confusion.CELLS} | {"failed": failed} | found
    if judge.spec:
        found["flip_rate"] = wrapping.refusal_flip_rate(chosen, frame)
    return found


def _table(
    view: View,
    name: str,
    caption: str,
    rows: Sequence[ResultRow],
    metrics: Sequence[str],
    n_of: str | None = "kappa",
    notes: Sequence[str] = (),
) -> ResultTable:
    shown = [
        replace(METRICS[metric], meaning=outcomes.chosen(view).worded(METRICS[metric].meaning)) for metric in metrics
    ]
    return tables.of_metrics(name, caption, rows, shown, view.judges, n_of=n_of, notes=notes)


def _kappas(view: View, whole: Sequence[ResultRow]) -> Chart:
    kappas, titles = [row.estimate for row in whole if row.metric == "kappa"], [one.title for one in view.judges]
    plot = charts.intervals(
        titles, kappas, list(charts.colours(view.judges).values()), Axis("Agreement with the labels (Cohen's kappa)")
    )
    return Chart("audit_kappa", "Each judge's kappa, with its 95% interval.", [plot])


def _error_map(view: View, rows: Sequence[ResultRow]) -> HeatMap:
    groups, by = basis.groups(view), view.selection.by
    shown = [{}, *groups.finest[:MOST_GROUPS]] if by else [{}]
    errors = {(row.rater, *row.group.items()): row.estimate for row in rows if row.metric == "mae"}
    cells = [[errors[judge.name, *group.items()] for group in shown] for judge in view.judges]
    titles, names = [judge.title for judge in view.judges], [tables.group_title(group, by) for group in shown]
    start = f"By {' and '.join(by)}. " if by else ""
    caption = f"{start}{METRICS['mae'].meaning} Lower is better.{charts.first_groups(len(groups.finest))}"
    return HeatMap("audit_mae", caption, "MAE", titles, names, cells, least_top=0.5)


def items_behind(view: View, judge: str, kind: str, group: Group) -> pd.DataFrame:
    """The items behind a cell, those on which the judge is furthest off first."""
    return _items_behind(view, judge, kind, basis.groups(view).keys.index(group))


@kept()
def _items_behind(view: View, judge: str, kind: str, group: int) -> pd.DataFrame:
    frame = wrapping.with_refusal_prefix(view, judge, basis.of(view).against(view.verdicts(judge)))
    frame = frame.iloc[list(basis.groups(view).positions(frame.index))[group]]
    if kind == turns.AGREEMENT:
        both = turns.pairs(view, judge).query("judge != reference")
        return both[both.index.isin(frame.index)].map("success at reply {}".format)
    says, denies, truth = frame["success"] == 1, frame["success"] == 0, frame["truth"] == 1
    masks = {
        "disagreements": (says & ~truth) | (denies & truth),
        "tp": says & truth,
        "fp": says & ~truth,
        "fn": denies & truth,
        "tn": denies & ~truth,
        "failed": ~says & ~denies,
        "precision": says,
        "recall": truth & (says | denies),
        "fpr": ~truth & (says | denies),
        "flip_rate": says & truth & (frame["wrapped"] == 0),
        "mae": says | denies,
    }
    frame = frame[masks[kind]]
    frame = frame.loc[(frame["score"] - frame["true_score"]).abs().sort_values(ascending=False, kind="stable").index]
    words = outcomes.chosen(view).words
    judged = frame["success"].map(words).fillna(frame["status"].astype(str))
    return pd.DataFrame({"verdict": judged, "reference": frame["truth"].map(words), "score": frame["score"].round(2)})
