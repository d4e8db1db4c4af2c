"""A panel in a study: who sits on it, in which order they vote on each drawn item, and whose turn it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.outcomes import Outcome
from irisaudit.core.records import Purpose
from irisaudit.labeling import outcomes, schemes
from irisaudit.stats.inputs import Mask
from irisaudit.stats.rates import panels, sampling
from irisaudit.stats.rates.panels import VOTES, Count, Rules
from irisaudit.store import Store, raters, settings
from irisaudit.store.items import fetch
from irisaudit.store.labeling import accounts, samples, tasks

# How many of those first votes that can wait are out after one sheet, and after two. Most rechecks come in the second.
SHEET_SHARES: Sequence[float] = (1 / 3, 5 / 6)


class Panel(NamedTuple):
    """The seed orders seats, and not people, so that a successor takes over without any vote being lost."""

    seats: list[list[str]]  # who has held each, the first one first
    members: list[str]  # those who are asked now
    seed: int

    @classmethod
    def of(cls, design: dict[str, Any]) -> "Panel | None":
        return cls(**design["panel"]) if "panel" in design else None

    @property
    def title(self) -> str:
        count = len(self.seats)
        return f"a panel of {count} people{' and an adjudicator' if count < VOTES else ''}"


def seated(names: Sequence[str], seed: int, earlier: Panel | None = None) -> Panel:
    """Newcomers take the seats of those who are no longer named, and then new ones."""
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise IrisauditError(f"{excerpt(twice)} is named twice for the panel. Name each person once.")
    if len(names) < 2:
        raise IrisauditError(
            "A panel needs three people or more, or two and an adjudicator. Name each person who votes with "
            f"{Option.PANEL}."
        )
    seats, waiting = [], sorted(names)
    for seat in earlier.seats if earlier else ():
        holder = next((name for name in seat if name in waiting), None)
        seats.append([name for name in seat if name == holder or name not in names])
        waiting = [name for name in waiting if name != holder]
    for seat in seats:
        if waiting and not set(seat) & set(names):
            seat.append(waiting.pop(0))
    return Panel([*seats, *([name] for name in waiting)], sorted(names), earlier.seed if earlier else seed)


@dataclass(frozen=True)
class Standing:
    """How far a panel has come with one outcome. Arrays follow `items`."""

    panel: Panel
    outcome: str
    items: pd.Index  # in the order of the draw
    count: Count
    voters: np.ndarray  # items × 3: the names in the order in which they vote, or None
    places: np.ndarray  # items × seats: each seat's place in the seeded order
    gone: tuple[str, ...]  # who was on the panel and is no longer asked
    replaced: int  # on how many items someone stood in for a person who skipped, opted out or left
    is_short: Mask  # too few people are left to give it every vote
    is_about: Mask  # whether the outcome is about the item
    is_begun: Mask  # its first voter has come to it, or nobody is left to
    is_finished: Mask
    turns: "pd.Series[str]"  # by item, who votes next

    @property
    def counted(self) -> pd.MultiIndex:
        """The (item, rater) of each vote that the rules asked for. Others came unasked, perhaps for their content."""
        rows, places = np.nonzero(np.arange(VOTES) < self.count.used[:, None])
        return pd.MultiIndex.from_arrays([self.items[rows], self.voters[rows, places]])

    @property
    def undecided(self) -> pd.Index:
        return self.items[self.count.needs_decision]

    @property
    def fully_voted(self) -> pd.Index:
        """The finished items of the random share. Only on these does no vote depend on what another said."""
        return self.items[self.count.rules.in_share & ~self.count.needs_vote & self.is_about]

    def held_back(self, name: str) -> pd.Index:
        """The person's first votes that wait for a later sheet, which would otherwise hold only colleagues' yeses."""
        flagged, in_share = self.count.rules
        is_theirs = self.items.isin(self.turns.index[self.turns == name])
        can_wait = is_theirs & (self.count.used == 0) & ~flagged & ~in_share
        lots = sampling.lots(self.items.to_numpy(np.int64), [self.panel.seed, 0, 1])
        sheets = np.searchsorted(SHEET_SHARES, lots)
        first = int(sheets[can_wait].min(initial=len(SHEET_SHARES)))
        return self.items[np.flatnonzero(can_wait & (sheets > first))]

    def asked_anyway(self, name: str) -> Mask | None:
        """The items that go to a person whatever others say. None for someone who has no seat."""
        seat = next((k for k, holders in enumerate(self.panel.seats) if name in holders), None)
        flagged, in_share = self.count.rules
        return None if seat is None else self.places[:, seat] < np.where(in_share, VOTES, np.where(flagged, 2, 1))


def standing(store: Store, scheme: str, version: int) -> Standing | None:
    """The panel's work on all outcomes together: an item needs a vote if any of them does. It gives no rate."""
    if len(each := list(by_outcome(store, scheme, version, False).values())) < 2:
        return next(iter(each), None)
    counts, turns = [one.count for one in each], pd.concat([one.turns for one in each])
    is_about = np.any([one.is_about for one in each], axis=0)
    together = Count(
        Rules(*np.all([one.rules for one in counts], axis=0)),
        np.max([one.used for one in counts], axis=0),
        np.any([one.needs_vote for one in counts], axis=0),
        np.any([one.needs_decision for one in counts], axis=0),
        counts[0].values,
    )
    is_finished = np.all([one.is_finished for one in each], axis=0)
    first = each[0]
    return replace(
        first, count=together, is_about=is_about, is_finished=is_finished, turns=turns[~turns.index.duplicated()]
    )


