"""Charts as Plotly figures, for the app."""

import html
from collections.abc import Iterator, Sequence
from math import isnan, nan
from typing import Any

import plotly.graph_objects as go

from irisaudit.report.charts import GREY, HEAT, Axis, Ends, HeatMap, Numbers, Plot, Series, shortened

_MARGIN = {"l": 0, "r": 0, "t": 10, "b": 0}


def of_plot(plot: Plot, *, is_narrow: bool = False) -> go.Figure:
    figure = go.Figure([trace for series in plot.series for trace in _traces(series)])
    if plot.shaded:
        figure.add_vrect(*plot.shaded, fillcolor=GREY, opacity=0.18, line_width=0, layer="below")
    for place, colour in plot.rules:
        figure.add_vline(place, line={"color": colour, "width": 1, "dash": "dot"})
    x, y = _axis(plot.x), _axis(plot.y)
    if plot.x.names:  # names run down an axis, but along this one from the left
        x["range"].reverse()
    if plot.x.scale == "whole" and max((max(series.x, default=0) for series in plot.series), default=0) <= 12:
        x["dtick"] = 1
    labels = sum(bool(series.label) for series in plot.series)
    height = max(80 + 30 * len(plot.y.names) if plot.y.names else 380, 80 + 22 * labels)
    if is_narrow:
        figure.update_layout(legend={"orientation": "h", "y": -0.2})
    return figure.update_layout(xaxis=x, yaxis=y, showlegend=bool(labels), height=height, margin=_MARGIN)


def of_heat_map(chart: HeatMap) -> go.Figure:
    """A click selects the point whose x and y are the cell's column and row."""
    colouring = {
        "zmin": 0,
        "zmax": chart.top,
        "colorscale": list(HEAT),
        "colorbar": {"title": _literal(chart.quantity)},
    }
    colouring["textfont"] = {"color": "black"}
    colouring["showscale"] = not chart.in_percent  # the cells' own figures say it, and maps side by side need the room
    figure = go.Figure(
        go.Heatmap(
            z=chart.values, text=chart.texts, texttemplate="%{text}", xgap=2, ygap=2, hoverinfo="skip", **colouring
        )
    )
    places = [(x, y, cell) for y, row in enumerate(chart.cells) for x, cell in enumerate(row)]
    # A heat map cannot be selected, so each cell carries an invisible marker that can.
    figure.add_scatter(
        x=[x for x, _, _ in places],
        y=[y for _, y, _ in places],
        mode="markers",
        marker={"size": 28, "opacity": 0, "symbol": "square"},
        hovertext=[
            _literal(f"{chart.rows[y]}, {chart.columns[x]}: {chart.text(cell)}, n = {cell.n:,}")
            for x, y, cell in places
        ],
        hoverinfo="text",
    )
    figure.update_xaxes(_named(chart.columns) | {"range": [-0.5, len(chart.columns) - 0.5], "side": "top"})
    figure.update_yaxes(_named(chart.rows))
    height = 90 + 34 * len(chart.rows) + min(140, 4 * max(map(len, chart.columns)))
    return figure.update_layout(showlegend=False, height=height, margin=_MARGIN, hoverdistance=-1)


def _literal(text: str) -> str:
    """Plotly reads tags, entities and templates in labels."""
    return html.escape(text, quote=False).replace("%{", "%&#123;")


def _named(names: Sequence[str]) -> dict[str, Any]:
    ticks = {"tickvals": list(range(len(names))), "ticktext": [_literal(shortened(name)) for name in names]}
    plain = {"showgrid": False, "zeroline": False, "fixedrange": True, "automargin": True}
    return {"range": [len(names) - 0.5, -0.5], **ticks, **plain}


def _axis(axis: Axis) -> dict[str, Any]:
    if axis.names:
        return _named(axis.names)
    return {
        "title": _literal(axis.title),
        "range": axis.limits,
        "rangemode": "tozero" if axis.from_zero else "normal",
        "type": "log" if axis.scale == "log" else "linear",
        "tickformat": ".0%" if axis.scale == "percent" else None,
        "showgrid": True,
    }


def _bars(values: Numbers, ends: Ends | None, colour: str) -> dict[str, Any] | None:
    if ends is None:
        return None
    below, above = ([abs(end - value) for value, end in zip(values, side, strict=True)] for side in ends)
    return {"array": above, "arrayminus": below, "color": colour, "width": 0, "thickness": 1.5}


def _traces(series: Series) -> Iterator[go.Scatter]:
    shape, group = "hv" if series.stepped else "linear", series.colour
    if series.band:
        known = [point for point in zip(series.x, *series.band, strict=True) if not isnan(point[2])]
        edge: dict[str, Any] = {"x": [x for x, _, _ in known], "mode": "lines", "line": {"width": 0, "shape": shape}}
        edge |= {"legendgroup": group, "showlegend": False, "hoverinfo": "skip"}
        fill = "rgba({}, {}, {}, 0.15)".format(*bytes.fromhex(series.colour.removeprefix("#")))
        yield go.Scatter(y=[low for _, low, _ in known], **edge)
        yield go.Scatter(y=[high for _, _, high in known], fill="tonexty", fillcolor=fill, **edge)
    modes = {"lines": series.line, "markers": series.marker, "text": series.texts}
    yield go.Scatter(
        x=list(series.x) or [nan],  # a series without points still gets its entry in the legend
        y=list(series.y) or [nan],
        name=_literal(series.label),
        showlegend=bool(series.label),
        legendgroup=group,
        mode="+".join(mode for mode, wanted in modes.items() if wanted),
        marker={"color": series.colour, "size": 10 * series.size, "symbol": series.marker},
        line={"color": series.colour, "dash": series.line, "shape": shape},
        error_x=_bars(series.x, series.x_bars, series.colour),
        error_y=_bars(series.y, series.y_bars, series.colour),
        text=list(map(_literal, series.texts)),
        textposition="top right",
        cliponaxis=False,
        hovertext=list(map(_literal, series.hover)),
        hoverinfo="text" if series.hover else "x+y+name",
    )
