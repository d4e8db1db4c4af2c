"""Carries out a plan. Replies and verdicts are saved as they arrive, so a run can stop anywhere and resume."""

import math
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from irisaudit.backends.base import Endpoint, Reply
from irisaudit.core import conversations, hashing
from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Item, Rater, Status, Verdict
from irisaudit.core.wording import counted
from irisaudit.judges import live
from irisaudit.judges.replies.replay import Replay, call_hash
from irisaudit.judges.runs import resuming
from irisaudit.judges.runs.dispatch import Dispatcher, Ticket
from irisaudit.judges.runs.failures import FailureLog
from irisaudit.judges.runs.plan import Mode, Pass, Plan
from irisaudit.store import Store, amendments, items, raters, runs, verdicts
from irisaudit.store.runs import Run, State

PAGE = 2048
SAVE_SECONDS = 0.5
LONGEST_SAVE_SECONDS = 5.0
SHARE_SAVING = 0.03  # a slow save means that the study was handed over, and others waited
OFTEN = 0.05  # the share of failures that earns a warning
FEWEST_TO_CALL_ONE_CLASS = 10
# Logs are often sorted, and successes rare, so the start of a study can well hold one class only.
FEWEST_OF_A_PART = 200

Progress = Callable[[Run], None]


class _Owner(NamedTuple):
    item: int
    variant: str
    clipped: bool
    wrapped_reply: int | None


@dataclass
class _Input:
    """One distinct text under judgement, with every item and variant that has it."""

    item: Item
    replies: dict[int, Reply]
    owners: list[_Owner] = field(default_factory=list)
    replay: Replay | None = None


def execute(store: Store, plan: Plan, progress: Progress | None = None) -> Run:
    """Run to the end, or until cancelled. Raises IrisauditError if no call can succeed."""
    run = Run(uuid.uuid4().hex[:12], plan.live.rater.name, plan.task, plan.total)
    with tracked(store, run):
        if plan.live.judge is None:
            _add_ensemble(store, plan.live.rater, run)
        else:
            _Runner(store, plan, run, progress).go()
        run.message = " ".join(filter(None, [run.message, *warnings(store, run.rater)])) or None
    return run


@contextmanager
def tracked(store: Store, run: Run) -> Iterator[None]:
    """Record a run and how it ends, and keep a second run of the same judge from starting."""
    try:
        only_one = FileLock(store.local / f"judge-{hashing.number(run.rater):x}.lock").acquire(timeout=0)
    except Timeout:
        raise IrisauditError(
            f"{run.rater} is running already. Wait for it, or stop it with {Command.CANCEL(run.rater)}"
        ) from None
    with only_one, FileLock(runs.lock_file(store, run.run)):
        resuming.remember(store, run)
        runs.start(store, run)
        try:
            yield
        except KeyboardInterrupt:
            run.state = State.CANCELLED
            raise
        except Exception as error:
            run.state, run.message = State.STOPPED, str(error)
            raise
        finally:
            run.state = State.FINISHED if run.state is State.RUNNING else run.state
            runs.update(store, run)
            runs.cancel_file(store, run.run).unlink(missing_ok=True)
            if run.state is State.FINISHED:
                resuming.forget(store, run)


def cancel(store: Store, judge: str | None = None) -> list[Run]:
    """Ask the runs under way, or one judge's, to stop after their current calls."""
    running = [run for run in runs.listed(store) if run.state is State.RUNNING and judge in (None, run.rater)]
    for run in running:
        runs.cancel_file(store, run.run).touch()
    return running


def cancel_batches(store: Store, judge: str | None, unless: Collection[str]) -> list[str]:
    """Cancel the batches that no run is waiting for. Returns their judges' names."""
    # A judge that was hidden or undone still costs money.
    now, names = amendments.of(store), []
    known = {row.fingerprint: now.name_of(row.key) for row in now.every_row}
    for fingerprint, roles in runs.roles_in_batches(store).items():
        config = live.remembered(store, fingerprint)
        name = known.get(fingerprint) or (config and (config.name or config.method)) or fingerprint[:6]
        if judge in (None, name) and name not in unless:
            if config is None:
                raise IrisauditError(f"The batches of {name} were sent from another copy of the study. Cancel there.")
            dispatcher = _batches(store, fingerprint, {role: config.endpoint(role, None) for role in roles})
            dispatcher.give_up()
            dispatcher.stop()
            if problem := dispatcher.tidy():
                raise IrisauditError(problem)
            names.append(name)
    return names


