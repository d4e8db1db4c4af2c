"""How the labelled items came to be chosen, which decides their weights."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd

from irisaudit.core.records import Note, NoteKind
from irisaudit.core.selection import MAJORITY
from irisaudit.core.wording import counted, listed, some
from irisaudit.labeling import policy
from irisaudit.sampling.panels import Panel, Standing
from irisaudit.stats.inputs import Floats, Mask
from irisaudit.stats.rates.domains import Labels, PanelValues, interim, waiting
from irisaudit.stats.rates.sampling import Sample
from irisaudit.store.labeling import queue, samples, tasks
from irisaudit.view.memory import Until
from irisaudit.view.reading import GROUPING, LABEL_CHOICE, View, kept
from irisaudit.view.reference import Reference, panel_of

NOT_RANDOM = "the labels are not a random sample"
MOST_UNANSWERED = 0.1
WEIGHTED = "weighted from a sample to"
OWN_TURNS = "only the votes that the panel asked of this person whatever others said count"


class Origin(StrEnum):
    CENSUS = "census"
    DRAWN = "drawn"
    DECLARED = "declared"
    UNPLANNED = "unplanned"


class Move(StrEnum):
    """What a step in a study's history of samples did."""

    DRAW = "draw"
    DECLARE = "declare"
    TOP_UP = "top-up"
    PANEL = "panel"  # gave the sample a panel or changed it, and drew nothing
    WITHDRAW = "withdraw"

    @classmethod
    def continues(cls, step: samples.SampleStep) -> bool:
        """Whether the step builds on the one before it."""
        return step.design["move"] in (cls.TOP_UP, cls.PANEL)


@dataclass(frozen=True)
class Planned:
    """The sample in force."""

    steps: tuple[samples.SampleStep, ...]  # the draw or declaration, and then its top-ups
    members: pd.DataFrame
    extents: Mapping[int, samples.Extent]  # by a step's number
    replaced: int  # how many samples came before it
    undone: int  # how many draws and top-ups were taken back

    @cached_property
    def sample(self) -> Sample:
        positions = self.members["position"].to_numpy()
        drawn = np.flatnonzero(~np.isnan(positions))
        return Sample(self.members["stratum"].to_numpy(np.int64), drawn[np.argsort(positions[drawn])])

    @cached_property
    def drawn(self) -> pd.Index:
        return self.members.index[self.sample.indices]

    @property
    def panel(self) -> Panel | None:
        return Panel.of(self.steps[-1].design)

    @property
    def is_declared(self) -> bool:
        return bool(self.steps[0].design["move"] == Move.DECLARE)

    @property
    def table(self) -> pd.DataFrame:
        """The members, each with its chance of being drawn."""
        return self.members.assign(probability=(self.sample.counts / self.sample.sizes)[self.sample.strata])

    def describe(self) -> list[str]:
        """Sentences on how the sample came about."""
        top_ups = [step for step in self.steps if step.design["move"] == Move.TOP_UP]
        lines = [self._describe_start(), *map(self._describe_top_up, top_ups)]
        if self.sample.population < self.extents[self.steps[-1].number].population:
            lines.append(f"An import was undone since, which leaves {self.sample.n:,} of {self.sample.population:,}.")
        if self.replaced:
            lines.append(f"It replaced {counted(self.replaced, 'earlier samples')}.")
        if self.undone:
            lines.append(counted(self.undone, "other draws were undone."))
        return lines

    def _describe_start(self) -> str:
        first, (population, count) = self.steps[0].design, self.extents[self.steps[0].number]
        if self.is_declared:
            return (
                f"The {counted(first['n'], 'labelled items were')} declared a simple random sample of "
                f"{counted(population, 'responses')}."
            )
        kept = first.get("kept", 0)
        count -= 1 if kept else 0
        whose_score = "the score of " if len(first["judges"]) == 1 else "the mean score of "
        scores = [whose_score + listed(first["judges"])] if first["split_by_score"] else []
        by = listed(
            [*first["split_by"], *(["the outcomes that apply"] if first.get("outcomes", 1) > 1 else []), *scores]
        )
        strata = f"from {count:,} strata{f' defined by {by}' if by else ''}" if count > 1 else "with equal chances"
        whose = f" whose {first['where']}" if "where" in first else ""
        drawn = f"A random sample of {first['n'] - kept:,} of {population - kept:,} responses{whose} was drawn"
        beside = f" The other {kept:,} were all labelled already, and are a stratum of their own." if kept else ""
        return f"{drawn} with seed {first['seed']}, {strata}.{beside}"

    @staticmethod
    def _describe_top_up(step: samples.SampleStep) -> str:
        added, where = step.design.get("added"), step.design.get("where")
        aim = f", among the responses whose {where}" if where else ""
        growth = f", and took in {counted(added, 'further responses')} as new strata" if added else ""
        return f"The sample was topped up to {step.design['n']:,} with seed {step.design['seed']}{aim}{growth}."


