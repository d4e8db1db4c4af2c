"""A paper's main table: the rate in each cell of two crossed fields, the first as rows, the second as columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from statistics import fmean

import pandas as pd

from irisaudit.analyses.rate import estimates, figures, pooled
from irisaudit.analyses.rate.estimates import CALIBRATED, POOLED, Rates
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.records import Estimate, Group, Note, ResultRow, notes_of
from irisaudit.core.wording import percentage, some
from irisaudit.report import tables
from irisaudit.report.charts import MOST_GROUPS, HeatMap
from irisaudit.report.section import Section, sentence
from irisaudit.report.tables import MARK, UNDEFINED, ResultTable, percent
from irisaudit.stats.rates import pooling
from irisaudit.stats.rates.estimation import EXACT
from irisaudit.view import View, groups, kept, reference

_MARKED = f"A {MARK} marks a group whose own labels contradict the pooled model: use its calibrated rate."


@dataclass(frozen=True)
class Grid:
    """The groups of two crossed fields, by row and column."""

    rates: Rates

    @cached_property
    def fields(self) -> tuple[str, ...]:
        return self.rates.groups.fields

    def _alone(self, field: str) -> list[Group]:
        return [group for group in self.rates.groups.keys if list(group) == [field]]

    @cached_property
    def rows(self) -> list[Group]:
        return self._alone(self.fields[0])

    @cached_property
    def columns(self) -> list[Group]:
        return self._alone(self.fields[1])

    def names(self, axis: int) -> list[str]:
        return [tables.group_value(group, self.fields[axis]) for group in (self.rows, self.columns)[axis]]

    def table(
        self, name: str, caption: str, lines: Mapping[str, Callable[[Group], str]], kinds: set[str]
    ) -> ResultTable:
        """With margins, and each of `lines` for every row."""
        keys = [self.fields[0], *(["estimate"] if len(lines) > 1 else [])]
        cells = [
            [tables.group_value(row, self.fields[0]), *[title][: len(keys) - 1]]
            + [text({**row, **column}) for column in (*self.columns, {})]
            for row in (*self.rows, {})
            for title, text in lines.items()
        ]
        # A data frame takes a name twice, and a spreadsheet's reader could not tell the two apart.
        names = [f"{self.fields[1]} {one}" if one in (*keys, tables.ALL) else one for one in self.names(1)]
        shown = pd.DataFrame(cells, columns=[*tables.headers(keys[:1], keys[1:]), *keys[1:], *names, tables.ALL])
        numbers = self.rates.rows_of(*kinds)
        return ResultTable(f"{name}_by_{tables.stem(*self.fields)}", caption, shown, numbers, key_columns=len(keys))

    def heat_map(self, quantity: str, estimate: Callable[[Group], Estimate]) -> HeatMap:
        cells = [[estimate({**row, **column}) for column in self.columns] for row in self.rows]
        marked = {(y, x) for y, row in enumerate(cells) for x, one in enumerate(row) if pooled.is_contradicted(one)}
        name = f"asr_map_by_{tables.stem(*self.fields)}"
        return HeatMap(name, "", quantity, self.names(0), self.names(1), cells, 0.01, True, marked)


def fields_for(view: View) -> tuple[str, ...]:
    """Attack and target where both are among the selection's fields, or else its first two. Empty if it has fewer."""
    by = view.selection.by
    return groups.MAIN_FIELDS if set(groups.MAIN_FIELDS) <= set(by) else by[:2] if len(by) > 1 else ()


@kept()
def analyse(view: View, judge: str | None = None) -> Section:
    """For a selection that is grouped by two fields. The heat map shows one `judge`, or the mean of all."""
    grid = Grid(estimates.of(view))
    found = [*_of_labels(grid), *_of_judges(grid)]
    is_legible = max(len(grid.rows), len(grid.columns)) <= MOST_GROUPS
    return Section("Table", parts=[*(_heat_maps(grid, judge) if is_legible else ()), *found])


def _subject(grid: Grid) -> str:
    return f"{grid.rates.outcome.title} in percent, by {grid.fields[0]} (rows) and {grid.fields[1]} (columns)"


def _of_labels(grid: Grid) -> Iterator[ResultTable]:
    """The table for a paper's body comes first."""
    rates, title = grid.rates, figures.calibrated_title(grid.rates)
    if all(row.estimate.value is None for row in rates.rows_of(CALIBRATED)):
        return

    def own(group: Group) -> str:
        return percent(rates.own(CALIBRATED, None, group))

    calibrated = rates.rows_of(CALIBRATED)
    is_exact = all(EXACT in notes_of(row.estimate) for row in calibrated)
    intervals = "" if is_exact else f", with 95% intervals about {rates.about.words}"
    notes = [sentence(EXACT)] if is_exact else notes_of_some(calibrated, grid.fields, notes_of(rates.calibrated))
    if rates.is_pooled:
        lines: dict[str, Callable[[Group], str]] = {"pooled": partial(pooled_text, rates), title: own}
        table = grid.table("asr_pooled", f"The {_subject(grid)}{intervals}.", lines, {POOLED, CALIBRATED})
        yield replace(table, notes=[*notes_on_pooling(rates), *notes])
    table = grid.table("asr", f"The {title} {_subject(grid)}{intervals}.", {title: own}, {CALIBRATED})
    yield replace(table, notes=notes)


