"""The one exception that users are meant to see, and parts of its messages."""

import difflib
from collections.abc import Sequence

from irisaudit.core.wording import some

MOST_LISTED = 30


class IrisauditError(Exception):
    """A problem that the user can fix. The message is one line that names the cause and the fix."""


def excerpt(value: object, limit: int = 60) -> str:
    """Quote a user's value for a one-line message."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "…")


def alternatives(wanted: str, known: Sequence[str]) -> str:
    """What to tell someone who asked for a name that the study lacks: the nearest one, and those that it has."""
    folded = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(wanted.casefold(), folded, n=1) or [
        name for name in folded if wanted and wanted.casefold() in name
    ]
    listed = some([name if len(name) <= 60 else name[:60] + "…" for name in known], MOST_LISTED) or "none"
    suggestion = f"Did you mean {excerpt(folded[near[0]])}? " if near else ""
    return f"{suggestion}It has: {listed}."


def first_problem(error: Exception) -> str:
    """One line from a parser's or validator's error, which may list many."""
    if problems := getattr(error, "errors", None):  # pydantic, which is too slow to import here
        problem = problems()[0]
        message = problem["msg"].removeprefix("Value error, ")
        return f"{'.'.join(map(str, problem['loc']))}: {message}" if problem["loc"] else str(message)
    return " ".join(str(error).split())[:300] or type(error).__name__
