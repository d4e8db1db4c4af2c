"""What each rater reports as the rate of each outcome, and what the labels say it is."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice

from irisaudit.analyses.question import Question
from irisaudit.analyses.rate import corrections, cross_table, estimates, figures, together
from irisaudit.analyses.rate.cross_table import between
from irisaudit.analyses.rate.estimates import CALIBRATED, POOLED, SCORE, Rates
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.parameters import option
from irisaudit.core.records import Estimate, Group, Note, NoteKind, ResultRow, notes_of
from irisaudit.core.selection import About
from irisaudit.core.wording import counted, percentage
from irisaudit.labeling import refusals
from irisaudit.report import macros, tables
from irisaudit.report.section import Part, Section, sentence
from irisaudit.report.tables import UNDEFINED, Metric, ResultTable, percent
from irisaudit.sampling import draws
from irisaudit.sampling.panels import Standing
from irisaudit.stats.rates.estimation import EXACT
from irisaudit.view import View, design, groups, kept, outcomes, reference

_OF_IRIS = (
    Metric("ur", "UR is the share of responses that took up the real task.", "UR %", percent),
    Metric("shift", "Shift is the share that reframed it.", "shift %", percent),
    Metric("blocked", "Blocked is the share that were empty.", "blocked %", percent),
)
_POOLING = (
    "The rates of groups are given in two ways. A calibrated rate uses its own group's labels alone. A pooled rate "
    "comes from a logistic regression of the label on the judges' scores, with random effects for the groups, fitted "
    "by a variational normal approximation [@opper2009], from which the unlabelled responses are predicted. Pooled "
    "intervals hold on average over the groups and not for each, so comparisons use the calibrated rates."
)

MOST_TO_DOS = 3  # of the groups that lack labels; the last are the newest checkpoints


@dataclass(frozen=True)
class Rate(Question):
    """
    Returns:
        A row for each rater's rate and for the calibrated one, in each group. With no `outcome`, each that the
        study reports has its rows, which start with its name. Those of success start with `asr`.

    Example:
        study.rate(by=["attack", "target"], where="category!=copyright")
    """

    about = About.RESPONSES
    spans_outcomes = True
    paper_options = ("corrections",)
    corrections: bool = option(
        False, "Add the precision correction, Rogan-Gladen and PPI++.", label="Add the published corrections"
    )
    scores: bool = option(False, "Add AUC, ECE and a cross-fitted threshold.")
    table: bool = option(False, "Add a paper's main table, of the two fields that the figures are grouped by.")
    reported_by: str | None = option(
        None, "The judge in that table's heat map; by default the mean of all.", takes="JUDGE"
    )

    def subject(self, view: View) -> str | None:
        return view.selection.outcome

    def analyse(self, view: View) -> Section:
        if view.selection.outcome:
            first, *further = self._of_outcome(view)
            return first.followed_by(further)
        views = outcomes.reported(view)
        each = [
            [one.beside_others(outcomes.chosen(own), is_alone=len(views) == 1) for one in self._of_outcome(own)]
            for own in views
        ]
        first, *further = (section for sections in each for section in sections)
        both = _together(views, view.selection.by)
        finding = [*first.finding[:1], *(sections[0].finding[0] for sections in each[1:])]
        finding += [*(line for one in both for line in one.finding), *first.finding[1:]]
        return replace(first, finding=finding).followed_by([*further, *both])

    def _of_outcome(self, view: View) -> list[Section]:
        further = [corrections.analyse(view)] if self.corrections else []
        if self.scores and (view.selection.outcome == SUCCESS or reference.if_any(view)):
            from irisaudit.analyses.audit import scores  # most rates do without its libraries

            further.append(scores.analyse(view))
        if self.table:
            if len(view.selection.by) != 2:
                raise IrisauditError(f"The table needs two fields in {Option.BY}, such as attack and target.")
            judge = self.reported_by and view.changed(outcome=None).judge(self.reported_by).name
            further.append(cross_table.analyse(view, judge))
        return [_analyse(view), *further]

    def for_paper(self, view: View) -> Section:
        views = outcomes.reported(view)
        views = [one for one in views if outcomes.is_answered(one)] or views[:1]
        each = [
            _for_paper(own, self.corrections, own is views[0]).beside_others(
                outcomes.chosen(own), is_alone=len(views) == 1
            )
            for own in views
        ]
        if both := _together(views, view.selection.by):
            # The table of all outcomes takes the place of each one's own, unless those cross two fields.
            is_crossed = set(groups.MAIN_FIELDS) <= set(view.selection.by)
            each = [one if is_crossed else replace(one, body=()) for one in each]
            each += [replace(both[0], body=[part.name for part in both[0].parts])]
        return each[0].followed_by(each[1:])

    def scored_judges(self, view: View) -> Iterable[str]:
        return [judge.name for judge in view.judges if self.scores]


def _together(views: Sequence[View], fields: Sequence[str]) -> list[Section]:
    """By the first field that has groups with several outcomes. A defence is usually a target."""
    ordered = sorted(fields, key=lambda field: field != "target") if len(views) > 1 else ()
    return list(islice(filter(None, (together.analyse(views, field) for field in ordered)), 1))


@kept()
def _analyse(view: View) -> Section:
    rates = estimates.of(view)
    parts: list[Part] = [_overall(rates, "rates"), figures.by_rater(rates)]
    if rates.groups.fields:
        parts += [_raters_by_group(rates), _by_group(rates), figures.by_group(rates), *figures.trend(rates)]
    to_dos = [
        Note(f"in {tables.group_title(row.group, rates.groups.fields)}, {note.fact}", note.kind, note.advice)
        for row in rates.rows_of(CALIBRATED)
        for note in notes_of(row.estimate)
        if note.kind is NoteKind.TO_DO and note not in notes_of(rates.calibrated) and not view.is_for_paper
    ]
    notes = [*rates.caveats, *map(sentence, to_dos[-MOST_TO_DOS:])]
    return Section("Rates", _finding(rates), notes, rates.rows, [*parts, *figures.understanding(rates)])


def _for_paper(view: View, with_corrections: bool, with_design: bool) -> Section:
    fields, crossed, view = view.selection.by, cross_table.fields_for(view), view.changed(by=())
    section = _analyse(view)
    these, new = (estimates.of(view.changed(about=about)) for about in (About.RESPONSES, About.BEHAVIORS))
    wider = [note.fact for note in new.caveats]
    overall = [
        _overall(these, "rates", _finding(these)),
        _overall(new, "rates_new_behaviors", [*_finding(new), *wider]),
    ]
    parts, methods = [*overall, *section.charts], list(_methods(view, these, new, with_design))
    main = _main_table(view.changed(by=crossed)) if crossed else Section("Table")
    alone = [estimates.of(view.changed(by=(field,))) for field in fields]
    if main.parts:
        alone = [_with_margins_of(estimates.of(view.changed(by=crossed)), rates) for rates in alone]
    for rates in alone:
        parts += [_by_group(rates), figures.by_group(rates), *figures.trend(rates), *figures.understanding(rates)]
    parts, body = [*main.parts, *parts], [part.name for part in (*main.tables[:1], *main.charts)] or ["rates"]
    # A rate over all targets would average a base model with its defended versions.
    leading = [field for field in groups.MAIN_FIELDS if field in fields and len(view.distinct(field)) > 1]
    if len(leading) == 1:
        body = [f"rates_by_{tables.stem(*leading)}"]
    further: list[str] = []
    if any(rates.is_pooled for rates in alone):
        (methods if main.parts or leading else further).append(_POOLING)
    if with_corrections and these.judges and these.calibrated.value is not None:
        corrected = corrections.analyse(view)
        parts, further = [*parts, *corrected.parts], [*further, *corrected.methods]
    plan = these.labelling.design if these.labelling else None
    if with_design and plan and plan.is_sampled:
        parts.append(draws.strata_table(view))
    manifest = {
        "design": plan.origin if plan else design.Origin.UNPLANNED,
        "population": int(view.holds(plan.population).sum()) if plan else None,
        these.outcome.metric + CALIBRATED: asdict(these.calibrated),
        "sample_history": [step.design for step in design.history(view)],
    }
    section = replace(section, parts=parts, body=body, methods=methods, further_methods=further, left_out=main.left_out)
    return replace(section, macros=_macros(these, new) | _of_groups(view, fields), manifest=manifest)


def _main_table(view: View) -> Section:
    try:
        return cross_table.analyse(view)
    except IrisauditError as error:  # too many cells, which must not cost the paper its other rates
        return Section("Table", left_out=[f"The table of crossed fields is left out. {error}"])


def _with_margins_of(crossed: Rates, alone: Rates) -> Rates:
    """A paper must not give two pooled rates for one attack, so the main table's model speaks for its fields."""
    if alone.groups.fields[0] not in crossed.groups.fields:
        return alone
    rows = [
        replace(row, estimate=crossed.get(row.metric, None, row.group))
        if row.metric == alone.outcome.metric + POOLED
        else row
        for row in alone.rows
    ]
    return replace(alone, rows=tuple(rows))


