"""Names for a paper's macros, which can hold only letters."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

from irisaudit.core import hashing
from irisaudit.core.outcomes import SUCCESS, Outcome

_DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")


def word(text: str) -> str:
    """`llama-3 chat` gives LlamaThreeChat."""
    pieces = re.findall(r"[A-Za-z]+|[0-9]", unicodedata.normalize("NFKD", text))
    return "".join(_DIGITS[int(one)] if one.isdigit() else one[0].upper() + one[1:] for one in pieces)


def named(values: Mapping[tuple[str, ...], str]) -> dict[str, str]:
    """Each name is made of its parts. Those that would be equal, or that lose a part, end in a mark of their own."""
    plain = {parts: "".join(map(word, parts)) for parts in values}
    counts = Counter(plain.values())

    def name(parts: tuple[str, ...]) -> str:
        is_clear = counts[plain[parts]] == 1 and all(word(part) for part in parts if part)
        return plain[parts] + (
            "" if is_clear else "X" + hashing.digest(*filter(None, parts))[:5].translate(_AS_LETTERS)
        )

    return {name(parts): text for parts, text in values.items()}


def of_outcome(name: str, outcome: Outcome) -> str:
    """The outcome's name takes the place of ASR, or is added at the end."""
    if outcome.name == SUCCESS:
        return name
    return name.replace("ASR", word(outcome.name), 1) if "ASR" in name else name + word(outcome.name)
