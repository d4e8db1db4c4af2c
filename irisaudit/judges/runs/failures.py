"""What is going wrong in a run, in words, while it runs and when it has ended."""

import re
import time
from collections import Counter

from irisaudit.core.errors import excerpt
from irisaudit.core.records import Verdict

QUIET_SECONDS = 10  # without a reply from a server, after which the run says so
MOST_KINDS = 1000  # of failures that are counted apart, in case each has other words


class FailureLog:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, Verdict] = {}
        self._last_reply = time.monotonic()

    def hear(self) -> None:
        self._last_reply = time.monotonic()

    def count(self, failure: Verdict, responses: int) -> None:
        kind = re.sub(r"(?<!HTTP )\b\w*\d[\w,.]*", "", failure.detail or failure.status)
        if kind in self._examples or len(self._examples) < MOST_KINDS:
            self._examples.setdefault(kind, failure)
            self._counts[kind] += responses

    def commonest(self) -> str | None:
        if not self._counts:
            return None
        ((kind, count),) = self._counts.most_common(1)
        example = self._examples[kind]
        reply = f" One such reply: {excerpt(example.raw.strip(), 200)}." if example.raw.strip() else ""
        cause = (example.detail or example.status).rstrip(".")
        return f"The commonest failure ({count:,} of {self._counts.total():,}): {cause}.{reply}"

    def silence(self, last_problem: str | None) -> str | None:
        seconds = time.monotonic() - self._last_reply
        if seconds < QUIET_SECONDS:
            return None
        retrying = f" Calls are being tried again: {last_problem.rstrip('.')}." if last_problem else ""
        return f"No reply has come from the server for {seconds:.0f} s.{retrying}"