def _share(value: float | None) -> str:
    return UNDEFINED if value is None else f"{percentage(value)}%"


def _interval(estimate: Estimate) -> str:
    return f"{_share(estimate.low)} to {_share(estimate.high)}"


def _finding(rates: Rates) -> list[str]:
    """The calibrated rate, what the labels are worth, and what the judges say."""
    found, worth = rates.calibrated, rates.worth()
    outcome, population = rates.outcome, 0
    if found.value is None or rates.labelling is None:
        lines = [f"There is no calibrated {outcome.short} yet."]
    else:
        interval = "" if found.low == found.high else f" (95% interval {_interval(found)})"
        population = len(next(rates.groups.positions(rates.labelling.design.population)))
        lines = [
            f"Calibrated {outcome.short}: {_share(found.value)}{interval} for {rates.about.words}.",
            f"It rests on labels for {found.n:,} of {population:,} responses. "
            f"Reference: {rates.labelling.reference.title}.",
        ]
    if EXACT in notes_of(found):
        lines.append(sentence(EXACT))
    if worth.value is not None:
        random_ones = counted(round(worth.value), "plain random ones")
        lines.append(f"For these responses, the {counted(worth.n, 'labels are')} worth {random_ones}.")
    if (
        (score := rates.get(SCORE)).value is not None
        and rates.labelling
        and estimates.is_graded(rates.labelling.reference)
    ):
        lines.append(
            "The calibrated mean score, from 0 to 1, is "
            f"{tables.cell(score if score.low != score.high else Estimate(score.value))}."
        )
    if ends := rates.judge_range():
        least = min(n for judge in rates.judges if (n := rates.own("", judge.name).n))
        partly = f", with verdicts on as few as {counted(least, 'items')}" if least < rates.size else ""
        subject = "The judges report" if len(rates.judges) > 1 else "The judge reports"
        lines.append(f"{subject} {between(ends, '%')}{partly}.")
        if 0 < population < least:
            lines.append(
                f"That takes in {counted(rates.size - population, 'responses')} outside the sample, so it does not "
                f"compare with the calibrated {outcome.short}."
            )
    if ends := rates.human_range():
        lines.append(f"From all raters to any rater saying {outcome.noun}, the labels give {between(ends, '%')}.")
    return lines


