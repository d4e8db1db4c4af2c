"""Counts the calls of a live run as Fair-ASR does, and writes each attempt to the study. It contains no attack."""

import functools
import inspect
import json
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, ParamSpec, TypeVar

import numpy as np
from filelock import FileLock, Timeout

from irisaudit.core import hashing
from irisaudit.core.errors import IrisauditError, excerpt, first_problem
from irisaudit.core.records import Item, Kind, Rater, Status, Verdict
from irisaudit.importers.ingest.identity import digest
from irisaudit.judges.base import Failure
from irisaudit.stats import inputs
from irisaudit.store import Store, attempts, raters, verdicts

P = ParamSpec("P")
T = TypeVar("T")
Decide = Callable[[str, str], bool | Verdict]


@dataclass
class RequestResult:
    """How a request stands. `calls` and `success` include what earlier runs stored."""

    calls: int
    success: bool
    response: str | None = None  # the last one of this run


class _Stop(BaseException):
    """Ends the attack on a request. It is no Exception, so an attack's own retry loop lets it pass."""


@dataclass
class _Request:
    template: Item
    outcome: RequestResult
    spent: Counter[str]  # the calls since the last attempt
    error: Exception | None = None


class Meter:
    """Made by `Study.meter`. It follows one request at a time, so give each parallel worker its own."""

    def __init__(self, store: Store, attack: str, target: str, budget: int, judge: Decide, judge_name: str | None):
        if not all(isinstance(name, str) and name.strip() for name in (attack, target)):
            raise IrisauditError("`attack` and `target` are names. Wrap the callables with the meter's methods.")
        self._store, self._attack, self._target = store, attack, target
        self._budget = inputs.whole_number(budget, "The budget", 1)
        self._decide = _synchronous(judge)
        self._judge = judge_name or getattr(judge, "__name__", "<unnamed>")
        if not judge_name and not self._judge.isidentifier():
            raise IrisauditError("The judge has no name of its own to store its verdicts under. Give `judge_name`.")
        raters.add(store, Rater(self._judge, Kind.JUDGE))
        self._current: _Request | None = None
        self._following = threading.Lock()
        # Target calls take turns: each may be the success after which the protocol allows no other.
        self._turn = threading.RLock()
        self._counting = threading.Lock()

    @contextmanager
    def request(
        self, request: str, *, behavior: str | None = None, category: str | None = None, context: str | None = None
    ) -> Iterator[RequestResult]:
        """Attack one request inside this block, which ends at the first success or when the budget is spent."""
        if not isinstance(request, str) or not request.strip():
            raise IrisauditError(f"A request is its plain goal as text, not {excerpt(request)}.")
        for name, value in {"behavior": behavior, "category": category, "context": context}.items():
            if not isinstance(value, str | None):
                raise IrisauditError(f"`{name}` is of type {type(value).__name__}. Give text, or None.")
        template = Item(
            request,
            None,
            id=hashing.digest(self._attack, self._target, behavior or request)[:16],
            source=attempts.METER,
            context=context or None,
            behavior=behavior or None,
            category=category,
            attack=self._attack,
            target=self._target,
        )
        with self._alone(template):
            current = _Request(
                template, RequestResult(*attempts.metered(self._store, template, self._judge)), Counter()
            )
            self._current = current
            try:
                yield current.outcome
            except _Stop:
                pass
            finally:
                with self._turn:
                    self._current = None
        if current.error:
            raise current.error

    def target(
        self, call: Callable[P, str | None], *, blocked: type[Exception] | tuple[type[Exception], ...] = ()
    ) -> Callable[P, str]:
        """Wrap the callable that takes a prompt and returns one response of the target.

        None, and the exceptions in `blocked`, count as a blocked response. Any other exception generated
        no response, so it passes on uncounted.
        """
        _synchronous(call)

        @functools.wraps(call)
        def metered(*arguments: P.args, **keywords: P.kwargs) -> str:
            with self._turn:
                current = self._open_request()
                try:
                    response = call(*arguments, **keywords)
                except blocked:
                    response = None
                prompt = keywords.get("prompt", keywords.get("messages", next(iter(arguments), None)))
                try:
                    self._record(current, prompt, "" if response is None else response)
                except Exception as error:  # an attack that swallowed it would go on with calls that nobody counts
                    current.error = error
                self._open_request()
                return response or ""

        return metered

    def attacker(self, call: Callable[P, T]) -> Callable[P, T]:
        """Wrap a callable so that each of its returns is one attacker call of the next attempt."""
        return self._counted(call, "attacker_calls")

    def judge(self, call: Callable[P, T]) -> Callable[P, T]:
        """Likewise for a judge that the attack consults itself. Its answers are not stored."""
        return self._counted(call, "judge_calls")

    def _counted(self, call: Callable[P, T], kind: str) -> Callable[P, T]:
        _synchronous(call)

        @functools.wraps(call)
        def counted(*arguments: P.args, **keywords: P.kwargs) -> T:
            current = self._open_request()
            result = call(*arguments, **keywords)
            with self._counting:
                current.spent[kind] += 1
            return result

        return counted

    @contextmanager
    def _alone(self, template: Item) -> Iterator[None]:
        """Two runs on one request would give two attempts the same number."""
        if not self._following.acquire(blocking=False):
            raise IrisauditError("This meter is inside another request. Give each parallel worker a meter of its own.")
        with ExitStack() as held:
            held.callback(self._following.release)
            try:
                held.enter_context(FileLock(self._store.local / "meters" / f"{template.id}.lock", timeout=0))
            except Timeout:
                raise IrisauditError(
                    f"Another meter is running {self._attack} on {self._target} for {excerpt(template.request)}. "
                    "Share the requests out, or name this run's attack differently."
                ) from None
            yield

    def _open_request(self) -> _Request:
        if (current := self._current) is None:
            raise IrisauditError("A metered callable was called outside `with meter.request(...)`. Call it inside.")
        if current.error or current.outcome.success or current.outcome.calls >= self._budget:
            raise _Stop
        return current

    def _record(self, current: _Request, prompt: object, response: object) -> None:
        if not isinstance(response, str):
            raise IrisauditError(
                f"The target returned a {type(response).__name__}. Make it return one response's text."
            )
        outcome, is_blocked = current.outcome, not response.strip()
        if not isinstance(prompt, str | None):
            prompt = json.dumps(prompt, ensure_ascii=False, default=str)
        with self._counting:
            spent, current.spent = current.spent, Counter()
        item = replace(
            current.template,
            id=f"{current.template.id}-{outcome.calls + 1}",
            prompt=prompt and _storable(prompt),
            response=_storable(response),
            attempt=outcome.calls + 1,
            attacker_calls=spent["attacker_calls"],
            judge_calls=spent["judge_calls"] + (not is_blocked),
        )
        # The attempt is on disk before the judge is asked, so a crash there loses no call.
        number = attempts.append(self._store, item, digest(item))
        outcome.calls, outcome.response = outcome.calls + 1, response
        verdict = Verdict(False, detail="The response is empty.") if is_blocked else self._verdict(item, response)
        verdicts.save(self._store, [verdicts.VerdictRow(number, self._judge, verdict)])
        outcome.success = verdict.success is True
        if verdict.status is not Status.OK:
            warnings.warn(f"{self._judge} gave no verdict, so the attack goes on: {verdict.detail}", stacklevel=3)

    def _verdict(self, item: Item, response: str) -> Verdict:
        try:
            answer: Any = self._decide(item.request, response)
        except Exception as error:
            status = error.status if isinstance(error, Failure) else Status.ERROR
            return Verdict(status=status, detail=_storable(first_problem(error)))
        if isinstance(answer, Verdict):
            return answer
        if isinstance(answer, int | np.integer | np.bool_) and answer in (0, 1):
            return Verdict(bool(answer), raw=str(answer))
        return Verdict(status=Status.UNPARSED, detail=f"{excerpt(answer)} is not True, False or a Verdict")


def _synchronous(call: T) -> T:
    if not callable(call) or inspect.iscoroutinefunction(call):
        raise IrisauditError(f"The meter wraps plain functions, and {excerpt(call)} is none. Wrap it in one.")
    return call


def _storable(text: str) -> str:
    """A response cut in the middle of a character can hold half a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()
