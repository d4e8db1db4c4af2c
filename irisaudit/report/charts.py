"""Charts as descriptions, which Plotly draws in the app and Matplotlib for a paper."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import Literal

from irisaudit.core.records import Estimate, Rater
from irisaudit.core.wording import percentage, printable
from irisaudit.report import tables

# A heat map's ends. Both are light enough for black figures, so no cell has a shade that suits neither black nor white.
HEAT = ("#f4f9fe", "#5aa7dc")
# Okabe and Ito's palette without its black, which a dark theme hides, and then Paul Tol's muted colours.
PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00",
    "#999933", "#AA4499", "#44AA99", "#CC6677", "#888888",
)  # fmt: skip
# For attacks and other groups, which must not be taken for judges. These show in both themes.
GROUP_PALETTE = ("#7B52D3", "#E0245E", "#6BAA00", "#A6611A", "#00A3A3", "#F781BF", "#5C7080", "#B8A400")
GREY = "#8A8F98"
MOST_GROUPS = 30  # more are not legible

Marker = Literal["circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "x", "star", "circle-open"]
Dash = Literal["solid", "dash", "dot", "dashdot"]
Numbers = Sequence[float]  # NaN where there is nothing to draw
Ends = tuple[Numbers, Numbers]  # the lower and the upper


@dataclass(frozen=True)
class Axis:
    title: str = ""
    names: Sequence[str] = ()  # categories at 0, 1, …, which run from the top on a vertical axis
    limits: tuple[float, float] | None = None
    from_zero: bool = False
    scale: Literal["plain", "percent", "whole", "log"] = "plain"


@dataclass(frozen=True)
class Series:
    label: str  # in the legend, unless it is empty
    colour: str
    x: Numbers = ()
    y: Numbers = ()
    marker: Marker | None = "circle"
    size: float = 1  # of the marker, relative to the usual one
    line: Dash | None = None
    stepped: bool = False
    x_bars: Ends | None = None
    y_bars: Ends | None = None
    band: Ends | None = None
    texts: Sequence[str] = ()  # beside the points
    hover: Sequence[str] = ()


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    series: Sequence[Series]
    title: str = ""
    rules: Sequence[tuple[float, str]] = ()  # vertical lines, each with its colour
    shaded: tuple[float, float] | None = None  # a range of x


@dataclass(frozen=True)
class Chart:
    name: str  # the stem of its file
    caption: str
    plots: Sequence[Plot]


@dataclass(frozen=True)
class HeatMap:
    name: str
    caption: str
    quantity: str
    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Sequence[Estimate]]
    least_top: float = 1  # the colours run from 0 to this, or to the highest value
    in_percent: bool = False
    marked: Collection[tuple[int, int]] = ()  # the rows and columns of the cells that carry `tables.MARK`
    others: Sequence["HeatMap"] = ()  # of the same cells, drawn beside it on one scale, each under its quantity

    @property
    def maps(self) -> list["HeatMap"]:
        return [self, *(replace(other, least_top=self.top) for other in self.others)]

    def text(self, estimate: Estimate) -> str:
        return tables.percent(estimate) if self.in_percent else tables.cell(estimate)

    @property
    def values(self) -> list[list[float]]:
        return [values(row) for row in self.cells]

    @property
    def texts(self) -> list[list[str]]:
        def short(value: float | None) -> str:
            return percentage(value, 0) if self.in_percent and value is not None else tables.cell(Estimate(value))

        return [
            [short(one.value) + (tables.MARK if (y, x) in self.marked else "") for x, one in enumerate(row)]
            for y, row in enumerate(self.cells)
        ]

    @property
    def top(self) -> float:
        shown = (one.value or 0 for each in (self, *self.others) for row in each.cells for one in row)
        return max([self.least_top, *shown])


def colours(judges: Sequence[Rater]) -> dict[str, str]:
    """Give all the study's judges, oldest first, so that each keeps its colour on every page."""
    return {judge.name: PALETTE[index % len(PALETTE)] for index, judge in enumerate(judges)}


def values(estimates: Sequence[Estimate]) -> list[float]:
    return [nan if one.value is None else one.value for one in estimates]


def ends(estimates: Sequence[Estimate]) -> Ends:
    return (
        [nan if one.low is None else one.low for one in estimates],
        [nan if one.high is None else one.high for one in estimates],
    )


def intervals(names: Sequence[str], estimates: Sequence[Estimate], inks: Sequence[str], x: Axis) -> Plot:
    """A dot with its interval for each name, top to bottom."""
    series = []
    for ink in dict.fromkeys(inks):
        places = [place for place, own in enumerate(inks) if own == ink]
        shown = [estimates[place] for place in places]
        hover = [f"{names[place]}: {tables.cell(estimates[place])}, n = {estimates[place].n:,}" for place in places]
        series.append(Series("", ink, values(shown), places, x_bars=ends(shown), hover=hover))
    return Plot(x, Axis(names=names), series)


def unit(title: str) -> Axis:
    """An axis from 0 to 1."""
    return Axis(title, limits=(-0.03, 1.03))


def first_groups(count: int) -> str:
    """What a caption adds where only the first groups are drawn."""
    return f" Only the first {MOST_GROUPS} of {count:,} groups are drawn." if count > MOST_GROUPS else ""


def shortened(name: str, most: int = 48) -> str:
    """The end of a name is kept, since it holds a rater's kind or a cell's second field."""
    name = printable(name)
    return name if len(name) <= most else name[: most - 20] + "…" + name[-19:]
