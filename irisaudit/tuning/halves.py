"""The study's two halves: `dev` to tune a judge on, and `test` to score it on."""

import pandas as pd

from irisaudit.core.advice import Command
from irisaudit.core.errors import IrisauditError
from irisaudit.core.selection import Condition
from irisaudit.core.wording import some
from irisaudit.store import derived
from irisaudit.store.derived import DEV, SPLIT, TEST
from irisaudit.view import View, basis


def half(view: View, name: str) -> View:
    """The selected items of one half, which must hold labels. Any filter on the split gives way."""
    if missing := {DEV, TEST} - set(known := view.choices(SPLIT)):
        if SPLIT in view.derived_fields:
            raise IrisauditError(
                "The study has too few behaviours for a half to tune on and one to test on. Import more."
            )
        raise IrisauditError(
            f"The study's own column {SPLIT} has the values {some(known)}, and needs {DEV} and {TEST}. "
            f"Rename one, as in: {Command.RENAME(SPLIT, known[0], min(missing))}"
        )
    others = (condition for condition in view.selection.where if condition.field != SPLIT or condition.of_outcome)
    part = view.changed(where=(*others, Condition(SPLIT, name)), by=())
    if basis.of(part).frame.empty:
        raise IrisauditError(f"No item of the half {name} has a label that counts. Label more responses first.")
    return part


def overlap(view: View) -> "pd.Series[int]":
    """By item, the behaviour of those whose request is in both halves, as a user's own split or a merge can cause."""
    whole = view.changed(where=())
    halves = whole.values(SPLIT)
    halves, clusters = halves[halves.isin([DEV, TEST])], whole.items["cluster"]
    # One request can have two names, as when only one of two files has a column of behaviours.
    is_shared = [halves.groupby(key).transform("nunique") > 1 for key in (clusters, whole.read(derived.request_marks))]
    return clusters.loc[halves.index[is_shared[0] | is_shared[1]]]