def history(view: View) -> list[samples.SampleStep]:
    """The steps that are not undone."""
    return [step for step in view.read(samples.every_step, until=Until.VERDICT_OR_DRAW) if step.change.in_force]


def planned(view: View) -> Planned | None:
    steps = history(view)
    return _planned_after(view, len(steps)) if steps and steps[-1].design["move"] != Move.WITHDRAW else None


def planned_at(view: View, step: samples.SampleStep) -> Planned | None:
    """The sample as a step that is in force left it."""
    return _planned_after(view, history(view).index(step) + 1)


@kept(Until.VERDICT_OR_DRAW, ignoring=("where", "outcome", *GROUPING, *LABEL_CHOICE))
def _planned_after(view: View, count: int) -> Planned | None:
    """The sample as the first `count` steps left it."""
    steps, every = history(view)[:count], view.read(samples.every_step, until=Until.VERDICT_OR_DRAW)
    members = samples.members(view.store, steps[-1].number)
    if members["position"].isna().all():  # the import of its items is undone
        return None
    starts = [k for k, step in enumerate(steps) if step.design["move"] in (Move.DRAW, Move.DECLARE)]
    undone = sum(not step.change.in_force and step.design["move"] in (Move.DRAW, Move.TOP_UP) for step in every)
    extents = view.read(samples.extents, until=Until.VERDICT_OR_DRAW)
    return Planned(tuple(steps[starts[-1] :]), members, extents, len(starts) - 1, undone)


@dataclass(frozen=True)
class Design:
    """What a reference's labels stand for. Unplanned labels stand for nothing, and have no `sample`.

    Under a filter, a sample keeps its whole population, of which the selected items are a domain.
    """

    origin: Origin
    population: pd.Index
    sample: Sample | None
    reached: Mask  # in the order of the sample: labelled, or passed over for good
    caveats: tuple[str, ...]
    panel: PanelValues | None = None

    @property
    def is_sampled(self) -> bool:
        return self.origin in (Origin.DRAWN, Origin.DECLARED)

    @property
    def drawn(self) -> pd.Index:
        return self.population[:0] if self.sample is None else self.population[self.sample.indices]

    def in_order(self, events: "pd.Series[float]") -> Floats:
        """Events by item as the estimators take them: in the order of the sample, with NaN for no label."""
        return np.asarray(events.reindex(self.drawn), np.float64)

    def successes(self, events: "pd.Series[float]") -> Labels:
        """Likewise for the reference's own answers, for which a panel's values stand in."""
        return self.panel or self.in_order(events)


