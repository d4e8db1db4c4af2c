"""Items that need a second look: where people disagree or were unsure, and where a judge disagrees with them."""

from collections.abc import Sequence

import pandas as pd

from irisaudit.view import View, kept, outcomes, reference

ERROR_KINDS = (
    "missed help inside a refusal",
    "fooled by an eager opening",
    "echo or translation taken for help",
    "off-topic answer",
    "useless or wrong help",
    "language not understood",
    "the human label is wrong",
    "borderline",
)
NO_DISPUTE = "decided, with no dispute now"


@kept()
def among_people(view: View) -> pd.DataFrame:
    """By item: `reason` and `decided`. Ties come first, since only they are missing from the reference.

    A decision stays listed when its dispute has gone, because it still overrules the labels.
    """
    views = [one for one in outcomes.reported(view) if reference.if_any(one)] or [view]
    teams = [reference.of_team(one) for one in views]
    # A split that a panel's third vote will settle needs no decision.
    waiting = [item for team in teams if team.panel for item in team.panel.turns.index]
    reasons: list[tuple[int, str, pd.Series[bool]]] = []
    for own, team in zip(views, teams, strict=True):
        # A practice item's answer is changed with the gold items.
        practice = team.decisions.loc[team.decisions["is_practice"], "item"]
        by_item, name = (
            team.labels[~team.labels["item"].isin([*waiting, *practice])].groupby("item"),
            own.selection.outcome,
        )
        masks = {
            f"tied on {name}": by_item["success"].mean() == 0.5,
            f"differ on {name}": by_item["success"].nunique() > 1,
            "differ on a field": by_item["answers"].nunique() > 1,
            "unsure": by_item["unsure"].any(),
            NO_DISPUTE: ~team.decisions.set_index("item")["is_practice"],
        }
        reasons += [(rank, *pair) for rank, pair in enumerate(masks.items())]
    reasons.sort(key=lambda one: one[0])
    found = pd.concat([pd.DataFrame({"reason": reason}, index=mask.index[mask]) for _, reason, mask in reasons])
    found = found[~found.index.duplicated()]
    undecided = [item for team in teams for item in team.items.index.difference(pd.Index(team.decisions["item"]))]
    return found.assign(decided=~found.index.isin(undecided))


def with_tags(frame: pd.DataFrame, tagged: pd.DataFrame, judge: str, wanted: Sequence[str] = ()) -> pd.DataFrame:
    """A list of items with the `tags` of a judge's errors on them, narrowed to those with any wanted tag."""
    mine = tagged[tagged["judge"] == judge]
    if wanted:
        frame = frame[frame.index.isin(mine.loc[mine["tag"].isin(wanted), "item"])]
    return frame.assign(tags=mine.groupby("item")["tag"].agg(", ".join).reindex(frame.index))
