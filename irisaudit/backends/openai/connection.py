"""HTTP to one server, with a deadline and a size limit on each whole answer."""

import json
import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

LARGEST_ANSWER_BYTES = 32 << 20  # room for the log-probabilities of some 30,000 tokens
_deadline: ContextVar[float] = ContextVar("deadline")


class Unreachable(Exception):
    """No connection could be made."""


class Broken(Exception):
    """The connection was made, and no whole answer came in time."""


class TooLarge(Exception):
    """The answer is over the limit."""


class Connection:
    def __init__(self, url: str, key: str, timeout: float) -> None:
        parts = urlsplit(url)
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"  # without credentials
        self.root = url.rstrip("/").removesuffix("/v1")  # where a server has its own routes
        self._timeout, self._last_moment = timeout, math.inf
        self.http_options: dict[str, Any] = {
            "follow_redirects": False,  # a redirect would send the text to an address that the user did not name
            "trust_env": parts.hostname not in ("localhost", "127.0.0.1", "::1"),
        }
        http = openai.DefaultHttpxClient(
            **self.http_options,
            headers={"Accept-Encoding": "identity"},  # so that the bytes that are counted are those that are kept
            event_hooks={"response": [_bound]},
        )
        self._client = openai.OpenAI(
            base_url=url, api_key=key or "none", max_retries=0, timeout=timeout, http_client=http
        )

    def send(self, path: str, body: dict[str, Any] | None = None) -> bytes:
        """POST the body, or GET without one. An HTTP error raises openai.APIStatusError."""
        # A socket's time-out starts again with each byte, so only another thread can hold a server to a deadline.
        answer: Future[bytes] = Future()
        threading.Thread(target=self._exchange, args=(path, body, answer), daemon=True).start()
        deadline = time.monotonic() + self._timeout + 0.5
        while not answer.done() and time.monotonic() < min(deadline, self._last_moment):
            wait([answer], 0.1)
        try:
            return answer.result(0)
        except (TimeoutError, openai.APIConnectionError, httpx2.TransportError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            if isinstance(cause, TooLarge):
                raise cause from None
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
                raise Unreachable(str(cause) or "the connection timed out") from None
            if isinstance(cause, TimeoutError | httpx2.TimeoutException):
                raise Broken(f"no whole answer within {self._timeout:g} s") from None
            raise Broken(f"the connection broke: {cause}") from None

    def give_up_in(self, seconds: float) -> None:
        """No answer is awaited for longer than this. Called from another thread."""
        self._last_moment = time.monotonic() + seconds

    def look_up(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """What the server says about itself at a route that only some servers have."""
        try:
            found = json.loads(self.send(path, body))
        except openai.APIStatusError as error:
            if error.status_code in (429, 502, 503):  # as while llama-server loads its model
                raise Broken(f"HTTP {error.status_code}: the server is not ready") from None
            return {}
        except ValueError:
            return {}
        return found if isinstance(found, dict) else {}

    def close(self) -> None:
        self._client.close()

    def _exchange(self, path: str, body: dict[str, Any] | None, answer: Future[bytes]) -> None:
        _deadline.set(time.monotonic() + self._timeout)
        try:
            if body is None:
                answer.set_result(self._client.get(path, cast_to=bytes))
            else:
                answer.set_result(self._client.post(path, body=body, cast_to=bytes))
        except Exception as error:  # it is raised again in the caller's thread
            answer.set_exception(error)


class _BoundedStream(httpx2.SyncByteStream):
    def __init__(self, stream: httpx2.SyncByteStream) -> None:
        self._stream = stream

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._stream:
            size += len(chunk)
            if size > LARGEST_ANSWER_BYTES:
                raise TooLarge(f"the server's answer is over {LARGEST_ANSWER_BYTES >> 20} MB")
            if time.monotonic() > _deadline.get():
                raise TimeoutError
            yield chunk

    def close(self) -> None:
        self._stream.close()


def _bound(response: httpx2.Response) -> None:
    assert isinstance(response.stream, httpx2.SyncByteStream)
    response.stream = _BoundedStream(response.stream)
