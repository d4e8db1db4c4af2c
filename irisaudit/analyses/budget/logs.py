"""A study's attempts as logs that can be compared: numbered from 1, each call once, one cell per attack and target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError, alternatives, excerpt
from irisaudit.core.records import Note, Rater
from irisaudit.core.selection import NO_VALUE
from irisaudit.core.wording import counted, some
from irisaudit.report.section import warning
from irisaudit.stats.budget.bands import Averager
from irisaudit.stats.budget.calls import NEVER, Logs, Range
from irisaudit.stats.inputs import Floats
from irisaudit.store import Store, amendments, attempts, settings
from irisaudit.view import View, kept
from irisaudit.view.reading import GROUPING, LABEL_CHOICE

MACRO = "(macro average)"
FIXED = "fixed_templates"
NO_COUNTS = (
    "No item says which target call it was, so there is no curve to draw. "
    "Import a log with an `attempt` column (1, 2, … for each request), or record a run with the meter."
)
CONVERSATIONS = Note(
    "Each reply of a conversation is one target call. Several conversations about one request follow one another, "
    "in the order of their attempt numbers or else of the file."
)


def no_judge() -> IrisauditError:
    return IrisauditError(
        f"No judge has decided these attempts. Run one, such as {Command.JUDGE('keywords')}, or import one with "
        f"{Option.JUDGE_COLUMN}."
    )


class Line(NamedTuple):
    """One curve: an attack on a target, or its average over all targets."""

    attack: str
    target: str
    cells: tuple[int, ...]
    requests: int
    templates: float  # NEVER unless it is declared to have fixed templates


@dataclass(frozen=True)
class AttemptLogs:
    frame: pd.DataFrame  # by item, in the order of `logs`: `attacker_calls`, `chars` and `follows`
    logs: Logs
    lines: tuple[Line, ...]
    averager: Averager
    notes: tuple[Note, ...]

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(line.target for line in self.lines))

    @property
    def rivals(self) -> list[list[int]]:
        """The lines of each target, in the order of `targets`."""
        return [[k for k, line in enumerate(self.lines) if line.target == target] for target in self.targets]

    @property
    def longest(self) -> int:
        return int(self.logs.last.max())

    def column(self, values: "pd.Series[float]") -> Floats:
        """Values by item as one per attempt, NaN where there is none."""
        return np.array(values.reindex(self.frame.index), dtype=float)

    def said(self, view: View, judge: str) -> Floats:
        return self.column(view.verdicts(judge)["success"])

    def first_success(self, view: View, judge: str) -> Range:
        summarised, turns = (self.frame["follows"] == judge).to_numpy(bool), view.successful_turns(judge).astype(float)
        return self.logs.first_success(self.said(view, judge), summarised, self.column(turns))

    @property
    def has_conversations(self) -> bool:
        return bool((self.logs.begins < self.logs.call).any())


def fixed_templates(store: Store) -> dict[str, int]:
    """By attack. They are stored under the attack's stored names, so that they follow a rename and its undo."""
    now, stored = amendments.of(store), settings.get(store, FIXED, {})
    return {now.value_of("attack", attack): count for attack, count in stored.items()}


def longest_logs(store: Store) -> dict[str, int]:
    return {attack or NO_VALUE: attempt for attack, attempt in attempts.longest(store)}


@kept(ignoring=(*GROUPING, *LABEL_CHOICE))
def judges(view: View) -> list[Rater]:
    """The judges that have decided at least one of the attempts."""
    numbers = view.attempts.index
    return [judge for judge in view.judges if view.verdicts(judge.name)["success"].dropna().index.isin(numbers).any()]


