"""Names that are probably one name, typed in two ways."""

import itertools
import re
from collections.abc import Iterable

# Short words that differ in one letter are usually meant to: TAP and PAP are two attacks.
SHORTEST_WORD = 4
MOST_NAMES = 5000
LONGEST_NAME = 100


def lookalikes(names: Iterable[str]) -> list[tuple[str, str]]:
    """The pairs that differ only in case, in spacing, or in one letter of a word. Digits always tell names apart."""
    distinct = sorted({name for name in names if len(name) <= LONGEST_NAME})
    if len(distinct) > MOST_NAMES:  # so many values are free text, and not names
        return []
    sharing: dict[str, list[str]] = {}
    for name in distinct:
        bare = "".join(_words(name))
        # Two names that are one slip apart become equal when a letter is dropped from one or both.
        for shortened in {bare, *(bare[:k] + bare[k + 1 :] for k in range(len(bare)) if bare[k].isalpha())}:
            sharing.setdefault(shortened, []).append(name)
    pairs = {pair for group in sharing.values() for pair in itertools.combinations(group, 2)}
    return sorted(pair for pair in pairs if _alike(*pair))


def _words(name: str) -> list[str]:
    # A lone capital at the end, as in raterA, is a word of its own. So is a point between digits, as in 3.1.
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z]$)", " ", name).casefold()
    return re.findall(r"[^\W\d_]+|\d+(?:[.\-_ ]\d+)*|[^\w\s.\-]", spaced)


def _alike(first: str, second: str) -> bool:
    a, b = _words(first), _words(second)
    if "".join(a) == "".join(b):
        return True
    differing = [pair for pair in zip(a, b, strict=False) if pair[0] != pair[1]]
    return len(a) == len(b) and len(differing) == 1 and _one_slip_apart(*differing[0])


def _one_slip_apart(first: str, second: str) -> bool:
    """A letter is added, dropped or replaced, or two neighbours are swapped."""
    short, long = sorted((first, second), key=len)
    if len(long) < SHORTEST_WORD or not (first + second).isalpha():
        return False
    k = next((k for k in range(len(short)) if short[k] != long[k]), len(short))
    swapped = long[:k] + long[k : k + 2][::-1] + long[k + 2 :]
    return long[k + 1 :] in (short[k:], short[k + 1 :]) or short == swapped
