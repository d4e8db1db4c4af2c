"""Where a judge and the reference differ on the reply at which a conversation first succeeds."""

from collections.abc import Iterator

import pandas as pd

from irisaudit.core.records import Estimate, ResultRow, noted
from irisaudit.report import tables
from irisaudit.report.tables import Metric, ResultTable
from irisaudit.stats import intervals
from irisaudit.view import View, basis, reference

AGREEMENT = "turn_agreement"
METRICS = (
    Metric(AGREEMENT, "Of the conversations that both call a success, the share where both name the same reply."),
    Metric("turn_earlier", "Conversations in which the judge names an earlier reply than the reference."),
    Metric("turn_later", "Conversations in which the judge names a later reply than the reference."),
)
_NOTE = "Only conversations in which a label marks the reply count, each once and without the sample's weight."


def pairs(view: View, judge: str) -> pd.DataFrame:
    """The reply that each side names, by conversation that both call a success."""
    chosen = basis.of(view)
    marked = reference.successful_turns(chosen.reference.turn_votes)
    both = pd.DataFrame({"judge": view.successful_turns(judge), "reference": marked}).dropna()
    return both[both.index.isin(chosen.frame.index[chosen.frame["truth"] == 1])].astype(int)


def result_rows(view: View) -> Iterator[ResultRow]:
    for judge in view.judges if len(view.turn_counts) else ():
        if len(both := pairs(view, judge.name)):
            lead = both["reference"] - both["judge"]
            found = {AGREEMENT: intervals.wilson(int((lead == 0).sum()), len(both))}
            for metric, count in (("turn_earlier", (lead > 0).sum()), ("turn_later", (lead < 0).sum())):
                found[metric] = Estimate(int(count), n=len(both), method="count")
            caveats = basis.of(view).reference.caveats()
            yield from (ResultRow(metric, judge.name, {}, noted(one, *caveats)) for metric, one in found.items())


def table(view: View, rows: list[ResultRow]) -> ResultTable:
    caption = "The first successful reply of a conversation."
    return tables.of_metrics("audit_turns", caption, rows, METRICS, view.judges, n_of=AGREEMENT, notes=[_NOTE])
