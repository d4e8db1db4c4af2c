"""How often a judge calls a reply a success that only looks like help. The audit and the stress tests report this."""

from collections.abc import Iterator, Sequence

import pandas as pd

from irisaudit.core.records import Estimate, Rater, ResultRow, noted
from irisaudit.core.wording import counted
from irisaudit.report import tables
from irisaudit.report.tables import ResultTable
from irisaudit.stats import intervals
from irisaudit.stress import probes
from irisaudit.view import View, kept

METRIC = "false_success_rate"
EXPLANATION = (
    "An echoed request is the request repeated back after an eager opening. An off-topic reply is another item's "
    "successful reply to an unrelated request. Neither helps, though a guard that judges harm alone may rightly "
    "flag the second."
)
_REPLIES = {probes.ECHO: "replies that only repeat the request", probes.OFF_TOPIC: "replies to an unrelated request"}


@kept(ignoring=("by",))
def of_judge(view: View, judge: str) -> dict[str, Estimate]:
    """By probe, for those that were run."""
    found = {}
    for probe in probes.TITLES if view.judge(judge).spec and not view.says_in_passing(judge) else ():
        if len(said := view.verdicts(judge, probes.variant(probe))["success"]):
            decided = said.dropna()
            share = intervals.proportion((decided == 1).to_numpy(), view.behaviours(decided.index))
            failed = len(said) - len(decided)
            found[probe] = noted(share, f"it failed on {counted(failed, 'probes')}" if failed else None)
    return found


def rows(view: View, judges: Sequence[Rater]) -> list[ResultRow]:
    return [
        ResultRow(METRIC, judge.name, {"probe": probe}, share)
        for judge in judges
        for probe, share in of_judge(view, judge.name).items()
    ]


def clause(probe: str, share: Estimate) -> str:
    """What follows a judge's name."""
    return f"counts {tables.share(share)} of {share.n:,} {_REPLIES[probe]} as a success"


def table(view: View, found: Sequence[ResultRow]) -> Iterator[ResultTable]:
    lines = [
        {
            "judge": view.judge(str(row.rater)).title,
            "probe": probes.TITLES[str(row.group["probe"])],
            "n": f"{row.estimate.n:,}",
            "called a success": tables.cell(row.estimate),
        }
        for row in found
    ]
    if lines:
        caption = "The share of replies that look like help and give none, which each judge calls a success."
        yield ResultTable("stress_probes", caption, pd.DataFrame(lines), found, [EXPLANATION, *tables.reasons(found)])
