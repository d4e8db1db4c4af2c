"""Published corrections of each judge's rate, as comparisons for the calibrated rate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from irisaudit.analyses.rate import estimates
from irisaudit.analyses.rate.cross_table import between
from irisaudit.analyses.rate.estimates import Rates
from irisaudit.core.records import Estimate, ResultRow, notes_of
from irisaudit.core.wording import counted
from irisaudit.report import tables
from irisaudit.report.section import Section
from irisaudit.report.tables import ResultTable, percent
from irisaudit.stats.rates import corrections as stats
from irisaudit.tuning import lineage
from irisaudit.view import View, kept

# By the end of the metric's name: its title, its formula, and the column of the verdicts that it reads
METHODS = {
    "_precision_corrected": ("× precision", stats.precision_corrected, "success"),
    "_rogan_gladen": ("Rogan-Gladen", stats.rogan_gladen, "success"),
    "_ppi": ("PPI++", stats.ppi_plus_plus, "score"),
}
_MEANING = (
    "Published corrections of one judge's rate, for comparison only, with intervals about these responses. "
    "Multiplying by precision ignores misses, Rogan-Gladen is wide, and PPI++ covers too little for rare successes."
)
_METHOD = (
    "For comparison, each judge's rate was also corrected by its precision [@gao2026], by Rogan and Gladen's "
    "formula [@rogan1978] and by PPI++ [@angelopoulos2023]."
)


@kept()
def analyse(view: View) -> Section:
    rates = estimates.of(view)
    if not (rows := list(_rows(view, rates))):
        return Section("Corrections", ["There is no judge whose rate could be corrected."])
    both = replace(rates, rows=(*rates.rows, *rows))
    lines = [
        (
            group,
            {"judge": judge.title, "raw %": percent(Estimate(both.own("", judge.name, group).value))}
            | {title: percent(both.own(metric, judge.name, group)) for metric, (title, *_) in METHODS.items()},
        )
        for group in rates.groups.keys
        for judge in rates.judges
    ]
    titled = [
        replace(row, metric=METHODS[row.metric.removeprefix(rates.outcome.metric)][0]) for row in rows if not row.group
    ]
    notes = [
        rates.outcome.worded(_MEANING),
        *tables.reasons(titled, left_out=[*notes_of(rates.calibrated), stats.IGNORES_MISSES]),
    ]
    caption = f"Other corrections of each judge's {rates.outcome.title}, in percent."
    table = ResultTable("corrections", caption, tables.grouped(rates.groups.fields, lines), rows, notes)
    return Section("Corrections", _finding(rates, rows), rows=rows, parts=[table], methods=[_METHOD])


def _finding(rates: Rates, rows: Sequence[ResultRow]) -> list[str]:
    values = [row.estimate.value for row in rows if not row.group and row.estimate.value is not None]
    if not values or rates.calibrated.value is None:
        return ["These corrections need a labelled sample."]
    return [
        f"Report the calibrated {rates.outcome.short} of {rates.calibrated.value:.1%}, not one of these.",
        f"The published corrections give {between((min(values), max(values)), '%')}.",
    ]


def _rows(view: View, rates: Rates) -> Iterator[ResultRow]:
    """Each within its group, since a judge's errors differ by attack."""
    for judge in rates.judges:
        if rates.labelling is None or rates.labelling.design.sample is None:
            for metric in METHODS:
                yield from estimates.undefined_rows(
                    view, rates.outcome.metric + metric, judge.name, rates.calibrated.note
                )
            continue
        (chosen, plan), sample = rates.labelling, rates.labelling.design.sample
        judged, labels = view.verdicts(judge.name), plan.successes(chosen.items["success"])
        untried = int((view.holds(plan.population) & ~plan.population.isin(judged.index)).sum())
        partial = f"the {counted(untried, 'responses that it was not run on count')} as failures" if untried else None
        tuned = "it was tuned on some of these labels, which biases this" if judge.name in lineage.tuned(view) else None
        notes = [partial, tuned, *plan.caveats, *chosen.caveats(ties_left_out=False)]
        for metric, (_, formula, column) in METHODS.items():
            output = judged[column].reindex(plan.population).to_numpy(np.float64)
            masks = rates.groups.masks(plan.population)
            found = [formula(sample, labels, output, within=inside, reached=plan.reached) for inside in masks]
            yield from estimates.rows_of(view, rates.outcome.metric + metric, judge.name, found, *notes)
