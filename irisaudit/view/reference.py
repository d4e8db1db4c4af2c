"""The reference that judges are measured against: one rater's labels, or the majority's."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.records import Kind, Purpose, Rater
from irisaudit.core.selection import MAJORITY
from irisaudit.core.wording import counted
from irisaudit.labeling import schemes
from irisaudit.labeling.scheme import Scheme
from irisaudit.sampling import panels
from irisaudit.sampling.panels import Standing
from irisaudit.store import raters
from irisaudit.store.labeling import tasks
from irisaudit.view.reading import GROUPING, LABEL_CHOICE, View, kept

UNRESOLVED = "unresolved"
RANDOM_SHARE = "of the panel's items, only the random share that got every vote counts"
NOT_RECHECKED = "the panel rechecks only successes, so many items have one vote for this"
WITH_UNBLIND = "labels made with a verdict in view are included"


@dataclass(frozen=True)
class Reference:
    name: str
    scheme: Scheme
    raters: tuple[Rater, ...]
    labels: pd.DataFrame  # each rater's own: item, rater, success, understood, score, answers, unsure
    decisions: pd.DataFrame  # the adjudicated ones, with the same columns
    items: pd.DataFrame  # by item: `success` (1, 0, or NaN for a tie) and `score`
    covered: pd.Index  # those items, and the ones whose labels answer only other outcomes
    with_unblind: bool = False
    unfiltered: "Reference | None" = None  # a sample's weights depend on the labels outside a filter too
    panel: Standing | None = None  # if the sample has one, and this is its majority
    is_rechecked: bool = True  # a panel asks again only for the outcomes that the study reports

    @property
    def ties(self) -> int:
        """A panel's split that waits for its third vote is no tie."""
        tied = self.items.index[self.items["success"].isna()]
        return len(tied.difference(self.panel.turns.index) if self.panel else tied)

    @property
    def adjudicated(self) -> int:
        """A practice item's answer is stored as a decision, but it settled no dispute."""
        return int((~self.decisions["is_practice"]).sum())

    @property
    def resolved(self) -> pd.DataFrame:
        return self.items[self.items["success"].notna()]

    @property
    def is_model_labelled(self) -> bool:
        return self.raters[0].kind is Kind.MODEL

    @property
    def title(self) -> str:
        decided = f", with {self.adjudicated:,} adjudicated" if self.adjudicated else ""
        return _title(self.raters, self.panel) + decided

    def caveats(self, *, ties_left_out: bool = True) -> list[str]:
        """What every number computed against this reference must carry. In a rate, a tie widens the interval."""
        ties = self.ties if ties_left_out else 0
        return [
            *(["the reference is model-labelled"] if self.is_model_labelled else []),
            *([counted(ties, "tied items are unresolved and left out")] if ties else []),
            *([WITH_UNBLIND] if self.with_unblind else []),
            *([] if self.is_rechecked else [NOT_RECHECKED]),
        ]

    @property
    def votes(self) -> pd.DataFrame:
        return _votes(self.labels, self.decisions)

    @property
    def turn_votes(self) -> pd.DataFrame:
        """A decision for success that marks no reply leaves the raters' marks standing."""
        silent = self.decisions[self.decisions["success"].astype(bool) & self.decisions["successful_turn"].isna()]
        return pd.concat([self.votes, self.labels[self.labels["item"].isin(silent["item"])]])

    def answers(self, field: str) -> "pd.Series[str]":
        """Each item's decided or most frequent answer for a field, or `unresolved` for a tie."""
        votes = self.votes
        counts = votes.assign(value=field_values(votes, field)).groupby(["item", "value"]).size().reset_index(name="n")
        top = counts[counts["n"] == counts.groupby("item")["n"].transform("max")]
        winners = top["value"].where(~top["item"].duplicated(keep=False), UNRESOLVED)
        return winners.set_axis(top["item"]).groupby(level=0).first()

    def within(self, view: View) -> "Reference":
        """The part that is about the selected items."""
        if not view.selection.where:
            return self
        labels, decisions = (frame[view.holds(frame["item"])] for frame in (self.labels, self.decisions))
        items, covered = view.selected(self.items), self.covered[view.holds(self.covered)]
        return replace(self, labels=labels, decisions=decisions, items=items, covered=covered, unfiltered=self)


