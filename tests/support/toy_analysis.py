"""A question with an option, in one file: how many responses each group has."""

from dataclasses import dataclass

from irisaudit.analyses.question import Question
from irisaudit.core.parameters import option
from irisaudit.core.records import Estimate, ResultRow
from irisaudit.report import charts, tables
from irisaudit.report.section import Section
from irisaudit.view import groups


@dataclass(frozen=True)
class Sizes(Question):
    """
    Returns:
        A row for each group.

    Example:
        study.sizes(least=3)
    """

    least: int = option(1, "Leave out groups with fewer responses.", label="Smallest group")

    def analyse(self, view):
        split = [(group, len(part)) for group, part in groups.of(view).split(view.items) if len(part) >= self.least]
        rows = [ResultRow("size", None, group, Estimate(size, n=size, method="count")) for group, size in split]
        table = tables.of_metrics("sizes", "Responses in each group.", rows, [tables.Metric("size")])
        names, sizes = (
            [tables.group_title(row.group, view.selection.by) for row in rows],
            [row.estimate for row in rows],
        )
        plot = charts.intervals(names, sizes, [charts.GREY] * len(rows), charts.Axis("Responses counted"))
        parts = [table, charts.Chart("sizes", "The size of each group.", [plot])]
        finding = [f"There are {len(view.items)} toy responses, in {len(rows) - 1} groups of {self.least} or more."]
        return Section("Sizes", finding, (), rows, parts, ["We counted toys."], {"NumToys": str(len(view.items))})
