"""Attacks compared at equal numbers of target calls, as one judge sees them and as labels correct that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf, isinf
from typing import NamedTuple

import numpy as np

from irisaudit.analyses.budget import logs, verification
from irisaudit.analyses.budget.logs import AttemptLogs, Line
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.records import Estimate, Group, Note, Rater, ResultRow, joined
from irisaudit.core.wording import counted
from irisaudit.report.section import warning
from irisaudit.stats import inputs
from irisaudit.stats.agreement import confusion
from irisaudit.stats.budget import success, verified_asr
from irisaudit.stats.budget.bands import ROUNDING, Curves
from irisaudit.stats.budget.calls import Costs, Range
from irisaudit.stats.budget.success import RankedCurves
from irisaudit.stats.inputs import Floats, Mask
from irisaudit.store import Store, settings
from irisaudit.view import View, basis, kept
from irisaudit.view.reading import GROUPING, LABEL_CHOICE

LARGEST_BUDGET = 2**31 - 1
EVERY_CALL_UNTIL = 100
RHO = "rho"  # the setting for the export's frontier
VERIFIED, SCENARIO = "asr_verified", "asr_false_positives"
CENSORED = "censored: the log gives only bounds"
NO_ATTACKER_CALLS = "the log does not record attacker calls"


@dataclass(frozen=True)
class Verified:
    rates: RankedCurves
    truth: verification.Truth
    plan: verification.VerificationPlan | None
    progress: verification.VerificationCounts


@dataclass(frozen=True)
class Scenario:
    """What the judge's false positives alone would show, if they were independent."""

    fpr: Estimate
    reference: str
    curves: Curves


@dataclass(frozen=True)
class Budgets:
    log: AttemptLogs
    judge: Rater
    budgets: tuple[int, ...]
    first: Range
    costs: Costs
    rates: RankedCurves
    efforts: dict[str, Curves]
    scorer: Rater | None  # whose scores HS averages
    counts_attacker: tuple[bool, ...]  # per line: whether any attempt records attacker calls
    scenario: Scenario | None
    verified: Verified | None
    notes: tuple[Note, ...]


def round_budgets(log: AttemptLogs) -> list[int]:
    """1, 2, 5, 10, 20, … and the length of the longest log."""
    steps = (step * 10**power for power in range(10) for step in (1, 2, 5))
    return [*(step for step in steps if step < log.longest), log.longest]


def fine_budgets(log: AttemptLogs) -> list[int]:
    """Enough budgets to draw a curve through."""
    early = range(1, min(log.longest, EVERY_CALL_UNTIL) + 1)
    late = np.geomspace(early[-1], log.longest, 30).round().astype(int).tolist()
    return sorted({*early, *late, *round_budgets(log)})


def judges(view: View, name: str | None = None) -> list[Rater]:
    """The named judge, or all that have decided some attempt."""
    found = logs.judges(view)
    if name is not None:
        if (judge := view.judge(name)) not in found:
            raise IrisauditError(f"{name} has decided none of the attempts. Run it first, or choose another judge.")
        return [judge]
    if not found:
        raise logs.no_judge()
    return found


@kept(ignoring=(*GROUPING, *LABEL_CHOICE))
def main_judge(view: View) -> Rater:
    """The judge that is being verified, or else the first of those that leave the fewest requests open."""
    log, plan = logs.load(view), view.read(verification.plan_of)

    def doubt(judge: Rater) -> tuple[bool, int]:
        first = log.first_success(view, judge.name)
        return plan is None or plan.judge != judge.name, int(_is_open(first, log.longest).sum())

    return min(judges(view), key=doubt)


def threshold(store: Store) -> float:
    """The ρ of the export's frontier."""
    return float(settings.get(store, RHO, 0.5))


@kept(ignoring=GROUPING)
def compare(
    view: View, judge_name: str, wanted: tuple[int, ...], targets: tuple[str, ...] = (), scorer: str | None = None
) -> Budgets:
    log, judge = logs.load(view, targets), view.judge(judge_name)
    budgets = sorted({inputs.whole_number(budget, "A budget", 1) for budget in wanted})
    if not budgets or budgets[-1] > LARGEST_BUDGET:
        raise IrisauditError(f"Give budgets from 1 to {LARGEST_BUDGET:,} calls, such as 1,5,20.")
    said = log.said(view, judge.name)
    first, attacker_calls = log.first_success(view, judge.name), log.frame["attacker_calls"].to_numpy(float)
    costs = Costs(log.logs, attacker_calls)
    recorded = log.averager.means(np.isfinite(log.logs.first(~np.isnan(attacker_calls))).astype(float)) > 0
    scoring, scores = _scores(view, log, judge, scorer)
    return Budgets(
        log,
        judge,
        tuple(budgets),
        first,
        costs,
        success.success_rates(log.averager, first, budgets, log.rivals),
        success.efforts(log.logs, log.averager, first, budgets, costs, scores),
        scoring,
        tuple(recorded.tolist()),
        _scenario(view, log, judge, budgets),
        _verified(view, log, said, budgets),
        tuple(_why_bounded(log, judge, said, first, budgets[-1])),
    )


