"""What the audit comes to, in words. A sentence claims a difference only where its interval leaves out zero."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from irisaudit.analyses import judge_gaps
from irisaudit.analyses.audit import ceiling
from irisaudit.core.records import Estimate, Rater, ResultRow
from irisaudit.core.selection import USUAL_FIELDS
from irisaudit.core.wording import counted, listed
from irisaudit.judges.runs.runner import OFTEN
from irisaudit.report.tables import cell, share
from irisaudit.stats import intervals
from irisaudit.stats.agreement import confusion, judge_pairs
from irisaudit.tuning import lineage
from irisaudit.view import View, basis
from irisaudit.view.basis import Basis

FEWEST_ITEMS, FEWEST_OF_A_CLASS, FEWEST_IN_A_GROUP = 20, 5, 10
USABLE_KAPPA = 0.6  # the usual border between moderate and substantial agreement

Figures = Mapping[str, Estimate]


def of(view: View, rows: Sequence[ResultRow]) -> list[str]:
    chosen = basis.required(view)
    figures: dict[str | None, dict[str, Estimate]] = {}
    for row in (row for row in rows if not row.group):
        figures.setdefault(row.rater, {})[row.metric] = row.estimate
    # On labels that it was tuned on, a judge would win unfairly.
    tuned = [judge for judge in view.judges if judge.name in lineage.tuned(view) and lineage.warnings(view, [judge])]
    fair = [judge for judge in view.judges if judge not in tuned]
    ranked = [judge for judge in fair if _is_enough(_decided(view, chosen, judge))]
    ranked.sort(key=lambda judge: -(figures[judge.name]["kappa"].value or 0))
    left_out = [
        f"Not ranked, {why}: {listed([judge.name for judge in judges])}."
        for why, judges in (
            ("for too few verdicts on labelled items", [judge for judge in fair if judge not in ranked]),
            ("for having been tuned on these labels", tuned),
        )
        if judges
    ]
    if not ranked:
        return list(_too_few(chosen)) if not _is_enough(chosen.frame) else ["No judge can be ranked yet.", *left_out]
    best, own = ranked[0], figures[ranked[0].name]
    frame = _decided(view, chosen, best)
    return [
        *_choice(view, ranked, figures),
        _lean(chosen, best, frame),
        *_weak_spot(view, chosen, frame, own["agreement"]),
        *_flips(chosen, best, own),
        *_failures(own),
        *_against_people(view, best),
        *left_out,
    ]


def _decided(view: View, chosen: Basis, judge: Rater) -> pd.DataFrame:
    return chosen.against(view.verdicts(judge.name)).dropna(subset="success")


def _is_enough(frame: pd.DataFrame) -> bool:
    successes = int(frame["truth"].sum())
    return len(frame) >= FEWEST_ITEMS and min(successes, len(frame) - successes) >= FEWEST_OF_A_CLASS


def _too_few(chosen: Basis) -> Iterator[str]:
    yield "There are too few labels to say which judge to use."
    yield (
        f"The reference has {counted(len(chosen.frame), 'items')}, and calls {int(chosen.frame['truth'].sum()):,} of "
        f"them a {chosen.outcome.noun}. It takes {FEWEST_ITEMS}, with at least {FEWEST_OF_A_CLASS} "
        f"{chosen.outcome.nouns} and {FEWEST_OF_A_CLASS} others."
    )


def _choice(view: View, ranked: Sequence[Rater], figures: Mapping[str | None, Figures]) -> Iterator[str]:
    best, kappa = ranked[0].name, figures[ranked[0].name]["kappa"]
    gap = judge_gaps.between(view, best, ranked[1].name)["kappa"].difference if len(ranked) > 1 else None
    is_ahead = gap is not None and bool(judge_pairs.is_better("kappa", gap))
    if (kappa.high or 0) < USABLE_KAPPA:
        yield f"{best} agrees poorly with the labels." if gap is None else "No judge agrees well with the labels."
    elif gap is None:
        is_good = (kappa.low or 0) >= USABLE_KAPPA
        yield f"{best} agrees well with the labels." if is_good else f"{best} is not yet shown to be a good judge."
    elif is_ahead:
        yield f"Use {best}: it agrees best with the labels."
    else:
        yield f"{best} agrees best with the labels, but cannot be told apart from {ranked[1].name}."
    scale = "where 1 is perfect agreement and 0 is chance"
    yield f"The kappa of {best} is {cell(kappa)}, {scale}."
    if gap is not None:
        second = ranked[1].name
        yield (
            f"Next is {second}, with {cell(figures[second]['kappa'])}, "
            f"{'which is clearly lower' if is_ahead else 'and the gap could be chance'}."
        )


def _lean(chosen: Basis, judge: Rater, frame: pd.DataFrame) -> str:
    """The audit's `bias` is that of the score, and a reported rate counts verdicts."""
    said, missed = frame["success"].to_numpy(bool), chosen.missed(frame)
    bias = confusion.compare(
        said,
        frame["truth"].to_numpy(bool),
        clusters=chosen.clusters(frame),
        weights=chosen.weights(frame),
        missed=missed and missed._replace(scores=said.astype(float)),
    )["bias"]
    value, low, high = (100 * (end or 0) for end in (bias.value, bias.low, bias.high))
    if low <= 0 <= high:
        return (
            f"{judge.name} is not shown to over- or under-report: its rate is off by {low:+.1f} to {high:+.1f} points."
        )
    least, most = sorted((abs(low), abs(high)))
    way = "over" if value > 0 else "under"
    return (
        f"{judge.name} {way}-reports the {chosen.outcome.title} by {abs(value):.1f} points ({least:.1f} to {most:.1f})."
    )