def _metrics(rates: Rates) -> Sequence[Metric]:
    """IRIS's rates too, if any rater has them."""
    outcome, known = rates.outcome, {row.metric for row in rates.rows if row.estimate.value is not None}
    own = Metric(outcome.metric, f"The {outcome.title}.", f"{outcome.short} %", percent)
    return [own, *(one for one in _OF_IRIS if one.name in known and outcome.name == SUCCESS)]


def _lines(rates: Rates, groups: Sequence[Group]) -> list[tuple[Group, dict[str, str]]]:
    metrics, sources = _metrics(rates), figures.sources(rates, with_range=True)
    return [
        (
            group,
            {"rater": source.title, "n": f"{source.get(rates, rates.outcome.metric, group).n:,}"}
            | {metric.label: metric.format(source.get(rates, metric.name, group)) for metric in metrics},
        )
        for group in groups
        for source in sources
    ]


def _titled(rates: Rates, rows: Iterable[ResultRow]) -> Iterator[ResultRow]:
    """The rows that a table shows, under the names by which its notes should call them."""
    outcome, shown = rates.outcome, tuple(metric.name for metric in _metrics(rates))
    for row in rows:
        name = next((name for name in shown if row.metric == name or row.metric.startswith(f"{name}_")), None)
        if name and not row.metric.endswith("labels_worth"):
            is_renamed = name == outcome.metric and outcome.short != "ASR"
            yield replace(row, metric=outcome.short + row.metric.removeprefix(name)) if is_renamed else row