def of(view: View, reference: Reference) -> Design:
    plan, whole, selected = planned(view), reference.unfiltered or reference, view.items
    if whole.scheme.is_asked_in_parts and (gap := _unasked(view, whole.scheme.name, whole.scheme.version)):
        return Design(Origin.UNPLANNED, _recorded(view)[0], None, np.zeros(0, dtype=bool), (gap,))
    if plan and (whole.panel or _asked_anyway(view, plan, whole) is not None):
        return _of_sample(view, plan, reference)
    # Without a sample, the selected items stand alone: they are a census if all have labels, whatever the rest have.
    considered = view.changed(where=()).items if plan else selected
    labelled, recorded = considered.index.isin(whole.covered), considered["recorded"].to_numpy()
    if labelled.all():
        return _census(selected.index, [])
    population, outside = _recorded(view)
    covered = labelled if plan else labelled | considered.index.isin(passed_over(view, whole))
    if len(population) and covered[recorded].all():
        return _census(population, outside)
    if plan is None:
        return Design(Origin.UNPLANNED, population, None, np.zeros(0, dtype=bool), (NOT_RANDOM, *outside))
    return _of_sample(view, plan, reference)


@kept(ignoring=(*GROUPING, *LABEL_CHOICE))
def _unasked(view: View, scheme: str, version: int) -> Note | None:
    """A few blanks only widen an interval. Many mean that a whole kind of item was never asked this question."""
    labelled, answered = (
        frame["item"].nunique() for frame in (view.any_labels(scheme, version), view.labels(scheme, version))
    )
    if labelled - answered <= max(MOST_UNANSWERED * labelled, 2):
        return None
    fact = f"{labelled - answered:,} of {counted(labelled, 'labelled items have')} no answer for this outcome"
    return Note(fact, advice="have those labels completed, or narrow the outcome to the items that were asked")


def _recorded(view: View) -> tuple[pd.Index, list[str]]:
    """The selected items that can be labelled, and a note on the others."""
    recorded = view.items["recorded"]
    if not (missing := int((~recorded).sum())):
        return recorded.index, []
    return recorded.index[recorded], [counted(missing, "items without a recorded response are outside the population")]


def _of_sample(view: View, plan: Planned, reference: Reference) -> Design:
    whole, (population, outside) = reference.unfiltered or reference, _recorded(view)
    used, reached, progress = _usable(view, plan, whole, passed_over(view, whole))
    if later := len(population) - int(view.holds(used.members.index).sum()):
        is_narrowed = not used.steps[0].design.keys().isdisjoint(("where", "outcomes"))
        which = "that were not drawn from" if is_narrowed else "imported after the draw"
        advice = "top the sample up to take them in" if used is plan else None
        outside.append(Note(counted(later, f"responses {which} are outside the population"), advice=advice))
    if stray := int((~reference.items.index.isin(plan.drawn)).sum()):
        outside.append(counted(stray, "labelled items outside the sample are left out"))
    if plan.is_declared:
        outside.append("the labels were declared a random sample, and not drawn by irisaudit")
    origin = Origin.DECLARED if plan.is_declared else Origin.DRAWN
    sample, values = used.sample, None
    if whole.panel:
        values = whole.panel.count.values[whole.panel.items.isin(used.drawn)] if whole.is_rechecked else None
        progress += _stand_ins(whole.panel)
    elif (asked := _asked_anyway(view, plan, whole)) is not None:
        own = used.drawn.isin(asked)
        sample, reached, progress = sample.subset(own), reached[own], [OWN_TURNS]
    return Design(origin, used.members.index, sample, reached, (*progress, *outside), values)


def _asked_anyway(view: View, plan: Planned, reference: Reference) -> pd.Index | None:
    """For one person on a panel, the items that make a random sample. Their rechecks hold too many successes."""
    standing = plan.panel and panel_of(view, reference.scheme.name, reference.scheme.version)
    if not standing or standing.items.isin(reference.covered).all():
        return None
    asked = standing.asked_anyway(reference.name)
    return None if asked is None else standing.items[asked]


