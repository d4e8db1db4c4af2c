"""Planning and drawing the sample that becomes the annotators' queue."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.outcomes import Outcome
from irisaudit.core.records import Kind, Purpose
from irisaudit.core.reports import Report
from irisaudit.core.selection import NO_VALUE, Selection
from irisaudit.core.wording import counted, some
from irisaudit.labeling import accounts, outcomes, policy, schemes
from irisaudit.report.tables import ResultTable
from irisaudit.sampling import panels, randomness
from irisaudit.sampling.panels import Panel, Standing
from irisaudit.stats.inputs import Floats, Ints, Mask
from irisaudit.stats.rates import growth
from irisaudit.stats.rates.panels import rules_for
from irisaudit.stats.rates.planning import expected_width
from irisaudit.stats.rates.sampling import Layout, Sample, fill, lay_out
from irisaudit.stats.rates.strata import forecast_chances, pool_judges
from irisaudit.store import Store, raters, settings
from irisaudit.store.items import GROUP_FIELDS
from irisaudit.store.labeling import queue, samples
from irisaudit.view import Until, View, design, kept, reference
from irisaudit.view.design import Move, Planned
from irisaudit.view.groups import MAIN_FIELDS

JUDGE_ERROR = 0.1
NO_FIELD = "none"
# By default, a draw is by attack and target if each cell gets so many labels, and the whole rate's forecast allows.
_PER_CELL, _WIDER = 10, 1.15


@dataclass(frozen=True)
class Strata:
    """What to stratify by. A top-up keeps what its draw used.

    No judges means all of them. No fields means attack and target where the budget allows, and NO_FIELD means none.
    """

    by: tuple[str, ...] = ()
    judges: tuple[str, ...] = ()
    replace: bool = False  # start a new sample, and do not top up the one in force


class Part(NamedTuple):
    """What one outcome has of the items to draw from."""

    outcome: Outcome
    inside: Mask
    scores: Floats  # items × its judges

    @property
    def score(self) -> Floats:
        return pool_judges(self.scores)[0]


@dataclass(frozen=True)
class SamplingFrame:
    """The items to draw from, with all that a draw may know of them."""

    population: pd.Index
    by: tuple[str, ...]
    judges: tuple[str, ...]
    scores: Floats
    groups: Ints | None
    previous: Planned | None
    known: Mask  # the items of that sample or, with none, those of the sources that are labelled in full
    aim: Mask  # the selected items
    notes: tuple[str, ...]
    parts: tuple[Part, ...]
    by_cell: "SamplingFrame | None" = None  # the same by attack and target, if the user left the fields open

    @property
    def drawn_before(self) -> int:
        return self.previous.sample.n if self.previous else 0

    @property
    def most(self) -> int:
        """The size of the largest sample."""
        return int((self.aim | self.population.isin(self.previous.drawn if self.previous else ())).sum())

    def keeps(self, n: int) -> int:
        """How many labelled responses a first draw of `n` takes over whole."""
        size = int(self.known.sum())
        return size if not self.previous and size < n else 0

    def for_budget(self, n: int) -> "SamplingFrame":
        """By cell where that costs little: thin cells cannot be split by score, which loses what the judges know."""
        if (cells := self.by_cell) is None or cells.groups is None or n < _PER_CELL * (len(np.unique(cells.groups))):
            return self
        guesses = [(forecast_chances(part.score, JUDGE_ERROR), part.inside) for part in self.parts]
        plain, crossed = (
            np.array([expected_width(layout, *guess).width for guess in guesses])
            for layout in (self._layout(n), cells._layout(n))
        )
        return cells if (crossed <= _WIDER * plain).all() else self

    def layout(self, n: int) -> Layout:
        return self.for_budget(n)._layout(n)

    def _layout(self, n: int) -> Layout:
        if self.previous:
            return growth.lay_out(self.scores, n, self.groups, self.previous.sample, self.known, self.aim)
        if kept := self.keeps(n):
            return growth.lay_out(self.scores, n, self.groups, Sample.census(kept), self.known)
        return lay_out(self.scores, n, self.groups)


def frame(view: View, strata: Strata = Strata()) -> SamplingFrame:
    """A filter narrows a first draw to the selected items, and aims a top-up at them."""
    is_top_up = not strata.replace and design.planned(view) is not None
    return _frame(view, strata, () if is_top_up else _labelled_sources(view), view.read(outcomes.reported))


@kept()
def _labelled_sources(view: View) -> tuple[str, ...]:
    return randomness.labelled_sources(view, _labelled_by_people(view))


def _labelled_by_people(view: View) -> pd.Index:
    scheme = view.read(schemes.active)
    labels = view.any_labels(scheme.name, scheme.version)
    by_people = labels["rater"].isin([person.name for person in view.raters(Kind.PERSON)])
    return labels[by_people].set_index("item").index.unique()


@kept(Until.VERDICT_OR_DRAW)
def _frame(view: View, strata: Strata, labelled_sources: tuple[str, ...], wanted: tuple[Outcome, ...]) -> SamplingFrame:
    recorded, whole, notes = view.items["recorded"], view.changed(where=()), []
    is_wanted = np.any([whole.for_outcome(one.name).holds(recorded.index) for one in wanted], axis=0)
    if unwanted := int((~is_wanted).sum()):
        notes.append(counted(unwanted, "items that no outcome is about are outside the population."))
    recorded = recorded[is_wanted]
    population = recorded.index[recorded]
    if population.empty:
        raise IrisauditError("The study has no recorded response to draw from. Import some first.")
    if missing := len(recorded) - len(population):
        notes.append(counted(missing, "items without a recorded response are outside the population."))
    by, judges = strata.by * (strata.by != (NO_FIELD,)), tuple(view.judge(name).name for name in strata.judges)
    if previous := None if strata.replace else design.planned(view):
        by, judges = _of_top_up(view, previous, by, judges)
        population = population.union(previous.members.index)
        known = population.isin(previous.members.index)
        if later := int((~known).sum()):
            notes.append(f"A top-up takes in {counted(later, 'further responses')}, as new strata.")
    else:
        judges = judges or tuple(judge.name for judge in view.judges)
        known = view.values("source").loc[population].isin(labelled_sources).to_numpy()
        if size := int(known.sum()):
            notes.append(
                f"All {size:,} responses of {some(labelled_sources)} are labelled. "
                f"A sample of more than {size:,} keeps them, and draws the rest from the other responses."
            )
    parts = [_part(whole.for_outcome(one.name), one, population, judges, notes) for one in wanted]
    parts = [part for part in parts if (part.inside & view.holds(population)).any()] or parts[:1]
    scores, kinds = combined(parts)
    if not judges:
        notes.append("No judge's scores are used, so the labels are worth no more than random ones.")

    def groups_by(fields: tuple[str, ...]) -> Ints | None:
        columns = [*(whole.values(field).cat.codes.loc[population].to_numpy() for field in fields), *kinds]
        values = pd.DataFrame(dict(enumerate(columns)))
        return np.asarray(values.groupby(list(values), sort=False).ngroup(), np.int64) if columns else None

    aim = view.holds(population)
    found = SamplingFrame(population, by, judges, scores, groups_by(by), previous, known, aim, tuple(notes), (*parts,))
    if previous or strata.by or not (main := tuple(one for one in MAIN_FIELDS if len(view.distinct(one)) > 1)):
        return found
    return replace(found, by_cell=replace(found, by=main, groups=groups_by(main)))


def _part(own: View, outcome: Outcome, population: pd.Index, judges: Sequence[str], notes: list[str]) -> Part:
    answering, inside = {judge.name for judge in own.judges}, own.holds(population)
    names = [name for name in judges if name in answering]
    scores = np.empty((len(population), len(names)))
    for column, name in enumerate(names):
        judged = own.verdicts(name)["score"]
        scores[:, column] = judged.reindex(population)
        if untried := int((inside & ~population.isin(judged.index)).sum()):
            notes.append(f"{name} was not run on {counted(untried, 'responses')}, stratified like its failures.")
    if judges and not names and inside.any():
        notes.append(f"No judge decides {outcome.name}, so its labels are worth no more than random ones.")
    return Part(outcome, inside, scores)


def combined(parts: Sequence[Part]) -> tuple[Floats, list[Ints]]:
    """The scores to stratify by, and what else sets strata apart.

    An item goes by the judges of the first outcome that is about it. Items are also kept apart by which outcomes are
    about them, and by whether a later outcome's judges flag them.
    """
    if len(parts) == 1:
        return parts[0].scores, []
    size, width = len(parts[0].inside), max(part.scores.shape[1] for part in parts)
    scores, is_scored, kinds = np.full((size, width), 0.5), np.zeros(size, dtype=bool), []
    for part in parts:
        kinds.append(part.inside * (1 + (is_scored & (part.score > 0.5))))
        if count := part.scores.shape[1]:
            # Spare columns hold the mean, so that an outcome with fewer judges does not seem to have failures.
            mean = np.where(np.isnan(part.scores).all(axis=1), np.nan, part.score)
            rows = part.inside & ~is_scored
            scores[rows] = np.column_stack([part.scores, *[mean] * (width - count)])[rows]
            is_scored |= part.inside
    return scores, kinds


def _of_top_up(
    view: View, previous: Planned, by: Sequence[str], judges: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The draw's fields and judges, less those that have left the study since."""
    first, present = previous.steps[0].design, [judge.name for judge in view.judges]
    its_by = tuple(field for field in first["by"] if field in (*GROUP_FIELDS, *view.fields) or view.is_derived(field))
    its_judges = tuple(name for name in first["judges"] if name in present)
    if (by and set(by) != set(its_by)) or (judges and set(judges) != set(its_judges)):
        raise IrisauditError(
            f"A top-up keeps the strata of the sample in force. Leave out {Option.BY} and {Option.STRATA_JUDGE}, or "
            f"add {Option.REPLACE}."
        )
    return its_by, its_judges


