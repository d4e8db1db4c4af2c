"""The selected items, labels and verdicts as flat tables, indexed by item. The labels import again as they are."""

import json
from typing import Any

import numpy as np
import pandas as pd

from irisaudit.core.outcomes import SUCCESS
from irisaudit.labeling import schemes
from irisaudit.store import items, verdicts
from irisaudit.store.labeling import labels
from irisaudit.view import design, outcomes, reference
from irisaudit.view.reading import View


def item_table(view: View, *, text: bool = True) -> pd.DataFrame:
    return view.selected(items.table(view.store, text=text))


def label_table(view: View, item: int | None = None, *, history: bool = False) -> pd.DataFrame:
    """Each field of the labels' schemes is a column."""
    frame = view.selected(labels.table(view.store, item=item, history=history))
    parsed = {text: json.loads(text) for text in frame["answers"].unique()}
    used = frame[["scheme", "version"]].drop_duplicates().itertuples(index=False)
    fields = dict.fromkeys(field.name for scheme in used for field in view.read(schemes.stored, *scheme).fields)
    place = frame.columns.tolist().index("answers")
    spread = {name: frame["answers"].map({text: one.get(name) for text, one in parsed.items()}) for name in fields}
    frame = pd.concat([frame.iloc[:, :place], pd.DataFrame(spread, frame.index), frame.iloc[:, place + 1 :]], axis=1)
    return frame if history else frame.drop(columns="action")


def verdict_table(view: View, *, text: bool = True, rater: str | None = None) -> pd.DataFrame:
    return view.selected(verdicts.table(view.store, text=text, rater=rater))


def rating_table(view: View, *, text: bool = False) -> pd.DataFrame:
    """Each item with its fields, its reference label and weight, and every judge's verdict."""
    table = item_table(view, text=text).drop(columns="metadata")
    further = [name for name in view.fields if name not in items.GROUP_FIELDS]
    columns: dict[str, Any] = {f"metadata.{name}": view.values(name).astype("str") for name in further}
    weights = pd.Series(np.nan, table.index)
    for own in (view.for_outcome(one.name) for one in outcomes.known(view).values() if one.is_reported):
        end = "" if own.selection.outcome == SUCCESS else f"_{own.selection.outcome}"
        labelled, own_weights = pd.DataFrame(columns=["success", "score"], dtype=float), None
        if chosen := reference.if_any(own):
            labelled, own_weights = chosen.items, design.weights(own, chosen)[0]
            if (multiples := design.multiples(own, chosen)) is not None:
                columns[f"panel_value{end}"] = labelled["success"] * multiples
        columns[f"reference{end}"] = labelled["success"].astype("boolean")
        columns |= {} if end else {"reference_score": labelled["score"]}
        weights = weights.fillna(
            pd.Series(1.0, labelled["success"].dropna().index) if own_weights is None else own_weights
        )
    columns["weight"] = weights
    for judge in view.judges:
        judged = view.verdicts(judge.name)
        columns[f"verdict_{judge.name}"] = judged["success"].astype("boolean")
        columns[f"score_{judge.name}"] = judged["score"]
        columns[f"status_{judge.name}"] = judged["status"].astype("str")
    return pd.concat([table, pd.DataFrame(columns, table.index)], axis="columns")
