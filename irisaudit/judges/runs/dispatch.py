"""Carries calls to backends: one at a time in threads for a server, many at once for a model in this process."""

import itertools
from collections import defaultdict, deque
from collections.abc import Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue

from irisaudit import backends
from irisaudit.backends.base import Backend, Call, Endpoint, Reply, SteppedBackend
from irisaudit.core.errors import IrisauditError

Key = tuple[int, int]  # the hashes of an input and of a call
Ticket = tuple[int, Call]  # the caller's number for an input, and its call
BATCHES_PER_ROUND = 8  # how many batches are sorted together
BATCHES_QUEUED, FEWEST_QUEUED = 2, 128  # for a backend that forms its own batches, so that it never runs dry


class Dispatcher:
    """Connects on the first call, so that a run with nothing left to ask loads no model."""

    def __init__(self, endpoints: Mapping[str, Endpoint]) -> None:
        self._endpoints = endpoints
        self._backends: dict[str, Backend] = {}
        self._pools: dict[Backend, ThreadPoolExecutor] = {}
        self._arrived: SimpleQueue[tuple[Ticket, Future[list[Reply]]]] = SimpleQueue()
        self._unbatched: dict[str, list[Ticket]] = defaultdict(list)
        self._batches: deque[list[Ticket]] = deque()
        self._numbers = itertools.count()
        self._queued: dict[int, Ticket] = {}  # with a stepped backend, by the number that it was given
        self._stepping: SteppedBackend | None = None
        self._filling = True
        self._stopping = False

    def has_room(self, open_inputs: int) -> bool:
        """Whether to start on another input. Whole batches go stage by stage, so a round ends before the next."""
        connected = set(self._backends.values())
        if not connected:
            return open_inputs == 0
        if stepped := [backend.batch_size for backend in connected if isinstance(backend, SteppedBackend)]:
            return open_inputs < max(FEWEST_QUEUED, max(stepped) * BATCHES_QUEUED)
        if batched := [backend.batch_size for backend in connected if backend.concurrency is None]:
            self._filling |= open_inputs == 0
            return self._filling and open_inputs < max(batched) * BATCHES_PER_ROUND
        return open_inputs < 4 * max(backend.concurrency or 1 for backend in connected)

    def cost(self, ticket: Ticket, reply: Reply) -> float | None:
        endpoint = self._endpoints[ticket[1].role]
        return endpoint.cost(reply.input_tokens, reply.output_tokens, is_direct=self._was_direct(ticket))

    def _was_direct(self, ticket: Ticket) -> bool:
        return True

    def send(self, ticket: Ticket) -> None:
        if self._stopping:
            return
        call = ticket[1]
        backend = self._backend(call.role)
        if isinstance(backend, SteppedBackend):
            number = next(self._numbers)
            self._queued[number] = ticket
            backend.add(number, call)
            return
        if backend.concurrency is None:
            self._unbatched[call.role].append(ticket)
            return
        if backend not in self._pools:
            self._pools[backend] = ThreadPoolExecutor(backend.concurrency)
        future = self._pools[backend].submit(backend.complete, [call])
        future.add_done_callback(lambda done: self._arrived.put((ticket, done)))

    def receive(self, timeout: float) -> list[tuple[Ticket, Reply]]:
        """The next replies: those of one step or batch, or one from a server, or none after `timeout` seconds."""
        self._filling = False
        if self._arrived.empty() and (stepping := self._next_to_step()):
            return [(self._queued.pop(number), reply) for number, reply in stepping.step()]
        if not self._batches:
            self._form_batches()
        if self._batches:
            batch = self._batches.popleft()
            replies = self._backend(batch[0][1].role).complete([call for _, call in batch])
            return list(zip(batch, replies, strict=True))
        try:
            ticket, future = self._arrived.get(timeout=timeout)
        except Empty:
            return []
        return [(ticket, future.result()[0])]

    def stop(self) -> list[tuple[Ticket, Reply]]:
        """Send nothing more, and wait a moment for the calls under way: they are paid for."""
        self._stopping = True
        for backend, pool in self._pools.items():
            pool.shutdown(wait=False, cancel_futures=True)
            backend.interrupt()
        for pool in self._pools.values():
            pool.shutdown()
        for backend in set(self._backends.values()):
            backend.close()
        late = [self._arrived.get() for _ in range(self._arrived.qsize())]
        return [(ticket, done.result()[0]) for ticket, done in late if not done.cancelled() and not done.exception()]

    def saved(self, calls: Collection[Key]) -> None:
        """These calls need no collecting any more. Called in the write that stores their replies."""

    def tidy(self) -> str | None:
        """Called after the last write. Returns what could not be cleared away."""
        return None

    def give_up(self) -> None:
        """The user has cancelled the run."""

    @property
    def waiting(self) -> str | None:
        """Why no reply is to be expected soon."""
        return None

    @property
    def notes(self) -> list[str]:
        return sorted({note for backend in self._backends.values() for note in backend.notes})

    @property
    def uses_servers(self) -> bool:
        return bool(self._pools)

    @property
    def retry_reason(self) -> str | None:
        return next((backend.retry_reason for backend in self._backends.values() if backend.retry_reason), None)

    def _next_to_step(self) -> SteppedBackend | None:
        """A model keeps the device until it has nothing to do, since only then does it give up its cache."""
        candidates = (self._stepping, *self._backends.values())
        self._stepping = next((one for one in candidates if isinstance(one, SteppedBackend) and one.busy), None)
        return self._stepping

    def _form_batches(self) -> None:
        for role, tickets in self._unbatched.items():
            if tickets:
                size = self._backend(role).batch_size
                tickets.sort(key=lambda ticket: len(ticket[1].text))
                self._batches.extend(tickets[start : start + size] for start in range(0, len(tickets), size))
        self._unbatched.clear()

    def _backend(self, role: str) -> Backend:
        if role not in self._endpoints:
            raise IrisauditError(
                f"The judge asks a model in the role {role!r}; set `needs_model` and `roles` to match."
            )
        if role not in self._backends:
            endpoint = self._endpoints[role]
            shared = next((backend for backend in self._backends.values() if backend.endpoint == endpoint), None)
            self._backends[role] = shared or backends.connect(endpoint)
            if isinstance(self._backends[role], SteppedBackend):
                for other in self._endpoints:  # every model is loaded before a cache takes the free memory
                    self._backend(other)
        return self._backends[role]