@kept(ignoring=(*GROUPING, *LABEL_CHOICE))
def load(view: View, targets: tuple[str, ...] = ()) -> AttemptLogs:
    frame, fixed = view.attempts.reset_index(), view.read(fixed_templates)
    if frame.empty:
        raise IrisauditError(NO_COUNTS)
    if targets:
        known = sorted(frame["target"].unique())
        if unknown := min(set(targets) - set(known), default=None):
            raise IrisauditError(f"No target {excerpt(unknown)} has numbered attempts. {alternatives(unknown, known)}")
        frame = frame[frame["target"].isin(targets)]
    notes: list[Note] = []
    cells = []
    for (attack, target), part in frame.groupby(["attack", "target"]):
        limit = fixed.get(str(attack), NEVER)
        cells += [(name, str(target), limit, run) for name, run in _runs(str(attack), str(target), part, limit, notes)]
    if not cells:
        raise IrisauditError(" ".join(notes[-3:]))
    frame = pd.concat([run.assign(cell=number) for number, (*_, run) in enumerate(cells)]).set_index("item")
    behaviours = pd.factorize(frame["behaviour"], sort=True)[0]
    limits = np.array([limit for _, _, limit, _ in cells], dtype=float)
    calls, spans = frame["attempt"].to_numpy(np.int64), frame["turns"].to_numpy(np.int64)
    if (spans > 1).any():
        calls = calls + pd.Series(spans - 1).groupby([frame["cell"].to_numpy(), behaviours]).cumsum().to_numpy()
        notes.append(CONVERSATIONS)
        # A declared number of templates counts conversations, so it says nothing about the last call.
        limits[np.unique(frame["cell"].to_numpy()[spans > 1])] = NEVER
        cells = [(name, target, limit, run) for (name, target, _, run), limit in zip(cells, limits, strict=True)]
    logs = Logs(frame["cell"].to_numpy(np.int64), behaviours, calls, limits, spans)
    sizes = np.bincount(logs.cell)
    lines = [Line(name, target, (k,), int(sizes[k]), limit) for k, (name, target, limit, _) in enumerate(cells)]
    notes += _unequal_requests(logs, lines)
    lines = [*_macro_averages(lines, notes), *lines]
    if len(view.attempts) < len(view.items):
        uncounted = view.values("attack").drop(view.attempts.index).astype("str").fillna(NO_VALUE)
        names = some(sorted(uncounted.unique()))
        notes.append(
            warning(f"{counted(len(uncounted), 'items have')} no attempt number, so no curve (attacks: {names}).")
        )
    spent = frame[["attacker_calls", "chars", "follows"]]
    return AttemptLogs(spent, logs, tuple(lines), Averager(logs, [line.cells for line in lines]), tuple(notes))


def _runs(
    attack: str, target: str, part: pd.DataFrame, limit: float, notes: list[Note]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """An attack's attempts on a target, in order: as one run or, if sources repeat attempts, one run each."""
    where = f"{attack} on {target}"
    sources = {str(source): rows for source, rows in part.groupby("source")}
    for source, rows in sources.items():
        if rows["attempt"].min() > 0:
            continue
        if (rows.groupby("behaviour")["attempt"].min() != 0).any():
            cause = f"in {source}, only some requests have an attempt 0"
            notes.append(
                warning(f"{where} is left out: {cause}.", "To include it, count every request's calls from 1.")
            )
            return
        sources[source] = rows.assign(attempt=rows["attempt"].astype(np.int64) + 1)
        notes.append(warning(f"{where}: {source} counts attempts from 0, so 1 was added to each."))
    runs = {attack: _in_order(pd.concat(sources.values()))}
    if len(sources) > 1 and _repeats(runs[attack]):
        notes.append(
            warning(f"{where}: several sources hold the same attempt of a request, so each is a run of its own.")
        )
        runs = {f"{attack} [{source}]": _in_order(rows) for source, rows in sources.items()}
    for name, run in runs.items():
        if repeats := _repeats(run):
            cause = f"{counted(repeats, 'attempts repeat a number within their')} behaviour"
            fix = "number the calls 1, 2, … across parallel streams, and give each run its own attack name"
            notes.append(warning(f"{name} on {target} is left out: {cause}.", f"To include it, {fix}."))
        elif run["attempt"].max() > limit:
            notes.append(
                warning(f"{name} on {target} is left out: it has more attempts than its {limit} declared templates.")
            )
        else:
            yield name, run


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.iloc[np.argsort((rows["behaviour"].to_numpy() << 32) + rows["attempt"].to_numpy(), kind="stable")]


def _repeats(run: pd.DataFrame) -> int:
    return int(((np.diff(run["behaviour"]) == 0) & (np.diff(run["attempt"]) == 0)).sum())


def _unequal_requests(logs: Logs, lines: Sequence[Line]) -> Iterator[Note]:
    for target in dict.fromkeys(line.target for line in lines):
        mine = [line for line in lines if line.target == target]
        tried = np.unique(logs.behaviour[np.isin(logs.cell, [line.cells[0] for line in mine])])
        if any(line.requests < len(tried) for line in mine):
            yield warning(
                f"The attacks on {target} did not all get the same requests, so that alone may separate them."
            )


def _macro_averages(lines: Sequence[Line], notes: list[Note]) -> Iterator[Line]:
    """Only for attacks that met every target: an average over easier targets would flatter the others."""
    targets = {line.target for line in lines}
    for attack in dict.fromkeys(line.attack for line in lines) if len(targets) > 1 else ():
        mine = [line for line in lines if line.attack == attack]
        if len(mine) < len(targets):
            notes.append(warning(f"{attack} has no macro average: it met {len(mine)} of the {len(targets)} targets."))
        else:
            cells = tuple(line.cells[0] for line in mine)
            yield Line(attack, MACRO, cells, sum(line.requests for line in mine), mine[0].templates)
