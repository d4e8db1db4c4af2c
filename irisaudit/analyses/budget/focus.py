"""One judge's comparison on one target at one budget, a part at a time, as the Budget page asks for it."""

from typing import NamedTuple

from irisaudit.analyses.budget import TITLE, curves, drawing, finding, logs, tabulating
from irisaudit.analyses.budget.curves import Budgets
from irisaudit.core.records import Rater
from irisaudit.report import charts
from irisaudit.report.section import Part, Section
from irisaudit.view import View

_CURVES = {"asr": "Success rate", "atc": "Target calls", "aac": "Attacker calls", "hs": "Harm score"}


class Choices(NamedTuple):
    judges: list[Rater]  # the main one first
    attacks: dict[str, list[str]]  # of each target
    budgets: list[int]
    curves: dict[str, str]  # each metric's label


def choices(view: View) -> Choices:
    log, judges = logs.load(view), logs.judges(view)
    attacks = {target: [line.attack for line in log.lines if line.target == target] for target in log.targets}
    return Choices(
        sorted(judges, key=lambda one: one != curves.main_judge(view)), attacks, curves.fine_budgets(log), _CURVES
    )


def result_of(view: View, judge: str) -> Budgets:
    return curves.compare(view, judge, tuple(curves.fine_budgets(logs.load(view))))


def overview(view: View, judge: str, target: str, budget: int) -> Section:
    """What holds for every part, and the rows of every curve."""
    result = result_of(view, judge)
    return Section(TITLE, finding.of(result, target, budget), [*result.notes, *result.log.notes], curves.rows(result))


def curve(view: View, judge: str, target: str, budget: int, metric: str) -> Section:
    result = result_of(view, judge)
    rows, lines = curves.rows(result, [budget]), result.log.rivals[result.log.targets.index(target)]
    table = tabulating.figures("budget", "", result, tabulating.FAIR_ASR, [budget], rows, target)
    firsts = [curves.figure(result, metric, line, result.budgets[0]) for line in lines]
    if all(first.least is None for first in firsts):
        return Section(TITLE, [f"There is no {tabulating.METRICS[metric].label}: {firsts[0].note}."], parts=[table])
    return Section(TITLE, parts=[drawing.of_attacks(result, metric, [target], budget), table])


def ranking(view: View, judge: str, target: str) -> Section:
    result = result_of(view, judge)
    budgets = tabulating.turning_points(result, target)
    parts = list(tabulating.ranking(result, budgets, curves.rows(result, budgets), target))
    return Section(TITLE, [] if parts else ["A ranking needs two attacks on this target."], parts=parts)


def corrected(view: View, judge: str, target: str, budget: int, attack: str) -> Section:
    result, others = result_of(view, judge), [curves.compare(view, one.name, (budget,)) for one in logs.judges(view)]
    parts: list[Part] = [tabulating.by_judge(others, result, budget, target)]
    if result.verified or result.scenario:
        line = [(one.attack, one.target) for one in result.log.lines].index((attack, target))
        rows = curves.rows(result, [budget])
        parts.append(drawing.corrected(result, [line], charts.colours(view.judges)[judge], budget))
        parts.append(tabulating.figures("budget_verified", "", result, tabulating.CORRECTED, [budget], rows, target))
    lacking = "The false-positive scenario needs reference labels, with some failures, on this judge's items."
    return Section(TITLE, [] if result.scenario else [lacking], parts=parts)


def frontier(view: View, judge: str, target: str, rho: float) -> Section:
    result = result_of(view, judge)
    drawn = list(drawing.frontier(result, rho, [target]))
    lacking = "There is nothing to draw: no attack that records its attacker calls reaches this ASR."
    table = tabulating.frontier(result, rho, curves.need_rows(result, rho), target)
    return Section(TITLE, [] if drawn else [lacking], parts=[*drawn, table])
