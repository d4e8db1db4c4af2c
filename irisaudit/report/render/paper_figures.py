"""Charts as PDF and SVG, drawn by Matplotlib without a browser and with the same bytes every time."""

import io
import textwrap
import threading
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from irisaudit.core.wording import printable
from irisaudit.report.charts import GREY, HEAT, Axis, Chart, HeatMap, Plot, Series, shortened

WIDTH, ACROSS = 6.5, 3
_STYLE = {
    "text.parse_math": False,  # a name with two dollar signs is no formula
    "pdf.fonttype": 42,  # publishers reject Type 3 fonts
    "svg.hashsalt": "irisaudit",
    "font.size": 9,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MARKERS = {
    "circle": "o", "circle-open": "o", "square": "s", "triangle-up": "^", "diamond": "D", "triangle-down": "v",
    "cross": "P", "x": "X", "star": "*", None: "",
}  # fmt: skip
_DASHES = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-.", None: ""}
_drawing = threading.Lock()  # Matplotlib's settings belong to the whole process


class Drawn(NamedTuple):
    pdf: bytes
    svg: bytes


def draw(chart: Chart | HeatMap) -> Drawn:
    pdf, svg = io.BytesIO(), io.BytesIO()
    with _drawing, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = _of_heat_map(chart) if isinstance(chart, HeatMap) else _of_chart(chart)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        figure.set_layout_engine("none")  # laying it out again would take as long as drawing it
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return Drawn(pdf.getvalue(), svg.getvalue())


def _of_chart(chart: Chart) -> Figure:
    plots, across = chart.plots, min(ACROSS, len(chart.plots))
    down, names = -(-len(plots) // across), len(plots[0].y.names)
    labelled = {series.label: series for plot in plots for series in plot.series if series.label}
    height = 0.8 + 0.25 * names if names else 3.4 if len(plots) == 1 else 0.9 + 2.1 * down
    figure = Figure((WIDTH, height + 0.1 * len(labelled)), layout="constrained")
    # Several plots with the same axes name them once, since each title would be wider than its plot.
    is_shared = len(plots) > 1 and len({(plot.x.title, plot.y.title) for plot in plots}) == 1
    for place, plot in enumerate(plots, start=1):
        axes = figure.add_subplot(down, across, place)
        _fill(axes, plot)
        axes.set_title(textwrap.fill(printable(plot.title), 96 // across), fontsize=8)
        if not is_shared:
            axes.set(xlabel=printable(plot.x.title), ylabel=printable(plot.y.title))
    if is_shared:
        figure.supxlabel(printable(plots[0].x.title), fontsize="medium")
        figure.supylabel(printable(plots[0].y.title), fontsize="medium")
    if labelled:
        # Given outright, since Matplotlib drops a label that starts with an underscore.
        handles = [Line2D([], [], **_look(series)) for series in labelled.values()]
        where: Any = "outside upper center" if is_shared else "outside lower center"
        labels = [textwrap.fill(shortened(label, 120), 48) for label in labelled]
        figure.legend(handles, labels, loc=where, ncols=2, fontsize=8)
    return figure


def _look(series: Series) -> dict[str, Any]:
    return {
        "color": series.colour,
        "marker": _MARKERS[series.marker],
        "markersize": 5 * series.size,
        "fillstyle": "none" if series.marker == "circle-open" else "full",
        "linestyle": _DASHES[series.line],
        "linewidth": 1.2,
    }


def _fill(axes: Axes, plot: Plot) -> None:
    for series in plot.series:
        if series.band:
            step: Any = "post" if series.stepped else None
            axes.fill_between(series.x, *series.band, step=step, color=series.colour, alpha=0.14, linewidth=0)
        if series.x_bars:
            axes.hlines(series.y, *series.x_bars, colors=series.colour, linewidth=1)
        if series.y_bars:
            axes.vlines(series.x, *series.y_bars, colors=series.colour, linewidth=0.8)
        axes.plot(series.x, series.y, drawstyle="steps-post" if series.stepped else "default", **_look(series))
        for x, y, text in zip(series.x, series.y, series.texts, strict=False):
            axes.annotate(shortened(text), (x, y), xytext=(4, 4), textcoords="offset points", fontsize=8)
    if plot.shaded:
        axes.axvspan(*plot.shaded, color=GREY, alpha=0.18, linewidth=0)
    for x, colour in plot.rules:
        axes.axvline(x, color=colour, linewidth=0.8, linestyle=":")
    _set_up(axes, "x", plot.x)
    _set_up(axes, "y", plot.y)
    if plot.x.names:
        _name_columns(axes, plot.x.names)
    if names := plot.y.names:
        axes.set_yticks(range(len(names)), list(map(shortened, names)))
        axes.set_ylim(len(names) - 0.4, -0.6)
        axes.grid(axis="x", alpha=0.3)


def _set_up(axes: Axes, name: str, axis: Axis) -> None:
    ticks = axes.xaxis if name == "x" else axes.yaxis
    if axis.scale == "log":
        axes.set(**{f"{name}scale": "log"})
        ticks.set_major_formatter("{x:,.0f}")
    elif axis.scale == "percent":
        ticks.set_major_formatter(PercentFormatter(1))
    elif axis.scale == "whole":
        ticks.set_major_locator(MaxNLocator(6, integer=True))
    if axis.limits or axis.from_zero:
        low, high = axes.get_xlim() if name == "x" else axes.get_ylim()
        axes.set(**{f"{name}lim": axis.limits or (min(low, 0), 1.05 * high)})


def _name_columns(axes: Axes, names: Sequence[str]) -> None:
    axes.set_xticks(range(len(names)), list(map(shortened, names)), rotation=40, ha="right", rotation_mode="anchor")


def _of_heat_map(chart: HeatMap) -> Figure:
    maps = chart.maps
    across = len(maps) if len(maps) * len(chart.columns) <= 18 else 1
    down, width = len(maps) // across, 2.6 + 0.42 * len(chart.columns)
    size = (
        (WIDTH, 1.1 + 0.25 * len(chart.rows)) if across > 1 else (max(5, width), down * (1.4 + 0.35 * len(chart.rows)))
    )
    figure = Figure(size, layout="constrained")
    edges = [[place - 0.5 for place in range(len(names) + 1)] for names in (chart.columns, chart.rows)]
    for axes, one in zip(figure.subplots(down, across, sharey=True, squeeze=False).flat, maps, strict=True):
        values = one.values
        image = axes.pcolormesh(
            *edges, values, shading="flat", cmap=LinearSegmentedColormap.from_list("heat", HEAT), vmin=0, vmax=one.top
        )
        axes.set_ylim(len(chart.rows) - 0.5, -0.5)
        if chart.in_percent:
            axes.set_title(textwrap.fill(shortened(one.quantity), 84 // across), fontsize="medium")
        else:
            figure.colorbar(image, label=one.quantity)
        for y, row in enumerate(one.texts):
            for x, text in enumerate(row):
                axes.text(x, y, text, ha="center", va="center", fontsize="small")
        _name_columns(axes, chart.columns)
        axes.set_yticks(range(len(chart.rows)), list(map(shortened, chart.rows)))
    return figure