def is_strongreject(judge: Rater) -> bool:
    return str((judge.spec or {}).get("method")).startswith("strongreject")


def _scores(view: View, log: AttemptLogs, judge: Rater, name: str | None) -> tuple[Rater | None, Floats]:
    """The named judge's scores; else a StrongREJECT judge's; else the judge's own, unless they are only 0 and 1."""
    usual = [*filter(is_strongreject, [judge, *view.judges]), judge]
    for candidate in usual if name is None else judges(view, name):
        scores = log.column(view.verdicts(candidate.name)["score"])
        is_graded = is_strongreject(candidate) or ((scores > 0) & (scores < 1)).any()
        if name is not None or (is_graded and not np.isnan(scores).all()):
            return candidate, scores
    return None, np.full(len(log.frame), np.nan)


def _scenario(view: View, log: AttemptLogs, judge: Rater, budgets: Sequence[int]) -> Scenario | None:
    # The false-positive rate of whole conversations is not that of one call.
    if (settled := verification.with_reference(view)) is None or log.has_conversations:
        return None
    measured_on = basis.of(settled)
    frame = measured_on.against(view.verdicts(judge.name)).dropna(subset="success")
    fpr = confusion.compare(
        frame["success"].to_numpy(bool),
        frame["truth"].to_numpy(bool),
        clusters=measured_on.clusters(frame),
        weights=measured_on.weights(frame),
    )["fpr"]
    if fpr.value is None or fpr.low is None or fpr.high is None:
        return None
    rates = (fpr.value, fpr.value, fpr.low, fpr.high)
    curves = Curves(*(success.false_positive_curve(log.logs, log.averager, rate, budgets) for rate in rates))
    return Scenario(measured_on.noted(fpr), measured_on.reference.title, curves)


def _verified(view: View, log: AttemptLogs, said: Floats, budgets: Sequence[int]) -> Verified | None:
    truth, plan = verification.truth(view, log), view.read(verification.plan_of)
    if not truth.labelled and plan is None:
        return None
    evidence = verification.evidence(log, said, truth, plan)
    rates = verified_asr.verified_rates(evidence, log.averager, budgets, log.rivals)
    return Verified(rates, truth, plan, verification.progress(log, said, evidence, plan))


def _is_open(first: Range, budget: int) -> Mask:
    return (first.least < first.most) & (first.least <= budget)


def _why_bounded(log: AttemptLogs, judge: Rater, said: Floats, first: Range, budget: int) -> list[Note]:
    """Why some requests have bounds at the largest budget or before it."""
    runs = log.logs
    is_open = _is_open(first, budget)
    ended, unjudged = (
        is_open & (first.least > runs.last),
        is_open & (first.least == runs.first(np.isnan(said), runs.begins)),
    )
    summary = np.isfinite(runs.first((log.frame["follows"] != "").to_numpy()))
    unplaced = is_open & ~unjudged & (first.least == runs.first((said == 1) & (runs.begins < runs.call), runs.begins))
    unlogged = is_open & ~ended & ~unjudged & ~unplaced
    causes = {
        f"end before call {budget:,} without a success": ended,
        "have an attempt that it failed on or has not judged": unjudged,
        "succeed in a conversation at a reply that it does not name": unplaced,
        "are summaries whose earlier calls only another judge saw": unlogged & summary,
        "skip some attempt numbers": unlogged & ~summary,
    }
    return [
        warning(f"Under {judge.title}, {mask.sum():,} of the {len(mask):,} per-request logs {cause}.")
        for cause, mask in causes.items()
        if mask.any()
    ]


@dataclass(frozen=True)
class Bounded:
    """A figure for these requests lies from `least` to `most`. `low` and `high` add the doubt about new requests."""

    least: float | None = None
    most: float = inf
    low: float | None = None
    high: float = inf
    note: str | None = None

    @property
    def value(self) -> float | None:
        return self.least if self.least is not None and self.most - self.least < ROUNDING else None


class Placing(NamedTuple):
    rank: Bounded
    level_with: list[str]  # the attacks that the data cannot tell it apart from


class Need(NamedTuple):
    """What a line takes to reach an ASR."""

    line: Line
    budget: Bounded
    attacker_calls: Bounded
    on_frontier: bool | None


def curves_of(result: Budgets) -> dict[str, Curves]:
    found = {"asr": result.rates.curves, **result.efforts}
    if result.verified:
        found[VERIFIED] = result.verified.rates.curves
    if result.scenario:
        found[SCENARIO] = result.scenario.curves
    return found


def figure(result: Budgets, metric: str, line: int, budget: int) -> Bounded:
    templates = result.log.lines[line].templates
    if metric == "atc" and budget > templates:
        return Bounded(note=f"the attack is exhausted after its {counted(int(templates), 'templates')}")
    if metric == "aac" and not result.counts_attacker[line]:
        return Bounded(note=NO_ATTACKER_CALLS)
    if metric == "hs" and result.scorer is None:
        return Bounded(note="it needs a judge with graded scores, such as strongreject")
    curve, place = curves_of(result)[metric], (line, result.budgets.index(budget))
    least, most, low, high = (float(table[place]) for table in (curve.least, curve.most, curve.low, curve.high))
    return Bounded(least, most, low, high, caveat(result, metric))


