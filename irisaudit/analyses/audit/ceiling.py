"""The human ceiling: each person against the majority of the others, and each judge against those same others."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Estimate, Group, Rater, ResultRow, noted
from irisaudit.report import tables
from irisaudit.report.section import Section, context, sentence
from irisaudit.report.tables import ResultTable
from irisaudit.stats import intervals
from irisaudit.stats.agreement import confusion, judge_pairs
from irisaudit.stats.inputs import Mask
from irisaudit.view import View, basis, design, kept, reference
from irisaudit.view.groups import Groups

_KEYS = ("held_out", "judge")
_FEWEST_LABELS = 20


def is_possible(view: View) -> bool:
    team = reference.of_team(view)
    return bool(view.judges) and not team.is_model_labelled and team.labels["rater"].nunique() > 1


@kept()
def analyse(view: View) -> Section:
    """The two rows of a group `{"held_out": person, "judge": judge}` share their items, so they compare fairly."""
    if not is_possible(view):
        raise IrisauditError("The human ceiling needs a judge, and labels from two people. Add what is missing.")
    chosen, rows, lines = basis.required(view), [], []
    unblind = reference.WITH_UNBLIND if view.selection.include_unblind else None
    for person, judge, group, kappas in _kappas(view):
        own = dict(zip(tables.headers(group, _KEYS), group.values(), strict=True))
        key = {"held_out": person.name, "judge": judge.name} | own
        rows += [
            ResultRow("kappa", rater.name, key, noted(kappa, unblind))
            for rater, kappa in zip((person, judge), kappas, strict=True)
        ]
        cells = {"judge": judge.title, "held out": person.title, "n": f"{kappas[1].n:,}"}
        cells["judge's kappa with the others"] = tables.cell(kappas[1])
        cells["that person's kappa with the others"] = tables.cell(kappas[0])
        lines.append((group, cells))
    order = _groups(view).keys
    lines.sort(key=lambda line: (order.index(line[0]), line[1]["judge"]))
    caption = "The human ceiling: each person, and each judge, against the majority of the other people."
    table = ResultTable("human_ceiling", caption, tables.grouped(view.selection.by, lines), rows)
    team = reference.of_team(view)
    caveats = [
        *team.caveats(ties_left_out=False),
        *design.weights(view, team, with_ties=True)[1],
        *([reference.RANDOM_SHARE] if team.panel else []),
    ]
    notes = [context(chosen.about.explanation), *map(sentence, caveats)]
    return Section("Human ceiling", _finding(view), notes, rows, [table])


def _finding(view: View) -> list[str]:
    gaps = {judge.name: gap for judge in view.judges if (gap := against_everyone(view, judge.name))}
    if not gaps:
        return ["There are too few labels to set a judge against a person."]
    names = sorted(gaps, key=lambda name: -(gaps[name].difference.low or 0))
    is_better = {name: judge_pairs.is_better("kappa", gaps[name].difference) for name in names}
    if is_better[names[0]]:
        main = f"{names[0]} agrees with the annotators better than they do with each other."
    elif all(one is False for one in is_better.values()):
        main = "The annotators agree with each other better than a judge does with them."
    else:
        main = "No judge is shown to agree with the annotators better than they do with each other."
    return [main, *(f"{name} {standing(gaps[name])}" for name in names)]


def standing(gap: judge_pairs.Gap) -> str:
    """A sentence, less its subject, on how a judge stands against a person."""
    words = {True: "beats", False: "falls short of", None: "cannot be told apart from"}
    return (
        f"{words[judge_pairs.is_better('kappa', gap.difference)]} a person: its kappa with the other "
        f"annotators is {gap.first:z.2f}, and a person's {gap.second:z.2f}."
    )


@kept()
def _groups(view: View) -> Groups:
    """Unlike the audit's, these hold the items on which the whole team ties, since the others may not."""
    team = reference.of_team(view)
    return basis.grouped(view, team, team.items.index)


@kept(ignoring=("by",))
def against_everyone(view: View, judge: str) -> judge_pairs.Gap | None:
    """The judge's kappa with the others against that of the held-out person, over all people, if labels suffice."""
    frame = _held_out(view).dropna()
    frame = frame.assign(said=view.verdicts(judge)["success"].reindex(frame.index)).dropna()
    # An item has a row for each of its people, and those must be resampled together.
    chosen, items = basis.of(view), pd.factorize(frame.index)[0]
    clusters = chosen.clusters(frame)
    gap = judge_pairs.compare(
        *(
            judge_pairs.Said(frame[name].to_numpy(bool), frame[name].to_numpy(float))
            for name in ("said", "success", "others")
        ),
        clusters=items if clusters is None else clusters,
        weights=chosen.weights(frame),
    )["kappa"]
    return gap if gap.difference.value is not None and gap.difference.n >= _FEWEST_LABELS else None


@kept(ignoring=("by",))
def _held_out(view: View) -> pd.DataFrame:
    """A row for each label, with what the majority of the other people said of its item."""
    team = reference.of_team(view)
    frame = (
        reference.independent(view, team.labels, team.scheme)
        .set_index("item")[["rater", "success"]]
        .astype({"success": "float64"})
    )
    votes = frame.groupby("item")["success"]
    others = (votes.transform("sum") - frame["success"]) / (votes.transform("count") - 1)
    frame = frame.assign(others=others.round().where(others != 0.5), cluster=view.behaviours(frame.index))
    # The items on which the team ties are those on which people differ, so they must keep their weight here.
    if (weights := design.weights(view, team, with_ties=True)[0]) is not None:
        frame["weight"] = weights.reindex(frame.index)
    return frame


def _kappas(view: View) -> Iterator[tuple[Rater, Rater, Group, list[Estimate]]]:
    """For each person, judge and group: the person's kappa, and then the judge's."""
    team, chosen, groups = reference.of_team(view), basis.of(view), _groups(view)
    parts = dict(list(_held_out(view).groupby("rater")))
    for person in (rater for rater in team.raters if rater.name in parts):
        own = parts[person.name].dropna()
        places = list(groups.positions(own.index))
        for judge in view.judges:
            said = view.verdicts(judge.name)["success"].reindex(own.index).to_numpy()
            for group, inside in zip(groups.keys, places, strict=True):
                decided = inside[~np.isnan(said[inside])]
                yield person, judge, group, _against_others(chosen, own.iloc[decided], said[decided] == 1)


def _against_others(chosen: basis.Basis, frame: pd.DataFrame, judged: Mask) -> list[Estimate]:
    if frame.empty:
        return [Estimate(None, note=confusion.NO_ITEMS)] * 2
    truth, clusters, weights = frame["others"].to_numpy(bool), chosen.clusters(frame), chosen.weights(frame)
    both = [
        confusion.resampled(said, truth, None, clusters, weights) for said in (frame["success"].to_numpy(bool), judged)
    ]
    return intervals.estimate_each(both, confusion.kappa, confusion.ONE_CLASS)
