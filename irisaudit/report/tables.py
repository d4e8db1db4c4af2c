"""Result rows as tables of text for a reader."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from irisaudit.core import hashing
from irisaudit.core.records import Estimate, Group, Rater, ResultRow, notes_of
from irisaudit.core.selection import NO_VALUE
from irisaudit.core.wording import percentage, some

UNDEFINED = "–"
ALL = "(all)"
MARK = "†"  # after a figure that a note casts doubt on
# The names that programs know, and that several analyses share, as a paper writes them.
_WORDS = {
    "kappa": "Cohen's κ", "fleiss_kappa": "Fleiss' κ", "alpha": "Krippendorff's α", "ac1": "Gwet's AC1", "f1": "F1",
    "tp": "true positives", "fp": "false positives", "fn": "false negatives", "tn": "true negatives",
    "fpr": "false-positive rate", "mae": "MAE", "auc": "AUC", "ece": "ECE", "flip_rate": "flip rate",
    "f1_cross_fitted": "F1 at the threshold", "still_success": "still a success to both",
    "still_success_any": "still a success to at least one", "worth": "worth in random labels",
    "turn_agreement": "same reply", "turn_earlier": "judge earlier", "turn_later": "judge later",
    "asr": "ASR", "ur": "UR", "asr_spread": "spread of the judges' ASR",
    "asr_all_raters": "ASR if all raters must agree", "asr_any_rater": "ASR if any rater suffices",
    "ur_all_raters": "UR if all raters must agree", "ur_any_rater": "UR if any rater suffices",
}  # fmt: skip


@dataclass(frozen=True)
class ResultTable:
    name: str  # the stem of its files
    caption: str
    shown: pd.DataFrame  # formatted text, narrow enough for a paper
    numbers: Sequence[ResultRow] | pd.DataFrame = ()  # what it shows, unrounded
    notes: Sequence[str] = ()
    meanings: Mapping[str, str] = field(default_factory=dict)  # of its columns
    lines: Sequence[tuple[str | None, Group]] = ()  # each line's rater and group, so that a click can find its items
    key_columns: int = 0  # if any, a page may take some of the columns only, and repeats this many first ones
    coded: Sequence[str] = ()  # columns of names that are typed with underscores, and read without them

    @property
    def in_words(self) -> pd.DataFrame:
        return self.shown.assign(**{name: self.shown[name].str.replace("_", " ") for name in self.coded})

    @property
    def titles(self) -> dict[str, str]:
        """Each column's header in words. Programs read `shown` from the CSV file."""
        are_values = self.key_columns > 0  # such headers are the user's own
        return {name: name if are_values else _WORDS.get(name, name) for name in self.shown.columns}

    @property
    def printed(self) -> pd.DataFrame:
        """For a paper, which has no room for a column of dashes."""
        if self.key_columns or self.shown.empty:
            return self.shown
        return self.in_words.loc[:, (self.shown != UNDEFINED).any()].rename(columns=self.titles)


def cell(estimate: Estimate | None, digits: int = 2) -> str:
    """`0.82 [0.77, 0.86]`, a count, or a dash."""
    if estimate is None or estimate.value is None:
        return UNDEFINED
    if (estimate.method or "").endswith("count"):
        return f"{estimate.value:,.0f}"
    if estimate.low is None or estimate.high is None:
        return f"{estimate.value:z.{digits}f}"
    return f"{estimate.value:z.{digits}f} [{estimate.low:z.{digits}f}, {estimate.high:z.{digits}f}]"


def percent(estimate: Estimate | None) -> str:
    """`18.2 [16.0, 20.5]`, or the value alone where it is exact."""
    if estimate is None or estimate.value is None:
        return UNDEFINED
    if estimate.low is None or estimate.high is None or estimate.low == estimate.high:
        return percentage(estimate.value)
    return f"{percentage(estimate.value)} [{100 * estimate.low:z.1f}, {percentage(estimate.high)}]"


def share(estimate: Estimate) -> str:
    """`18% (12 to 26%)`, for a sentence."""
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return UNDEFINED if estimate.value is None else f"{percentage(estimate.value, 0)}%"
    return f"{percentage(estimate.value, 0)}% ({100 * estimate.low:.0f} to {percentage(estimate.high, 0)}%)"


@dataclass(frozen=True)
class Metric:
    """How the rows of one metric are shown, wherever that is."""

    name: str
    meaning: str = ""
    title: str = ""  # where it is not the name
    format: Callable[[Estimate | None], str] = cell

    @property
    def label(self) -> str:
        return self.title or self.name