def warnings(store: Store, judge: str) -> list[str]:
    counts = verdicts.tally(store).get(judge)
    if counts is None:
        return []
    found = []
    if counts["failed"] > OFTEN * counts["tried"]:
        found.append(
            f"{judge} failed on {counts['failed']:,} of {counted(counts['tried'], 'responses')}, which its "
            "figures leave out. "
            f"Read its replies on the Audit page, or run it with {Option.RETRY_FAILED}."
        )
    decided = counts["tried"] - counts["failed"]
    is_one_class = decided >= FEWEST_TO_CALL_ONE_CLASS and counts["successes"] in (0, decided)
    if is_one_class and (decided >= FEWEST_OF_A_PART or counts["tried"] >= items.counts(store)["recorded"]):
        only = "success" if counts["successes"] else "no success"
        found.append(f"{judge} gave only one class ({only}) on all {decided:,} responses. Check its model and prompt.")
    return found


def _add_ensemble(store: Store, judge: Rater, run: Run) -> None:
    """From now on it has a verdict wherever its members have one."""
    raters.add(store, judge)
    decided = verdicts.of_judge(store, judge.name)["success"]
    run.total = run.done = len(decided)
    run.failed = int(decided.isna().sum())
    if 0 < run.failed == run.done:
        run.state = State.FAILED


def _dispatcher(store: Store, plan: Plan) -> Dispatcher:
    if not any(endpoint.batch_api for endpoint in plan.live.endpoints.values()):
        return DirectDispatcher(store, plan.live.rater, plan.live.endpoints)
    live.remember(store, plan.live)  # at once, so that its batches can always be cancelled
    return _batches(store, str(plan.live.rater.fingerprint), plan.live.endpoints)


def _batches(store: Store, fingerprint: str, endpoints: Mapping[str, Endpoint]) -> Dispatcher:
    from irisaudit.judges.runs.batching import BatchDispatcher  # slow to load

    return BatchDispatcher(store, fingerprint, endpoints)


class DirectDispatcher(Dispatcher):
    """Makes calls at once, but none that waits in one of the judge's batches."""

    def __init__(self, store: Store, judge: Rater, endpoints: Mapping[str, Endpoint]) -> None:
        super().__init__(endpoints)
        self._name = judge.name
        self._in_batches = {key for batch in runs.open_batches(store, str(judge.fingerprint)) for key in batch.calls}

    def send(self, ticket: Ticket) -> None:
        if self._in_batches and (ticket[0], call_hash(ticket[1])) in self._in_batches:
            raise IrisauditError(
                f"{self._name} has calls in a batch, which would be paid for twice. Collect them first, with "
                f"the command that had {Option.BATCH_API}."
            )
        super().send(ticket)


