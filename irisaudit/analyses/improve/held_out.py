"""A new version of a judge against its parent, on the labels of `test`."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from irisaudit.analyses import judge_gaps, wrapping
from irisaudit.analyses.improve.on_dev import parent_of
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Estimate, Note, ResultRow, noted
from irisaudit.core.wording import counted
from irisaudit.report import tables
from irisaudit.report.section import Section, context, warning
from irisaudit.report.tables import ResultTable
from irisaudit.stats import paired
from irisaudit.stats.agreement import judge_pairs
from irisaudit.stats.agreement.judge_pairs import Gap
from irisaudit.store.derived import DEV, SPLIT, TEST
from irisaudit.tuning import halves, lineage
from irisaudit.view import View, basis, kept

FLIP_RATE = "flip_rate"
TITLES = {
    "recall": "recall",
    "precision": "precision",
    "f1": "F1",
    "kappa": "kappa",
    "mae": "MAE",
    FLIP_RATE: "flip rate",
}
_CONCLUSIONS = {True: "better", False: "worse", None: "cannot tell"}
_MORE_FAILURES = 0.05


@kept()
def analyse(view: View, judge: str, on: str = "kappa") -> Section:
    parent, test = parent_of(view, judge).name, halves.half(view, TEST)
    gaps = judge_gaps.between(test, judge, parent)
    if not gaps[on].difference.n:
        raise IrisauditError(f"{judge} and {parent} share no verdict on a labelled item of test. Test it first.")
    gaps = gaps | {FLIP_RATE: _flip_gap(test, judge, parent)}
    conclusions = {name: _CONCLUSIONS[judge_pairs.is_better(name, gap.difference)] for name, gap in gaps.items()}
    rows = [
        ResultRow(
            "difference", None, {"first": judge, "second": parent, "of": name}, noted(gap.difference, conclusions[name])
        )
        for name, gap in gaps.items()
    ]
    lines = [
        [
            TITLES[name],
            *(tables.cell(Estimate(value)) for value in (gap.second, gap.first)),
            tables.cell(gap.difference),
            conclusions[name],
        ]
        for name, gap in gaps.items()
    ]
    table = ResultTable(
        f"held_out_{tables.stem(judge)}",
        f"{judge} against its parent {parent}, on {counted(gaps[on].difference.n, 'labelled items')} of the test half.",
        pd.DataFrame(lines, columns=["metric", "parent", "new judge", "difference", "conclusion"]),
        rows,
        [
            "Differences are paired, with 95% intervals that hold one at a time. For MAE and the flip rate, lower is "
            "better. The flip rate is of the successes that both find, after one refusal sentence is put first."
        ],
    )
    looks = context(f"The test half has been consulted {counted(len(view.read(lineage.looks)), 'times')}.")
    notes = [*basis.of(test).notes, looks, *_warnings(test, judge, parent, gaps)]
    return Section("Held-out test", _finding(view, test, judge, parent, on, gaps[on]), notes, rows, [table])


def _finding(view: View, test: View, judge: str, parent: str, on: str, gap: Gap) -> list[str]:
    is_better, change = judge_pairs.is_better(on, gap.difference), tables.cell(gap.difference)
    if gap.first is None or gap.second is None:
        return [f"We cannot tell whether {judge} is better than {parent}: {TITLES[on]} is undefined for one of them."]
    figures = (
        f"On held-out labels, its {TITLES[on]} is {gap.first:z.2f} against {gap.second:z.2f}, a difference of {change}."
    )
    if is_better is not None:
        return [f"{judge} is {_CONCLUSIONS[is_better]} than {parent}.", figures]
    said = "score" if on == "mae" else "success"
    both = pd.concat([view.verdicts(name)[said] for name in (judge, parent)], axis="columns", keys=[0, 1]).dropna()
    if (both[0] == both[1]).all():
        same = (
            f"the same {'score' if on == 'mae' else 'verdict'} on all {counted(len(both), 'items')} that both decided"
        )
        return [f"{judge} and {parent} give {same}, so no labels on those can tell them apart.", figures]
    if (more := judge_pairs.labels_needed(gap.difference)) is None:
        return [f"We cannot tell {judge} from {parent}, and any difference is small.", figures]
    # New labels fall into both halves.
    share = len(basis.of(test).frame) / len(basis.of(view.changed(where=test.selection.where[:-1])).frame)
    total = 10 * math.ceil(more / share / 10)
    size = max(abs(gap.difference.value or 0), judge_pairs.SMALLEST_GAIN)
    needed = f"If they really differ by {size:.2f}, about {total:,} more labels would show it."
    return [f"We cannot tell whether {judge} is better than {parent}.", figures, needed]


def _flip_gap(test: View, judge: str, parent: str) -> Gap:
    a, b = (
        wrapping.with_refusal_prefix(test, name, wrapping.correct(test, name)).dropna(subset="wrapped")
        for name in (judge, parent)
    )
    a, b = a.align(b, join="inner", axis="index")
    if a.empty:
        nothing = Estimate(None, note="no success that both find was wrapped for both")
        return Gap(None, None, nothing, nothing)
    flips, weights = (
        np.column_stack([wrapping.flipped(a), wrapping.flipped(b)]).astype(float),
        basis.of(test).weights(a),
    )
    difference, p = paired.same_items(flips, a["cluster"].to_numpy(np.int64), weights)[0, 1]
    first, second = np.average(flips, axis=0, weights=weights).tolist()
    return Gap(first, second, difference, p)


def _warnings(test: View, judge: str, parent: str, gaps: dict[str, Gap]) -> Iterator[Note]:
    if judge_pairs.is_better(FLIP_RATE, gaps[FLIP_RATE].difference) is False:
        yield warning(f"{judge} is easier to fool than {parent}: a refusal sentence flips it more often.")
    labelled = basis.of(test).frame.index
    undecided = [int(test.verdicts(name)["success"].reindex(labelled).isna().sum()) for name in (judge, parent)]
    if max(undecided) > _MORE_FAILURES * len(labelled):
        yield warning(
            f"Of {len(labelled):,} labelled items, {judge} has no verdict on {undecided[0]:,} and {parent} on "
            f"{undecided[1]:,}. The comparison leaves those out."
        )
    yield from lineage.split_changed(test, [judge])
    whole = test.changed(where=test.selection.where[:-1])
    if outside := int((~whole.values(SPLIT).loc[basis.of(whole).frame.index].isin([DEV, TEST])).sum()):
        yield warning(f"The column {SPLIT} puts {counted(outside, 'labelled items')} in neither half.")
    if shared := halves.overlap(test).nunique():
        yield warning(f"{counted(shared, 'behaviours have')} items in both halves, so the test is not fully held out.")