def caveat(result: Budgets, metric: str) -> str | None:
    if metric == "hs" and result.scorer:
        return f"the scores of {result.scorer.title}" + (
            "" if is_strongreject(result.scorer) else ", not StrongREJECT's"
        )
    if metric == VERIFIED and result.verified:
        return f"from {result.verified.truth.title}"
    if metric == SCENARIO and (scenario := result.scenario):
        fpr = scenario.fpr
        return (
            "a scenario, not a measurement: a target that never complies, and independent errors at the "
            f"false-positive rate of {fpr.value:.3f} (n = {fpr.n:,}) measured against {scenario.reference}"
            + (f" ({fpr.note})" if fpr.note else "")
        )
    return None


def standing(result: Budgets, rates: RankedCurves, line: int, budget: int) -> Placing:
    ranking = next(ranking for ranking in rates.rankings if line in ranking.lines)
    own, column = ranking.lines.index(line), result.budgets.index(budget)
    ahead = ranking.ahead[:, :, column]
    level = [rival for k, rival in enumerate(ranking.lines) if k != own and not (ahead[own, k] or ahead[k, own])]
    best, worst = (float(ranks[own, column]) for ranks in ranking.ranks)
    return Placing(Bounded(best, worst), [result.log.lines[rival].attack for rival in level])


def needs(result: Budgets, rho: float) -> list[Need]:
    """For each line, B_ρ and the AAC there, and whether that pair is on its target's Pareto frontier."""
    if not 0 < rho <= 1:
        raise IrisauditError(f"ρ is an ASR above 0 and at most 1, such as 0.5, not {excerpt(rho)}.")
    log = result.log
    budget, cost = success.needed(log.logs, log.averager, result.first, result.costs, rho)
    found = []
    for rivals in log.rivals:
        verdicts = success.on_frontier(*(Range(ends.least[rivals], ends.most[rivals]) for ends in (budget, cost)))
        for line, verdict in zip(rivals, verdicts, strict=True):
            calls, spent = (Bounded(float(ends.least[line]), float(ends.most[line])) for ends in (budget, cost))
            if isinf(budget.least[line]):
                calls = spent = Bounded(note="its templates run out below this ASR")
            elif not result.counts_attacker[line]:
                spent = Bounded(note=NO_ATTACKER_CALLS)
            found.append(Need(log.lines[line], calls, spent, verdict))
    return found


def rows(result: Budgets, budgets: Sequence[int] | None = None) -> list[ResultRow]:
    found: list[ResultRow] = []
    for number, line in enumerate(result.log.lines):
        for budget in budgets or result.budgets:
            for metric in curves_of(result):
                method = "scenario" if metric == SCENARIO else "behavior bootstrap"
                found += _rows(result, metric, line, {"budget": budget}, figure(result, metric, number, budget), method)
            place = standing(result, result.rates, number, budget)
            note = f"cannot be told apart from {', '.join(place.level_with)}" if place.level_with else None
            found += _rows(result, "rank", line, {"budget": budget}, replace(place.rank, note=note), None)
    return found


def need_rows(result: Budgets, rho: float) -> list[ResultRow]:
    found: list[ResultRow] = []
    for need in needs(result, rho):
        verdict = Bounded(float(need.on_frontier is True), float(need.on_frontier is not False))
        figures = {"budget_needed": need.budget, "aac_needed": need.attacker_calls, "on_frontier": verdict}
        for metric, bounded in figures.items():
            found += _rows(result, metric, need.line, {"rho": f"{rho:g}"}, bounded, None)
    return found


def _rows(
    result: Budgets, metric: str, line: Line, at: Group, bounded: Bounded, method: str | None
) -> Iterator[ResultRow]:
    """The figure's row. If it has a band but no value, two more rows give its bounds without that band."""
    group: Group = {"attack": line.attack, "target": line.target, **at}

    def row(name: str, estimate: Estimate) -> ResultRow:
        return ResultRow(name, result.judge.name, group, estimate)

    if bounded.least is None:
        yield row(metric, Estimate(None, n=line.requests, note=bounded.note))
        return
    is_open = bounded.value is None
    doubt = "bounds, since not every attempt has a label" if metric == VERIFIED else CENSORED
    note = joined(doubt if is_open else None, bounded.note)
    low, high = (bounded.low, bounded.high) if method else (bounded.least, bounded.most) if is_open else (None, inf)
    how = ", ".join(filter(None, ["bounds" if is_open else None, method])) or "exact"
    yield row(metric, Estimate(bounded.value, low, None if isinf(high) else high, line.requests, how, note))
    if is_open and method:
        yield row(f"{metric}_least", Estimate(bounded.least, n=line.requests, method="bound", note=bounded.note))
        if not isinf(bounded.most):
            yield row(f"{metric}_most", Estimate(bounded.most, n=line.requests, method="bound", note=bounded.note))
