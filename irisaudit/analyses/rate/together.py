"""Several outcomes of the same groups: one table of them all, and which groups are better on two at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from irisaudit.analyses import compare
from irisaudit.analyses.compare.groups import of_groups
from irisaudit.analyses.rate import cross_table, estimates, figures
from irisaudit.analyses.rate.estimates import CALIBRATED, Rates
from irisaudit.core.outcomes import Outcome
from irisaudit.core.records import Group, notes_of
from irisaudit.core.selection import About
from irisaudit.core.wording import listed, some
from irisaudit.report import charts, tables
from irisaudit.report.charts import GROUP_PALETTE, MOST_GROUPS, Chart, Plot, Series
from irisaudit.report.section import Part, Section
from irisaudit.report.tables import ResultTable, percent
from irisaudit.view import View

_METHOD = (
    "One group dominates another only where the paired test of each outcome, with Holm's correction [@holm1979], "
    "shows it to be better for new behaviours."
)


def analyse(views: Sequence[View], field: str) -> Section | None:
    """None unless two of the field's values have calibrated rates of two outcomes. The first meets each other."""
    views = [view.changed(by=(field,)) for view in views]
    each = [(view, estimates.of(view)) for view in views]
    each = [(view, rates) for view, rates in each if _values(rates, field)]
    finding: list[str] = []
    drawn: list[Part] = []
    for other_view, other in each[1:]:
        view, first = each[0]
        shared = [value for value in _values(first, field) if value in _values(other, field)]
        if len(shared) > 1:
            drawn.append(_chart(first, other, field, shared))
            finding += _dominance([(view, first.outcome), (other_view, other.outcome)], field, shared)
    if not drawn:
        return None
    parts = [_table([rates for _, rates in each], field), *drawn]
    return Section("Outcomes", finding, parts=parts, methods=[_METHOD])


def _values(rates: Rates, field: str) -> list[str]:
    known = [row.group.get(field) for row in rates.rows_of(CALIBRATED) if row.estimate.value is not None]
    return [str(value) for value in known if value is not None]


def _table(each: Sequence[Rates], field: str) -> ResultTable:
    values = dict.fromkeys(group[field] for rates in each for group in rates.groups.finest)
    lines: list[tuple[Group, dict[str, str]]] = [({field: value}, {}) for value in values]
    notes = []
    for rates in each:
        outcome = rates.outcome
        for group, cells in lines:
            found = rates.own(CALIBRATED, None, group)
            cells |= {f"{outcome.short} %": percent(found), f"labels ({outcome.short})": f"{found.n:,}"}
        notes.append(f"The {outcome.title} is of {outcome.item_words}.")
        said = cross_table.notes_of_some(rates.rows_of(CALIBRATED), [field], notes_of(rates.calibrated))
        notes += [f"{outcome.heading}, {text}" for text in said]
    notes += dict.fromkeys(note.fact for rates in each for note in rates.caveats)
    titles, first = listed([rates.outcome.title for rates in each]), each[0]
    caption = (
        f"The {figures.calibrated_title(first)} {titles} by {field}, with 95% intervals about {first.about.words}."
    )
    numbers = [row for rates in each for row in rates.rows_of(CALIBRATED) if row.group]
    return ResultTable(f"outcomes_by_{tables.stem(field)}", caption, tables.grouped([field], lines), numbers, notes)


def _chart(first: Rates, other: Rates, field: str, values: Sequence[str]) -> Chart:
    series, names = [], (first.outcome.short, other.outcome.short)
    for place, value in enumerate(values[:MOST_GROUPS]):
        y, x = ([rates.own(CALIBRATED, None, {field: value})] for rates in (first, other))
        point = Series(value, GROUP_PALETTE[place % len(GROUP_PALETTE)], charts.values(x), charts.values(y))
        hover = [f"{value}: {names[0]} {percent(y[0])}, {names[1]} {percent(x[0])}"]
        marker = figures.SHAPES[(place + place // len(GROUP_PALETTE)) % len(figures.SHAPES)]
        series.append(replace(point, marker=marker, x_bars=charts.ends(x), y_bars=charts.ends(y), hover=hover))
    corner = (
        f"{'top' if first.outcome.higher_is_better else 'bottom'} "
        f"{'right' if other.outcome.higher_is_better else 'left'}"
    )
    caption = (
        f"The {figures.calibrated_title(first)} {first.outcome.title} against the {other.outcome.title}, by {field}, "
        f"with 95% intervals about {first.about.words}. Nearer the {corner} is "
        f"better.{charts.first_groups(len(values))}"
    )
    name = f"tradeoff_{tables.stem(other.outcome.name)}_by_{tables.stem(field)}"
    return Chart(name, caption, [Plot(figures.axis(other.outcome), figures.axis(first.outcome), series)])


def _dominance(both: Sequence[tuple[View, Outcome]], field: str, values: Sequence[str]) -> Iterator[str]:
    if len(values) > compare.MOST_VALUES:
        return
    first, second = (_shown_better(view, outcome, field, values) for view, outcome in both)
    names = [outcome.short for _, outcome in both]
    if winners := [f"{one} dominates {other}" for one, other in first if (one, other) in second]:
        yield f"Better on both {listed(names)}: {some(winners)}."
    else:
        yield f"No {field} is shown to be better than another on both {listed(names)}."
    if trades := [f"{one} against {other}" for one, other in first if (other, one) in second]:
        yield f"Better on {names[0]} at a cost in {names[1]}: {some(trades)}."


def _shown_better(view: View, outcome: Outcome, field: str, values: Sequence[str]) -> list[tuple[str, str]]:
    """About new behaviours, as `compare` is. Among fully labelled responses, one item's gap would be certain."""
    orders = [
        pair.order
        for pair in of_groups(view.changed(about=About.BEHAVIORS), field, tuple(values), None)[1]
        if pair.order
    ]
    return [(high, low) if outcome.higher_is_better else (low, high) for high, low in orders]
