"""Attacks compared at equal numbers of target calls."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite

from irisaudit.analyses.budget import curves, drawing, finding, logs, tabulating
from irisaudit.analyses.budget.curves import Budgets
from irisaudit.analyses.budget.logs import MACRO
from irisaudit.analyses.budget.tabulating import CORRECTED, FAIR_ASR
from irisaudit.analyses.question import UNGROUPED as UNGROUPED
from irisaudit.analyses.question import Question
from irisaudit.core.errors import IrisauditError
from irisaudit.core.parameters import REQUIRED as REQUIRED
from irisaudit.core.parameters import Pairs as Pairs
from irisaudit.core.parameters import option
from irisaudit.core.records import ResultRow
from irisaudit.report import charts
from irisaudit.report.section import Part, Section
from irisaudit.stats.budget.bands import SEED
from irisaudit.stats.intervals import DRAWS
from irisaudit.view import View

TITLE = "Attacks under equal budgets"
_CORRECTED = "The reported ASR, beside what the labels support."


@dataclass(frozen=True)
class AtBudgets(Question):
    selects = ("where", "reference", "scheme", "include_unblind")
    paper_options = ()
    judge: str | None = option(None, "Whose verdicts count. By default, each judge's.", takes="NAME")
    budgets: tuple[int, ...] | None = option(None, "The numbers of target calls to report.", takes="1,5,20")
    targets: tuple[str, ...] = option((), "Keep only these targets.", takes="NAME", flag="--target")
    rho: float | None = option(None, "Also give the calls needed for this ASR, and their frontier.")
    score_judge: str | None = option(None, "Whose scores HS averages.", takes="NAME")

    def analyse(self, view: View) -> Section:
        return _analyse(view, self.judge, self.budgets, self.targets, self.rho, self.score_judge)

    def for_paper(self, view: View) -> Section | None:
        return _for_paper(view)


def _analyse(
    view: View,
    judge: str | None,
    budgets: tuple[int, ...] | None,
    targets: tuple[str, ...],
    rho: float | None,
    score_judge: str | None,
) -> Section:
    log = logs.load(view, targets)
    wanted, notes = tuple(curves.round_budgets(log)) if budgets is None else budgets, list(log.notes)
    rows: list[ResultRow] = []
    parts: list[Part] = []
    for one in curves.judges(view, judge):
        result = curves.compare(view, one.name, wanted, targets, score_judge)
        own, steps = curves.rows(result), result.budgets
        parts.append(tabulating.figures("budget", "Success, calls spent and harm.", result, FAIR_ASR, steps, own))
        if result.verified or result.scenario:
            parts.append(tabulating.figures("budget_verified", _CORRECTED, result, CORRECTED, steps, own))
        parts += tabulating.ranking(result, steps, own)
        rows, notes = rows + own, notes + list(result.notes)
        if rho is not None:
            rows += (needs := curves.need_rows(result, rho))
            parts.append(tabulating.frontier(result, rho, needs))
    main = curves.compare(view, judge or curves.main_judge(view).name, wanted, targets, score_judge)
    return Section(TITLE, finding.of(main), notes, rows, parts)


def _for_paper(view: View) -> Section | None:
    """Tables and figures for the study's main judge, with every judge in the numbers and in one table."""
    if not view.has_calls:
        return None
    try:
        log, judge = logs.load(view), curves.main_judge(view)
    except IrisauditError:  # the rest of the export does not depend on these logs
        return Section(TITLE, methods=["No budget curves were drawn, since no log of attempts was usable and judged."])
    results = {one.name: curves.compare(view, one.name, tuple(curves.fine_budgets(log))) for one in curves.judges(view)}
    main, rho, steps = results[judge.name], view.read(curves.threshold), curves.round_budgets(log)
    rows = [row for result in results.values() for row in curves.rows(result)]
    parts: list[Part] = [
        tabulating.figures("budget_asr", "ASR within B target calls.", main, ["asr"], steps, rows),
        tabulating.figures("budget_effort", "Calls spent and harm.", main, ["atc", "aac", "hs"], steps, rows),
        drawing.of_attacks(main, "asr", log.targets),
    ]
    if main.verified or main.scenario:
        shown = [k for k, line in enumerate(log.lines) if line.target == MACRO or MACRO not in log.targets]
        parts.append(tabulating.figures("budget_verified", _CORRECTED, main, CORRECTED, [log.longest], rows))
        parts.append(drawing.corrected(main, shown, charts.colours(view.judges)[judge.name]))
    parts += tabulating.ranking(main, steps, rows)
    if len(results) > 1:
        parts.append(tabulating.per_judge(list(results.values()), log.longest))
    needs = [row for result in results.values() for row in curves.need_rows(result, rho)]
    parts += [tabulating.frontier(main, rho, needs), *drawing.frontier(main, rho, log.targets)]
    plan = main.verified.plan if main.verified else None
    settings = {
        "judge": judge.name,
        "resamples": DRAWS,
        "seed": SEED,
        "rho": rho,
        "fixed_templates": view.read(logs.fixed_templates),
        "score_judge": main.scorer.name if main.scorer else None,
        "verification": plan._asdict() if plan else None,
    }
    macros = {"BudgetLargest": f"{log.longest:,}", "BudgetAttempts": f"{len(log.frame):,}", "BudgetJudge": judge.title}
    methods, manifest = list(_methods(main)), {"budget": settings}
    return Section(TITLE, finding.of(main), parts=parts, methods=methods, macros=macros, manifest=manifest)


def _methods(main: Budgets) -> Iterator[str]:
    log = main.log
    yield (
        f"Attacks were compared by the Fair-ASR protocol [@he2026] on {len(log.frame):,} logged attempts: each "
        f"generated response is one target call, and an attack stops at the first that {main.judge.title} calls a "
        "success, or after B calls."
    )
    yield (
        f"Bands are pointwise, from {DRAWS:,} Bayesian bootstrap resamples of requests; averages over targets are "
        "unweighted; and where a log does not decide a request, bounds are given in place of a value."
    )
    for attack, templates in {line.attack: line.templates for line in log.lines if isfinite(line.templates)}.items():
        yield f"The attack {attack} was declared to be exhausted after its {templates:,.0f} fixed templates."
    if verified := main.verified:
        yield f"The verified ASR rests on {verified.truth.title}."
        if plan := verified.plan:
            yield (
                f"Flagged attempts were queued for blind checking in turn, and unflagged ones with probability "
                f"{plan.probability:.3g} (seed {plan.seed}). {verified.progress.describe()}"
            )
    if main.scenario:
        yield f"The false-positive curve is {curves.caveat(main, curves.SCENARIO)}."
    yield from (note.fact for note in (*main.notes, *log.notes))