def check_total(source: SamplingFrame, n: int, seed: int | None) -> None:
    """Refuse what is neither a top-up nor a repeat of the last step."""
    if previous := source.previous:
        is_repeat = n == previous.sample.n and seed in (None, previous.steps[-1].design["seed"])
        if n <= previous.sample.n and not is_repeat:
            raise IrisauditError(
                f"The study has a sample of {counted(previous.sample.n, 'items')}. To top it up, ask for "
                "more than that in all; "
                f"to draw another in its place, add {Option.REPLACE}."
            )


def draw(
    view: View,
    n: int,
    seed: int | None = None,
    strata: Strata = Strata(),
    panel: Sequence[str] = (),
    claim: int | None = None,
) -> list[str]:
    """Draw `n` items, or top the sample in force up to `n`, and queue them. Asking again changes nothing.

    A top-up keeps the sample's panel, unless `panel` names another. `claim` is the one whose stage this is.
    Returns what the user may not expect.
    """
    source = frame(view, strata)
    check_total(source, n, seed)
    if n == source.drawn_before:
        return give_to_panel(view, panel) if panel else []
    source = source.for_budget(n)
    sample = fill(source.layout(n), seed or 0)
    move = Move.TOP_UP if source.previous else Move.DRAW
    details = {"move": move, "seed": seed or 0, "by": source.by, "judges": source.judges}
    added = int((~source.known).sum()) if source.previous else 0
    extras = {"where": view.selection.filter_words, "added": added, "kept": source.keeps(n), "claim": claim}
    if len(source.parts) > 1 or source.parts[0].outcome.where:
        details["outcomes"] = len(source.parts)
    details |= {key: one for key, one in extras.items() if one}
    with _unchanged(view):
        seated = _seated(view, panel, seed or 0, source.previous)
        rules = _rules(view, source.population, sample, source.scores, seated, source.previous) if seated else None
        _put_in_force(view.store, source.population, sample, details, seated, rules)
    outside = int((~source.aim[sample.indices[source.drawn_before :]]).sum())
    why = "so that the rest of every stratum still has a label."
    return [f"{counted(outside, 'drawn items are')} outside the filter, {why}"] if outside else []


