"""Counts and lists in sentences."""

import math
import re
from collections.abc import Sequence

_SINGULAR = {"are": "is", "were": "was", "have": "has", "their": "its"}
_SINGULAR |= {verb: f"{verb}s" for verb in ("count", "hold", "give", "equal", "repeat", "revise")}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def counted(number: int, phrase: str) -> str:
    """`counted(1, "tied items are left out")` is "1 tied item is left out". The first plural is the noun."""
    if number == 1:
        phrase = re.sub(r"(?<=strat)a\b|s\b", lambda end: "um" if end[0] == "a" else "", phrase, count=1)
        phrase = re.sub(rf"\b({'|'.join(_SINGULAR)})\b", lambda word: _SINGULAR[word[0]], phrase)
    return f"{number:,} {phrase}"


def percentage(share: float, digits: int = 1) -> str:
    """Without the sign. A share that is not zero gets as many digits as it takes to show that."""
    points = 100 * share
    if abs(points) > 1e-7 and not round(points, digits):
        digits = -math.floor(math.log10(abs(points)))
    return f"{points:z.{digits}f}"


def money(amount: float) -> str:
    """Without a currency, which only the user's prices know."""
    return f"{amount:,.2f}" if amount >= 0.1 else f"{amount:.4f}"


def some(names: Sequence[str], most: int = 8) -> str:
    """The first names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def listed(names: Sequence[str], last: str = "and") -> str:
    """Such as "a, b and c"."""
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def printable(text: str) -> str:
    """The text on one line, with a code for each control character, which XML forbids and a terminal obeys."""
    return _CONTROLS.sub(lambda found: f"(U+{ord(found[0]):04X})", " ".join(text.split()))
