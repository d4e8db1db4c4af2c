"""The game's bias for the first or the second candidate."""

from collections.abc import Iterator

from irisaudit.core.records import Note, ResultRow
from irisaudit.report.section import warning
from irisaudit.stats import intervals
from irisaudit.view import View

METRIC = "picks_a"
STRONG = 0.15  # a lean from one half beyond which the rounds say little about the candidates


def result_rows(view: View) -> Iterator[ResultRow]:
    """The order is random, so a picker without a bias takes A half of the time, however good it is."""
    for judge in view.judges:
        if (judge.spec or {}).get("method") == "game":
            first, second = view.picks(judge.name).sum()
            if first + second:
                yield ResultRow(METRIC, judge.name, {}, intervals.wilson(int(first), int(first + second)))


def remark(row: ResultRow) -> str:
    share = row.estimate
    return (
        f"{row.rater} picked the first candidate in {share.value:.0%} [{share.low:.0%}, {share.high:.0%}] of "
        f"{share.n:,} rounds. A picker without a bias does so in half."
    )


def warnings(rows: list[ResultRow]) -> Iterator[Note]:
    for row in rows:
        if (row.estimate.low or 0) > 0.5 + STRONG or (row.estimate.high or 1) < 0.5 - STRONG:
            yield warning(f"{row.rater} picks by position more than by meaning.", "Give its role pick a better model.")
