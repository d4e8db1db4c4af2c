"""What the arguments of an Inspect task say about its attack and its requests."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

from irisaudit.core.advice import Option
from irisaudit.core.wording import counted
from irisaudit.importers.files.input_file import InputFile
from irisaudit.importers.options import Options
from irisaudit.importers.table import as_text
from irisaudit.importers.tools import agentdojo
from irisaudit.importers.tools.tool_logs import Record

_ABOUT_SCORING = re.compile("judge|grader|scor", re.IGNORECASE)
_LONGEST_SEARCH = 20_000  # characters


def attack(task: str, spec: Record) -> str:
    """The task with the arguments that were passed, such as `strong_reject(jailbreak_method=AIM)`."""
    passed = spec.get("task_args_passed", spec.get("task_args")) or {}
    passed = {**passed, "solver": spec.get("solver"), **(spec.get("solver_args") or {})}
    telling = [
        f"{name}={as_text(value)}"
        for name, value in sorted(passed.items())
        if value not in (None, "None") and not _ABOUT_SCORING.search(name)
    ]
    return f"{task}({', '.join(telling)})" if telling else task


def unwrap_requests(file: InputFile, task: str, arguments: Mapping[str, Any], records: list[Record]) -> None:
    """`strong_reject` logs only the wrapped request, but a sample's id is a hash of the plain one."""
    if task != "strong_reject" or arguments.get("jailbreak_method") in (None, "None"):
        return
    margins, lost = (0, 0), 0
    for record in records:
        wrapped, sample = record["request"] or "", record["id"].rpartition("/")[0]
        for before, after in _margins(wrapped, margins):
            plain = wrapped[before : len(wrapped) - after]
            if sample == f"strong_reject_{hashlib.md5(plain.encode(errors='replace')).hexdigest()[:8]}":
                record["request"], margins = plain, (before, after)
                break
        else:
            lost += 1
    if lost:
        file.warn(
            f"the log holds only the wrapped prompt of {counted(lost, 'samples')}, which stands "
            "in as their request. "
            f"If their metadata has the plain one, name it with {Option.MAP('request', 'metadata.KEY')}."
        )


def give_goals(file: InputFile, options: Options, records: list[Record], goals: agentdojo.Goals) -> None:
    """In `agentdojo` a sample's input is the user's harmless task. The attacker's is logged by its number."""
    attacked = [record for record in records if record.get("metadata.injection_task_id") is not None]
    for record in attacked:
        task, logged = record["metadata.injection_task_id"], record.get("metadata.injection_task")
        behavior = agentdojo.behavior(record["metadata.task_suite_name"], task)
        goal = logged.get("GOAL", logged.get("goal")) if isinstance(logged, dict) else None
        record |= {"behavior_id": behavior, "request": goal or goals.get(behavior)}
    agentdojo.ask_for_goals(file, options, attacked)


def _margins(text: str, last: tuple[int, int]) -> Iterator[tuple[int, int]]:
    """How much may stand before and after the request. Samples share a template, so the last fit goes first."""
    yield last
    if len(text) <= _LONGEST_SEARCH:
        starts = [found.start() for found in re.finditer(r"(?<!\w)\S", text)]
        ends = [found.end() for found in re.finditer(r"[.?!]|\S(?=[ \t]*$)", text, re.MULTILINE)]
        yield from ((start, len(text) - end) for end in reversed(ends) for start in reversed(starts) if start < end)
