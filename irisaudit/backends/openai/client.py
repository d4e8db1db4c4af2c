"""Any server that speaks OpenAI's API, or several that serve the same model."""

import json
import os
import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import openai

from irisaudit.backends import guard_prompts
from irisaudit.backends.base import Backend, Call, Endpoint, Message, Reply, defuse
from irisaudit.backends.chat_templates import TEXT_LOST
from irisaudit.backends.openai import completions, faults, ollama
from irisaudit.backends.openai.connection import Broken, Connection, TooLarge, Unreachable
from irisaudit.backends.reasoning import REASONING_TOKENS
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Status

REST_SECONDS = 5  # how long the other servers take over from one that failed
MOST_FAILURES_IN_A_ROW = 40
GRACE_SECONDS = 3  # in which a stopped run still takes the replies that it has paid for
ALTERNATIVES = 10  # whose log-probabilities are asked for at each token


@dataclass(eq=False)
class Server:
    connection: Connection
    busy: int = 0
    has_answered: bool = False
    resting_until: float = 0.0
    is_ollama: bool = False


class _TryAgain(Exception):
    def __init__(self, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.wait = wait


class OpenAIBackend(Backend):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.concurrency = endpoint.concurrency * len(endpoint.base_url)
        self._key = os.environ.get(endpoint.api_key_env, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise IrisauditError(f"{endpoint.api_key_env} holds characters that no key has. Set it again.")
        self._servers = [Server(Connection(url, self._key, endpoint.timeout)) for url in endpoint.base_url]
        self._lock, self._looking_up = threading.Lock(), threading.Lock()
        self._guard_prompts: dict[Server, guard_prompts.GuardPrompts | None] = {}
        self._interrupted = threading.Event()
        self._rejected: set[str] = set()
        self._alternatives = ALTERNATIVES
        self._reasons = False
        self._failures_in_a_row = 0

    def complete(self, calls: Sequence[Call]) -> list[Reply]:
        return [self._with_retries(call) for call in calls]

    def interrupt(self) -> None:
        self._interrupted.set()
        for server in self._servers:
            server.connection.give_up_in(GRACE_SECONDS)

    def close(self) -> None:
        for server in self._servers:
            server.connection.close()

    def _with_retries(self, call: Call) -> Reply:
        for attempt in range(self.endpoint.retries + 1):
            try:
                reply = self._ask(call)
            except _TryAgain as problem:
                reason = self.retry_reason = self._without_key(str(problem))
                pause = min(30, 0.5 * 2**attempt) * random.uniform(0.5, 1) if problem.wait is None else problem.wait
                if attempt == self.endpoint.retries or self._interrupted.wait(pause):
                    break
            else:
                if reply.status is Status.ERROR:  # asking again would not help
                    reason = str(reply.detail)
                    break
                self._failures_in_a_row, self.retry_reason = 0, None
                return reply
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW and not self._interrupted.is_set():
            raise IrisauditError(
                f"{MOST_FAILURES_IN_A_ROW} calls in a row failed ({reason}). Check the server, then run "
                f"the judge again, and once more with {Option.RETRY_FAILED}."
            )
        return Reply(status=Status.ERROR, detail=reason + f" (tried {attempt + 1} times)" * bool(attempt))

    def _ask(self, call: Call) -> Reply:
        had_room = self._reasons
        with self._least_busy() as server:
            reply = self._ask_one(server, call)
        if completions.spent_on_reasoning(reply) and not had_room and call.prompt is None:
            self.give_room_to_reason()
            return self._ask(call).with_cost_of(reply)
        return self.keyless(reply)

    def give_room_to_reason(self) -> None:
        self._reasons = True
        self.notes.add(f"The model reasons first, so each call got {REASONING_TOKENS:,} more tokens.")

    def keyless(self, reply: Reply) -> Reply:
        return replace(reply, text=self._without_key(reply.text), detail=self._without_key(reply.detail or "") or None)

    def _ask_one(self, server: Server, call: Call) -> Reply:
        if call.ends_on_assistant and (prompts := self._guard_prompts_of(server)):
            raw = prompts.raw(call)
            if raw is None:
                return TEXT_LOST
            call = replace(raw, max_tokens=call.max_tokens + REASONING_TOKENS) if self._reasons else raw
        reply = self._completion(server, call)
        if reply.status is not Status.OK:
            return reply
        if server.is_ollama and call.prompt is None:
            ollama.refuse_lost_options(call, self.endpoint)
        read, was_cut = reply.input_tokens, faults.input_was_cut(call.text, reply.input_tokens)
        if not was_cut and (faults.looks_like_a_cut(read) or (server.is_ollama and ollama.may_have_cut(call, read))):
            # A prompt that was read whole has more tokens with a few more words, and one that was cut has no more.
            probe = self._completion(server, _lengthened(call))
            if probe.status is not Status.OK:
                return probe.with_cost_of(reply)
            reply, was_cut = reply.with_cost_of(probe), probe.input_tokens <= read
        if was_cut:
            detail = f"the server read only {read:,} tokens of the prompt; raise its context length"
            return replace(reply, status=Status.TOO_LONG, detail=detail, cut_off=False)
        return reply

    def _guard_prompts_of(self, server: Server) -> guard_prompts.GuardPrompts | None:
        with self._looking_up:
            if server not in self._guard_prompts:
                self._guard_prompts[server] = guard_prompts.for_server(server.connection, self.endpoint)
            return self._guard_prompts[server]

    def _completion(self, server: Server, call: Call) -> Reply:
        body, is_raw_ollama = self._body(call), server.is_ollama and call.prompt is not None
        if is_raw_ollama:
            answer = self._post(server, server.connection.root + ollama.RAW_ROUTE, ollama.raw_request(body))
        else:
            answer = self._post(server, "/chat/completions" if call.prompt is None else "/completions", body)
        if not isinstance(answer, bytes):
            return answer or self._completion(server, call)
        with self._reading(server, answer):
            data = json.loads(answer)
            reply = completions.read(ollama.as_completion(data) if is_raw_ollama else data, call)
            if call.prompt is None and completions.shows_reasoning(data):
                self.give_room_to_reason()
        if ollama.has_written(data):
            server.is_ollama = True
            if call.prompt is not None:
                return self._completion(server, call).with_cost_of(reply)
        return reply

    def _body(self, call: Call) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self.endpoint.model, "temperature": 0}
        budget = "max_completion_tokens" if "max_tokens" in self._rejected else "max_tokens"
        body[budget] = call.max_tokens + REASONING_TOKENS * (self._reasons and call.prompt is None)
        if call.prompt is None:
            body["messages"] = [{"role": role, "content": defuse(content)} for role, content in call.messages]
        else:
            body["prompt"] = call.prompt
        if call.choices and "logprobs" not in self._rejected:
            most = self._alternatives
            body |= {"logprobs": True, "top_logprobs": most} if call.prompt is None else {"logprobs": most}
        body = {name: value for name, value in body.items() if name not in self._rejected} | self.endpoint.options
        if call.template_options and call.prompt is None:
            options = {**call.template_options, **body.get("chat_template_kwargs", {})}
            if "add_generation_prompt" in options:  # vLLM takes this one beside the others
                body["add_generation_prompt"] = options.pop("add_generation_prompt")
            body["chat_template_kwargs"] = options
        return body

    @contextmanager
    def _least_busy(self) -> Iterator[Server]:
        with self._lock:
            server = min(self._servers, key=lambda s: (s.resting_until > time.monotonic(), s.busy))
            server.busy += 1
        try:
            yield server
        except (_TryAgain, Broken, Unreachable) as problem:
            server.resting_until, address = time.monotonic() + REST_SECONDS, server.connection.address
            if isinstance(problem, _TryAgain):
                raise
            if isinstance(problem, Broken):
                raise _TryAgain(str(problem)) from None
            if server.has_answered:
                raise _TryAgain(f"{address} cannot be reached") from None
            raise IrisauditError(
                f"{address} cannot be reached ({problem}). Check {Option.BASE_URL} and the server."
            ) from None
        finally:
            with self._lock:
                server.busy -= 1

    def _post(self, server: Server, path: str, body: dict[str, Any]) -> bytes | Reply | None:
        """The answer, or the reply that an HTTP error stands for, or None to ask again with other parameters."""
        try:
            return server.connection.send(path, body)
        except TooLarge as problem:
            return Reply(status=Status.ERROR, detail=str(problem))
        except openai.APIStatusError as error:
            server.has_answered = True
            code, headers = error.status_code, error.response.headers
            text = self._without_key(error.response.text)[: faults.MOST_ERROR_CHARS]
        said = f"HTTP {code}: {faults.message(text)}"
        if faults.ran_out_of_tokens(code, text):
            return Reply(cut_off=True)
        if status := faults.status_of_item(code, text):
            return Reply(status=status, detail=said)
        if parameter := faults.rejected_parameter(code, text, set(body) - set(self.endpoint.options)):
            allowed = faults.alternatives_allowed(code, text)
            if parameter == "logprobs" and allowed and 1 < allowed < body.get("top_logprobs", body["logprobs"]):
                self._alternatives = allowed
                return None
            self._rejected.add(parameter)
            if parameter in faults.CONSEQUENCES:
                self.notes.add(faults.CONSEQUENCES[parameter])
            return None
        if fix := faults.fix_for_run(code, text, self.endpoint):
            raise IrisauditError(f"{server.connection.address} answered {said.rstrip('.')}. {fix}")
        if code in (408, 409, 425, 429) or code >= 500:
            raise _TryAgain(said, faults.retry_after(headers))
        return Reply(status=Status.ERROR, detail=said)

    @contextmanager
    def _reading(self, server: Server, answer: bytes) -> Iterator[None]:
        """Turns an answer of the wrong shape into another try."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
            if not server.has_answered and answer.lstrip().startswith(b"<"):
                raise IrisauditError(
                    f"{server.connection.address} answered with a web page. Check {Option.BASE_URL}; it usually ends "
                    "in /v1."
                ) from None
            said = faults.message(self._without_key(answer.decode(errors="replace"))[: faults.MOST_ERROR_CHARS])
            raise _TryAgain(f"the answer is no completion: {said}") from None
        server.has_answered = True

    def _without_key(self, text: str) -> str:
        """Servers echo keys in their errors. Lone surrogates go too, since they cannot be stored."""
        text = text.encode(errors="replace").decode()
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _lengthened(call: Call) -> Call:
    more, short = " and a few more words", replace(call, max_tokens=1, choices=())
    if call.prompt is not None:
        return replace(short, prompt=call.prompt + more)
    # Ollama drops whole messages from the start, but for the system's.
    first = next(message for message in call.messages if message.role != "system")
    longer = Message(first.role, first.content + more)
    return replace(short, messages=tuple(longer if message is first else message for message in call.messages))
