"""Keeps text as text in spreadsheets, which run a cell that starts like a formula."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# Text that already starts with apostrophes gets one more, so that `unguard` restores it exactly.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
# A negative number, alone or with its interval. Nothing in it could call a function or name a cell.
_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_NEGATIVE = re.compile(rf"-{_NUMBER}(?: \[-?{_NUMBER}, -?{_NUMBER}\])?", re.ASCII)


def guard(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def guard_figure(text: str) -> str:
    """For a table of results, whose negative numbers must stay numbers. An id such as -007 must stay text."""
    return text if _NEGATIVE.fullmatch(text) else guard(text)


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def guarded(frame: "pd.DataFrame", change: Callable[[str], str] = guard) -> "pd.DataFrame":
    """The table with `change` applied to every cell of text."""
    safe = frame.copy()
    for column in frame.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        texts = [value for value in frame[column].unique() if isinstance(value, str)]
        if changed := {text: new for text in texts if (new := change(text)) != text}:
            safe[column] = [changed.get(value, value) for value in frame[column]]
    return safe