def _stand_ins(standing: Standing) -> list[str]:
    """What the estimate assumes where the seeded order could not be kept."""
    notes = []
    if standing.replaced:
        who = f" ({some(standing.gone)})" if standing.gone else ""
        notes.append(
            f"on {counted(standing.replaced, 'items')} the next in the seeded order stood in for someone who skipped, "
            f"opted out or left{who}, which assumes that they would have voted alike"
        )
    if short := int(standing.is_short.sum()):
        notes.append(f"{counted(short, 'items have')} fewer voters left than the panel needs, and go by those who are")
    return notes


def _reached_by_panel(standing: Standing, plan: Planned) -> tuple[Mask, list[str]]:
    """The begun items, in equal shares by first voter, so that a fast person's reading does not outweigh the rest."""
    rows = standing.items.get_indexer(plan.drawn)
    begun, first = pd.Series(standing.is_begun[rows]), pd.Series(standing.voters[rows, 0])
    if begun.all():
        return np.asarray(begun), []
    by_voter = begun.groupby(first, dropna=False)
    even = np.asarray(begun & (by_voter.cumsum() <= np.ceil(by_voter.transform("size") * by_voter.mean().min())))
    if not plan.sample.subset(even).counts.all():
        behind = some([str(name) for name, share in by_voter.mean().items() if share < by_voter.mean().max() / 2])
        leans = [f"few first votes are in from {behind}, so the rate leans toward the others' reading"]
        return np.asarray(begun), leans if behind else []
    ahead = int((begun & ~even).sum())
    return even, [counted(ahead, "begun items count once everyone has come as far")] if ahead else []


def _usable(view: View, plan: Planned, reference: Reference, passed: list[int]) -> tuple[Planned, Mask, list[str]]:
    """A top-up's new strata give no rate until each has a label. Meanwhile, the sample before it still does."""
    reached, notes = _reached(view, plan, reference, passed)
    if not plan.sample.subset(reached).counts.all():
        for step in reversed(plan.steps[1:]):
            is_regrouped = "added" in step.design or "where" in step.design
            if is_regrouped and (earlier := _planned_after(view, history(view).index(step))):
                its_reached, its_notes = _reached(view, earlier, reference, passed)
                if earlier.sample.subset(its_reached).counts.all():
                    waits = Note("interim: a top-up counts once each of its strata has a label", NoteKind.INTERIM)
                    return earlier, its_reached, [waits, *its_notes]
    return plan, reached, notes


def _census(population: pd.Index, caveats: list[str]) -> Design:
    everything = np.ones(len(population), dtype=bool)
    return Design(Origin.CENSUS, population, Sample.census(len(population)), everything, tuple(caveats))


def passed_over(view: View, reference: Reference) -> list[int]:
    """The items that the reference's people skipped or opted out of, or that serve only for practice."""
    if reference.is_model_labelled:
        return []
    name, version = reference.scheme.name, reference.scheme.version
    declined = view.read(queue.declined, replace(view.read(policy.scope), scheme=name, version=version))
    practice = [item for item, gold in view.read(tasks.gold, name, version).items() if gold["practice"]]
    return [item for item, rater, _ in declined if reference.name in (MAJORITY, rater)] + practice