def field_values(frame: pd.DataFrame, field: str) -> "pd.Series[str]":
    """Each label's answer for one field."""
    return frame["answers"].map({text: json.loads(text).get(field) for text in frame["answers"].unique()})


def majority(frame: pd.DataFrame) -> pd.DataFrame:
    """The majority event and the median score per item. A tie is NaN, and is never broken."""
    by_item = frame.astype({"success": "float64"}).groupby("item")
    shares = by_item["success"].mean()
    return pd.DataFrame({"success": shares.round().where(shares != 0.5), "score": by_item["score"].median()})


def successful_turns(votes: pd.DataFrame) -> "pd.Series[float]":
    """By conversation, the middle one of the replies that its labels mark, or the earlier of the middle two."""
    marked = votes.dropna(subset="successful_turn").astype({"successful_turn": "float64"})
    return marked.groupby("item")["successful_turn"].quantile(0.5, interpolation="lower")


def _votes(labels: pd.DataFrame, decisions: pd.DataFrame) -> pd.DataFrame:
    """The labels that decide each item: its adjudicated one if it has one, and otherwise all its raters'."""
    return pd.concat([labels[~labels["item"].isin(decisions["item"])], decisions])


def _voters(everyone: Iterable[Rater]) -> list[Rater]:
    """The majority is of people; of labelling models only where no person has labelled."""
    everyone = list(everyone)
    return [rater for rater in everyone if rater.kind is Kind.PERSON] or everyone


def _title(voters: Sequence[Rater], panel: Standing | None) -> str:
    if panel:
        return f"majority of {panel.panel.title}"
    if len(voters) == 1:
        return voters[0].title
    return f"majority of {len(voters)} {'people' if voters[0].kind is Kind.PERSON else 'models (model-labelled)'}"


class Offer(NamedTuple):
    """A reference that a user can choose."""

    reference: str
    scheme: str  # as `name@version`
    title: str
    labels: int


@kept(ignoring=("where", "outcome", *GROUPING, *LABEL_CHOICE))
def offers(view: View) -> list[Offer]:
    """The references that the study has. The first is the one to start on."""
    known, decided = {rater.name: rater for rater in view.raters()}, view.tally(Purpose.ADJUDICATION)
    counts: dict[tuple[str, int], dict[str, int]] = {}
    for row in [row for row in view.tally() if row["blind"]] or decided:
        counts.setdefault((row["scheme"], row["version"]), {})[row["rater"]] = row["blind"]
    found = []
    for used, labelled in counts.items():
        scheme = "{}@{}".format(*used)
        suffix = f", scheme {scheme}" if len(counts) > 1 else ""
        voters = _voters(known[name] for name in labelled)
        by_people = voters[0].kind is Kind.PERSON
        decisions = [row for row in decided if (row["scheme"], row["version"]) == used]
        is_adjudicated = any(row["labels"] > row["practice"] for row in decisions)
        panel = panel_of(view, *used) if by_people else None
        if len(voters) > 1 or is_adjudicated or (by_people and decisions) or panel:
            title = _title(voters, panel) + (", adjudicated" if is_adjudicated else "") + suffix
            found.append(Offer(MAJORITY, scheme, title, sum(labelled[voter.name] for voter in voters)))
        found += [Offer(name, scheme, known[name].title + suffix, count) for name, count in labelled.items()]
    found.sort(key=lambda offer: -offer.labels)
    if len(counts) > 1 or len({known[name].kind for labelled in counts.values() for name in labelled}) > 1:
        wanted = {"{}@{}".format(*used): _labelled_as_planned(view, *used) for used in counts}
        models = {name for name, rater in known.items() if rater.kind is Kind.MODEL}
        found.sort(key=lambda offer: 0 if offer.reference in models else -wanted[offer.scheme])
    return found


