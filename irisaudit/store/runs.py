"""The record of judge runs, and the model replies that they paid for."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from irisaudit.core.wording import counted, money
from irisaudit.store import amendments
from irisaudit.store.engine.database import Store
from irisaudit.store.engine.lease import is_held


class State(StrEnum):
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"  # it came to its end without a single verdict
    CANCELLED = "cancelled"
    STOPPED = "stopped"  # by an error, which `message` names
    INTERRUPTED = "interrupted"  # its process died


@dataclass
class Run:
    """Where a run stands."""

    run: str
    rater: str
    task: str
    total: int
    state: State = State.RUNNING
    done: int = 0
    failed: int = 0
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    message: str | None = None
    cost: float | None = None
    asked_again: int = 0  # the calls that repeated a question, since its reply was not in form

    def count(self, input_tokens: int, output_tokens: int, cost: float | None) -> None:
        self.calls += 1
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        self.cost = self.cost if cost is None else (self.cost or 0) + cost

    def describe(self) -> str:
        tokens = f"{self.input_tokens:,} input and {self.output_tokens:,} output tokens"
        cost = f" {counted(self.calls, 'calls')} used {tokens}." if self.calls else ""
        cost += f" {self.asked_again:,} of them asked again for the form." if self.asked_again else ""
        cost += "" if self.cost is None else f" They cost about {money(self.cost)}."
        return f"{self.rater}: {self.state}, {self.done:,} of {self.total:,} done, {self.failed:,} failed.{cost}"


class ReplyRow(NamedTuple):
    input_hash: int
    call_hash: int
    reply: Mapping[str, Any]


def lock_file(store: Store, run: str) -> Path:
    """Held by the run's process for as long as it lives."""
    return store.local / f"run-{run}.lock"


def cancel_file(store: Store, run: str) -> Path:
    return store.local / f"run-{run}.cancel"


def start(store: Store, run: Run) -> None:
    with store.write():
        store.insert("runs", pa.Table.from_pylist([asdict(run) | {"rater": amendments.of(store).key_of(run.rater)}]))


def update(store: Store, run: Run) -> None:
    values = {name: value for name, value in asdict(run).items() if name != "rater"}
    changes = ", ".join(f"{name} = ${name}" for name in values if name != "run")
    store.execute(f"UPDATE runs SET {changes} WHERE run = $run", values)


def listed(store: Store) -> list[Run]:
    """All runs, newest first."""
    columns = ", ".join(field.name for field in fields(Run))
    found = []
    with store.read():  # holding the study keeps a run from ending between the query and the look at its lock
        now = amendments.of(store)
        for row in store.records(f"SELECT {columns} FROM runs ORDER BY created_at DESC, run DESC"):
            row["state"], row["rater"] = State(row["state"]), now.name_of(row["rater"])
            if row["state"] is State.RUNNING and not is_held(lock_file(store, row["run"])):
                row["state"] = State.INTERRUPTED
            found.append(Run(**row))
    return found


def save_replies(store: Store, key: str, rows: Sequence[ReplyRow]) -> None:
    table = pa.table(
        {
            "rater": [key] * len(rows),
            "input_hash": pa.array([row.input_hash for row in rows], pa.uint64()),
            "call_hash": pa.array([row.call_hash for row in rows], pa.uint64()),
            "reply": [json.dumps(row.reply) for row in rows],
        }
    )
    store.insert("replies", table)


def stored_replies(
    store: Store, keys: Sequence[str], input_hashes: Iterable[int]
) -> dict[int, dict[int, dict[str, Any]]]:
    """For each input, the newest reply to each call, among those of the judges with these keys."""
    wanted = ", ".join(f"{int(value)}::UBIGINT" for value in input_hashes) or "NULL"
    found: dict[int, dict[int, dict[str, Any]]] = {}
    for input_hash, call_hash, reply in store.rows(
        f"SELECT input_hash, call_hash, reply FROM replies WHERE input_hash IN ({wanted}) AND rater IN ? ORDER BY seq",
        [list(keys)],
    ):
        found.setdefault(input_hash, {})[call_hash] = json.loads(reply)
    return found


class OpenBatch(NamedTuple):
    role: str
    file: str
    id: str | None
    calls: list[tuple[int, int]]  # each one's input hash and call hash


def open_batches(store: Store, fingerprint: str) -> list[OpenBatch]:
    rows = store.rows(
        "SELECT role, file, id, calls FROM open_batches WHERE fingerprint = ? ORDER BY seq", [fingerprint]
    )
    return [OpenBatch(role, file, id, list(map(tuple, json.loads(calls)))) for role, file, id, calls in rows]


def roles_in_batches(store: Store) -> dict[str, list[str]]:
    """By the fingerprint of each judge that has an open batch."""
    return dict(store.rows("SELECT fingerprint, list(DISTINCT role) FROM open_batches GROUP BY ALL ORDER BY 1"))


def put_batch(store: Store, fingerprint: str, batch: OpenBatch) -> None:
    with store.write():
        close_batch(store, batch)
        values = [fingerprint, batch.role, batch.file, batch.id, json.dumps(batch.calls)]
        store.execute("INSERT INTO open_batches (fingerprint, role, file, id, calls) VALUES (?, ?, ?, ?, ?)", values)


def close_batch(store: Store, batch: OpenBatch) -> None:
    store.execute("DELETE FROM open_batches WHERE file = ?", [batch.file])