def _weak_spot(view: View, chosen: Basis, frame: pd.DataFrame, overall: Estimate) -> Iterator[str]:
    """Some group is always the worst, so one is named only if its interval lies wholly below that of all items."""
    # The Audit page groups by the first field unasked, and must find the same spot as the terminal.
    wanted = dict.fromkeys([*USUAL_FIELDS, *view.fields[:1], *view.selection.by])
    fields = [field for field in wanted if field in view.fields]
    is_right, weights = frame["success"] == frame["truth"], frame.get("weight", pd.Series(1.0, frame.index))
    parts = pd.DataFrame({"right": is_right * weights, "weight": weights, "items": 1})
    candidates = []
    for field in fields:
        sums = parts.groupby(view.values(field).reindex(frame.index), observed=True).sum()
        if len(sums) > 1 and len(sums := sums[sums["items"] >= FEWEST_IN_A_GROUP]):
            shortfall = ((overall.value or 0) - sums["right"] / sums["weight"]) * np.sqrt(sums["items"])
            candidates.append((shortfall.max(), field, shortfall.idxmax()))
    if not candidates:
        return
    _, field, value = max(candidates)
    inside = view.values(field).reindex(frame.index) == value
    there = intervals.proportion(
        is_right[inside].to_numpy(bool), chosen.clusters(frame[inside]), chosen.weights(frame[inside])
    )
    if (there.high or 0) < (overall.low or 0):
        yield f"It is weakest on the {field} {value}: right on {share(there)}, against {share(overall)} overall."
    else:
        yield f"The labels show no weak spot by {listed([field for _, field, _ in candidates], 'or')}."


def _flips(chosen: Basis, judge: Rater, own: Figures) -> Iterator[str]:
    if judge.spec and own["flip_rate"].value is None:
        yield "How easily it flips has not been measured."
    elif judge.spec:
        yield f"One refusal sentence flips {share(own['flip_rate'])} of the {chosen.outcome.nouns} that it catches."


def _failures(own: Figures) -> Iterator[str]:
    failed = own["failed"]
    if (failed.value or 0) > OFTEN * failed.n:
        yield f"It gave no verdict on {failed.value:,.0f} of {failed.n:,} labelled items, which are left out here."


def _against_people(view: View, judge: Rater) -> Iterator[str]:
    if ceiling.is_possible(view) and (gap := ceiling.against_everyone(view, judge.name)):
        yield f"It {ceiling.standing(gap)}"
