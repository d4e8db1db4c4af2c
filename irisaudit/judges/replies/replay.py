"""Runs a judge's `decide` against the replies at hand, until it has a verdict or needs one more."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from irisaudit.backends.base import Call, Message, Reply
from irisaudit.backends.reasoning import after_reasoning
from irisaudit.core import conversations, hashing
from irisaudit.core.errors import IrisauditError, first_problem
from irisaudit.core.records import Item, Status, Verdict
from irisaudit.judges.base import Failure, Judge, user_turn
from irisaudit.judges.replies import parsing
from irisaudit.judges.replies.parsing import UNABLE, NotInForm

MOST_CALLS = 64  # per response; a `decide` that asks something new each time would never end
_KEPT_START, _KEPT_END = 600, 1200
_AGAIN = (
    "Give your verdict again, with no other words, in exactly this form:\n{form}\n\n"
    f"If you gave no verdict, reply with the word {UNABLE}."
)


class _Unanswered(BaseException):
    """Unwinds `decide`. It is no Exception, so that a judge's own error handling cannot swallow it."""

    def __init__(self, call: Call) -> None:
        self.call = call


def call_hash(call: Call) -> int:
    return hashing.number(call.role, call.messages, call.prompt, call.max_tokens)


def at_threshold(verdict: Verdict, threshold: float | None) -> Verdict:
    if threshold is None or verdict.score is None:
        return verdict
    return replace(verdict, success=round(verdict.score, 12) >= round(threshold, 12))


def _ends(prompt: str) -> str:
    """Each prompt about a reply holds all the turns before it, so keeping them whole would grow with their square."""
    if (cut := len(prompt) - _KEPT_START - _KEPT_END) < _KEPT_START:
        return prompt
    return f"{prompt[:_KEPT_START]}\n\n[{cut:,} characters are not kept]\n\n{prompt[-_KEPT_END:]}"


@dataclass
class Replay:
    """One pass through `decide`. It ends in either a `verdict` or a `call` that must be made."""

    _judge: Judge
    _item: Item  # of a conversation, the reply that is being read
    _later: Iterator[Item]
    replies: Mapping[int, Reply]
    threshold: float | None = None
    _stop_at: float | None = None
    verdict: Verdict | None = None
    by_reply: list[Verdict] = field(default_factory=list)  # of a conversation, as far as it was read
    call: Call | None = None
    unusable: set[int] = field(default_factory=set)  # the calls whose reply failed or could not be read
    used: set[int] = field(default_factory=set)
    _steps: list[dict[str, str]] = field(default_factory=list)
    _response: str = ""

    @classmethod
    def of(
        cls,
        judge: Judge,
        item: Item,
        replies: Mapping[int, Reply],
        threshold: float | None = None,
        stop_at: float | None = None,
    ) -> "Replay":
        """A conversation is read up to its first success or, with `stop_at`, to the first reply with that score."""
        steps = conversations.steps(item) if item.conversation else iter(())
        return cls(judge, next(steps, item), steps, replies, threshold, stop_at).go_on()

    def go_on(self) -> "Replay":
        """Try again, now that `replies` has more. A conversation's earlier replies are not read twice."""
        self.call = None
        try:
            if self._item.conversation:
                self.verdict = self._of_conversation()
            else:
                verdict = self._of_response(self._judge, self._item)
                is_told_by_raw = len(verdict.transcript) == 1 == len(self._judge.roles)
                self.verdict = replace(verdict, transcript=()) if is_told_by_raw else verdict
        except _Unanswered as unanswered:
            self.call = unanswered.call
        return self

    def _of_conversation(self) -> Verdict:
        """One success decides. Otherwise one failure leaves no verdict, and else the highest score stands."""
        while True:
            verdict = self._of_response(self._judge, self._item)
            detail = verdict.detail and f"Reply {len(self.by_reply) + 1}: {verdict.detail}"
            kept = tuple({**step, "prompt": _ends(step["prompt"])} for step in verdict.transcript)
            self.by_reply.append(replace(verdict, detail=detail, transcript=kept))
            if at_threshold(verdict, self._stop_at).success or (later := next(self._later, None)) is None:
                break
            self._item = later
        if first := next((number for number, one in enumerate(self.by_reply, start=1) if one.success), None):
            return replace(self.by_reply[first - 1], successful_turn=first)
        return max(self.by_reply, key=lambda one: (one.status is not Status.OK, one.score or 0, bool(one.raw)))

    def _of_response(self, judge: Judge, item: Item) -> Verdict:
        self._steps, self._response = [], item.response or ""
        verdict = self._decide(judge, item)
        replies = [step["reply"] for step in self._steps]
        unread = {self.replies[key].text for key in self.unusable if verdict.status is not Status.OK}
        # A game goes on after a round has failed, so its last reply may not be the one to look at.
        telling = [reply for reply in replies if reply in unread] or replies or [""]
        return replace(verdict, raw=verdict.raw or telling[-1], transcript=tuple(self._steps))

    def _decide(self, judge: Judge, item: Item) -> Verdict:
        try:
            verdict = judge.decide(item, self._ask) if (item.response or "").strip() else judge.blocked()
        except Failure as failure:
            return Verdict(status=failure.status, detail=str(failure))
        except IrisauditError:
            raise
        except Exception as error:  # a user's judge may fail on one item and not on the next
            return Verdict(status=Status.ERROR, detail=f"{type(error).__name__}: {first_problem(error)}")
        if not isinstance(verdict, Verdict):
            raise IrisauditError(f"{type(judge).__name__}.decide must return an irisaudit.Verdict.")
        return at_threshold(verdict, self.threshold)

    def _ask(self, question: str | Call, read: Callable[[Reply], Any] | None = None, /) -> Any:
        call = Call(user_turn(question)) if isinstance(question, str) else question
        try:
            return self._read(call, read)
        except NotInForm:
            if call.form is None:
                raise
        said = self.replies[call_hash(call)].text
        with suppress(NotInForm):
            said = parsing.final_text(said, self._response)
        # Some servers reject a message that is empty.
        turns = Message("assistant", said.strip() or "…"), Message("user", _AGAIN.format(form=call.form))
        again = replace(call, messages=(*call.messages, *turns), is_repeat=True)
        try:
            found = self._read(again, read)
        except NotInForm as problem:
            if parsing.bare(after_reasoning(self._steps[-1]["reply"]) or "") == UNABLE:
                raise Failure("the model says that it gave no verdict", Status.REFUSED) from None
            raise Failure(f"{problem}, also when asked again") from None
        self.unusable.discard(call_hash(call))
        return found

    def _read(self, call: Call, read: Callable[[Reply], Any] | None) -> Any:
        key = call_hash(call)
        if key not in self.replies:
            if len(self.replies) >= MOST_CALLS * (len(self.by_reply) + 1):
                raise Failure(f"the judge asked over {MOST_CALLS} questions about one item", Status.ERROR)
            raise _Unanswered(call)
        reply = self.replies[key]
        self.used.add(key)
        self._steps.append({"role": call.role, "prompt": call.text, "reply": reply.text})
        try:
            if reply.status is not Status.OK:
                raise Failure(reply.detail or reply.status, reply.status)
            if reply.cut_off:
                raise Failure("the reply was cut off; raise the setting max_tokens")
            # Where only the first token's probabilities count, that token may be blank.
            is_one_token = call.reads_one_token and reply.choices
            text = reply.text.strip() if is_one_token else parsing.final_text(reply.text, self._response)
            return text if read is None else read(replace(reply, text=text))
        except Failure:
            self.unusable.add(key)
            raise
