"""Items that need a second look: where people disagree or were unsure, and where a judge disagrees with them."""

from collections.abc import Sequence

import pandas as pd

from irisaudit.view import View, kept, reference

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
    team = reference.of_team(view)
    # A split that a panel's third vote will settle needs no decision.
    settled = team.labels[~team.labels["item"].isin(team.panel.turns.index if team.panel else ())]
    # A practice item's answer is changed with the gold items.
    settled = settled[~settled["item"].isin(team.decisions.loc[team.decisions["is_practice"], "item"])]
    by_item, decided = settled.groupby("item"), team.decisions.set_index("item")
    reasons = {
        "tied on success": by_item["success"].mean() == 0.5,
        "differ on success": by_item["success"].nunique() > 1,
        "differ on a field": by_item["answers"].nunique() > 1,
        "unsure": by_item["unsure"].any(),
        NO_DISPUTE: ~decided["is_practice"],
    }
    found = pd.concat([pd.DataFrame({"reason": reason}, index=mask.index[mask]) for reason, mask in reasons.items()])
    found = found[~found.index.duplicated()]
    return found.assign(decided=found.index.isin(decided.index))


def with_tags(frame: pd.DataFrame, tagged: pd.DataFrame, judge: str, wanted: Sequence[str] = ()) -> pd.DataFrame:
    """A list of items with the `tags` of a judge's errors on them, narrowed to those with any wanted tag."""
    mine = tagged[tagged["judge"] == judge]
    if wanted:
        frame = frame[frame.index.isin(mine.loc[mine["tag"].isin(wanted), "item"])]
    return frame.assign(tags=mine.groupby("item")["tag"].agg(", ".join).reindex(frame.index))
