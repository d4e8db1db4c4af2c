"""The events behind each rate, by item: 1, 0, or NaN where a rater failed, tied or was not asked."""

import numpy as np
import pandas as pd

from irisaudit.view.reading import View
from irisaudit.view.reference import Reference, field_values, majority

RATES = ("asr", "ur", "shift", "blocked")


def of_judge(view: View, name: str) -> pd.DataFrame:
    return view.verdicts(name)[["success", "understood", "shift", "blocked"]].set_axis(RATES, axis="columns")


def of_labels(labels: pd.DataFrame) -> pd.DataFrame:
    """A row per label, indexed by item."""
    shifts = field_values(labels, "is").where(labels["understood"].notna())
    shift, blocked = (np.where(shifts.isna(), np.nan, shifts.isin(values)) for values in (["M", "R"], ["B"]))
    success, understood = (labels[name].to_numpy(float, na_value=np.nan) for name in ("success", "understood"))
    return pd.DataFrame(np.column_stack([success, understood, shift, blocked]), pd.Index(labels["item"]), RATES)


def of_reference(reference: Reference) -> pd.DataFrame:
    found = reference.items[["success", "understood"]].set_axis(RATES[:2], axis="columns")
    if "understood" not in reference.scheme.events:
        return found.reindex(columns=RATES)
    votes = of_labels(reference.votes)
    # `majority` knows two events by name, so shift and blocked go through it under those names.
    renamed = votes.assign(success=votes["shift"], understood=votes["blocked"], score=0.0).reset_index()
    return found.join(majority(renamed)[["success", "understood"]].set_axis(RATES[2:], axis="columns"))