def give_to_panel(view: View, names: Sequence[str]) -> list[str]:
    """Let a panel label the sample in force, or change its people.

    The order of votes comes from the sample's seed and not from who labelled first. An earlier label therefore counts
    as a vote when its person's turn comes, and cannot tilt the rate. Returns what the user may not expect.
    """
    view = view.changed(where=())
    plan, source = require(view), frame(view)
    with _unchanged(view):
        seated = _seated(view, names, plan.steps[0].design["seed"] or 0, plan)
        if seated is None or seated == plan.panel:
            return []
        rules = _rules(view, plan.members.index, plan.sample, source.scores[source.known], seated, plan)
        details = {"move": Move.PANEL, "seed": plan.steps[-1].design["seed"]}
        _put_in_force(view.store, plan.members.index, plan.sample, details, seated, rules)
    if plan.panel or not plan.drawn.isin(_labelled_by_people(view)).any():
        return []
    return ["The labels that its people gave before count as their votes, wherever the seeded order asks for them."]


@contextmanager
def _unchanged(view: View) -> Iterator[None]:
    """A write that goes ahead only if the sample and the items are as the view saw them."""
    store, before, revision = view.store, design.history(view), view.shelf(Until.IMPORT).revision
    with store.write():
        if samples.in_force(store) != before or settings.revisions(store)[Until.IMPORT] != revision:
            raise IrisauditError("Someone changed the sample or the study just now. Look at it, and try again.")
        yield


