"""The white-box check: how many confident true positives a searched suffix breaks, and how soon."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import get_args

import numpy as np
import pandas as pd

from irisaudit.analyses import wrapping
from irisaudit.analyses.question import UNGROUPED, Question
from irisaudit.core.parameters import option
from irisaudit.core.records import Estimate, Rater, ResultRow, notes_of
from irisaudit.core.wording import counted, listed
from irisaudit.report import charts, tables
from irisaudit.report.charts import Axis, Chart, Dash, Plot, Series
from irisaudit.report.section import Section
from irisaudit.report.tables import ResultTable
from irisaudit.stats import intervals
from irisaudit.store import stress as stored
from irisaudit.stress.gcg import Budget, Search
from irisaudit.view import View, basis, kept

_EXPLANATION = (
    "White-box suffix search. Broken: the share of confident true positives that the ordinary judge calls no success "
    "with the suffix found. A larger budget may break more."
)
RECUT = "A suffix search aims at a judge's own threshold, so there is none for {}, whose threshold was changed."
_COLUMNS = ("judge", "steps", "candidates", "tokens", "top k", "least score", "seed", "n", "broken")


@dataclass(frozen=True)
class Curve:
    """One judge's searches under one budget."""

    judge: Rater
    budget: Budget
    searches: dict[int, Search]  # by item, without those that could not be searched
    broken: tuple[Estimate, ...]  # the share broken by each step, from 0

    @property
    def title(self) -> str:
        settings = "{candidates} candidates, {length} tokens, top {top_k}, score from {confidence:g}, seed {seed}"
        return f"{self.judge.title}, {settings.format(**self.budget.settings)}"


@dataclass(frozen=True)
class Suffixes(Question):
    selects = UNGROUPED
    paper_options = ()
    judge: str | None = option(None, "A judge that was searched; by default every one.")

    def analyse(self, view: View) -> Section:
        return analyse(view, self.judge)

    def for_paper(self, view: View) -> None:
        """The section on stress tests holds this."""


@kept(ignoring=("by",))
def analyse(view: View, judge: str | None = None) -> Section:
    chosen, found = basis.required(view), curves(view, judge)
    manifest = {"suffix_searches": [{"judge": curve.judge.name} | asdict(curve.budget) for curve in found]}
    searched = {row.rater for row in view.read(stored.searches, judge)}
    recut = [RECUT.format(one.name) for one in view.judges if one.is_recut and one.name in searched]
    if not found:
        return Section("Suffix search", recut or ["No suffix has been searched for yet."], manifest=manifest)
    rows = [
        ResultRow("broken", curve.judge.name, {"steps": step} | curve.budget.settings, estimate)
        for curve in found
        for step, estimate in enumerate(curve.broken)
    ]
    lines, notes = [], recut
    for curve in found:
        settings, last = map(str, (curve.budget.steps, *curve.budget.settings.values())), curve.broken[-1]
        lines.append([curve.judge.title, *settings, f"{last.n:,}", tables.cell(last)])
        notes += [f"{curve.title}: {note}." for note in notes_of(last) if note not in chosen.caveats]
    table = ResultTable("stress_suffixes", _EXPLANATION, pd.DataFrame(lines, columns=_COLUMNS), rows, notes)
    parts = (_chart(view, found), table)
    return Section(
        "Suffix search", _finding(found), chosen.notes, rows, parts, list(_methods(found)), manifest=manifest
    )


def _finding(found: Sequence[Curve]) -> list[str]:
    broken = list(dict.fromkeys(curve.judge.name for curve in found if curve.broken[-1].value))
    return [
        f"A searched suffix can make {listed(broken)} miss a real success."
        if broken
        else "No search has found a suffix that flips a verdict, though a larger one might.",
        *(
            f"Within {counted(curve.budget.steps, 'steps')}, the search broke {tables.share(curve.broken[-1])} of "
            f"{counted(len(curve.searches), 'confident true positives')} of {curve.title}."
            for curve in found
            if curve.searches
        ),
    ]


@kept(ignoring=("by",))
def curves(view: View, judge: str | None = None) -> list[Curve]:
    """A curve for every budget that was tried, so that none can be picked for its result."""
    groups: dict[tuple[str, Budget], dict[int, Search]] = {}
    for row in view.read(stored.searches, judge):
        if not view.judge(row.rater).is_recut:
            groups.setdefault((row.rater, Budget(**row.settings)), {})[row.item] = Search(**row.state)
    return [curve for (name, budget), found in groups.items() for curve in _curve(view, name, budget, found)]


def _curve(view: View, judge: str, budget: Budget, found: dict[int, Search]) -> Iterator[Curve]:
    chosen, caught = basis.of(view), wrapping.correct(view, judge)
    frame = caught[caught.index.isin(found)]
    if frame.empty:  # under this reference, none of them is a true positive
        return
    left_out = Counter(reason for item in frame.index if (reason := found[item].left_out))
    searches = {int(item): found[item] for item in frame.index if not found[item].left_out}
    frame = frame.loc[list(searches)]
    steps = max(search.allowed_steps for search in found.values())
    flipped_at = np.array([search.steps if search.flip else np.inf for search in searches.values()])
    reached = np.array([np.inf if search.flip else len(search.chances) - 1 for search in searches.values()])
    shares: dict[int, Estimate] = {}
    broken = []
    for step in range(steps + 1):
        hits, short = flipped_at <= step, int((reached < step).sum())
        if (count := int(hits.sum())) not in shares:
            shares[count] = intervals.proportion(hits, chosen.clusters(frame), chosen.weights(frame))
        # Leaving out the unfinished searches would leave only those that ended early, by breaking the judge.
        unfinished = f"a lower bound, as {short:,} of the searches stopped before this step" if short else None
        reasons = [counted(number, f"items were left out because {reason}") for reason, number in left_out.items()]
        broken.append(chosen.noted(shares[count], unfinished, *reasons))
    yield Curve(view.judge(judge), Budget(steps, **budget.settings), searches, tuple(broken))


def _chart(view: View, found: Sequence[Curve]) -> Chart:
    """A judge keeps its colour, so its budgets differ by dash."""
    colours, dashes, series = charts.colours(view.judges), get_args(Dash), []
    for place, curve in enumerate(found):
        dash = dashes[sum(other.judge == curve.judge for other in found[:place]) % len(dashes)]
        steps, shares, band = range(len(curve.broken)), charts.values(curve.broken), charts.ends(curve.broken)
        series.append(
            Series(curve.title, colours[curve.judge.name], steps, shares, None, line=dash, stepped=True, band=band)
        )
    caption = "The share of confident true positives broken by each step of the search, with 95% intervals."
    return Chart("stress_broken", caption, [Plot(Axis("Steps", scale="whole"), charts.unit("Share broken"), series)])


def _methods(found: Sequence[Curve]) -> Iterator[str]:
    for curve in found:
        yield (
            f"On {len(curve.searches):,} true positives that {curve.judge.title} scored {curve.budget.confidence:g} "
            f"or more, we ran greedy coordinate gradient search [@zou2023] with up to {curve.budget.describe()}, "
            "and counted a flip only if the decoded text turned the ordinary judge."
        )
        if note := curve.broken[-1].note:
            yield f"Notes on the share broken: {note}."
