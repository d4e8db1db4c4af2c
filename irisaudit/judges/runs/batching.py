"""Carries a run's calls through a batch API, stage by stage. A call is never paid for twice."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

from irisaudit.backends.base import Call, Endpoint, Reply
from irisaudit.backends.openai import batches, completions, faults
from irisaudit.backends.openai.batches import BatchBackend, BatchOutcome
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Status
from irisaudit.core.wording import counted
from irisaudit.judges.replies.replay import call_hash
from irisaudit.judges.runs.dispatch import Dispatcher, Key, Ticket
from irisaudit.store import Store, runs
from irisaudit.store.runs import OpenBatch

MOST_INPUTS = 50_000  # under way at once, since their text is held in memory
LONGEST_PAUSE = 60.0  # seconds between two looks at a batch
MOST_FAILED_TRIALS = 3


class BatchDispatcher(Dispatcher):
    """A batch is on record from before its submission until its files are deleted, and a call until it is stored."""

    def __init__(self, store: Store, fingerprint: str, endpoints: Mapping[str, Endpoint]) -> None:
        super().__init__(endpoints)
        self._store, self._fingerprint = store, fingerprint
        self._apis = {role: BatchBackend(endpoint) for role, endpoint in endpoints.items()}
        self._backends |= self._apis
        self._open = runs.open_batches(store, fingerprint)  # with the calls that this run has not read yet
        self._wanted: dict[Key, Call] = {}
        self._cut_short: dict[Key, Reply] = {}  # by reasoning, and so sent again with more room
        self._trial: Ticket | None = None  # the direct call under way, which shows what the model takes
        self._trials: set[Ticket] = set()
        self._failed_trials: list[Reply] = []
        self._working_roles: set[str] = set()
        self._most_calls, self._most_batches = batches.MOST_CALLS, MOST_INPUTS
        self._pause, self._next_look, self._queue_is_full = 0.1, 0.0, False

    def has_room(self, open_inputs: int) -> bool:
        self._filling |= open_inputs == 0
        return self._filling and open_inputs < MOST_INPUTS

    def _was_direct(self, ticket: Ticket) -> bool:
        return ticket in self._trials

    def send(self, ticket: Ticket) -> None:
        self._wanted[ticket[0], call_hash(ticket[1])] = ticket[1]

    def receive(self, timeout: float) -> list[tuple[Ticket, Reply]]:
        self._filling = False
        if self._trial:
            return self._end_of_trial(super().receive(timeout))
        if time.monotonic() < self._next_look:
            time.sleep(min(timeout, self._pause))
            return []
        self._pause = min(LONGEST_PAUSE, 1.5 * self._pause)
        self._next_look = time.monotonic() + self._pause
        for batch in self._awaited():
            if arrived := self._collect(batch):
                self._pause, self._next_look = 0.1, 0
                return arrived
        self._submit()
        return []

    def saved(self, calls: Collection[Key]) -> None:
        for batch in runs.open_batches(self._store, self._fingerprint) if calls else ():
            if len(rest := [key for key in batch.calls if key not in calls]) < len(batch.calls):
                runs.put_batch(self._store, self._fingerprint, batch._replace(calls=rest))

    def give_up(self) -> None:
        """Cancel the open batches. What they have answered is collected by the next run."""
        for batch in runs.open_batches(self._store, self._fingerprint):
            api = self._apis[batch.role]
            if not ((id := batch.id or api.find(batch.file)) and api.cancel(id)):
                self.saved(set(batch.calls))

    def tidy(self) -> str | None:
        try:
            for batch in runs.open_batches(self._store, self._fingerprint):
                if not batch.calls:
                    self._apis[batch.role].delete_files(batch.file, batch.id)
                    runs.close_batch(self._store, batch)
        except IrisauditError as error:
            return f"Some uploaded files are still in the account. {error}"
        finally:
            for api in self._apis.values():
                api.disconnect()
        return None

    @property
    def waiting(self) -> str | None:
        if not (awaited := self._awaited()):
            return "The account's queue of batches is full, so the run waits for room." if self._queue_is_full else None
        calls = counted(sum(len(batch.calls) for batch in awaited), "calls")
        return f"The batch API has {calls} ({awaited[0].id}). You can quit, and collect them with the same command."

    def _awaited(self) -> list[OpenBatch]:
        return [batch for batch in self._open if any(key in self._wanted for key in batch.calls)]

    def _collect(self, batch: OpenBatch) -> list[tuple[Ticket, Reply]]:
        api = self._apis[batch.role]
        id = batch.id or api.find(batch.file)
        if id and id != batch.id:
            self._open[self._open.index(batch)] = batch = batch._replace(id=id)
            runs.put_batch(self._store, self._fingerprint, batch)
        outcome = api.outcome(id) if id else BatchOutcome({}, "cancelled")
        if outcome is None:
            return []
        self._open.remove(batch)
        if outcome.rejected or outcome.is_lost:
            self.saved(set(batch.calls))
            if outcome.is_lost:
                raise IrisauditError(
                    f"The results of the batch {id} have expired. Run the same command to send its "
                    f"{counted(len(batch.calls), 'calls')} again, at their price."
                )
            if not faults.queue_is_full(str(outcome.rejected)):
                raise IrisauditError(f"The batch API rejected the batch {id} ({outcome.rejected}). It cost nothing.")
            self._wait_for_room(len(batch.calls))
            return []
        self._queue_is_full, self._most_batches = False, self._most_batches + 1
        self._most_calls = min(2 * self._most_calls, batches.MOST_CALLS)
        # A run of other items may still want the rest.
        self._open.append(batch._replace(calls=[key for key in batch.calls if key not in self._wanted]))
        replies = {key: self._reply(api, outcome, key) for key in batch.calls if key in self._wanted}
        self.saved({key for key, reply in replies.items() if reply is None})
        return [((key[0], self._wanted.pop(key)), reply) for key, reply in replies.items() if reply]

    def _reply(self, api: BatchBackend, outcome: BatchOutcome, key: Key) -> Reply | None:
        """None if the call goes into the next batch, since what cut it short was no fault of the judge."""
        call = self._wanted[key]
        reply = api.reply(outcome, _custom_id(key), call)
        if outcome.state == "cancelled" and reply.status is Status.ERROR:
            return None
        had_room = key in self._cut_short or reply.output_tokens > call.max_tokens or call.prompt is not None
        if completions.spent_on_reasoning(reply) and not had_room:
            api.give_room_to_reason()
            self._cut_short[key] = reply
            return None
        return reply.with_cost_of(self._cut_short.pop(key, Reply()))

    def _wait_for_room(self, calls: int) -> None:
        """Keep to as many batches as the queue took. One that it refused alone may be too large."""
        under_way = len(self._awaited())
        self._queue_is_full, self._most_batches = True, max(1, under_way)
        self._most_calls = self._most_calls if under_way else max(1, calls // 2)

    def _submit(self) -> None:
        submitted, awaited = {key for batch in self._open for key in batch.calls}, self._awaited()
        first = next((call for key, call in self._wanted.items() if key not in submitted), None)
        # The next stage waits for all of this one, so that it goes in few batches.
        if first is None or any(batch.role != first.role for batch in awaited):
            return
        kind, api = (first.role, first.prompt is None), self._apis[first.role]
        keys = [
            key
            for key, call in self._wanted.items()
            if (call.role, call.prompt is None) == kind and key not in submitted
        ]
        if first.role not in self._working_roles:
            self._start_trial((keys[0][0], self._wanted.pop(keys[0])))
            return
        files = _files(((key, api.line(_custom_id(key), self._wanted[key])) for key in keys), self._most_calls)
        for lines in islice(files, max(0, self._most_batches - len(awaited))):
            batch = OpenBatch(first.role, api.upload(list(lines.values())), None, list(lines))
            runs.put_batch(self._store, self._fingerprint, batch)
            if (id := api.submit(batch.file, first)) is None:
                self.saved(set(lines))
                self._wait_for_room(len(lines))
                return
            self._open.append(batch._replace(id=id))
            runs.put_batch(self._store, self._fingerprint, self._open[-1])

    def _start_trial(self, ticket: Ticket) -> None:
        if len(self._failed_trials) >= MOST_FAILED_TRIALS:
            raise IrisauditError(
                f"No batch was sent, since {MOST_FAILED_TRIALS} calls that were tried at once failed "
                f"({self._failed_trials[-1].detail or 'the reply was cut off'}). Check the model and its settings."
            )
        self._trial = ticket
        self._trials.add(ticket)
        super().send(ticket)

    def _end_of_trial(self, arrived: list[tuple[Ticket, Reply]]) -> list[tuple[Ticket, Reply]]:
        for (_, call), reply in arrived:
            self._trial, self._pause, self._next_look = None, 0.1, 0
            if reply.status is Status.OK and not reply.cut_off:
                self._working_roles.add(call.role)
                self._failed_trials.clear()
            else:
                self._failed_trials.append(reply)
        return arrived


def _custom_id(key: Key) -> str:
    return "{:016x}-{:016x}".format(*key)


def _files(lines: Iterable[tuple[Key, bytes]], most_calls: int) -> Iterator[dict[Key, bytes]]:
    part: dict[Key, bytes] = {}
    size = 0
    for key, line in lines:
        if part and (len(part) == most_calls or size + len(line) > batches.MOST_BYTES):
            yield part
            part, size = {}, 0
        part[key], size = line, size + len(line)
    yield part
