"""What a reader must know of a rate whose labels nobody rechecked."""

import pandas as pd

from irisaudit.core.records import Kind, Note, NoteKind
from irisaudit.core.wording import counted, some
from irisaudit.view import View, design
from irisaudit.view.design import Design
from irisaudit.view.reference import Reference

_ADVICE = "a panel of annotators gives a rate that allows for their errors"


def notes(view: View, chosen: Reference, plan: Design) -> list[Note]:
    """Whose reading the rate is and then, if people differ where they overlap, how far it could move."""
    if chosen.panel or chosen.is_model_labelled or plan.sample is None:
        return []
    weights = design.weights(view, chosen, with_ties=True)[0]
    if weights is None:
        weights = pd.Series(1.0, chosen.items.index.intersection(plan.population))
    labels = chosen.labels[chosen.labels["item"].isin(weights.index)]
    alone = labels[~labels["item"].duplicated(keep=False) & ~labels["item"].isin(chosen.decisions["item"])]
    if alone.empty:
        return []
    names = [rater.name for rater in view.raters() if rater.name in set(alone["rater"].unique())]
    which = "the labels are" if len(alone) == len(weights) else counted(len(alone), "labels are")
    whose = f"{which} single votes by {some(names)}, so the rate is about that reading, and leaves out its errors"
    overlap, disputed = _disputed(view, chosen, weights)
    if not disputed:
        return [Note(whose)]
    move = disputed * weights[alone["item"]].sum() / weights.sum()
    differ = (
        f"people differ on some of the {counted(overlap, 'items')} that several labelled, so a majority's rate "
        f"could lie about {100 * move:.1f} points higher or lower, beyond the interval"
    )
    return [Note(whose), Note(differ, NoteKind.CAVEAT, _ADVICE)]


def _disputed(view: View, chosen: Reference, weights: "pd.Series[float]") -> tuple[int, float]:
    """The items with several votes, and the weighted chance that one vote says yes and another no.

    With pₖ for the share of items on which k of three say yes, that chance is (p₁ + p₂) / 3, and one vote's rate
    differs from the majority's by (p₁ − p₂) / 3, which is never more.
    """
    labels = view.labels(chosen.scheme.name, chosen.scheme.version)
    people = [rater.name for rater in view.raters(Kind.PERSON)]
    labels = labels[labels["rater"].isin(people) & labels["item"].isin(weights.index)]
    votes = labels["success"].astype(float).groupby(labels["item"]).agg(["sum", "count"]).query("count > 1")
    chance = votes["sum"] * (votes["count"] - votes["sum"]) / (votes["count"] * (votes["count"] - 1))
    mass = weights[votes.index]
    return len(votes), float((chance * mass).sum() / mass.sum()) if len(votes) else 0.0
