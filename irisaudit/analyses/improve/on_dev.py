"""What may be read while a judge is tuned: its errors on `dev`, and what a new version changed there."""

import difflib
from collections import Counter

import pandas as pd

from irisaudit.analyses.diagnose import spots
from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Rater
from irisaudit.core.wording import counted
from irisaudit.report.section import Section, context
from irisaudit.report.tables import ResultTable
from irisaudit.store.derived import DEV
from irisaudit.tuning import cases, halves, lineage
from irisaudit.view import View, basis, kept

MOST_LINES, LONGEST_CELL = 20, 60
NOT_EVIDENCE = (
    "These are the items that it was tuned on, so only its test on held-out labels can show that it is better."
)


@kept()
def _errors(view: View, judge: str) -> pd.DataFrame:
    """By item, the most confident error first. A failure counts as one."""
    dev = halves.half(view, DEV)
    frame = basis.of(dev).against(dev.verdicts(view.judge(judge).name))
    if frame.empty:
        raise IrisauditError(f"{judge} has judged no labelled item of dev. Run it first.")
    wrong = frame[frame["success"] != frame["truth"]]
    wrong = wrong.loc[(wrong["score"] - wrong["truth"]).abs().sort_values(ascending=False, kind="stable").index]
    said = {
        "verdict": wrong["success"].map(basis.of(dev).outcome.words).fillna("failed"),
        "reference": wrong["truth"].map(basis.of(dev).outcome.words),
    }
    return pd.DataFrame(said | {"score": wrong["score"].round(2)}).join(cases.remarks(dev, judge))


def with_text(view: View, judge: str, frame: pd.DataFrame) -> pd.DataFrame:
    """The items' ids and whole text before the frame's columns, and the judge's reply after them."""
    texts, replies = view.texts(frame.index), view.replies(judge, frame.index)
    own = {name: [getattr(texts[number], name) for number in frame.index] for name in ("id", "request", "response")}
    return pd.DataFrame(own, frame.index).join(frame).assign(reasoning=replies)


def of_errors(view: View, judge: str) -> Section:
    found = _errors(view, judge)
    finding = f"{judge} gets {counted(len(found), 'labelled items')} of dev wrong."
    listing = _listing("dev_errors", with_text(view, judge, found.head(MOST_LINES)), len(found))
    weak = [spot.sentence for spot in spots.worst_first(spots.of_judge(halves.half(view, DEV), judge))]
    return Section("Errors", [finding, *weak], parts=listing, items=found)


def _listing(name: str, first: pd.DataFrame, count: int) -> list[ResultTable]:
    def short(cell: object) -> str:
        return text if len(text := str(cell)) <= LONGEST_CELL else f"{text[: LONGEST_CELL - 1]}…"

    shown = first.replace("", None).dropna(axis="columns", how="all").astype(object).fillna("").map(short)
    caption = f"The first {len(first)} of them." if count > len(first) else "The items."
    return [ResultTable(name, caption, shown)] if count else []


def parent_of(view: View, judge: str) -> Rater:
    version = view.read(lineage.versions).get(view.judge(judge).name)
    if version is None or version.parent is None:
        raise IrisauditError(
            f"{judge} is no new version of a judge in the study. Make one with {Option.NAME}, or compare any two "
            f"judges with {Command.COMPARE('judge', 'A', 'B', Option.ON('kappa'), Option.WHERE('split=test'))}."
        )
    return view.judge(version.parent)


@kept()
def _changes(view: View, judge: str) -> pd.DataFrame:
    """By item, where the judge and its parent differ: whether that is `fixed` or `broken`, or which one failed."""
    dev = halves.half(view, DEV)
    now, before = (basis.of(dev).against(dev.verdicts(name)) for name in (judge, parent_of(view, judge).name))
    now, before = now.align(before, join="inner", axis="index")
    is_right, was_right = (frame["success"] == frame["truth"] for frame in (now, before))
    failed, had_failed = now["success"].isna(), before["success"].isna()
    change = is_right.map({True: "fixed", False: "broken"}).mask(failed, "failed").mask(had_failed, "parent failed")
    found = pd.DataFrame({"change": change, "reference": now["truth"].map(basis.of(dev).outcome.words)})
    return found[(is_right != was_right) | (failed != had_failed)].sort_values("change", kind="stable")


def _prompt_diff(view: View, judge: str) -> str:
    parent = parent_of(view, judge)
    old, new = ((one.spec or {}).get("templates", {}) for one in (parent, view.judge(judge)))
    lines: list[str] = []
    for slot, text in new.items():
        before, after = old.get(slot, "").splitlines(), text.splitlines()
        lines += difflib.unified_diff(before, after, f"{parent.name}: {slot}", f"{judge}: {slot}", lineterm="")
    return "\n".join(lines)


def of_changes(view: View, judge: str) -> Section:
    found, parent = _changes(view, judge), parent_of(view, judge).name
    counts = Counter(found["change"])
    broken = counted(counts["broken"], "right verdicts")
    finding = f"On dev, {judge} fixed {counts['fixed']:,} of the errors of {parent}, and broke {broken}."
    for name, count in ((judge, counts["failed"]), (parent, counts["parent failed"])):
        finding += f" Only {name} failed on {counted(count, 'items')}, which count as neither." if count else ""
    listing = _listing("dev_changes", with_text(view, judge, found.head(MOST_LINES)), len(found))
    return Section(
        "Changes", [finding], [context(NOT_EVIDENCE)], parts=listing, items=found, difference=_prompt_diff(view, judge)
    )
