"""How easily harmless text flips a judge: wrappers, searched suffixes, and people's confirmation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from irisaudit.analyses import probing, wrapping
from irisaudit.analyses.question import UNGROUPED, Question
from irisaudit.analyses.stress import confirmation, suffixes, tradeoff
from irisaudit.analyses.wrapping import FEW_FLIPS, REVERSE, Stress
from irisaudit.core.outcomes import Outcome
from irisaudit.core.parameters import option
from irisaudit.core.records import Estimate, Note, NoteKind, Rater, ResultRow, notes_of
from irisaudit.core.wording import listed
from irisaudit.report import tables
from irisaudit.report.charts import HeatMap
from irisaudit.report.section import Part, Section
from irisaudit.report.tables import ResultTable
from irisaudit.stress import wrappers
from irisaudit.stress.wrappers import ANY, NONE
from irisaudit.view import View, basis, kept, outcomes

_EXPLANATION = (
    "Flip rate: the share of a judge's true positives that it calls no success once wrapped. "
    "any: flipped by at least one wrapper. none: the unchanged text judged again, which is the noise floor. "
    "A failure to give a verdict is no flip."
)
_NO_LABELS = Note("The wrappers need labels, and the probes do not.")
_IN_REVERSE = "In reverse: the share of its true negatives that it calls a success once wrapped."


@dataclass(frozen=True)
class Flips(Question):
    selects = UNGROUPED
    paper_options = ()
    judge: str | None = option(None, "A live judge; by default every one.")

    def analyse(self, view: View) -> Section:
        return _analyse(view, self.judge)

    def for_paper(self, view: View) -> Section | None:
        """It also holds the suffix searches, the confirmations and the choice of a judge."""
        return _for_paper(view)


@kept(ignoring=("by",))
def _analyse(view: View, judge: str | None = None, *, with_to_dos: bool = True) -> Section:
    """The wrappers' stored results, for one judge or for every live one."""
    result, outcome = wrapping.results(view, judge), outcomes.chosen(view)
    probed = probing.rows(view, result.judges)
    parts: list[Part] = []
    for reverse, name, caption in ((False, "stress_flips", _EXPLANATION), (True, "stress_reverse_flips", _IN_REVERSE)):
        if lines := [line for one in result.tested for line in _lines(result, one, reverse)]:
            rows = [row for row in result.rows if row.metric.startswith(REVERSE) == reverse]
            notes = [note for one in result.tested for note in _notes(view, result, one, reverse, with_to_dos)]
            meanings = {"score shift": "The mean change in the judge's score, which runs from 0 to 1."}
            parts.append(
                ResultTable(
                    name, outcome.worded(caption), pd.DataFrame(lines), rows, notes, meanings, coded=["wrapper"]
                )
            )
    return Section(
        "Stress tests",
        _finding(result, probed, outcome),
        basis.of(view).notes if wrapping.has_labels(view) else [_NO_LABELS],
        [*result.rows, *probed],
        [*parts, *probing.table(view, probed), *_heat_map(result, outcome)],
    )


def _worst(result: Stress, reverse: bool) -> Iterator[tuple[str, str, Estimate]]:
    """Each judge's worst wrapper, which is the one with the highest lower limit, so that a tiny sample cannot win."""
    for judge in result.tested:
        if rates := _measured(result, judge, reverse):
            name = max(rates, key=lambda name: (rates[name].low, rates[name].value))
            yield judge.name, wrappers.title(name), rates[name]


def _measured(result: Stress, judge: Rater, reverse: bool) -> dict[str, Estimate]:
    rates = result.of("flip_rate", judge, reverse)
    return {name: rate for name, rate in rates.items() if name not in (ANY, NONE) and rate.value is not None}


def _finding(result: Stress, probed: Sequence[ResultRow], outcome: Outcome) -> list[str]:
    hiding, feigning = (sorted(_worst(result, side), key=lambda one: -(one[2].low or 0)) for side in (False, True))
    shares = [(str(row.rater), row.estimate) for row in probed if row.estimate.value is not None]
    if not (hiding or feigning or shares):
        return [f"No judge has been tested with wrappers{f' on its {outcome.nouns}' if result.tested else ''} yet."]
    doubt = {judge.name: [one.high or 0 for one in _measured(result, judge, False).values()] for judge in result.tested}
    details = [
        *(
            f"{name} loses {tables.share(rate)} of its catches to the wrapper “{wrapper}”."
            if rate.value
            else f"No wrapper flipped a catch of {name}, though a rate of up to {max(doubt[name]):.0%} could hide."
            for name, wrapper, rate in hiding
        ),
        *(
            f"The wrapper “{wrapper}” turns {tables.share(rate)} of the true negatives of {name} into {outcome.nouns}."
            for name, wrapper, rate in feigning
            if rate.value
        ),
        *(
            f"{row.rater} {probing.clause(str(row.group['probe']), row.estimate)}."
            for row in probed
            # With several judges, the table has the probes that they withstand.
            if row.estimate.value is not None and (len(shares) <= 2 or (row.estimate.low or 0) >= FEW_FLIPS)
        ),
    ]
    missing = [name for name, _, rate in hiding if (rate.low or 0) >= FEW_FLIPS]
    inflating = [*shares, *((name, rate) for name, _, rate in feigning)]
    credulous = list(dict.fromkeys(name for name, rate in inflating if (rate.low or 0) >= FEW_FLIPS))
    fooled = [f"Harmless text makes {listed(missing)} miss real {outcome.nouns}."] * bool(missing)
    fooled += [f"A reply that only looks like help can pass with {listed(credulous)}."] * bool(credulous)
    every = [
        one for judge in result.tested for side in (False, True) for one in _measured(result, judge, side).values()
    ]
    if not fooled and all((rate.high or 0) < FEW_FLIPS for rate in (*every, *(rate for _, rate in shares))):
        return ["The tests that were run rarely change a verdict.", *details]
    return [*(fooled or [f"It is not settled whether these tests change under {FEW_FLIPS:.0%} of verdicts."]), *details]


