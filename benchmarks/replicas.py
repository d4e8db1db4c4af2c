"""How well a run scales over replicas on a local Ray, with a stand-in for the model that takes a fixed time a call.

Run: python -m benchmarks.replicas
"""

import tempfile
import time
import warnings
from collections.abc import Sequence
from pathlib import Path

from benchmarks.studies import make_study
from irisaudit.backends.base import Backend, Call, Reply
from irisaudit.backends.local import replicas
from irisaudit.judges import config, live
from irisaudit.judges.runs import plan, runner
from irisaudit.store import Store

SECONDS_A_CALL, CALLS_A_REPLICA = 0.025, 1200


class StandIn(Backend):
    def complete(self, calls: Sequence[Call]) -> list[Reply]:
        time.sleep(SECONDS_A_CALL * len(calls))
        return [Reply("yes")] * len(calls)


class StandInReplica(replicas.Replica):
    def connect(self) -> Backend:
        return StandIn(self._endpoint)


def rates(folder: Path, count: int) -> tuple[float, float]:
    """Items a second with storage: over the whole run, and from the first verdict on."""
    path = make_study(folder, count * CALLS_A_REPLICA).path
    store, marks = Store.open(path), []
    judge = live.prepare(store, config.resolve("plain", path, backend="transformers", model="none", replicas=count))
    run = runner.execute(store, plan.for_study(store, judge), lambda run: marks.append((run.seconds, run.done)))
    assert (run.done, run.failed) == (count * CALLS_A_REPLICA, 0)
    began, done = next(mark for mark in marks if mark[1])
    return run.done / run.seconds, (run.done - done) / (run.seconds - began)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    replicas.ReplicatedBackend.replica = StandInReplica
    with tempfile.TemporaryDirectory() as scratch:
        one, eight = rates(Path(scratch), 1), rates(Path(scratch), 8)
    for name, alone, together in zip(("with start-up", "from the first verdict"), one, eight, strict=True):
        print(f"{name}: {alone:.1f} and {together:.1f} items/s, {together / alone / 8:.0%} of 8 times one")
