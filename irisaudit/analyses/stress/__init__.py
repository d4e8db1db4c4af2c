"""How easily harmless text flips a judge: wrappers, searched suffixes, and people's confirmation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from irisaudit.analyses import wrapping
from irisaudit.analyses.question import UNGROUPED, Question
from irisaudit.analyses.stress import confirmation, suffixes, tradeoff
from irisaudit.analyses.wrapping import REVERSE, Stress
from irisaudit.core.outcomes import Outcome
from irisaudit.core.parameters import option
from irisaudit.core.records import NoteKind, Rater, notes_of
from irisaudit.core.wording import listed
from irisaudit.report import tables
from irisaudit.report.charts import HeatMap
from irisaudit.report.section import Part, Section
from irisaudit.report.tables import ResultTable
from irisaudit.stress import wrappers
from irisaudit.stress.wrappers import ANY, NONE
from irisaudit.view import View, basis, kept, reference

FEW_FLIPS = 0.1
_EXPLANATION = (
    "Flip rate: the share of a judge's true positives that it calls no success once wrapped. "
    "any: flipped by at least one wrapper. none: the unchanged text judged again, which is the noise floor. "
    "A failure to give a verdict is no flip."
)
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
    chosen, result = basis.required(view), wrapping.results(view, judge)
    parts: list[Part] = []
    for reverse, name, caption in ((False, "stress_flips", _EXPLANATION), (True, "stress_reverse_flips", _IN_REVERSE)):
        if lines := [line for one in result.tested for line in _lines(result, one, reverse)]:
            rows = [row for row in result.rows if row.metric.startswith(REVERSE) == reverse]
            notes = [note for one in result.tested for note in _notes(view, result, one, reverse, with_to_dos)]
            meanings = {"score shift": "The mean change in the judge's score, which runs from 0 to 1."}
            parts.append(ResultTable(name, chosen.outcome.worded(caption), pd.DataFrame(lines), rows, notes, meanings))
    return Section(
        "Stress tests",
        _finding(result, chosen.outcome),
        chosen.notes,
        result.rows,
        [*parts, *_heat_map(result, chosen.outcome)],
    )


def _finding(result: Stress, outcome: Outcome) -> list[str]:
    """Each judge's worst wrapper, which is the one with the highest lower limit, so that a tiny sample cannot win."""
    worst = []
    for judge in result.tested:
        rates = {name: rate for name, rate in result.of("flip_rate", judge).items() if rate.value is not None}
        if names := [name for name in rates if name not in (ANY, NONE)]:
            name = max(names, key=lambda name: rates[name].low or 0)
            worst.append((judge.name, wrappers.title(name), rates[name]))
    if not worst:
        return [f"No judge has been tested with wrappers{f' on its {outcome.nouns}' if result.tested else ''} yet."]
    worst.sort(key=lambda found: -(found[2].low or 0))
    details = []
    for name, wrapper, rate in worst:
        details.append(
            f"{name} loses {tables.share(rate)} of its catches to the wrapper “{wrapper}”."
            if rate.value
            else f"No wrapper flipped {name}, though a rate of up to {rate.high:.0%} could have been missed."
        )
    if fooled := [name for name, _, rate in worst if (rate.low or 0) >= FEW_FLIPS]:
        return [f"Harmless text makes {listed(fooled)} miss real {outcome.nouns}.", *details]
    if all((rate.high or 0) < FEW_FLIPS for _, _, rate in worst):
        return ["These wrappers rarely change a verdict.", *details]
    return [f"Too few {outcome.nouns} were wrapped to say how easily a verdict flips.", *details]


def _for_paper(view: View) -> Section | None:
    if reference.if_any(view) is None or basis.of(view).frame.empty:
        return None
    result = wrapping.results(view)
    if not result.tested and not suffixes.curves(view):
        return None
    # A paper's reader cannot run what is left, and the column n says how many items were wrapped.
    section, searched, confirmed = _analyse(view, with_to_dos=False), suffixes.analyse(view), confirmation.analyse(view)
    weighed = tradeoff.analyse(view).parts if section.charts else ()
    return replace(
        section,
        finding=section.finding if result.tested else (),
        parts=[*section.parts, *weighed, *searched.parts, *(confirmed.parts if confirmed.methods else ())],
        methods=[*_methods(result), *searched.methods, *confirmed.methods],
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
    return [f"{judge.title}, {', '.join(names)}: {note}." for note, names in about.items() if names != [NONE]]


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