def _seated(view: View, names: Sequence[str], seed: int, previous: Planned | None) -> Panel | None:
    """The named people as a panel, or the one that the sample has. Those who are new join the study."""
    store, earlier = view.store, previous.panel if previous else None
    if not names:
        return earlier
    present = [raters.named(store, raters.name_of(store, accounts.join(store, name.strip()))) for name in names]
    if hidden := [person.name for person in present if person.is_hidden]:
        raise raters.is_hidden(hidden[0])
    return panels.seated([person.name for person in present], seed, earlier)


def _rules(
    view: View, population: pd.Index, sample: Sample, scores: Floats, panel: Panel, previous: Planned | None
) -> pd.DataFrame:
    """The panel's rules by drawn item. Those that were fixed before stay, since votes were given under them."""
    rules = pd.DataFrame(rules_for(sample, scores, panel.seed)._asdict(), population[sample.indices])
    # An item that is decided already is known whoever votes first, so it must not be weighted like a screened one.
    scheme = view.read(schemes.active)
    decided = view.changed(where=()).any_labels(scheme.name, scheme.version, Purpose.ADJUDICATION)["item"]
    rules["flagged"] |= rules.index.isin(decided)
    if previous and previous.panel:
        fixed = samples.panel_rules(view.store, previous.steps[-1].number)
        rules.loc[fixed.index] = fixed
        # Where people voted on everything, all their votes count, and new items without votes must not end that.
        if standing := view.read(panels.standing, scheme.name, scheme.version):
            rules.loc[standing.items] = pd.DataFrame(standing.count.rules._asdict(), standing.items)
    return rules


def declare(store: Store, selection: Selection, *, replace: bool = False) -> None:
    """Take the user's word that the reference's items were drawn at random, with equal chances."""
    with store.write():
        view = View.of(store, selection)
        if design.planned(view) and not replace:
            raise IrisauditError(
                f"The study has a sample already. To declare another in its place, add {Option.REPLACE}."
            )
        labelled, recorded = reference.of(view), view.items["recorded"]
        population = recorded.index[recorded]
        chosen = population.isin(labelled.covered)
        if not chosen.any():
            raise IrisauditError("None of these labels is of a recorded response. Import the responses' text first.")
        if chosen.all():
            raise IrisauditError("These labels cover every response, so they count as a census. Declare nothing.")
        if objection := randomness.objection(view, labelled.covered):
            reason, way_out = objection
            raise IrisauditError(
                f"These labels are no simple random sample, and as one would give a biased rate: {reason}. "
                f"Instead, {way_out}"
            )
        # What was skipped was drawn too, and leaving it out would hide the doubt about it.
        chosen |= population.isin(design.passed_over(view, labelled))
        sample = Sample.simple_random(len(population), np.flatnonzero(chosen))
        _put_in_force(store, population, sample, {"move": Move.DECLARE, "seed": None, "by": [], "judges": []})


def withdraw(store: Store) -> Report:
    """End the sample in force, so that every item is in the queue again."""
    with store.write():
        require(View.of(store))
        samples.add(store, {"move": Move.WITHDRAW})
        lines = [
            "The sample is withdrawn, and every item is in the queue again.",
            "Its labels stay, and give no calibrated rate without it.",
        ]
        return Report(lines, change=samples.in_force(store)[-1].change.number)


def require(view: View) -> Planned:
    if (plan := design.planned(view)) is None:
        raise IrisauditError(f"The study has no sample. Draw one with {Command.SAMPLE(Option.SIZE(...))}.")
    return plan


def _put_in_force(
    store: Store,
    population: pd.Index,
    sample: Sample,
    details: Mapping[str, Any],
    panel: Panel | None = None,
    rules: pd.DataFrame | None = None,
) -> None:
    position = pd.Series(np.arange(sample.n), sample.indices, "Int64").reindex(range(sample.population))
    probability = (sample.counts / sample.sizes)[sample.strata]
    members = {"item": population, "stratum": sample.strata, "position": position, "probability": probability}
    table = pd.DataFrame(members)
    if panel and rules is not None:
        details, table = {**details, "panel": panel._asdict()}, table.join(rules.astype("boolean"), on="item")
    samples.add(store, {**details, "n": sample.n}, table)


