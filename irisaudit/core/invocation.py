"""The command line that this process is carrying out, so that a run which ends early can be started again."""

import sys
from contextvars import ContextVar
from typing import NamedTuple

# -P keeps a file in the current folder from standing in for a module.
PROGRAM = (sys.executable, "-P", "-X", "utf8", "-m", "irisaudit")


class Invocation(NamedTuple):
    arguments: list[str]
    folder: str


CURRENT: ContextVar[Invocation | None] = ContextVar("invocation", default=None)
