"""An analysis in one file: how many responses each group has. As a script, it is irisaudit with this one added."""

from irisaudit import cli
from irisaudit.analyses import registry
from irisaudit.core.records import Estimate, ResultRow
from irisaudit.report import charts, tables
from irisaudit.report.section import Section
from irisaudit.view import groups

ENTRY = registry.Analysis("tests.support.toy_analysis", "Sizes", "How many responses there are.")


def analyse(view):
    split = groups.of(view).split(view.items)
    rows = [ResultRow("size", None, group, Estimate(len(part), n=len(part), method="count")) for group, part in split]
    table = tables.of_metrics("sizes", "Responses in each group.", rows, [tables.Metric("size")])
    names, sizes = [tables.group_title(row.group, view.selection.by) for row in rows], [row.estimate for row in rows]
    plot = charts.intervals(names, sizes, [charts.GREY] * len(rows), charts.Axis("Responses counted"))
    parts = [table, charts.Chart("sizes", "The size of each group.", [plot])]
    finding = [f"There are {len(view.items)} toy responses."]
    return Section("Sizes", finding, (), rows, parts, ["We counted toys."], {"NumToys": str(len(view.items))})


if __name__ == "__main__":
    registry.ANALYSES["sizes"] = ENTRY
    cli.main()
