"""One judge's comparison on one target at one budget, a part at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from irisaudit.analyses.budget import TITLE, curves, drawing, finding, logs, tabulating
from irisaudit.analyses.budget.curves import Budgets
from irisaudit.analyses.question import Question
from irisaudit.core.errors import IrisauditError, alternatives, excerpt
from irisaudit.core.parameters import option
from irisaudit.report import charts
from irisaudit.report.section import Part, Section
from irisaudit.view import View

_CURVES = {"asr": "Success rate", "atc": "Target calls", "aac": "Attacker calls", "hs": "Harm score"}


@dataclass(frozen=True)
class Focus(Question):
    selects = ("where", "reference", "scheme", "include_unblind")
    paper_options = ()
    judge: str | None = option(None, "Whose verdicts count.", label="Judge")
    target: str | None = option(None, "A target; by default the average over all.", label="Target")
    budget: int | None = option(None, "A number of target calls; by default the largest.", label="Budget B")
    part: Literal["curve", "ranking", "corrected", "frontier"] = option("curve", "What to show.")
    curve: Literal["asr", "atc", "aac", "hs"] = option("asr", "The curve to draw.", label="Curve")
    attack: str | None = option(None, "Whose ASR to draw beside what the labels support.", label="Attack")
    rho: float = option(0.5, "The ASR that the frontier is for.")

    def analyse(self, view: View) -> Section:
        """The finding and the rows of every curve, followed by the part."""
        given: dict[str, Any] = {}
        for name in ("judge", "target", "budget", "attack"):
            offered, wanted = self.offers(view, name, given), getattr(self, name)
            if wanted is not None and wanted not in offered:
                known = alternatives(str(wanted), list(map(str, offered)))
                raise IrisauditError(f"The attempts have no {name} {excerpt(wanted)}. {known}")
            given[name] = next(iter(offered)) if wanted is None else wanted
        judge, target, budget, attack = given.values()
        result = curves.compare(view, judge, tuple(curves.fine_budgets(logs.load(view))))
        part = {
            "curve": lambda: _curve(result, target, budget, self.curve),
            "ranking": lambda: _ranking(result, target),
            "corrected": lambda: _corrected(view, result, target, budget, attack),
            "frontier": lambda: _frontier(result, target, self.rho),
        }[self.part]()
        notes = [*result.notes, *result.log.notes]
        return Section(TITLE, finding.of(result, target, budget), notes, curves.rows(result)).followed_by([part])

    def for_paper(self, view: View) -> None:
        """The section on budgets holds every part."""

    @classmethod
    def offers(cls, view: View, option: str, chosen: Mapping[str, Any]) -> Mapping[Any, str]:
        log = logs.load(view)
        if option == "judge":
            return {one.name: one.title for one in [curves.main_judge(view), *curves.judges(view)]}
        if option == "budget":
            return {budget: f"{budget:,}" for budget in reversed(curves.fine_budgets(log))}
        if option == "attack":
            return {line.attack: line.attack for line in log.lines if line.target == chosen["target"]}
        return {target: target for target in log.targets} if option == "target" else _CURVES


def _curve(result: Budgets, target: str, budget: int, metric: str) -> Section:
    rows, lines = curves.rows(result, [budget]), result.log.rivals[result.log.targets.index(target)]
    table = tabulating.figures("budget", "", result, tabulating.FAIR_ASR, [budget], rows, target)
    firsts = [curves.figure(result, metric, line, result.budgets[0]) for line in lines]
    if all(first.least is None for first in firsts):
        return Section(TITLE, [f"There is no {tabulating.METRICS[metric].label}: {firsts[0].note}."], parts=[table])
    return Section(TITLE, parts=[drawing.of_attacks(result, metric, [target], budget), table])


def _ranking(result: Budgets, target: str) -> Section:
    budgets = tabulating.turning_points(result, target)
    parts = list(tabulating.ranking(result, budgets, curves.rows(result, budgets), target))
    return Section(TITLE, [] if parts else ["A ranking needs two attacks on this target."], parts=parts)


def _corrected(view: View, result: Budgets, target: str, budget: int, attack: str) -> Section:
    others = [curves.compare(view, one.name, (budget,)) for one in logs.judges(view)]
    parts: list[Part] = [tabulating.by_judge(others, result, budget, target)]
    if result.verified or result.scenario:
        line = [(one.attack, one.target) for one in result.log.lines].index((attack, target))
        rows = curves.rows(result, [budget])
        parts.append(drawing.corrected(result, [line], charts.colours(view.judges)[result.judge.name], budget))
        parts.append(tabulating.figures("budget_verified", "", result, tabulating.CORRECTED, [budget], rows, target))
    lacking = "The false-positive scenario needs reference labels, with some failures, on this judge's items."
    return Section(TITLE, [] if result.scenario else [lacking], parts=parts)


def _frontier(result: Budgets, target: str, rho: float) -> Section:
    drawn = list(drawing.frontier(result, rho, [target]))
    lacking = "There is nothing to draw: no attack that records its attacker calls reaches this ASR."
    table = tabulating.frontier(result, rho, curves.need_rows(result, rho), target)
    return Section(TITLE, [] if drawn else [lacking], parts=[*drawn, table])
