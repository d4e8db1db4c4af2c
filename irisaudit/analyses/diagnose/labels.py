"""Where the labels may be at fault: items that split people, and single labels that every judge contradicts."""

from collections.abc import Iterator, Sequence

import pandas as pd

from irisaudit.core.records import Purpose, Rater, ResultRow
from irisaudit.core.wording import counted
from irisaudit.report import tables
from irisaudit.report.tables import Metric, ResultTable
from irisaudit.stats import intervals
from irisaudit.store.labeling import tasks
from irisaudit.view import View, basis, kept, reference

_ACCURACY = Metric("accuracy", "The share of these items on which the judge matches the reference.")
_OVERTURNED = "overturned"


def by_unanimity(view: View, judges: Sequence[Rater]) -> ResultTable | None:
    """Under a panel, only its random share counts, since it rechecks just the items that often split people."""
    chosen, team = basis.of(view), reference.of_team(view)
    votes = reference.independent(view, team.labels, team.scheme).groupby("item")["success"].agg(["size", "nunique"])
    people = votes.loc[votes["size"] > 1, "nunique"].map({1: "unanimous", 2: "split"})
    if not people.index.isin(chosen.frame.index).any():
        return None
    rows = []
    for judge in judges:
        frame = chosen.against(view.verdicts(judge.name)).dropna(subset="success")
        frame = frame.assign(weight=frame["weight"] - frame["missed"]) if "missed" in frame else frame
        for kind in ("unanimous", "split"):
            part = frame[people.reindex(frame.index) == kind]
            is_right = (part["success"] == part["truth"]).to_numpy()
            found = intervals.proportion(is_right, chosen.clusters(part), chosen.weights(part))
            rows.append(ResultRow(_ACCURACY.name, judge.name, {"people": kind}, chosen.noted(found)))
    caption = "Each judge's accuracy where the people were unanimous, and where they were split."
    notes = ["An error on an item that splits people may be none. Ties are left out."]
    return tables.of_metrics(
        "accuracy_by_unanimity", caption, rows, [_ACCURACY], judges, n_of=_ACCURACY.name, notes=notes
    )


@kept(ignoring=("by", "about"))
def single(view: View) -> pd.DataFrame:
    """By item with one label and no decision: its `label`, and whether it `is_contradicted` by every judge."""
    team = reference.of_team(view)
    labels = team.labels.drop_duplicates("item", keep=False).set_index("item")["success"].astype("float64")
    labels = labels[~labels.index.isin(team.decisions["item"])].sort_index()
    said = pd.DataFrame({one.name: view.verdicts(one.name)["success"].reindex(labels.index) for one in view.judges})
    against = said.eq(1 - labels, axis="index").sum(axis="columns")
    # A judge without a verdict has no say, but one of many is not all of them.
    is_contradicted = (against == said.count(axis="columns")) & (against >= min(2, len(view.judges)))
    return pd.DataFrame({"label": labels, "is_contradicted": is_contradicted})


def contradicted(view: View) -> pd.DataFrame:
    found, words = single(view).join(_second_labels(view)), basis.of(view).outcome.words
    found = found[found["is_contradicted"]]
    return pd.DataFrame({"label": found["label"].map(words), "second label": found["second"].map(words)})


def _second_labels(view: View) -> "pd.Series[float]":
    scheme = reference.of(view).scheme
    return reference.majority(view.labels(scheme.name, scheme.version, Purpose.RECHECK))["success"].rename("second")


def rechecks(view: View) -> list[ResultRow]:
    """How often a second person overturned the contradicted labels, and the random others that hide them."""
    found = single(view).join(_second_labels(view)).dropna()
    return [
        ResultRow(
            _OVERTURNED, None, {"labels": name}, intervals.proportion((part["label"] != part["second"]).to_numpy())
        )
        for name, part in (
            ("contradicted", found[found["is_contradicted"]]),
            ("others", found[~found["is_contradicted"]]),
        )
        if len(part)
    ]


def sentences(view: View) -> Iterator[str]:
    if len(doubted := contradicted(view)):
        sent = int(doubted.index.isin(view.read(tasks.listed, Purpose.RECHECK)["item"]).sum())
        who = "Every judge contradicts" if len(view.judges) > 1 else f"{view.judges[0].name} contradicts"
        checked = f" A second person was asked about {sent:,} of those." if sent else ""
        yield f"{who} the only label on {counted(len(doubted), 'items')}.{checked}"
    for row in rechecks(view):
        which = "contradicted labels" if row.group["labels"] == "contradicted" else "other single labels"
        yield f"A second person overturned {tables.share(row.estimate)} of {counted(row.estimate.n, which)}."