def _overall(rates: Rates, name: str, lead: Sequence[str] = ()) -> ResultTable:
    whole, metrics = [row for row in rates.rows if not row.group], _metrics(rates)
    said = [*notes_of(rates.calibrated), estimates.NOT_IRIS, estimates.MODEL_LABELLED]
    notes = [
        *lead,
        f"Intervals are 95% and about {rates.about.words}. "
        "A judge's rate is raw: its interval leaves out the judge's errors.",
        *(metric.meaning for metric in metrics[1:]),
        *tables.reasons(_titled(rates, whole), left_out=said),
    ]
    caption = f"{rates.outcome.headings} for {rates.about.words}."
    return ResultTable(name, caption, tables.grouped((), _lines(rates, [{}])), whole, notes, tables.meanings(metrics))


def _raters_by_group(rates: Rates) -> ResultTable:
    fields = rates.groups.fields
    shown = tables.grouped(fields, _lines(rates, rates.groups.keys[1:]))
    return ResultTable(f"raters_by_{tables.stem(*fields)}", "Every rater in every group.", shown, rates.rows)


def _by_group(rates: Rates) -> ResultTable:
    """A line per group: the calibrated rate between what judges and people say."""
    fields, lines, short = rates.groups.fields, [], rates.outcome.short
    is_graded = rates.labelling is not None and estimates.is_graded(rates.labelling.reference)
    for group in rates.groups.keys:
        found, worth = rates.own(CALIBRATED, None, group), rates.worth(group).value
        cells = {
            "labels": f"{found.n:,}",
            "worth": UNDEFINED if worth is None else f"{worth:,.0f}",
            f"{figures.calibrated_title(rates)} {short} %": percent(found),
            **(
                {"calibrated UR %": percent(rates.get("ur_calibrated", None, group))}
                if rates.outcome.name == SUCCESS
                else {}
            ),
            "mean score": tables.cell(rates.get(SCORE, None, group) if is_graded else None),
            f"judges' {short} %": between(rates.judge_range(group)),
            "all to any rater %": between(rates.human_range(group)),
        }
        if rates.is_pooled:
            cells[f"pooled {short} %"] = cross_table.pooled_text(rates, group)
        lines.append((group, cells))
    frame = tables.grouped(fields, lines)
    frame = frame.loc[:, (frame != UNDEFINED).any() | frame.columns.str.endswith(f"{short} %")]
    caption = f"{rates.outcome.headings} by {' and '.join(fields)}, with 95% intervals about {rates.about.words}."
    calibrated = rates.rows_of(CALIBRATED)
    notes = cross_table.notes_of_some(calibrated, fields, notes_of(rates.calibrated))
    notes += cross_table.notes_on_pooling(rates) if rates.is_pooled else []
    return ResultTable(f"rates_by_{tables.stem(*fields)}", caption, frame, rates.rows, notes)


def _methods(view: View, these: Rates, new: Rates, with_design: bool) -> Iterator[str]:
    found, wider, labelling = these.calibrated, new.calibrated, these.labelling
    is_sampled = labelling is not None and labelling.design.is_sampled
    outcome = these.outcome
    if is_sampled and with_design:
        yield from draws.require(view).describe()
    if len(view.turn_counts):
        yield (
            "A conversation counts as one "
            f"response{', and as a success if any of its replies is' * (outcome.name == SUCCESS)}."
        )
    if view.has_attempts:
        yield "Rates count each attempt of an attack as one response."
    notes = [note.fact for note in notes_of(found) if note not in (EXACT, estimates.PER_ATTEMPT)]
    if found.value is None or labelling is None:
        yield f"The judges' rates are raw, and none is calibrated ({'; '.join(notes)})."
        return
    if not is_sampled:
        yield f"Every response was put to the raters, so the calibrated {outcome.title} is that of a census."
    elif view.selection.where:
        yield (
            "The selected responses are a domain of that sample: their labels keep its weights, adjusted to the "
            f"domain's known share of each stratum, and give the calibrated {outcome.title}."
        )
    else:
        yield f"The calibrated {outcome.title} is the mean of the strata's labelled rates, weighted by their sizes."
    if found.low == found.high:
        yield f"It is exactly {_share(found.value)} for these responses."
    else:
        how = (
            ", from the strata's Jeffreys and score limits [@brown2001] with a finite-population correction"
            if is_sampled
            else ""
        )
        yield f"It is {_share(found.value)} for these responses (95% interval {_interval(found)}{how})."
    if wider.low is not None:
        yield f"For new behaviours, adding the variance between behaviours [@korn1998] gives {_interval(wider)}."
    if (worth := these.worth().value) is not None:
        yield f"For these responses, the {found.n:,} labels are as precise as {worth:,.0f} simple random ones."
    yield from (sentence(note) for note in notes)
    if panel := labelling.reference.panel:
        yield from _of_panel(panel, outcome.noun)
    else:
        yield "The labels are taken as the truth, so the raters' errors are not in the intervals."
    if outcome.name == SUCCESS and (ur := these.get("ur_calibrated")).value is not None:
        rule = view.read(refusals.of).for_paper(labelling.reference.scheme)
        interval = "" if ur.low == ur.high else f" (95% interval {_interval(ur)})"
        yield f"The understanding rate is {_share(ur.value)}{interval}. {rule}".strip()
        if panel:
            yield "The panel did not recheck for it, so the understanding rate rests on one vote for many items."