def _labelled_as_planned(view: View, scheme: str, version: int) -> int:
    """How many items people have labelled toward a rate: those of the sample or, with none, all of the study's."""
    labels = view.any_labels(scheme, version)
    labelled = labels.loc[labels["rater"].isin([person.name for person in view.raters(Kind.PERSON)]), "item"]
    if len(drawn := view.read(tasks.listed, Purpose.RATING)["item"]):
        return int(drawn.isin(labelled).sum())
    recorded = view.items.index[view.items["recorded"]]
    return len(recorded) if recorded.isin(labelled).all() else 0


@kept(ignoring=GROUPING)
def of(view: View) -> Reference:
    """The chosen reference on the selected items."""
    return _unfiltered(view).within(view)


def if_any(view: View) -> Reference | None:
    """None in a study without labels, unless the user asked for particular ones, and where none can answer."""
    try:
        return of(view) if view.selection.chooses_labels or offers(view) else None
    except _NoSuchEventError:
        return None


class _NoSuchEventError(IrisauditError):
    """The labels' scheme does not define the chosen outcome."""


def panel_of(view: View, scheme: str, version: int, with_unblind: bool = False) -> Standing | None:
    """How far the sample's panel has come with the chosen outcome."""
    standings, wanted = view.read(panels.by_outcome, scheme, version, with_unblind), view.selection.outcome
    return standings.get(wanted or SUCCESS) or standings.get(SUCCESS)


def of_team(view: View) -> Reference:
    """The majority in the chosen reference's scheme, whoever that reference is."""
    if view.selection.reference == MAJORITY:
        return of(view)
    return of(view.changed(reference=MAJORITY, scheme=of(view).scheme.versioned_name))


@kept(ignoring=("where", *GROUPING))
def _unfiltered(view: View) -> Reference:
    name, with_unblind = view.selection.reference, view.selection.include_unblind
    known = {rater.name: rater for rater in view.raters()}
    tally = [row for row in view.tally() if row["blind"] or with_unblind]
    purpose, mine = Purpose.RATING, [row for row in tally if name in (MAJORITY, row["rater"])]
    if not mine:  # a column of final decisions can be the reference too
        purpose = Purpose.ADJUDICATION
        mine = [row for row in view.tally(purpose) if name in (MAJORITY, row["rater"])]
    if not mine:
        if (rater := view.read(raters.find, name)) and rater.is_hidden:
            raise raters.is_hidden(name)
        raise _no_labels(name, known, sorted({row["rater"] for row in tally}))
    if view.selection.scheme is None:  # then a model's labels in another scheme leave nothing to choose
        mine = [row for row in mine if known[row["rater"]].kind is Kind.PERSON] or mine
    used = _one_scheme(view, sorted({(row["scheme"], row["version"]) for row in mine}))
    voters = _voters(known[row["rater"]] for row in mine if (row["scheme"], row["version"]) == used)
    labels = view.labels(*used, purpose, with_unblind=with_unblind)
    given = view.any_labels(*used, purpose, with_unblind=with_unblind)
    labels, given = (frame[frame["rater"].isin([rater.name for rater in voters])] for frame in (labels, given))
    decisions = view.labels(*used, Purpose.ADJUDICATION).sort_values(["is_practice", "seq"])
    if voters[0].kind is not Kind.PERSON:  # only people practise
        decisions = decisions[~decisions["is_practice"]]
    decisions, panel = decisions.drop_duplicates("item", keep="last"), None
    # Decisions settle what a majority left open, so they have no part in one rater's reference.
    if name != MAJORITY:
        decisions = decisions.head(0)
    elif voters[0].kind is Kind.PERSON and (panel := panel_of(view, *used, with_unblind)):
        is_counted = pd.MultiIndex.from_frame(labels[["item", "rater"]]).isin(panel.counted)
        labels = labels[is_counted | ~labels["item"].isin(panel.items)]
        given = given[~given["item"].isin(panel.items[panel.is_about])]
    scheme, items = view.read(schemes.stored, *used), majority(_votes(labels, decisions))
    covered = items.index.union(pd.Index(given["item"].unique()))
    if name == MAJORITY and scheme.is_asked_in_parts:
        covered = covered.union(pd.Index(view.any_labels(*used, Purpose.ADJUDICATION)["item"].unique()))
    is_rechecked = panel is None or panel.outcome == (view.selection.outcome or SUCCESS)
    return Reference(
        name, scheme, tuple(voters), labels, decisions, items, covered, with_unblind, None, panel, is_rechecked
    )


