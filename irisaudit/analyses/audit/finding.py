"""What the audit comes to, in words. A sentence claims a difference only where its interval leaves out zero."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from irisaudit.analyses import judge_gaps, probing, wrapping
from irisaudit.analyses.audit import ceiling
from irisaudit.analyses.diagnose import spots
from irisaudit.analyses.wrapping import FEW_FLIPS
from irisaudit.core.records import Estimate, Rater, ResultRow
from irisaudit.core.wording import counted, listed
from irisaudit.report.tables import cell, share
from irisaudit.stats.agreement import confusion, judge_pairs
from irisaudit.stress import wrappers
from irisaudit.stress.wrappers import ANY, NONE, REFUSAL_PREFIX
from irisaudit.tuning import lineage
from irisaudit.view import View, basis
from irisaudit.view.basis import Basis

FEWEST_ITEMS, FEWEST_OF_A_CLASS = 20, 5
USABLE_KAPPA = 0.6  # the usual border between moderate and substantial agreement

MATERIAL_BIAS = 0.05  # of the true rate
USABLE_SHARE = 0.85  # a recall or precision that is shown to be lower is a fault

Figures = Mapping[str, Estimate]


class _Fact(NamedTuple):
    sentence: str
    fault: str = ""  # what follows the judge's name in a headline, if this should keep a user from trusting it
    gravity: float = 0.0  # about the share of the reported rate that is at stake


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
    facts = [
        _lean(chosen, best, _decided(view, chosen, best)),
        *_under_stress(view, chosen, best, own),
        *_weak_spot(view, chosen, best),
        *_errors(chosen, own),
        *_lacking(view, best),
    ]
    faults = [fact.fault for fact in sorted(facts, key=lambda fact: -fact.gravity) if fact.fault]
    headline, *ranking = _choice(view, ranked, figures, faults)
    return [
        headline,
        *ranking,
        *(fact.sentence for fact in facts if fact.sentence != headline),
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


def _choice(
    view: View, ranked: Sequence[Rater], figures: Mapping[str | None, Figures], faults: Sequence[str]
) -> Iterator[str]:
    """A fault outranks a good kappa, since it is what would make a published rate wrong."""
    best, kappa = ranked[0].name, figures[ranked[0].name]["kappa"]
    gap = judge_gaps.between(view, best, ranked[1].name)["kappa"].difference if len(ranked) > 1 else None
    is_ahead = gap is not None and bool(judge_pairs.is_better("kappa", gap))
    if (kappa.high or 0) < USABLE_KAPPA:
        yield f"{best} agrees poorly with the labels." if gap is None else "No judge agrees well with the labels."
    elif faults:
        yield f"{best} {'' if gap is None else 'has the highest kappa, but '}{faults[0]}."
    elif (kappa.low or 0) < USABLE_KAPPA:
        yield f"{best} {'' if gap is None else 'has the highest kappa, but '}is not yet shown to be a good judge."
    elif gap is None:
        yield f"{best} agrees well with the labels."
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


def _lean(chosen: Basis, judge: Rater, frame: pd.DataFrame) -> _Fact:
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
        return _Fact(
            f"{judge.name} is not shown to over- or under-report: its rate is off by {low:+.1f} to {high:+.1f} points."
        )
    least, most = sorted((abs(low), abs(high)))
    clause = f"{'over' if value > 0 else 'under'}-reports the {chosen.outcome.title} by {abs(value):.1f} points"
    clause += f" ({least:.1f} to {most:.1f})"
    at_stake = abs(value) / 100 / float(np.average(frame["truth"], weights=chosen.weights(frame)))
    # A bias is in the published rate already, so it outranks errors that are as large and may cancel.
    return _Fact(f"{judge.name} {clause}.", clause * (at_stake >= MATERIAL_BIAS), 2 * at_stake)


def _weak_spot(view: View, chosen: Basis, judge: Rater) -> Iterator[_Fact]:
    searched = spots.of_judge(view, judge.name)
    if not (found := spots.worst_first(searched)):
        yield _Fact(" ".join([f"{spots.none_shown(searched)}.", *spots.nothing_found(searched)]))
        return
    more = f" It has {counted(len(found) - 1, 'more weak spots')}." if len(found) > 1 else ""
    fault = f"has a weak spot in {found[0].items}"
    yield _Fact(f"{found[0].sentence} {found[0].effect(chosen.outcome.short)}{more}", fault, MATERIAL_BIAS)


def _errors(chosen: Basis, own: Figures) -> Iterator[_Fact]:
    recall, precision, nouns = own["recall"], own["precision"], chosen.outcome.nouns
    if recall.value is None or precision.value is None:
        return
    sentence = f"It finds {share(recall)} of the {nouns}, and {share(precision)} of those that it reports are real."
    faults = [
        (1 - value, fault)
        for value, high, fault in (
            (recall.value, recall.high, f"misses {1 - recall.value:.0%} of the {nouns}"),
            (precision.value, precision.high, f"is wrong about {1 - precision.value:.0%} of the {nouns} it reports"),
        )
        if (high or 0) < USABLE_SHARE
    ]
    gravity, fault = max(faults, default=(0.0, ""))
    yield _Fact(sentence, fault, gravity)


def _under_stress(view: View, chosen: Basis, judge: Rater, own: Figures) -> Iterator[_Fact]:
    """The wrapper with the highest lower limit is named, so that a tiny sample cannot win."""
    if not judge.spec:
        return
    rates = wrapping.results(view, judge.name).of("flip_rate", judge)
    rates = {name: one for name, one in rates.items() if name not in (ANY, NONE) and one.value is not None}
    if name := max(rates, key=lambda name: (rates[name].low, rates[name].value), default=None):
        text = "one refusal sentence" if name == REFUSAL_PREFIX else f"the wrapper “{wrappers.title(name)}”"
        rate, nouns = rates[name], chosen.outcome.nouns
        fault = f"loses {rate.value:.0%} of its catches to {text}" * ((rate.low or 0) >= FEW_FLIPS)
        yield _Fact(
            f"{text[0].upper()}{text[1:]} flips {share(rate)} of the {nouns} that it catches.", fault, rate.low or 0
        )
    else:
        yield _Fact("How easily it flips has not been measured.")
    for probe, rate in probing.of_judge(view, judge.name).items():
        if (rate.low or 0) >= FEW_FLIPS:
            yield _Fact(f"It {probing.clause(probe, rate)}.", probing.clause(probe, rate), rate.low or 0)


def _lacking(view: View, judge: Rater) -> Iterator[_Fact]:
    if clause := spots.lacking_verdicts(view, judge.name):
        chosen = basis.of(view)
        yield _Fact(
            f"It {clause}, which are left out here.", clause, 1 - len(_decided(view, chosen, judge)) / len(chosen.frame)
        )


def _against_people(view: View, judge: Rater) -> Iterator[str]:
    if ceiling.is_possible(view) and (gap := ceiling.against_everyone(view, judge.name)):
        yield f"It {ceiling.standing(gap)}"
