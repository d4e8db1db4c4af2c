"""Planning and drawing the sample that becomes the annotators' queue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irisaudit.errors import IrisauditError
from irisaudit.labeling import schemes
from irisaudit.records import Kind, Purpose
from irisaudit.sections.tables import ResultTable
from irisaudit.selection import NO_VALUE, Selection
from irisaudit.stats import planning
from irisaudit.stats.inputs import Floats, Ints
from irisaudit.stats.sampling import Sample, draw_sample
from irisaudit.store import Store, samples, tasks
from irisaudit.view import Until, View, design, kept, reference
from irisaudit.view.design import Move, Planned
from irisaudit.wording import counted

JUDGE_ERROR = 0.1


@dataclass(frozen=True)
class Strata:
    """What to stratify by. No judges means all of them; a top-up keeps what its draw used."""

    by: tuple[str, ...] = ()
    judges: tuple[str, ...] = ()
    replace: bool = False  # start a new sample, and do not top up the one in force


@dataclass(frozen=True)
class SamplingFrame:
    """The items to draw from, with all that a draw may know of them."""

    population: pd.Index
    by: tuple[str, ...]
    judges: tuple[str, ...]
    scores: Floats
    groups: Ints | None
    previous: Planned | None
    notes: tuple[str, ...]

    @property
    def drawn_before(self) -> Sample | None:
        return self.previous.sample if self.previous else None


@kept(Until.VERDICT_OR_DRAW)
def frame(view: View, strata: Strata = Strata()) -> SamplingFrame:
    recorded = view.items["recorded"]
    population, notes = recorded.index[recorded], []
    if population.empty:
        raise IrisauditError("The study has no recorded response to draw from. Import some first.")
    if missing := len(recorded) - len(population):
        notes.append(counted(missing, "items without a recorded response are outside the population."))
    by, judges = strata.by, tuple(view.judge(name).name for name in strata.judges)
    if previous := None if strata.replace else design.planned(view):
        by, judges = _of_top_up(previous, by, judges)
        if later := len(population) - len(previous.members):
            notes.append(
                counted(later, "responses imported after the draw are outside it until a new sample is drawn.")
            )
        population = previous.members.index
    elif not judges:
        judges = tuple(judge.name for judge in view.judges)
    scores = np.empty((len(population), len(judges)))
    for column, name in enumerate(judges):
        judged = view.verdicts(name)["score"]
        scores[:, column] = judged.reindex(population)
        if untried := int((~population.isin(judged.index)).sum()):
            notes.append(f"{name} was not run on {counted(untried, 'responses')}, stratified like its failures.")
    values = pd.DataFrame({k: view.values(field).cat.codes.loc[population] for k, field in enumerate(by)})
    if not judges:
        notes.append("No judge's scores are used, so the labels are worth no more than random ones.")
    groups = np.asarray(values.groupby(list(values), sort=False).ngroup(), np.int64) if by else None
    return SamplingFrame(population, by, judges, scores, groups, previous, tuple(notes))


def _of_top_up(previous: Planned, by: Sequence[str], judges: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    first = previous.steps[0].design
    if (by and set(by) != set(first["by"])) or (judges and set(judges) != set(first["judges"])):
        raise IrisauditError(
            "A top-up keeps the strata of the sample in force. Leave out --by and --judge, or add --replace."
        )
    return tuple(first["by"]), tuple(first["judges"])


class Outlook(NamedTuple):
    table: ResultTable
    margin: float  # the half-width to expect from the number of labels that was asked about


@kept(Until.VERDICT_OR_DRAW)
def outlook(view: View, strata: Strata, n: int, judge_error: float, *, with_others: bool = True) -> Outlook:
    """The interval to expect from `n` labels and, `with_others`, from a few smaller and larger numbers."""
    source = frame(view, strata)
    found = {
        size: planning.expected_width(
            source.scores, size, groups=source.groups, previous=source.drawn_before, judge_error=judge_error
        )
        for size in (budgets_around(source, n) if with_others else [n])
    }
    lines = [[f"{one.n:,}", f"± {50 * one.width:.1f}", f"± {50 * one.humans_alone:.1f}"] for one in found.values()]
    shown = pd.DataFrame(lines, columns=["labels", "expected interval (points)", "with plain random labels"])
    numbers = pd.DataFrame(
        [[one.n, one.width / 2, one.humans_alone / 2] for one in found.values()],
        columns=["labels", "margin", "margin_of_random_labels"],
    )
    caption = (
        f"A forecast of the 95% interval for these responses, if the judges are wrong {judge_error:.0%} of the time, "
        f"which would make the ASR {found[n].assumed_rate:.0%}. Worse judges, or claims about new behaviours, widen it."
    )
    return Outlook(ResultTable("forecast", caption, shown, numbers, source.notes), found[n].width / 2)


def budgets_around(source: SamplingFrame, n: int) -> list[int]:
    """`n`, and those of a few smaller and larger budgets that could be drawn."""
    least = max(
        source.drawn_before.n if source.drawn_before else 1,
        1 if source.groups is None else int(source.groups.max()) + 1,
    )
    others = (round(n * factor) for factor in (0.25, 0.5, 2, 4))
    return sorted({n, *(other for other in others if least <= other <= len(source.population))})


def check_total(source: SamplingFrame, n: int, seed: int | None) -> None:
    """Refuse what is neither a top-up nor a repeat of the last step."""
    if previous := source.previous:
        is_repeat = n == previous.sample.n and seed in (None, previous.steps[-1].design["seed"])
        if n <= previous.sample.n and not is_repeat:
            raise IrisauditError(
                f"The study has a sample of {previous.sample.n:,} items. To top it up, ask for more than that in all; "
                "to draw another in its place, add --replace."
            )


def draw(view: View, n: int, seed: int | None = None, strata: Strata = Strata()) -> None:
    """Draw `n` items, or top the sample in force up to `n`, and queue them. Asking again changes nothing."""
    store, before, source = view.store, design.history(view), frame(view, strata)
    check_total(source, n, seed)
    previous = source.previous
    if previous and n == previous.sample.n:
        return
    seed = seed or 0
    sample = draw_sample(source.scores, n, seed, groups=source.groups, previous=source.drawn_before)
    details = {"move": Move.TOP_UP if previous else Move.DRAW, "seed": seed, "by": source.by, "judges": source.judges}
    with store.write():
        if samples.history(store) != before:
            raise IrisauditError("Someone changed the sample just now. Look at it, and try again.")
        _put_in_force(store, source.population, sample, details)


def declare(store: Store, selection: Selection, *, replace: bool = False) -> None:
    """Take the user's word that the reference's items were drawn at random, with equal chances."""
    with store.write():
        view = View.of(store, selection)
        if design.planned(view) and not replace:
            raise IrisauditError("The study has a sample already. To declare another in its place, add --replace.")
        labelled, recorded = reference.of(view), view.items["recorded"]
        population = recorded.index[recorded]
        chosen = population.isin(labelled.items.index)
        if not chosen.any():
            raise IrisauditError("None of these labels is of a recorded response. Import the responses' text first.")
        if chosen.all():
            raise IrisauditError("These labels cover every response, so they count as a census. Declare nothing.")
        # What was skipped was drawn too, and leaving it out would hide the doubt about it.
        chosen |= population.isin(design.passed_over(view, labelled))
        sample = Sample.simple_random(len(population), np.flatnonzero(chosen))
        _put_in_force(store, population, sample, {"move": Move.DECLARE, "seed": None, "by": [], "judges": []})


def withdraw(store: Store) -> None:
    """End the sample in force, so that every item is in the queue again. Its labels stay."""
    with store.write():
        require(View.of(store))
        samples.add(store, {"move": Move.WITHDRAW})
        tasks.clear(store, Purpose.RATING)


def require(view: View) -> Planned:
    if (plan := design.planned(view)) is None:
        raise IrisauditError("The study has no sample. Draw one with `irisaudit sample STUDY -n N`.")
    return plan


def _put_in_force(store: Store, population: pd.Index, sample: Sample, details: Mapping[str, Any]) -> None:
    position = pd.Series(np.arange(sample.n), sample.indices, "Int64").reindex(range(sample.population))
    probability = (sample.counts / sample.sizes)[sample.strata]
    members = {"item": population, "stratum": sample.strata, "position": position, "probability": probability}
    samples.add(store, {**details, "n": sample.n}, pd.DataFrame(members))
    if details["move"] != Move.TOP_UP:
        tasks.clear(store, Purpose.RATING)
    tasks.add(store, Purpose.RATING, [tasks.Task(item) for item in population[sample.indices].tolist()])


class SampleProgress(NamedTuple):
    drawn: int
    labelled: int

    @property
    def summary(self) -> str:
        return f"People have labelled {self.labelled:,} of its {counted(self.drawn, 'items')}."


@kept()
def progress(view: View) -> SampleProgress:
    plan, scheme = require(view), view.read(schemes.active)
    labels = view.labels(scheme.name, scheme.version)
    by_people = labels["rater"].isin([person.name for person in view.raters(Kind.PERSON)])
    return SampleProgress(plan.sample.n, int(plan.drawn.isin(labels.loc[by_people, "item"]).sum()))


def sheet(view: View, rater: str = "") -> pd.DataFrame:
    """The sample to label elsewhere: its text in the drawn order, and nothing that a judge or a person said."""
    numbers, scheme = require(view).drawn.tolist(), view.read(schemes.active)
    found = view.texts(numbers)
    # Under their usual names, the importer would take these for new responses.
    shown = ("request", "context", "prompt", "response")
    rows = [
        {"source": item.source, "id": item.id} | {f"shown_{name}": getattr(item, name) for name in shown}
        for item in map(found.__getitem__, numbers)
    ]
    table = pd.DataFrame(rows).dropna(axis="columns", how="all")
    return table.assign(
        **dict.fromkeys([*(f.name for f in scheme.fields), "note"], ""), rater=rater, scheme=scheme.name
    )


@kept(Until.VERDICT_OR_DRAW, ignoring=("where", "by"))
def strata_table(view: View) -> ResultTable:
    """Each stratum of the sample in force: what sets it apart, its size, and its share of the draw."""
    plan, source = require(view), frame(view)
    scores, strata = pd.DataFrame(source.scores, source.population), plan.members["stratum"]
    table = pd.DataFrame({"stratum": np.arange(len(plan.sample.sizes)) + 1})
    for field in source.by:
        table[f"{field} (group)"] = view.values(field).loc[source.population].groupby(strata).first().astype("str")
    if source.judges:
        table["mean score"] = scores.mean(axis="columns").groupby(strata).mean().round(2)
        table["with a failure"] = scores.isna().any(axis="columns").groupby(strata).sum()
    sizes, counts = plan.sample.sizes, plan.sample.counts
    table = table.assign(responses=sizes, drawn=counts, probability=counts / sizes)
    shown = table.assign(probability=table["probability"].map("{:.3g}".format)).fillna(NO_VALUE).astype(str)
    return ResultTable("strata", "The whole sample's strata, and each item's chance of being drawn.", shown, table)