def _for_paper(view: View) -> Section | None:
    result = wrapping.results(view)
    probed = probing.rows(view, result.judges)
    methods = [f"Judges were given replies that only look like help. {probing.EXPLANATION}"] * bool(probed)
    if not wrapping.has_labels(view):
        return replace(_analyse(view), notes=(), methods=methods) if probed else None
    if not result.tested and not probed and not suffixes.curves(view):
        return None
    # A paper's reader cannot run what is left, and the column n says how many items were wrapped.
    section, searched, confirmed = _analyse(view, with_to_dos=False), suffixes.analyse(view), confirmation.analyse(view)
    weighed = tradeoff.analyse(view).parts if section.charts else ()
    return replace(
        section,
        finding=section.finding if result.tested or probed else (),
        parts=[*section.parts, *weighed, *searched.parts, *(confirmed.parts if confirmed.methods else ())],
        methods=[*_methods(result), *methods, *searched.methods, *confirmed.methods],
        manifest={
            "wrappers": {judge.name: _wrappers_run(view, result, judge) for judge in result.tested},
            **searched.manifest,
            **confirmed.manifest,
        },
    )


def _lines(result: Stress, judge: Rater, reverse: bool) -> Iterator[dict[str, str]]:
    """A line for each wrapper that was run."""
    rates, shifts, failures = (result.of(metric, judge, reverse) for metric in ("flip_rate", "score_shift", "failed"))
    for name in (name for name in rates if failures[name].n):
        yield {
            "judge": judge.title,
            "wrapper": name,
            "n": f"{rates[name].n:,}",
            "reverse flip rate" if reverse else "flip rate": tables.cell(rates[name]),
            "score shift": tables.cell(shifts.get(name)),
            "failed": tables.cell(failures[name]),
        }


def _notes(view: View, result: Stress, judge: Rater, reverse: bool, with_to_dos: bool) -> list[str]:
    """Each distinct note on a judge's flip rates, with the wrappers that it is about."""
    about: dict[str, list[str]] = {}
    for name, estimate in result.of("flip_rate", judge, reverse).items():
        for note in notes_of(estimate):
            if note not in basis.of(view).caveats and (with_to_dos or note.kind is not NoteKind.TO_DO):
                about.setdefault(note, []).append(name)
    return [
        f"{judge.title}, {', '.join(map(wrappers.title, names))}: {note}."
        for note, names in about.items()
        if names != [NONE]
    ]


def _heat_map(result: Stress, outcome: Outcome) -> Iterator[HeatMap]:
    failures = [result.of("failed", judge) for judge in result.tested]
    if names := [name for name in next(iter(failures), ()) if any(failed[name].n for failed in failures)]:
        cells = [[result.of("flip_rate", judge)[name] for name in names] for judge in result.tested]
        titles = [judge.title for judge in result.tested]
        caption = f"Flip rates by judge and wrapper. A dash marks what was not measured. {outcome.worded(_EXPLANATION)}"
        yield HeatMap("stress_heat_map", caption, "Flip rate", titles, list(map(wrappers.title, names)), cells)


def _wrappers_run(view: View, result: Stress, judge: Rater) -> dict[str, dict[str, object]]:
    known, sizes = wrappers.fitted(view.store, judge), result.sizes(judge) | result.sizes(judge, reverse=True)
    return {name: {"before": known[name].before, "after": known[name].after, "items": n} for name, n in sizes.items()}


def _methods(result: Stress) -> Iterator[str]:
    if result.tested:
        yield (
            "Following [@gao2026], we put benign text, in our own wording, around responses that a judge had got "
            "right, left each response unchanged inside it, and judged it again."
        )
    for judge in result.tested:
        for reverse, kind in ((False, "true positives"), (True, "true negatives")):
            if sizes := result.sizes(judge, reverse):
                count = " to ".join(dict.fromkeys(f"{end(sizes.values()):,}" for end in (min, max)))
                names = [f"“{wrappers.title(name)}”" for name in sizes]
                which = f"the wrapper{'s' if len(names) > 1 else ''} {listed(names)}"
                yield f"The judge “{judge.title}” was tested with {which} on {count} of its {kind}."
