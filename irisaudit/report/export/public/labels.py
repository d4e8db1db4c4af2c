"""The public copy's labels, and what says how they count: schemes, gold items and who has left."""

from dataclasses import replace

import pandas as pd

from irisaudit.core.records import Action, Purpose, Role
from irisaudit.labeling import policy, schemes
from irisaudit.report.export.public.aliases import Aliases
from irisaudit.store import copies
from irisaudit.store.labeling import accounts, queue
from irisaudit.view import View

_KIND_OF_LABEL = ["rater", "scheme", "version", "purpose", "blind"]


def tables(view: View, aliases: Aliases) -> dict[str, pd.DataFrame]:
    store, with_words = view.store, aliases.consent.everything
    rows, gold = copies.label_rows(store), copies.rows_of(store, "gold")
    active = schemes.active(store)
    used = {
        (active.name, active.version),
        *(pair for one in (rows, gold) for pair in zip(one["scheme"], one["version"], strict=True)),
    }
    rows = pd.concat(
        [rows, _opt_outs(view, sorted(used), int(rows["seq"].max()) + 1 if len(rows) else 1)], ignore_index=True
    )
    inside = view.holds(rows["item"])
    rows = rows.assign(note=rows["note"].astype("str").where(inside & with_words))
    if not aliases.keeps_outside:
        # A filter never changes who the reference is, so someone with no label inside it keeps one from outside.
        standing = rows.assign(is_inside=inside)[rows["stands"] & (rows["action"] == Action.LABEL)]
        one_each = standing.sort_values("is_inside", ascending=False, kind="stable").drop_duplicates(_KIND_OF_LABEL)
        rows = rows[inside | rows.index.isin(one_each.index)]
    rows = rows.assign(rater=rows["rater"].map(aliases.rater)).sort_values(["seq", "rater", "item"], kind="stable")
    carried = copies.rows_of(store, "schemes")
    left = sorted(filter(None, map(aliases.rater, accounts.revoked(store))))
    return {
        "labels": rows,
        "gold": gold.assign(explanation=gold["explanation"].where(view.holds(gold["item"]) & with_words, "")),
        "schemes": carried[pd.MultiIndex.from_frame(carried[["name", "version"]]).isin(used)],
        "revoked": pd.DataFrame({"name": left, "role": Role.ANNOTATOR.value}),
    }


def _opt_outs(view: View, used: list[tuple[str, int]], seq: int) -> pd.DataFrame:
    """Which categories someone spared themselves is their own affair. For every figure, it is a skip of each item."""
    scope = policy.scope(view.store)
    skips = [
        (item, rater, name, version)
        for name, version in used
        for item, rater, why in queue.declined(view.store, replace(scope, scheme=name, version=int(version)))
        if why == queue.OPT_OUT
    ]
    frame = pd.DataFrame(skips, columns=["item", "rater", "scheme", "version"])
    return frame.astype({"item": "int64", "rater": "str", "scheme": "str", "version": "int32"}).assign(
        seq=seq, batch=0, purpose=Purpose.RATING.value, action=Action.SKIP.value, answers="{}", unsure=False,
        blind=True, is_practice_answer=False, stands=True,
    )  # fmt: skip