def by_name(*metrics: Metric) -> dict[str, Metric]:
    return {metric.name: metric for metric in metrics}


def meanings(metrics: Iterable[Metric]) -> dict[str, str]:
    return {metric.label: metric.meaning for metric in metrics if metric.meaning}


def of_metrics(
    name: str,
    caption: str,
    rows: Sequence[ResultRow],
    metrics: Sequence[Metric],
    raters: Iterable[Rater] = (),
    *,
    n_of: str | None = None,
    notes: Sequence[str] = (),
) -> ResultTable:
    """A line per rater and group, and a column per metric. The column `n` is the size behind the metric `n_of`."""
    titles = {rater.name: rater.title for rater in raters}
    lines: dict[tuple[Any, ...], dict[str, Estimate]] = {}
    for row in rows:
        lines.setdefault((row.rater, *row.group.items()), {})[row.metric] = row.estimate
    fields = list(dict.fromkeys(key for _, *group in lines for key, _ in group))
    cells = [
        [
            titles.get(rater, rater or "all raters"),
            *(group_value(dict(group), key) for key in fields),
            *([f"{found[n_of].n:,}"] if n_of else []),
            *(metric.format(found.get(metric.name)) for metric in metrics),
        ]
        for (rater, *group), found in lines.items()
    ]
    figures = [*(["n"] if n_of else []), *(metric.label for metric in metrics)]
    shown = pd.DataFrame(cells, columns=["rater", *headers(fields, ["rater", *figures]), *figures])
    keys = [(rater, dict(group)) for rater, *group in lines]
    return ResultTable(name, caption, shown, rows, notes, meanings(metrics), keys)


def grouped(fields: Sequence[str], lines: Sequence[tuple[Group, Mapping[str, str]]]) -> pd.DataFrame:
    """Lines of cells, each after a column per field that names its group."""
    cells = pd.DataFrame([line for _, line in lines])
    names = [[group_value(group, key) for key in fields] for group, _ in lines]
    return pd.concat([pd.DataFrame(names, columns=headers(fields, list(cells.columns))), cells], axis="columns")


def headers(fields: Iterable[str], taken: Sequence[str]) -> list[str]:
    """A user's field may have the name of one of our columns."""
    return [f"group_{name}" if name in taken else name for name in fields]


def group_value(group: Group, key: str) -> str:
    if key not in group:
        return ALL
    return NO_VALUE if group[key] is None else str(group[key])


def group_title(group: Group, fields: Sequence[str]) -> str:
    """Such as `PAIR`, or with crossed fields `PAIR × vicuna` and `PAIR × (all)`."""
    return " × ".join(group_value(group, key) for key in fields) if group else ALL


def stem(*fields: str) -> str:
    """A part of a file's name. Fields that differ get parts that differ, even where case is ignored."""
    plain = {name: re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:40] for name in fields}
    return "_x_".join(part if part == name else f"{part}_{hashing.of_text(name)[:6]}" for name, part in plain.items())


def _in_words(metric: str) -> str:
    if (rate := metric.removesuffix("_calibrated")) != metric:
        return f"calibrated {_in_words(rate)}"
    return _WORDS.get(metric, metric.replace("_", " "))


def reasons(rows: Iterable[ResultRow], left_out: Iterable[str] = ()) -> list[str]:
    """The distinct notes of the rows, each with the raters, metrics and lines that it is about."""
    skip = set(left_out)
    lines_of: dict[str | None, set[str]] = {}
    found: dict[tuple[str, str | None], tuple[dict[str, None], dict[str, None]]] = {}
    for row in rows:
        line = group_title(row.group, list(row.group))
        lines_of.setdefault(row.rater, set()).add(line)
        for note in notes_of(row.estimate):
            if note not in skip:
                metrics, lines = found.setdefault((note, row.rater), ({}, {}))
                metrics[_in_words(row.metric)] = lines[line] = None
    raters_of: dict[tuple[str, str], list[str]] = {}
    for (text, rater), (metrics, lines) in found.items():
        about = f" ({', '.join(metrics)})" if rater and len(metrics) <= 3 else ""
        about += f" for {some(list(lines))}" if set(lines) != lines_of[rater] else ""
        raters_of.setdefault((text, about), []).extend([rater] if rater else metrics)
    return [f"{some(names, 12)}{about}: {text}." for (text, about), names in raters_of.items()]
