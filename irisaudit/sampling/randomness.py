"""Signs that labels which belong to no sample cannot stand for all responses, and what to do instead."""

import pandas as pd

from irisaudit.core.advice import Command
from irisaudit.core.wording import some
from irisaudit.store import history
from irisaudit.store.labeling import samples
from irisaudit.view import Until, View, design
from irisaudit.view.design import Move

BY_CHANCE = 0.01
RARELY_BY_CHANCE = 0.001  # for a sign that the study's own history does not back
# A smaller source could be labelled in full by chance.
SMALLEST_SOURCE = 20
_DRAW_OR_REBUILD = "draw a sample or, if they are from an export, import its whole folder into a new study"


def labelled_sources(view: View, labelled: pd.Index) -> tuple[str, ...]:
    """The sources whose recorded responses all have a label, as long as another source's have not."""
    sources = view.values("source")[view.items["recorded"]]
    sizes, done = sources.value_counts(sort=False), sources[sources.index.isin(labelled)].value_counts(sort=False)
    is_whole = done == sizes
    return () if is_whole.all() else tuple(sizes.index[is_whole & (sizes >= SMALLEST_SOURCE)])


def objection(view: View, labelled: pd.Index) -> tuple[str, str] | None:
    """Why these labelled items are no simple random sample, if the study itself shows that, and the way to a rate."""
    view = view.changed(where=())
    population = view.items.index[view.items["recorded"]]
    labelled, steps = labelled.intersection(population), view.read(samples.every_step, until=Until.VERDICT_OR_DRAW)
    for step in (step for step in reversed(steps) if step.design["move"] != Move.WITHDRAW):
        members = samples.members(view.store, step.number)
        if members["stratum"].any() and _favours(labelled, members.index[members["position"].notna()], population):
            return "irisaudit drew them with unequal chances", _way_back(view, step)
        if _favours(labelled, members.index, population):
            return "they were drawn from only some of the responses", _way_back(view, step)
    if any(change.in_force and change.details.get("unequal_chances") for change in view.read(history.listed)):
        return "their file says that they were drawn with unequal chances", _DRAW_OR_REBUILD
    whole = labelled_sources(view, labelled)
    covered = population[view.values("source").loc[population].isin(whole)]
    if _favours(labelled, covered, population):
        return (
            f"they cover all {len(covered):,} responses of {some(whole)} and not the others",
            f"draw a sample of more than {len(covered):,} in all, which keeps those labels",
        )
    if view.judges:
        said = pd.concat([view.verdicts(judge.name)["success"] for judge in view.judges], axis="columns")
        flagged = said.index[said.mean(axis="columns") >= 0.5].intersection(population)
        if _chance_of_as_many(labelled, flagged, population) < RARELY_BY_CHANCE:
            return "they hold far more of the judges' successes than chance explains", _DRAW_OR_REBUILD
    return None


def _favours(labelled: pd.Index, part: pd.Index, population: pd.Index) -> bool:
    """Whether more of the labelled items lie in the part than chance explains."""
    if not labelled.isin(part).any() or len(part) == len(population):
        return False
    return bool(labelled.isin(part).all()) or _chance_of_as_many(labelled, part, population) < BY_CHANCE


def _chance_of_as_many(labelled: pd.Index, part: pd.Index, population: pd.Index) -> float:
    from scipy.stats import hypergeom  # slow to load, and every command loads this module

    return float(hypergeom.sf(int(labelled.isin(part).sum()) - 1, len(population), len(part), len(labelled)))


def _way_back(view: View, step: samples.SampleStep) -> str:
    if step.change.undone_by:
        return f"restore their sample with {Command.UNDO(step.change.undone_by)}"
    later = [one for one in design.history(view) if one.number > step.number]
    ends = [k for k, one in enumerate(later) if not Move.continues(one)]
    if not ends:
        return "keep the sample in force, and top it up for more"
    *newer, first = (one.change.number for one in reversed(later[ends[0] :]))
    before = f", after undoing {'change' if len(newer) == 1 else 'changes'} {some([*map(str, newer)])}" if newer else ""
    return f"restore their sample with {Command.UNDO(first)}{before}"
