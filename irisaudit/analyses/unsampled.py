"""What a result says of a group that the sample does not reach yet, such as a new checkpoint."""

import numpy as np
import pandas as pd

from irisaudit.core.advice import Command, Option
from irisaudit.core.records import Note, NoteKind
from irisaudit.core.wording import counted
from irisaudit.sampling.draws import JUDGE_ERROR
from irisaudit.stats.rates import planning, sampling
from irisaudit.stats.rates.strata import forecast_chances
from irisaudit.view import View, design

MARGIN = 0.05
_SIZES = (30, 50, 75, 100, 150, 200, 300, 400)  # the last gives that margin at any rate


def note(view: View, items: pd.Index, population: pd.Index) -> Note | None:
    """None unless the items have recorded responses, and none of them is in the population."""
    items, plan = items[view.items["recorded"].loc[items].to_numpy(bool)], design.planned(view)
    if plan is None or items.empty or items.isin(population).any():
        return None
    if items.isin(plan.members.index).any():
        return Note("their part of the sample is not labelled yet", NoteKind.TO_DO, "go on labelling")
    scores = (
        np.array([view.verdicts(judge.name)["score"].reindex(items) for judge in view.judges]).reshape(-1, len(items)).T
    )

    def is_enough(n: int) -> bool:
        layout = sampling.lay_out(scores, n)
        return planning.expected_width(layout, forecast_chances(layout.score, JUDGE_ERROR)).width <= 2 * MARGIN

    needed = next((n for n in _SIZES if n < len(items) and is_enough(n)), min(len(items), _SIZES[-1]))
    top_up = Command.SAMPLE(Option.SIZE(plan.sample.n + needed))
    return Note(
        f"{counted(len(items), 'responses are')} outside the sample, and other groups' labels do not speak for them",
        NoteKind.TO_DO,
        f"about {counted(needed, 'labels')} of their own give ± {100 * MARGIN:.0f} points, so top up with {top_up}, "
        "filtered to them",
    )
