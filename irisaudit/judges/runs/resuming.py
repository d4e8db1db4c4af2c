"""The commands that would resume unfinished runs. They are kept beside the study, as they belong to this machine."""

import json
from pathlib import Path

from irisaudit.core.invocation import CURRENT, Invocation
from irisaudit.store import Store, runs
from irisaudit.store.runs import Run, State


def _file(store: Store, run: Run) -> Path:
    return store.local / f"run-{run.run}.json"


def remember(store: Store, run: Run) -> None:
    if command := CURRENT.get():
        _file(store, run).write_text(json.dumps([str(store.local.resolve()), *command]), encoding="utf-8")


def forget(store: Store, run: Run) -> None:
    _file(store, run).unlink(missing_ok=True)


def offers(store: Store) -> list[tuple[Run, Invocation]]:
    """Each judge's newest run of each task, if it ended early."""
    found = []
    for run in {(run.rater, run.task): run for run in reversed(runs.listed(store))}.values():
        if run.state in (State.CANCELLED, State.INTERRUPTED, State.STOPPED) and _file(store, run).exists():
            local, arguments, folder = json.loads(_file(store, run).read_text(encoding="utf-8"))
            # In a copy of the folder, the command would still work on the original.
            if local == str(store.local.resolve()) and Path(folder).is_dir():
                found.append((run, Invocation(arguments, folder)))
    return found