def each_labeller(view: View) -> list[Reference]:
    """Everyone who has labelled selected items in the reference's scheme, each as a reference of their own."""
    scheme, with_unblind = of(view).scheme, view.selection.include_unblind
    labels = view.changed(where=()).labels(scheme.name, scheme.version, with_unblind=with_unblind)
    given = view.changed(where=()).any_labels(scheme.name, scheme.version, with_unblind=with_unblind)
    parts, covered, found = dict(list(labels.groupby("rater"))), given.set_index("item").groupby("rater").groups, []
    for rater in view.raters(Kind.PERSON, Kind.MODEL):
        if (own := parts.get(rater.name)) is not None:
            alone = own.set_index("item")[["success", "score"]].astype("float64")
            whole = Reference(rater.name, scheme, (rater,), own, own.head(0), alone, covered[rater.name], with_unblind)
            found.append(whole.within(view))
    return [one for one in found if len(one.items)]


def before_adjudication(view: View) -> Reference | None:
    """The voters' own labels, if there are several voters."""
    team = of_team(view.changed(where=()))
    if len(team.raters) < 2:
        return None
    rated = team.items[team.items.index.isin(team.labels["item"])]
    covered = team.covered.difference(team.items.index.difference(rated.index))
    return replace(team, decisions=team.decisions.head(0), items=rated, covered=covered).within(view)


def independent(view: View, labels: pd.DataFrame, scheme: Scheme) -> pd.DataFrame:
    """The labels from which to measure agreement. A panel rechecks just the items on which people often differ."""
    if (panel := panel_of(view, scheme.name, scheme.version)) is None:
        return labels
    return labels[~labels["item"].isin(panel.items.difference(panel.fully_voted))]


def _no_labels(name: str, known: dict[str, Rater], labellers: list[str]) -> IrisauditError:
    if not labellers:
        return IrisauditError(
            f"The study has no labels yet. Label some in {Command.APP}, or import them with {Option.HUMAN}."
        )
    problem = "is a judge" if name in known and known[name].kind is Kind.JUDGE else "has no labels"
    return IrisauditError(
        f"{excerpt(name)} {problem}. As {Option.REFERENCE}, use majority or one of: {', '.join(labellers)}."
    )


def _one_scheme(view: View, used: list[tuple[str, int]]) -> tuple[str, int]:
    wanted, event = view.selection.scheme, view.selection.outcome or SUCCESS
    named = [(name, version) for name, version in used if wanted in (None, name, f"{name}@{version}")]
    matching = [one for one in named if event in view.read(schemes.stored, *one).events]
    if named and not matching:
        raise _NoSuchEventError(
            f"The labels' scheme, {named[0][0]}, has no outcome {event}. Label in a scheme that has, or ask about "
            "another."
        )
    if len(matching) != 1:
        listed = " or ".join(f"{name}@{version}" for name, version in used)
        problem = "use several schemes, which a reference never mixes" if matching else f"do not use {excerpt(wanted)}"
        raise IrisauditError(f"These labels {problem}. Give {Option.SCHEME} {listed}.")
    return matching[0]