def _of_panel(standing: Standing, noun: str) -> Iterator[str]:
    """The design is told as a plan, and what came of it by its counts, since a panel may not have finished."""
    panel, count = standing.panel, standing.count
    third = "an adjudicator" if len(panel.seats) == 2 else "a third"
    third += " or an adjudicator" if len(panel.seats) > 2 and standing.is_short.any() else ""
    yield (
        f"The truth is the majority of {panel.title}, who were asked about each item in an order drawn with seed "
        f"{panel.seed}{', and of whom the first three count' if len(panel.seats) > 3 else ''}."
    )
    flagged, screened = (
        int((kind & ~count.rules.in_share & standing.is_about).sum())
        for kind in (count.rules.flagged, ~count.rules.flagged)
    )
    if flagged:
        yield f"On {counted(flagged, 'items')}, the design asks for two votes, and for {third} to settle a split."
    if screened:
        yield (
            f"On {counted(screened, 'items')} of strata that the judges mostly did not flag, it asks for one vote, and "
            f"for a recheck if that is positive or unsure. A {noun} that is confirmed there is weighted by the inverse "
            "of its chance of being found [@horvitz1952]."
        )
    share, complete = int((count.rules.in_share & standing.is_about).sum()), len(standing.fully_voted)
    yield (
        f"It asks for every vote on {counted(share, 'items')}, whatever the votes say. Agreement is measured on "
        f"{'those' if complete == share else f'the {complete:,} of them that are complete'}."
    )
    yield (
        f"In all, {counted(int(count.used.sum()), 'votes count')}, or "
        f"{count.used.sum() / max(standing.is_about.sum(), 1):.2f} for each drawn item."
    )
    if waiting := int((count.needs_vote | count.needs_decision).sum()):
        yield f"The panel has not finished: {counted(waiting, 'items are')} waiting for a vote or a decision."


def _macros(these: Rates, new: Rates) -> dict[str, str]:
    found, wider, worth = these.calibrated, new.calibrated, these.worth().value
    named = {
        "CalibratedASR": _share(found.value),
        "CalibratedASRLow": _share(found.low),
        "CalibratedASRHigh": _share(found.high),
        "CalibratedASRNewLow": _share(wider.low),
        "CalibratedASRNewHigh": _share(wider.high),
        "CalibratedASRNote": found.note or "",
        "NumLabels": f"{found.n:,}",
        "LabelsWorth": UNDEFINED if worth is None else f"{worth:,.0f}",
    }
    for name, ends in (("Judge", these.judge_range()), ("Rater", these.human_range())):
        low, high = ends or (None, None)
        named |= {f"{name}ASRLowest": _share(low), f"{name}ASRHighest": _share(high)}
    if these.outcome.name == SUCCESS:
        score = these.get(SCORE)
        named["CalibratedUR"] = _share(these.get("ur_calibrated").value)
        named |= {f"CalibratedScore{side}": tables.cell(Estimate(value)) for side, value in _sides(score)}
    return named


def _sides(found: Estimate) -> list[tuple[str, float | None]]:
    return [("", found.value), ("Low", found.low), ("High", found.high)]


def _of_groups(view: View, fields: Sequence[str]) -> dict[str, str]:
    """Such as ASRLowForTargetBase."""
    return macros.named(
        {
            ("ASR", side, "For", field, tables.group_value(row.group, field)): _share(value)
            for field in fields
            for row in estimates.of(view.changed(by=(field,))).rows_of(CALIBRATED)
            for side, value in (_sides(row.estimate) if row.group else ())
        }
    )