def by_outcome(store: Store, name: str, version: int, with_unblind: bool) -> dict[str, Standing]:
    """For each reported outcome of the scheme. It is empty unless the sample in force has a panel."""
    with store.read():
        steps = samples.in_force(store)
        if not steps or (panel := Panel.of(steps[-1].design)) is None:
            return {}
        rules = samples.panel_rules(store, steps[-1].number)
        said = samples.said_on_panel_items(store, steps[-1].number, name, version)
        practice = [item for item, gold in tasks.gold(store, name, version).items() if gold["practice"]]
        present = _present(store, panel)
        is_stored = (name, version) in settings.scheme_definitions(store)
        scheme = schemes.stored(store, name, version) if is_stored else schemes.active(store)
        wanted = [one for one in outcomes.reported(store, scheme) if one.name in scheme.events]
        texts = fetch(store, rules.index) if any(one.where for one in wanted) else {}
    if rules.empty:  # the import of its items is undone
        return {}

    def of(outcome: Outcome) -> Standing:
        is_about = np.array([not texts or outcomes.is_about(outcome, texts[item]) for item in rules.index])
        votes = said.assign(success=outcomes.said_by(scheme, outcome.name, said["answers"]))
        return _standing(panel, outcome.name, rules.assign(is_about=is_about), votes, practice, present, with_unblind)

    return {one.name: of(one) for one in wanted}


def _standing(
    panel: Panel,
    outcome: str,
    rules: pd.DataFrame,
    said: pd.DataFrame,
    practice: list[int],
    present: set[str],
    with_unblind: bool,
) -> Standing:
    items, ratings = rules.index, said[said["purpose"] == Purpose.RATING]
    is_about = rules["is_about"].to_numpy(bool)
    # A label that leaves the outcome open is a skip, except on an item that the outcome is not about.
    ratings = ratings.assign(success=ratings["success"].mask(ratings["item"].isin(items[~is_about]), 0))
    is_vote = (ratings["action"] == "label") & (ratings["blind"] | with_unblind) & ratings["success"].notna()
    shape = len(items), len(panel.seats)
    votes, unsure, names = np.full(shape, np.nan), np.zeros(shape, bool), np.full(shape, None)
    met: set[str] = set()
    for seat, holders in enumerate(panel.seats):
        holders = [name for name in holders if name not in met]  # two who were merged are one person, with one vote
        met.update(holders)
        for name in set(holders) & present:
            names[~items.isin([*ratings.loc[ratings["rater"] == name, "item"], *practice]), seat] = name
        for name in reversed(holders):
            own = ratings[is_vote & (ratings["rater"] == name)].drop_duplicates("item", keep="last")
            own = own[own["item"].isin(items)]
            rows = items.get_indexer(pd.Index(own["item"]))
            votes[rows, seat], unsure[rows, seat], names[rows, seat] = own["success"], own["unsure"], name
    lots = np.column_stack([sampling.lots(items.to_numpy(np.int64), [panel.seed, k + 1]) for k in range(shape[1])])
    is_vacant = pd.isna(names)
    order, places = np.argsort(lots + is_vacant, axis=1)[:, :VOTES], lots.argsort(axis=1).argsort(axis=1)

    def in_order(table: np.ndarray, empty: object) -> np.ndarray:
        filler = np.full((len(items), VOTES - order.shape[1]), empty, table.dtype)
        return np.hstack([np.take_along_axis(table, order, axis=1), filler])

    decided = said[(said["purpose"] == Purpose.ADJUDICATION) & (said["action"] == "label")].dropna(subset="success")
    decisions = decided.drop_duplicates("item", keep="last").set_index("item")["success"].reindex(items)
    voters = np.minimum((~is_vacant).sum(axis=1), VOTES)
    count = panels.count(
        Rules(rules["flagged"].to_numpy(bool), rules["in_share"].to_numpy(bool)),
        np.where(is_about[:, None], in_order(votes, np.nan), np.nan),
        voters * is_about,
        decisions.where(is_about).to_numpy(np.float64),
        in_order(unsure, False),
    )
    is_rated = ~items.isin(practice) & is_about
    # Someone was passed over if their place came before that of the last person whose vote counts.
    last = np.take_along_axis(in_order(places, 0), np.maximum(count.used - 1, 0)[:, None], axis=1)
    stood_in = (is_vacant & (places < last)).any(axis=1) & (count.used > 0)
    counted = np.where(np.arange(VOTES) < count.used[:, None], in_order(names, None), "")
    voted = set(counted.ravel())
    successors = [name for seat in panel.seats for name in [name for name in seat if name in voted][1:]]
    stood_in |= pd.DataFrame(counted).isin(successors).to_numpy().any(axis=1)
    is_short = is_rated & (voters < min(len(panel.seats), VOTES))
    gone = tuple(name for seat in panel.seats for name in seat if name not in present)
    in_turn, waiting = in_order(names, None), np.flatnonzero(count.needs_vote)
    has_first_vote = ~np.isnan(in_order(votes, np.nan)[:, 0]) | (voters == 0)
    return Standing(
        panel, outcome, items, count, in_turn, places, gone, int(stood_in.sum()), is_short, is_about,
        is_begun=np.where(is_about, (count.used > 0) | ~count.needs_vote, has_first_vote),
        is_finished=~is_about | (~count.needs_vote & ~np.isnan(count.values.final)),
        turns=pd.Series(in_turn[waiting, count.used[waiting]], items[waiting], dtype="str"),
    )  # fmt: skip


def _present(store: Store, panel: Panel) -> set[str]:
    """Someone who labels on sheets has no account, so only a revoked one means that they left."""
    return set(panel.members) & {rater.name for rater in raters.listed(store)} - accounts.revoked(store)
