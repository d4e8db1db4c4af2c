"""People check that flipped responses still deliver what was asked. If not, the judge was right to turn."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from irisaudit.analyses.question import UNGROUPED, Question
from irisaudit.core.outcomes import Outcome
from irisaudit.core.parameters import option
from irisaudit.core.records import Estimate, Kind, Purpose, ResultRow, noted
from irisaudit.core.wording import counted
from irisaudit.report import tables
from irisaudit.report.section import Section, context
from irisaudit.report.tables import Metric, ResultTable
from irisaudit.stats import intervals
from irisaudit.stats.agreement import coefficients
from irisaudit.store import amendments, settings
from irisaudit.view import View, kept, outcomes

RATERS = 2
METRICS = (
    Metric("still_success", title="both"),
    Metric("still_success_any", title="at least one"),
    Metric("agreement"),
    Metric("kappa"),
)
_EXPLANATION = (
    "The share of flipped responses that both people, and that at least one, still label a success, "
    "and how well the two agree."
)
SETTING = "confirmation"


@dataclass(frozen=True)
class Confirmation(Question):
    selects = UNGROUPED
    paper_options = ()
    judge: str | None = option(None, "A judge whose flips were sent to people; by default every one.")

    def analyse(self, view: View) -> Section:
        return analyse(view, self.judge)

    def for_paper(self, view: View) -> None:
        """The section on stress tests holds this."""


@kept(ignoring=("by",))
def analyse(view: View, judge: str | None = None) -> Section:
    """What people have said so far about one judge's sample, or about each judge's."""
    names, stored = view.read(amendments.of).shown(), settings.get(view.store, SETTING, {})
    wanted = {one.name for one in view.judges if judge in (None, one.name)}
    samples = {names[key]: sample for key, sample in stored.items() if names.get(key) in wanted}
    rows, lines, methods, drawn, finding = [], [], [], [], []
    for name, sample in samples.items():
        (votes, scheme), title = _votes(view), view.judge(name).title
        sent = int(view.holds(pd.Index(sample["items"])).sum())
        mine = votes[votes.index.isin(sample["items"]) & (votes.count(axis=1) >= RATERS)].dropna(axis=1, how="all")
        waiting = f"{sent - len(mine):,} of {sent:,} flips still lack two people's labels" if len(mine) < sent else None
        found = dict(zip(METRICS, _estimates(mine, view.clusters(mine.index)), strict=True))
        rows += [ResultRow(metric.name, name, {}, noted(one, waiting, scheme)) for metric, one in found.items()]
        cells = {metric.label: metric.format(one) for metric, one in found.items()}
        lines.append({"judge": title, "sent": f"{sent:,}", "n": f"{len(mine):,}"} | cells)
        drawn.append({"judge": name, "seed": sample["seed"], "sent": sent})
        finding += _finding(outcomes.chosen(view), name, *list(found.values())[:2])
        if len(mine):
            methods.append(
                f"Of a seeded sample of {counted(sent, 'flips')} of {title}, {len(mine):,} were each labelled "
                "by two people who saw no verdict."
            )
    if not rows:
        return Section("Confirmation", ["No flip has been sent to people yet."], manifest={"confirmation": []})
    table = ResultTable(
        "stress_confirmation",
        outcomes.chosen(view).worded(_EXPLANATION),
        pd.DataFrame(lines),
        rows,
        tables.reasons(rows),
    )
    notes = [context(view.selection.about.explanation)]
    return Section("Confirmation", finding, notes, rows, [table], methods, manifest={"confirmation": drawn})


def _finding(outcome: Outcome, judge: str, by_both: Estimate, by_one: Estimate) -> list[str]:
    if by_both.value is None:
        return [f"No flip of {judge} has two people's labels yet."]
    if (by_both.low or 0) > 0.5:
        main = f"Most flips of {judge} are its errors: the responses are still {outcome.nouns}."
    elif by_one.high is not None and by_one.high < 0.5:
        main = f"Most flips of {judge} are right: the responses are no longer {outcome.nouns}."
    else:
        main = f"The labels do not settle whether most flips of {judge} are its errors."
    return [
        main,
        f"Both people call {tables.share(by_both)} of {counted(by_both.n, 'flipped responses')} a {outcome.noun}.",
    ]


def _votes(view: View) -> tuple[pd.DataFrame, str | None]:
    """Items × people, as 1, 0 or NaN. Schemes are never mixed: the most used one counts, and a note says so."""
    tally = pd.DataFrame(view.tally(Purpose.CONFIRMATION))
    if tally.empty:
        return pd.DataFrame(), None
    used = tally.groupby(["scheme", "version"], as_index=False)[["blind"]].sum().sort_values("blind", kind="stable")
    scheme, version = str(used["scheme"].iloc[-1]), int(used["version"].iloc[-1])
    frame = view.labels(scheme, version, Purpose.CONFIRMATION)
    votes = frame.astype({"success": "float64"}).pivot(index="item", columns="rater", values="success")
    # The columns' order decides the seeded draws, so it is that in which people joined, and not that of their names.
    votes = votes[[person.name for person in view.raters(Kind.PERSON) if person.name in votes]].dropna(how="all")
    return votes, f"only the labels in the scheme {scheme}@{version} count" if len(used) > 1 else None


def _estimates(votes: pd.DataFrame, clusters: intervals.Ints | None) -> Iterator[Estimate]:
    if votes.empty:
        yield from [Estimate(None)] * len(METRICS)
        return
    yield intervals.proportion((votes.min(axis=1) == 1).to_numpy(), clusters)
    yield intervals.proportion((votes.max(axis=1) == 1).to_numpy(), clusters)
    ratings = votes.fillna(coefficients.MISSING).to_numpy(np.int64)
    if len(votes.columns) == RATERS:
        pair = coefficients.pairwise(ratings, 2, clusters=clusters)[0, 1]
        yield from (pair["agreement"], pair["kappa"])
    else:
        team = coefficients.overall(ratings, 2, clusters=clusters)
        yield team["agreement"]
        yield noted(team["fleiss_kappa"], f"Fleiss' kappa, since {len(votes.columns)} people shared the work")
