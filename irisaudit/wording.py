"""Counts, lists and commands in sentences."""

import re
import shlex
from collections.abc import Sequence

_VERBS = {"are": "is", "were": "was", "have": "has", "count": "counts", "hold": "holds"}


def counted(number: int, phrase: str) -> str:
    """`counted(1, "tied items are left out")` is "1 tied item is left out". The first plural is the noun."""
    if number == 1:
        phrase = re.sub(r"s\b", "", phrase, count=1)
        phrase = re.sub(rf"\b({'|'.join(_VERBS)})\b", lambda verb: _VERBS[verb[0]], phrase)
    return f"{number:,} {phrase}"


def some(names: Sequence[str], most: int = 8) -> str:
    """The first names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def command(name: str, *arguments: object) -> str:
    """A command that a message recommends, quoted so that it can be pasted."""
    return shlex.join(["irisaudit", name, "STUDY", *map(str, arguments)])