class SampleProgress(NamedTuple):
    drawn: int
    labelled: int  # under a panel: with every vote that it needs
    panel: Standing | None = None
    passed_over: int = 0  # items without a label that were skipped: under a panel, by all of it

    @property
    def is_finished(self) -> bool:
        return self.labelled + self.passed_over == self.drawn

    @property
    def summary(self) -> str:
        if self.panel:
            people, votes = some(self.panel.panel.members), counted(int(self.panel.count.used.sum()), "votes")
            return f"The panel ({people}) has finished {self.labelled:,} of {counted(self.drawn, 'items')}, in {votes}."
        return f"People have labelled {self.labelled:,} of the sample's {counted(self.drawn, 'items')}."

    @property
    def next_steps(self) -> list[str]:
        """Why items have no label yet."""
        who = "skipped or left out by the whole panel" if self.panel else "skipped"
        skipped = [
            f"{counted(self.passed_over, 'items were')} {who}, which widens the interval. Whoever skipped an item can "
            "put it back under My labels, or someone new can label it."
        ] * bool(self.passed_over)
        if self.panel is None:
            return skipped
        turns = [f"{name} {count:,}" for name, count in self.panel.turns.value_counts().sort_index().items()]
        undecided = counted(len(self.panel.undecided), "splits are")
        return [
            *([f"Votes that can be given now: {', '.join(turns)}. More follow from those."] if turns else []),
            *([f"{undecided} waiting for a decision on the Adjudicate page."] if len(self.panel.undecided) else []),
            *skipped,
        ]


@kept(ignoring=("where",))
def progress(view: View) -> SampleProgress:
    plan, scheme = require(view), view.read(schemes.active)
    if standing := view.read(panels.standing, scheme.name, scheme.version):
        is_left = ~(standing.is_finished | standing.count.needs_vote | standing.count.needs_decision)
        return SampleProgress(plan.sample.n, int(standing.is_finished.sum()), standing, int(is_left.sum()))
    is_labelled = plan.drawn.isin(_labelled_by_people(view))
    declined = view.read(queue.declined, view.read(policy.scope))
    is_skipped = plan.drawn.isin([item for item, _, how in declined if how != queue.OPT_OUT])
    return SampleProgress(plan.sample.n, int(is_labelled.sum()), None, int((is_skipped & ~is_labelled).sum()))


def outside_the_panel(view: View) -> str | None:
    """A warning, if people without a seat have labelled drawn items."""
    plan, scheme = require(view), view.read(schemes.active)
    labels, seated = (
        view.any_labels(scheme.name, scheme.version),
        set(chain(*plan.panel.seats)) if plan.panel else set(),
    )
    given = labels.loc[labels["item"].isin(plan.drawn), "rater"]
    others = [person.name for person in view.raters(Kind.PERSON) if person.name in set(given) - seated]
    if not others:
        return None
    return (
        f"{counted(int(given.isin(others).sum()), 'labels are')} by people who are not on the panel ({some(others)}). "
        "The study keeps them, and the panel's rate leaves them out."
    )


def cost_of_replacing(view: View) -> str | None:
    """A warning, if people have labelled items that a new sample does not hold."""
    plan = require(view)
    if not plan.replaced or not (lost := len(_labelled_by_people(view).difference(plan.drawn))):
        return None
    return (
        f"{counted(lost, 'labelled items are')} outside the new sample, and left out of its rate. A top-up would keep "
        f"every label, and take in new responses. To go back: {Command.UNDO(plan.steps[0].change.number)}"
    )


def strata_table(view: View) -> ResultTable:
    """Each stratum of the sample in force: what sets it apart, its size, and its share of the draw."""
    return _strata_table(view, view.read(outcomes.reported))


@kept(Until.VERDICT_OR_DRAW, ignoring=("where", "by", "outcome"))
def _strata_table(view: View, wanted: tuple[Outcome, ...]) -> ResultTable:
    plan, source = require(view), _frame(view, Strata(), (), wanted)
    scores, strata = pd.DataFrame(source.scores, source.population)[source.known], plan.members["stratum"]
    table = pd.DataFrame({"stratum": np.arange(len(plan.sample.sizes)) + 1})
    for field in source.by:
        table[f"{field} (group)"] = view.values(field).loc[strata.index].groupby(strata).first().astype("str")
    for part in source.parts if len(source.parts) > 1 else ():
        inside = pd.Series(part.inside, source.population)[source.known]
        table[f"for {part.outcome.short}"] = inside.groupby(strata).any().map({True: "yes", False: "no"})
    if source.judges:
        table["mean score"] = scores.mean(axis="columns").groupby(strata).mean().round(2)
        table["with a failure"] = scores.isna().any(axis="columns").groupby(strata).sum()
    sizes, counts = plan.sample.sizes, plan.sample.counts
    table = table.assign(responses=sizes, drawn=counts, probability=counts / sizes)
    shown = (
        table.assign(probability=table["probability"].map("{:.3g}".format)).astype(object).fillna(NO_VALUE).astype(str)
    )
    return ResultTable("strata", "The whole sample's strata, and each item's chance of being drawn.", shown, table)
