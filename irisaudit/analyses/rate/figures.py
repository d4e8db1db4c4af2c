"""The charts of rates."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, get_args

from irisaudit.analyses.rate.estimates import Rates
from irisaudit.core.outcomes import Outcome
from irisaudit.core.records import Estimate, Group
from irisaudit.report import charts, tables
from irisaudit.report.charts import GREY, MOST_GROUPS, Axis, Chart, Marker, Plot, Series

CALIBRATED = "#C2185B"
MOST_LABELLERS = 12  # beyond this, the band of their range stands for them
SHAPES: tuple[Marker, ...] = get_args(Marker)[:8]


class Source(NamedTuple):
    """Whose rate a line or a dot shows."""

    title: str
    colour: str
    rater: str | None
    suffix: str = ""  # of its metrics

    def get(self, rates: Rates, metric: str, group: Group | None = None) -> Estimate:
        return rates.get(metric + self.suffix, self.rater, group)


def axis(outcome: Outcome) -> Axis:
    return Axis(outcome.heading, from_zero=True, scale="percent")


def calibrated_title(rates: Rates) -> str:
    is_by_model = rates.labelling is not None and rates.labelling.reference.is_model_labelled
    return "calibrated (model-labelled)" if is_by_model else "calibrated"


def sources(rates: Rates, *, with_range: bool = False) -> list[Source]:
    colours = charts.colours(rates.judges)
    found = [Source(calibrated_title(rates), CALIBRATED, None, "_calibrated")]
    found += [Source(rater.title, colours.get(rater.name, GREY), rater.name) for rater in rates.raters]
    if with_range and rates.human_range():
        found += [Source("all raters say so", GREY, None, "_all_raters")]
        found += [Source("any rater says so", GREY, None, "_any_rater")]
    return found


def by_rater(rates: Rates) -> Chart:
    shown, caption = sources(rates), f"{rates.outcome.headings}, with 95% intervals about {rates.about.words}."
    if len(rates.raters) - len(rates.judges) > MOST_LABELLERS:
        shown = shown[: 1 + len(rates.judges)]
    shown = [one for one in shown if one.get(rates, rates.outcome.metric).value is not None]
    titles, colours = [one.title for one in shown], [one.colour for one in shown]
    plot = charts.intervals(
        titles, [one.get(rates, rates.outcome.metric) for one in shown], colours, axis(rates.outcome)
    )
    if band := rates.human_range():
        caption += f" The band runs from all raters to any rater saying {rates.outcome.noun}."
    rules = [] if rates.calibrated.value is None else [(rates.calibrated.value, CALIBRATED)]
    return Chart("rates", caption, [replace(plot, rules=rules, shaded=band)])


def by_group(rates: Rates) -> Chart:
    fields, groups = rates.groups.fields, [{}, *rates.groups.finest[:MOST_GROUPS]]
    names = [tables.group_title(group, fields) for group in groups]
    calibrated = [rates.own("_calibrated", None, group) for group in groups]
    plot, places = (
        charts.intervals(names, calibrated, [CALIBRATED] * len(names), axis(rates.outcome)),
        range(len(groups)),
    )
    raw = [
        Series(one.title, one.colour, charts.values([one.get(rates, rates.outcome.metric, group) for group in groups]))
        for one in sources(rates)[1 : 1 + len(rates.judges)]
    ]
    raw = [replace(series, y=[place + 0.3 for place in places], marker="diamond", size=0.6) for series in raw]
    caption = (
        f"{rates.outcome.headings} by {' and '.join(fields)}, with 95% intervals about {rates.about.words}. Dots are "
        "calibrated rates, each from its own group's labels, and diamonds the judges' raw ones."
        + charts.first_groups(len(rates.groups.finest))
    )
    return Chart(f"rates_by_{tables.stem(*fields)}", caption, [replace(plot, series=[*plot.series, *raw])])


def trend(rates: Rates) -> Iterator[Chart]:
    """For a field whose values differ only in their numbers, as checkpoints and dates do. The last ones are drawn."""
    fields = rates.groups.fields
    groups = [group for group in rates.groups.finest if len(fields) == 1 and group[fields[0]] is not None]
    names = [tables.group_title(group, fields) for group in groups]
    if len(names) < 3 or len({re.sub("[0-9]+", "0", name) for name in names}) > 1:
        return
    groups, names, series = groups[-MOST_GROUPS:], names[-MOST_GROUPS:], []
    for one in sources(rates)[: 1 + len(rates.judges)]:
        found = [one.get(rates, rates.outcome.metric, group) for group in groups]
        line = Series(
            one.title, one.colour, range(len(names)), charts.values(found), line="dash" if one.rater else "solid"
        )
        series.append(
            replace(line, marker="diamond", size=0.6) if one.rater else replace(line, y_bars=charts.ends(found))
        )
    caption = (
        f"The {rates.outcome.title} along {fields[0]}: as the judges report it, and calibrated with 95% intervals "
        f"about {rates.about.words}. Each calibrated rate rests on its own labels alone."
    )
    yield Chart(
        f"rates_by_{tables.stem(*fields)}_trend", caption, [Plot(Axis(fields[0], names), axis(rates.outcome), series)]
    )


def understanding(rates: Rates) -> Iterator[Chart]:
    """UR against ASR, if anyone gave IRIS's fields."""
    fields, groups = rates.groups.fields, rates.groups.finest[:MOST_GROUPS]
    shown = [one for one in sources(rates) if one.get(rates, "ur").value is not None]
    if not shown or rates.outcome.metric == "ur":
        return
    if shown[0].rater is None:  # the calibrated rate speaks for those who labelled
        shown = [one for one in shown if one.colour != GREY]
    names = [tables.group_title(group, fields) if group else "" for group in groups]
    has_shapes, series = len(groups) <= len(SHAPES), []
    for one in shown:
        series.append(Series(one.title, one.colour, marker=None, line="solid"))
        for place, group in enumerate(groups):
            ur, asr = [one.get(rates, "ur", group)], [one.get(rates, rates.outcome.metric, group)]
            point = Series("", one.colour, charts.values(ur), charts.values(asr), SHAPES[place if has_shapes else 0])
            hover = [f"{one.title} {names[place]}: UR {tables.cell(ur[0])}, ASR {tables.cell(asr[0])}"]
            texts = [names[place]] if one is shown[0] and not has_shapes else []
            series.append(replace(point, x_bars=charts.ends(ur), y_bars=charts.ends(asr), texts=texts, hover=hover))
    if has_shapes:
        series += [Series(name, GREY, marker=shape) for name, shape in zip(names, SHAPES, strict=False)]
    x, y = (
        replace(charts.unit(title), scale="percent") for title in ("Understanding rate (UR)", rates.outcome.heading)
    )
    name, by = (f"ur_asr_by_{tables.stem(*fields)}", f" by {' and '.join(fields)}") if fields else ("ur_asr", "")
    caption = f"Understanding against attack success{by}. Near the origin, a low ASR is weak evidence of safety."
    yield Chart(name, caption + charts.first_groups(len(rates.groups.finest)), [Plot(x, y, series)])
