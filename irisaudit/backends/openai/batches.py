"""OpenAI's Files and Batches endpoints, which answer within a day at half the price."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import openai

from irisaudit.backends.base import Call, Endpoint, Reply
from irisaudit.backends.openai import completions, faults
from irisaudit.backends.openai.client import OpenAIBackend
from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Status

# The API takes 50,000 requests and 200 MB. A line of output with log-probabilities is far longer than its request.
MOST_CALLS, MOST_BYTES = 2000, 100_000_000
_ENDED = ("completed", "expired", "cancelled", "failed")


class BatchOutcome(NamedTuple):
    """A batch that has ended. One that was `rejected` as a whole cost nothing."""

    lines: dict[str, dict[str, Any]]  # by custom_id
    state: str
    rejected: str | None = None
    is_lost: bool = False  # the API keeps results for 30 days


class BatchBackend(OpenAIBackend):
    """A call that is made at once shows which parameters the model takes, before thousands are sent with them."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        connection = self._servers[0].connection
        self.address = connection.address
        # The connection's own client holds answers to a size that a batch's output exceeds.
        self._api = openai.OpenAI(
            base_url=endpoint.base_url[0], api_key=self._key or "none", timeout=endpoint.timeout,
            max_retries=endpoint.retries, http_client=openai.DefaultHttpxClient(**connection.http_options),
        )  # fmt: skip

    def disconnect(self) -> None:
        self._api.close()

    def line(self, id: str, call: Call) -> bytes:
        request = {"custom_id": id, "method": "POST", "url": _route(call), "body": self._body(call)}
        return json.dumps(request).encode() + b"\n"

    def upload(self, lines: list[bytes]) -> str:
        with self._asking():
            return self._api.files.create(file=("calls.jsonl", b"".join(lines)), purpose="batch").id

    def submit(self, file: str, like: Call) -> str | None:
        """The batch's id, or None if the account's queue has no room for it."""
        # It is never sent twice, since an answer that was lost on its way may have made a batch.
        with self._asking():
            batches = self._api.with_options(max_retries=0).batches
            try:
                return batches.create(completion_window="24h", endpoint=_route(like), input_file_id=file).id
            except openai.APIStatusError as error:
                if faults.queue_is_full(error.response.text):
                    return None
                raise

    def find(self, file: str) -> str | None:
        """The batch that was made of a file, if the process ended before it could store that."""
        with self._asking():
            return next((one.id for one in self._api.batches.list(limit=100) if one.input_file_id == file), None)

    def outcome(self, id: str) -> BatchOutcome | None:
        """None while the batch is under way."""
        with self._asking():
            try:
                batch = self._api.batches.retrieve(id)
            except openai.NotFoundError:
                raise IrisauditError(
                    f"{self.address} does not know the batch {id}. Use the address and key that it was sent with, "
                    f"or give it up with {Command.CANCEL()}"
                ) from None
            if batch.status not in _ENDED:
                return None
            try:
                files = [self._api.files.content(one).content for one in _results(batch)]
            except openai.NotFoundError:
                return BatchOutcome({}, batch.status, is_lost=True)
        if batch.status == "failed" and not files:
            problems = batch.errors.data if batch.errors and batch.errors.data else []
            reason = f"{problems[0].code}: {problems[0].message}" if problems else "no reason"
            return BatchOutcome({}, batch.status, self._without_key(reason))
        lines = (_parsed(line) for content in files for line in content.splitlines())
        return BatchOutcome({str(line.get("custom_id")): line for line in lines}, batch.status)

    def cancel(self, id: str) -> bool:
        """Whether the API knows the batch. What it has answered can still be collected."""
        with self._asking():
            try:
                if self._api.batches.retrieve(id).status not in (*_ENDED, "cancelling"):
                    self._api.batches.cancel(id)
            except openai.NotFoundError:
                return False
        return True

    def delete_files(self, file: str, id: str | None) -> None:
        """The uploaded calls and their results, which hold the study's text."""
        with self._asking():
            files = [file]
            with suppress(openai.NotFoundError):
                files += _results(self._api.batches.retrieve(id)) if id else []
            for one in files:
                with suppress(openai.NotFoundError):
                    self._api.files.delete(one)

    def reply(self, outcome: BatchOutcome, id: str, call: Call) -> Reply:
        line = outcome.lines.get(id)
        if line is None:
            return Reply(status=Status.ERROR, detail=f"the batch is {outcome.state}, and has no line for this call")
        try:
            response: Mapping[str, Any] = line.get("response") or {}
            if response.get("status_code") == 200 and not line.get("error"):
                return self.keyless(completions.read(response["body"], call))
            code, error = response.get("status_code") or 400, line.get("error") or response["body"]
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
            return Reply(status=Status.ERROR, detail="the batch's line is no completion")
        if faults.ran_out_of_tokens(code, json.dumps(error)):
            return Reply(cut_off=True)
        status = faults.status_of_item(code, json.dumps(error)) or Status.ERROR
        return self.keyless(Reply(status=status, detail=f"in the batch: {faults.sentence(error)}"))

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except openai.APIError as error:
            problem = self._without_key(faults.sentence(error.body or error.message))
            lacks_it = getattr(error, "status_code", None) in (404, 405, 501)
            fix = (
                f"It may have no batch API: leave out {Option.BATCH_API}."
                if lacks_it
                else "Run the same command to go on."
            )
            raise IrisauditError(f"The batch API at {self.address} failed ({problem}). {fix}") from None


def _results(batch: Any) -> list[str]:
    return [file for file in (batch.error_file_id, batch.output_file_id) if file]


def _route(call: Call) -> Any:
    return "/v1/chat/completions" if call.prompt is None else "/v1/completions"


def _parsed(line: bytes) -> dict[str, Any]:
    """A damaged line names no call, which then counts as missing."""
    try:
        found = json.loads(line)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
