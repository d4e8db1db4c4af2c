"""Copies of an in-process backend, each in an actor of Ray. Ray places them, and starts a killed one again."""

import logging
import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import ray

from irisaudit import backends
from irisaudit.backends.base import Backend, Call, Endpoint, Reply, SteppedBackend
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, first_problem

GPU_CALLS, HOST_CALLS = 256, 16  # that a replica gets at a time
AHEAD = 2  # batches with each replica, so that it never waits for the next
RESTARTS = 3  # for one batch; a call that kills every worker must not do so for ever
WAIT_SECONDS = 0.25
_NO_HTTP = {"http_proxy": "http://", "no_proxy": ""}  # a proxy without a host, so no connection is made


class Replica:
    def __init__(self, endpoint: Endpoint, environment: Mapping[str, str]) -> None:
        os.environ.update(environment)
        self._endpoint = endpoint
        self._backend: Backend | None = None

    def connect(self) -> Backend:
        return backends.connect(self._endpoint)

    def complete(self, calls: Sequence[Call]) -> tuple[list[Reply], set[str]]:
        # Loading here, and not in the constructor, lets the reason for a failure reach the user as it is.
        self._backend = self._backend or self.connect()
        return self._backend.complete(calls), self._backend.notes


class ReplicatedBackend(SteppedBackend):
    replica: type[Replica] = Replica

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._count, self._has_started_ray = int(endpoint.replicas or 1), not ray.is_initialized()
        if self._has_started_ray:
            _start_ray()
        needs = _needs(endpoint, self._count)
        self._most = endpoint.batch_size or (GPU_CALLS if needs["num_gpus"] else HOST_CALLS)
        self.batch_size = self._most * self._count * AHEAD
        actor = ray.remote(self.replica).options(max_restarts=-1, max_task_retries=RESTARTS, **needs)
        single = endpoint.model_copy(update={"replicas": None})
        is_local = self._has_started_ray and not os.environ.get("RAY_ADDRESS")
        usual = {name: os.environ.get(name, os.environ.get(name.upper(), "")) for name in _NO_HTTP if is_local}
        self._actors = [actor.remote(single, usual) for _ in range(self._count)]
        self._waiting: deque[tuple[int, Call]] = deque()
        self._sent: dict[Any, tuple[int, list[int]]] = {}  # a batch's future: its actor, and its calls' numbers

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._sent)

    def add(self, number: int, call: Call) -> None:
        self._waiting.append((number, call))

    def step(self) -> list[tuple[int, Reply]]:
        self._send()
        ready, _ = ray.wait(list(self._sent), timeout=WAIT_SECONDS)
        if not ready:
            return []
        _, numbers = self._sent.pop(ready[0])
        try:
            replies, notes = ray.get(ready[0])
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), IrisauditError):
                raise cause from None
            raise IrisauditError(
                f"A replica failed ({first_problem(cause or error)[:200]}). If memory ran out, use fewer "
                f"{Option.REPLICAS} or a smaller {Option.BATCH_SIZE}. The same command goes on from here."
            ) from None
        self.notes |= notes
        return list(zip(numbers, replies, strict=True))

    def _send(self) -> None:
        # A short queue is shared out evenly, so that no replica is idle while another has several calls.
        size = min(self._most, -(-len(self._waiting) // self._count))
        for load in range(AHEAD):
            for place, actor in enumerate(self._actors):
                if self._waiting and sum(owner == place for owner, _ in self._sent.values()) == load:
                    numbers, calls = zip(
                        *(self._waiting.popleft() for _ in range(min(size, len(self._waiting)))), strict=True
                    )
                    self._sent[actor.complete.remote(calls)] = place, list(numbers)

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor)
        if self._has_started_ray:
            ray.shutdown()


@contextmanager
def without_http() -> Iterator[None]:
    """For the processes of a new Ray, which ask the clouds' metadata addresses even with usage statistics off."""
    before = {name: os.environ.get(name) for name in (*_NO_HTTP, "NO_PROXY")}
    os.environ.update(_NO_HTTP, NO_PROXY="")
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _start_ray() -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    address = os.environ.get("RAY_ADDRESS")
    own = {} if address else {"include_dashboard": False, "object_store_memory": 2**28, "_node_ip_address": "127.0.0.1"}
    try:
        # Without "local", Ray would join any cluster that was once started on this machine.
        with nullcontext() if address else without_http():
            ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **own)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise IrisauditError(f"Ray could not start ({first_problem(error)[:200]}). Check RAY_ADDRESS.") from None


def _needs(endpoint: Endpoint, count: int) -> dict[str, Any]:
    """One replica's share of the cluster. Ray would wait without a word for a GPU that it does not have."""
    has, options = ray.cluster_resources(), endpoint.options
    if options.get("device") == "cpu" or not has.get("GPU"):
        cores = has.get("CPU", 1) / count
        most = max(node["Resources"].get("CPU", 1) for node in ray.nodes())
        return {"num_gpus": 0, "num_cpus": min(int(cores), most) or int(cores * 100) / 100}
    gpus = int(options.get("tensor_parallel_size", 1)) * int(options.get("pipeline_parallel_size", 1))
    if gpus * count > has["GPU"]:
        raise IrisauditError(
            f"{count} replicas need {gpus * count} GPUs, and Ray has {has['GPU']:g}. Use fewer {Option.REPLICAS}, "
            "or a larger cluster at RAY_ADDRESS."
        )
    return {"num_gpus": gpus, "num_cpus": 1}
