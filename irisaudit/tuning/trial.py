"""Tries variants of one judge on some cases, within a number of calls. The model is loaded once for all of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict

from irisaudit.backends.base import Call, Reply
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Status, Verdict
from irisaudit.judges import live
from irisaudit.judges.live import LiveJudge
from irisaudit.judges.replies.replay import Replay, call_hash
from irisaudit.judges.runs.runner import DirectDispatcher
from irisaudit.store import Store, raters, runs
from irisaudit.store.runs import ReplyRow, Run, State
from irisaudit.tuning.cases import Case

WRITER = "writer"  # the role of the model that rewrites a prompt
_OF_WRITER = 0  # its replies are about no item


class OutOfCalls(Exception):
    """The limit is reached, or the run was cancelled."""


class Trial:
    """Replies are kept in the study, so the same search goes on from where it stopped."""

    def __init__(
        self, store: Store, parent: LiveJudge, writer: str | None, run: Run, progress: Callable[[Run], None]
    ) -> None:
        self._store, self._run, self._progress = store, run, progress
        main = next(iter(parent.endpoints.values()))
        writing = main.model_copy(update={"model": writer or main.model})
        self._dispatcher = DirectDispatcher(store, parent.rater, {**parent.endpoints, WRITER: writing})
        self._key = f"search\x1f{parent.rater.fingerprint}\x1f{writer or ''}"  # no rater's name can hold that character
        self._keys = [raters.key_of(store, parent.rater.name), self._key]
        self._replies: dict[int, dict[int, Reply]] = {}

    @property
    def calls_left(self) -> int:
        return self._run.total - self._run.done

    def close(self) -> None:
        self._dispatcher.stop()

    def verdicts(self, judge: LiveJudge, cases: Sequence[Case]) -> list[Verdict]:
        while True:
            replays = self._replays(judge, cases)
            if not (wanted := {(key, call_hash(one.call)): one.call for key, one in replays if one.call}):
                return [one.verdict for _, one in replays if one.verdict]
            self._ask([(key, call) for (key, _), call in wanted.items()])

    def write(self, call: Call) -> str:
        """The writer's reply, or nothing if it gave no whole one."""
        self._load([_OF_WRITER])
        if call_hash(call) not in self._replies[_OF_WRITER]:
            self._ask([(_OF_WRITER, call)])
        reply = self._replies[_OF_WRITER][call_hash(call)]
        if reply.status is Status.ERROR:
            raise IrisauditError(f"{reply.detail}. Check its name, and start the same search to go on.")
        return reply.text if reply.status is Status.OK and not reply.cut_off else ""

    def answered(self, judge: LiveJudge, cases: Sequence[Case]) -> Iterator[tuple[int, list[ReplyRow]]]:
        """The items that the judge could decide without a further call, each with the replies that it needs."""
        for case, (key, replay) in zip(cases, self._replays(judge, cases), strict=True):
            used = {call: self._replies[key][call] for call in replay.used}
            if replay.verdict and all(reply.status is not Status.ERROR for reply in used.values()):
                yield case.number, [ReplyRow(key, call, asdict(reply)) for call, reply in used.items()]

    def _replays(self, judge: LiveJudge, cases: Sequence[Case]) -> list[tuple[int, Replay]]:
        assert judge.judge is not None
        seen = [judge.visible(case.item)[0] for case in cases]
        keys = list(map(live.input_hash, seen))
        self._load(keys)
        return [
            (key, Replay.of(judge.judge, item, self._replies[key], judge.config.threshold))
            for key, item in zip(keys, seen, strict=True)
        ]

    def _load(self, keys: Sequence[int]) -> None:
        if fresh := set(keys) - set(self._replies):
            stored = runs.stored_replies(self._store, self._keys, fresh)
            for key in fresh:
                self._replies[key] = {call: Reply.from_stored(reply) for call, reply in stored.get(key, {}).items()}

    def _ask(self, tickets: list[tuple[int, Call]]) -> None:
        if len(tickets) > self.calls_left or self._run.state is not State.RUNNING:
            raise OutOfCalls
        for ticket in tickets:
            self._dispatcher.send(ticket)
        waiting = len(tickets)
        while waiting:
            arrived = self._dispatcher.receive(0.25)
            waiting -= len(arrived)
            self._keep(arrived)
            if runs.cancel_file(self._store, self._run.run).exists():
                self._run.state = State.CANCELLED
                raise OutOfCalls

    def _keep(self, arrived: list[tuple[tuple[int, Call], Reply]]) -> None:
        if not arrived:
            return
        run, rows = self._run, []
        for (key, call), reply in arrived:
            self._replies[key][call_hash(call)] = reply
            run.count(reply.input_tokens, reply.output_tokens, self._dispatcher.cost((key, call), reply))
            run.asked_again += call.is_repeat
            run.done, run.failed = run.calls, run.failed + (reply.status is not Status.OK)
            rows += [ReplyRow(key, call_hash(call), asdict(reply))] if reply.status is not Status.ERROR else []
        with self._store.write():
            runs.save_replies(self._store, self._key, rows)
            runs.update(self._store, run)
        self._progress(run)