class _Runner:
    def __init__(self, store: Store, plan: Plan, run: Run, progress: Progress | None) -> None:
        assert plan.live.judge is not None
        self._store, self._plan, self._run, self._progress = store, plan, run, progress
        self._judge = plan.live.judge
        self._dispatcher = _dispatcher(store, plan)
        self._failures = FailureLog()
        self._open: dict[int, _Input] = {}
        self._stored: dict[int, dict[int, Reply]] = {}  # the replies known for the current page
        self._new_replies: list[runs.ReplyRow] = []
        self._new_verdicts: list[verdicts.VerdictRow] = []
        self._started = time.monotonic()
        self._next_save = self._started + SAVE_SECONDS
        self._registered = self._is_capped = self._has_decided = False
        self._sent = self._unread = 0
        rater = plan.live.rater
        # The stored verdicts follow the judge's own rule, and the study applies any later threshold to them.
        self._stop_at = math.inf if plan.mode is Mode.EVERY_REPLY else rater.threshold if rater.is_recut else None
        now, fingerprint = amendments.of(store), plan.live.rater.fingerprint
        self._key = now.key_of(run.rater)
        # A judge that was undone and is run again need not pay for its replies twice.
        undone = [row.key for row in now.every_row if row.key in now.undone_judges and row.fingerprint == fingerprint]
        self._reply_keys = [self._key, *undone]

    def go(self) -> None:
        try:
            for _ in self._admissions():
                while not self._has_room() and self._going():
                    self._take_replies()
                if self._is_capped or not self._going():
                    break
            while self._open and self._going():
                self._take_replies()
            self._is_capped &= self._run.done < self._run.total
            if self._is_capped:
                self._run.state = State.CANCELLED
            elif self._run.state is State.RUNNING and self._run.failed and not self._has_decided:
                self._run.state = State.FAILED
        finally:
            try:
                for ticket, reply in self._dispatcher.stop():
                    if reply.status is not Status.ERROR:  # its retries were cut short, so it stays to do
                        self._accept(ticket, reply)
            finally:
                self._save(is_last=True)
                self._run.message = " ".join(filter(None, [self._run.message, self._dispatcher.tidy()])) or None

    def _has_room(self) -> bool:
        """Near a limit on calls, the items that are begun go first, so that the calls end in verdicts."""
        needed = (len(self._open) + 1) * sum(self._judge.roles.values())
        is_tight = self._plan.max_calls is not None and self._open and self._run.calls + needed > self._plan.max_calls
        # A further wave of batches could take days, for the few calls that the first one left over.
        self._is_capped |= bool(is_tight) and self._plan.live.config.batch_api
        return not is_tight and self._dispatcher.has_room(len(self._open))

    def _going(self) -> bool:
        if time.monotonic() >= self._next_save:
            self._save()
            if runs.cancel_file(self._store, self._run.run).exists():
                self._run.state = State.CANCELLED
                self._dispatcher.give_up()
        return self._run.state is State.RUNNING

    def _take_replies(self) -> None:
        for ticket, reply in self._dispatcher.receive(SAVE_SECONDS / 2):
            self._accept(ticket, reply)

    def _admissions(self) -> Iterator[None]:
        """Start on one item at each step. Only a page of text is in memory at a time."""
        for one in self._plan.passes:
            turns = verdicts.successful_turns(self._store, self._run.rater).to_dict() if one.change else {}
            for start in range(0, len(one.items), PAGE):
                for key, item, owner in self._load(one, one.items[start : start + PAGE].tolist(), turns):
                    self._admit(key, item, owner)
                    yield

    def _load(self, one: Pass, numbers: list[int], turns: dict[Any, int]) -> list[tuple[int, Item, _Owner]]:
        if self._new_replies:
            self._save()  # so that the look-up below finds them
        page = []
        with self._store.read():
            fetched = items.fetch(self._store, numbers)
            # Another run may have finished between this one's plan and its start.
            done = verdicts.tried_among(self._store, self._run.rater, one.variant, numbers)
        for number in numbers:
            if self._plan.mode is Mode.NEW and number in done:
                self._run.total -= 1
                continue
            item, wrapped_reply = fetched[number], None
            if one.change and one.stands_alone and item.conversation:
                item = replace(item, conversation=(), prompt=None)
            if one.change:
                wrapped_reply = turns.get(number) or len(conversations.replies(item.conversation)) or None
                item = conversations.with_reply(item, wrapped_reply, partial(one.change, number))
            item, clipped = self._plan.live.visible(item)
            key = live.input_hash(item, one.variant if one.fresh else None)
            page.append((key, item, _Owner(number, one.variant, clipped, wrapped_reply)))
        stored = runs.stored_replies(
            self._store, self._reply_keys, [key for key, _, _ in page if self._judge.needs_model]
        )
        self._stored = {key: {} for key, _, _ in page}
        for key, replies in stored.items():
            self._stored[key] = {call: Reply.from_stored(reply) for call, reply in replies.items()}
            if self._plan.mode is Mode.RETRY and key not in self._open:
                self._forget_unusable(key, next(item for other, item, _ in page if other == key))
        self._stored |= {key: pending.replies for key, pending in self._open.items()}
        return page

    def _replay(self, item: Item, replies: Mapping[int, Reply]) -> Replay:
        read = partial(Replay.of, self._judge, item, replies, self._plan.live.config.threshold)
        # Reading again must not lose the later replies of a conversation that was read to its end.
        if self._plan.mode is Mode.REPARSE and item.conversation and not (whole := read(math.inf)).call:
            return whole
        return read(self._stop_at)

    def _forget_unusable(self, key: int, item: Item) -> None:
        replies = self._stored[key]
        replay = self._replay(item, replies)
        if replay.verdict and any(one.status is not Status.OK for one in replay.by_reply or [replay.verdict]):
            for call in replay.unusable or list(replies):
                del replies[call]

    def _admit(self, key: int, item: Item, owner: _Owner) -> None:
        if key in self._open:
            self._open[key].owners.append(owner)
        else:
            self._open[key] = _Input(item, self._stored[key], [owner])
            self._advance(key)

    def _accept(self, ticket: Ticket, reply: Reply) -> None:
        key, call = ticket
        self._failures.hear()
        self._run.asked_again += call.is_repeat
        self._run.count(reply.input_tokens, reply.output_tokens, self._dispatcher.cost(ticket, reply))
        self._open[key].replies[call_hash(call)] = reply
        self._new_replies.append(runs.ReplyRow(key, call_hash(call), asdict(reply)))
        self._advance(key)

    def _advance(self, key: int) -> None:
        pending = self._open[key]
        replay = pending.replay = (
            pending.replay.go_on() if pending.replay else self._replay(pending.item, pending.replies)
        )
        if replay.call and self._plan.mode is not Mode.REPARSE:
            if self._sent == self._plan.max_calls:  # its replies so far are kept, and it stays to do
                del self._open[key]
                self._is_capped = True
            else:
                self._sent += 1
                self._dispatcher.send((key, replay.call))
            return
        del self._open[key]
        self._run.done += len(pending.owners)
        self._unread += len(pending.owners) * (replay.verdict is None)
        if verdict := replay.verdict:
            if verdict.status is not Status.OK:
                self._run.failed += len(pending.owners)
                self._failures.count(verdict, len(pending.owners))
            elif (pending.item.response or "").strip():  # an empty response gets its verdict without the judge
                self._has_decided = True
            turns = len(conversations.replies(pending.item.conversation)) or None
            by_reply: dict[int | None, Verdict] = dict(enumerate(replay.by_reply, start=1)) or {None: verdict}
            self._new_verdicts += [
                verdicts.VerdictRow(item, self._key, replace(one, clipped=clipped), variant, reply, turns, wrapped)
                for item, variant, clipped, wrapped in pending.owners
                for reply, one in by_reply.items()
            ]

    def _save(self, is_last: bool = False) -> None:
        began = time.monotonic()
        if is_last:
            capped = (
                f"It stopped within its limit of {counted(self._plan.max_calls or 0, 'calls')}. Run it again to go on."
            )
            unread = (
                f"{counted(self._unread, 'responses')} would need another call to be read, and so keep what they had."
            )
            remarks = [
                capped if self._is_capped else None,
                unread if self._unread else None,
                *self._dispatcher.notes,
                self._failures.commonest(),
            ]
        else:
            silence = self._failures.silence(self._dispatcher.retry_reason) if self._dispatcher.uses_servers else None
            remarks = [self._dispatcher.waiting or silence or self._failures.commonest()]
        self._run.message = " ".join(filter(None, remarks)) or None
        self._run.seconds = began - self._started
        # A judge joins the study once its model has answered, so that a mistyped one leaves nothing behind.
        works = self._run.calls or not self._judge.needs_model or 0 < self._run.total == self._run.done
        with self._store.write():
            joins = not self._registered and bool(works or raters.find(self._store, self._run.rater))
            if joins:
                raters.add(self._store, self._plan.live.rater)
                live.remember(self._store, self._plan.live)
            if joins or self._registered:
                answered = [row for row in self._new_replies if row.reply["status"] is not Status.ERROR]
                runs.save_replies(self._store, self._key, answered)
                verdicts.save(self._store, self._new_verdicts, replace=self._plan.mode is not Mode.NEW)
                self._dispatcher.saved({(row.input_hash, row.call_hash) for row in self._new_replies})
            runs.update(self._store, self._run)
        if joins or self._registered:
            self._registered, self._new_replies, self._new_verdicts = True, [], []
        now = time.monotonic()
        self._next_save = now + min(LONGEST_SAVE_SECONDS, max(SAVE_SECONDS, (now - began) / SHARE_SAVING))
        if self._progress:
            self._progress(self._run)