def _reached(view: View, plan: Planned, reference: Reference, passed: list[int]) -> tuple[Mask, list[str]]:
    """The part of the sample that counts so far. It must be a random part, whatever else has been labelled."""
    if reference.panel:
        return _reached_by_panel(reference.panel, plan)
    if plan.panel and _asked_anyway(view, plan, reference) is not None:
        return plan.drawn.isin([*reference.covered, *passed]), []
    names = (*(rater.name for rater in reference.raters), *reference.decisions["rater"].unique())
    scheme, drawn = reference.scheme, plan.drawn
    came = view.read(samples.arrivals, plan.steps[-1].number, scheme.name, scheme.version, names).reindex(drawn)
    labelled = drawn.isin(reference.covered)
    declined = drawn.isin(passed) & ~labelled
    reached, ahead = labelled | declined, 0
    # Responses that were all labelled before the draw are a stratum of their own, in which nothing was picked.
    is_take_all = (plan.sample.counts == plan.sample.sizes)[plan.sample.strata[plan.sample.indices]]
    settled = is_take_all & (np.arange(len(drawn)) < plan.steps[0].design.get("kept", 0))
    for step in plan.steps:
        wave = drawn.isin(view.read(samples.drawn, step.number, until=Until.VERDICT_OR_DRAW)) & ~settled
        settled = settled | wave
        if step.design["move"] == Move.DECLARE:  # it is in the file's order, so only the whole of it is a random sample
            reached |= wave
            continue
        # These were labelled before the draw, or with a verdict in view, so someone may have picked them.
        picked = wave & labelled & ~((came["first"] > step.seq) & came["blind"].eq(True)).to_numpy(bool)
        # A sheet is labelled from the top, so a blank above a label was passed over, and perhaps for its content.
        if len(from_sheet := np.flatnonzero(wave & labelled & ~picked & came["imported"].eq(True).to_numpy(bool))):
            reached |= wave & (np.arange(len(drawn)) <= from_sheet[-1])
        # Picked items join at the pace of the rest, so that they do not outweigh it in an interim result.
        rest = wave & ~picked & ~declined
        held_back = np.flatnonzero(picked)[round(picked.sum() * (reached[rest].mean() if rest.any() else 1)) :]
        reached[picked] = True
        reached[held_back] = False
        ahead += len(held_back)
    notes: list[str] = []
    if blank := int((reached & ~labelled & ~declined).sum()):
        blanks = f"{counted(blank, 'drawn items are')} blank among the imported labels"
        notes.append(Note(f"interim: {blanks}", NoteKind.INTERIM) if reached.all() else blanks)
    if ahead:
        notes.append(counted(ahead, "drawn items were labelled outside the queue, and count as the rest is labelled"))
    return reached, notes


def weights(
    view: View, reference: Reference, *, with_ties: bool = False
) -> "tuple[pd.Series[float] | None, list[str]]":
    """Each counted item's weight (None if all labelled items count equally), and caveats for the results."""
    design, whole = of(view, reference), reference.unfiltered or reference
    if design.sample is None:
        return None, [f"{Note.of(design.caveats[0]).fact}, so the figures describe the labelled items only"]
    drawn = design.drawn
    unanswered = int((design.reached & view.holds(drawn) & ~drawn.isin(whole.items.index)).sum())
    caveats = [counted(unanswered, "items were passed over without a label, and are left out")] if unanswered else []
    if not design.is_sampled:
        return None, caveats
    if not design.reached.all():
        caveats.insert(0, interim(int(design.reached.sum()), design.sample.n))
    if design.panel and design.panel.waiting:
        caveats.insert(0, waiting(design.panel.waiting))
    # An item that was labelled for other outcomes only still stands for its part of its stratum.
    for_others = drawn.isin(whole.covered.difference(whole.items.index)) & ~view.holds(drawn)
    is_known = drawn.isin((whole.items if with_ties else whole.resolved).index) | for_others
    known = design.sample.subset(design.reached & is_known)
    inside = view.holds(design.population)
    if unseen := int((inside & (known.counts == 0)[known.strata]).sum()):
        caveats.append(f"strata of {counted(unseen, 'responses')} have no label yet, and are left out")
    weighted = f"{WEIGHTED} {counted(int(inside.sum()), 'responses')}"
    found = pd.Series(known.weights, design.population[known.indices])
    return view.selected(found), [weighted, *caveats, *design.caveats]


def multiples(view: View, reference: Reference) -> "pd.Series[float] | None":
    """By item, how many successes it counts as. A panel's success also stands for those that it missed."""
    design = of(view, reference)
    return pd.Series(design.panel.provisional, design.drawn) if design.panel else None
