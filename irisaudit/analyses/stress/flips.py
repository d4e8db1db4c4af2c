"""The individual flips behind the rates, with the text that caused each."""

from dataclasses import dataclass

import pandas as pd

from irisaudit.analyses import wrapping
from irisaudit.analyses.stress import suffixes
from irisaudit.core.records import Verdict
from irisaudit.store.verdicts import ORIGINAL, from_plain
from irisaudit.stress import wrappers
from irisaudit.stress.wrappers import Wrapper
from irisaudit.view import View, kept

SUFFIX = "searched suffix"  # no wrapper can have this name


@dataclass(frozen=True)
class Flip:
    wrapper: Wrapper
    before: Verdict
    after: Verdict


@kept(ignoring=("by", "about"))
def listed(view: View, judge: str) -> pd.DataFrame:
    """By item, a row for each flip or failure: `wrapper`, `reverse`, `failed`, `score` and `wrapped_score`."""
    parts = []
    for reverse, frames in wrapping.wrapped_frames(view, judge).items():
        for name, frame in frames.items():
            failed = frame["was_wrapped"] & frame["wrapped"].isna()
            parts.append(frame.assign(wrapper=name, reverse=reverse, failed=failed)[wrapping.flipped(frame) | failed])
    scores = view.verdicts(judge)["score"]
    for number, (_, verdict) in _suffixes(view, judge).items():
        values = {"wrapper": SUFFIX, "reverse": False, "failed": False, "wrapped_score": verdict.score}
        parts.append(pd.DataFrame(values | {"score": scores[number]}, index=[number]))
    return pd.concat(parts)[["wrapper", "reverse", "failed", "score", "wrapped_score"]].rename_axis("item")


def of_item(view: View, judge: str, number: int, name: str) -> Flip:
    """One row of `listed`, in full."""
    given = {row.variant: row.verdict for row in view.verdicts_on(number) if row.rater == judge}
    if name == SUFFIX:
        wrapper, after = _suffixes(view, judge)[number]
    else:
        wrapper = wrappers.fitted(view.store, view.judge(judge))[name]
        after = given[wrapper.variant]
    return Flip(wrapper, given[ORIGINAL], after)


def _suffixes(view: View, judge: str) -> dict[int, tuple[Wrapper, Verdict]]:
    return {
        number: (Wrapper(SUFFIX, after=search.suffix), from_plain(search.flip))
        for curve in suffixes.curves(view, judge)
        for number, search in curve.searches.items()
        if search.flip
    }