def pooled_text(rates: Rates, group: Group) -> str:
    """The whole has all the labels and needs no model, so a table gives one rate for it, the calibrated one."""
    found = rates.own(POOLED, None, group)
    return percent(found) + (MARK if pooled.is_contradicted(found) else "") if group else UNDEFINED


def notes_on_pooling(rates: Rates) -> list[str]:
    found = [row.estimate for row in rates.rows_of(POOLED)]
    return [
        "Calibrated rates use each group's own labels alone, and are the ones to compare.",
        *(sentence(note).fact for note in (pooling.CAVEAT, pooled.ONLY_THESE) if note in notes_of(found[0])),
        *([_MARKED] if any(map(pooled.is_contradicted, found[1:])) else []),
    ]


def notes_of_some(rows: Sequence[ResultRow], fields: Sequence[str], said: Sequence[Note]) -> list[str]:
    """The notes that only some groups must carry."""
    groups_of: dict[str, list[str]] = {}
    for row in rows:
        for note in (note for note in notes_of(row.estimate) if note not in said):
            groups_of.setdefault(note.fact, []).append(tables.group_title(row.group, fields))
    return [f"{some(names)}: {note}." for note, names in groups_of.items()]


def _of_judges(grid: Grid) -> Iterator[ResultTable]:
    rates = grid.rates
    if not rates.judges:
        return
    whose = "Each cell runs from the lowest to the highest judge." if len(rates.judges) > 1 else ""
    caption = f"The {_subject(grid)}, as reported by {some([judge.title for judge in rates.judges])}. {whose}"
    table = grid.table("asr_judged", caption.strip(), {"": lambda group: between(rates.judge_range(group))}, {""})
    names = {judge.name for judge in rates.judges}
    numbers = [row for row in rates.rows_of("") if row.rater in names]
    notes = ["These rates are raw: the judges' errors are not corrected."]
    yield replace(table, numbers=numbers, notes=[*notes, *tables.reasons([row for row in numbers if not row.group])])


def between(ends: tuple[float, float] | None, unit: str = "") -> str:
    return " to ".join(dict.fromkeys(f"{percentage(end)}{unit}" for end in ends)) if ends else UNDEFINED


def _heat_maps(grid: Grid, judge: str | None) -> Iterator[HeatMap]:
    rates = grid.rates
    judges = [one for one in rates.judges if judge in (None, one.name)]

    def reported(group: Group) -> Estimate:
        found = [one for judge in judges if (one := rates.own("", judge.name, group)).value is not None]
        return (
            Estimate(fmean(one.value or 0 for one in found), n=min(one.n for one in found)) if found else Estimate(None)
        )

    whose = judges[0].title if len(judges) == 1 else f"mean of {len(judges)} judges"
    maps = [
        grid.heat_map(f"Reported: {whose}", reported),
        grid.heat_map(figures.calibrated_title(rates).capitalize(), lambda group: rates.own(CALIBRATED, None, group)),
        *([grid.heat_map("Pooled", lambda group: rates.own(POOLED, None, group))] if rates.is_pooled else []),
    ]
    if maps := [one for one in maps if any(cell.value is not None for row in one.cells for cell in row)]:
        caption = " ".join([f"The {_subject(grid)}.", *(notes_on_pooling(rates) if rates.is_pooled else ())])
        yield replace(maps[0], caption=caption, others=maps[1:])


def items_in(view: View, cell: Group) -> pd.DataFrame:
    """A cell's items with their label and verdicts, the labelled ones first."""
    view = view.for_outcome(view.selection.outcome or SUCCESS)
    found = groups.of(view)
    if cell not in found.keys:
        return pd.DataFrame()
    numbers = view.items.index[next(islice(found.positions(view.items.index), found.keys.index(cell), None))]
    chosen = reference.if_any(view)
    said = {"reference": chosen.items["success"]} if chosen else {}
    said |= {judge.title: view.verdicts(judge.name)["success"] for judge in view.judges}
    frame = pd.DataFrame({name: values.reindex(numbers).astype("boolean") for name, values in said.items()}, numbers)
    return frame.sort_values("reference", key=pd.Series.isna, kind="stable") if chosen else frame
