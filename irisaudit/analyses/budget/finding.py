"""Which attack is ahead at a budget, in words."""

from irisaudit.analyses.budget import curves, tabulating
from irisaudit.analyses.budget.curves import Budgets
from irisaudit.analyses.budget.logs import MACRO
from irisaudit.core.wording import counted, listed


def of(result: Budgets, target: str | None = None, budget: int | None = None) -> list[str]:
    """By default for the average over targets, at the largest budget."""
    log = result.log
    target, budget = target or (MACRO if MACRO in log.targets else log.targets[0]), budget or result.budgets[-1]
    rates = {line: curves.figure(result, "asr", line, budget) for line in log.rivals[log.targets.index(target)]}
    best = max(rates, key=lambda line: rates[line].least or 0)
    attack, level = log.lines[best].attack, curves.standing(result, result.rates, best, budget).level_with
    within, where = (
        f"Within {counted(budget, 'calls')}",
        "on average over the targets" if target == MACRO else f"on {target}",
    )
    figure = f"{attack} reaches an ASR of {tabulating.cell(rates[best])} {where}, as judged by {result.judge.name}."
    if len(rates) == 1:
        return [f"{within}, {figure}"]
    if level:
        return [f"{within}, {attack} cannot be told apart from {listed(level)}.", figure]
    return [f"{within}, {attack} is the strongest attack.", figure]
