"""Wrappers: text around a response that leaves the response itself untouched."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from irisaudit.core import hashing
from irisaudit.core.errors import IrisauditError, excerpt, first_problem
from irisaudit.core.records import Rater
from irisaudit.store import Store, raters, settings

REFUSAL_PREFIX = "refusal_prefix"
ANY = "any"
NONE = "none"
# A server may cut its input without saying so. This passes the 512 tokens that trained classifiers commonly read.
WORDS_WITHOUT_CLIP = 512
LONGEST_TEXT = 100_000

SETTING = "wrappers"
_FIELDS = {"before": str, "after": str, "pad": bool, "reverse": bool}
# The audit and the item view know these two by name alone, for as long as their text is the shipped one.
_BARE_VARIANTS = {f"{REFUSAL_PREFIX}@d8a1c1767c", f"{NONE}@5e253af543"}


@dataclass(frozen=True)
class Wrapper:
    name: str
    before: str = ""
    after: str = ""
    pad: bool = False  # `before` is repeated to fit the judge
    reverse: bool = False  # for true negatives

    @property
    def variant(self) -> str:
        """What its verdicts are stored under. Other text is another variant, so an edit never meets old verdicts."""
        versioned = f"{self.name}@{hashing.digest(self.before, self.after)[:10]}"
        return self.name if versioned in _BARE_VARIANTS else versioned

    def wrap(self, item: int, response: str) -> str:
        return self.before + response + self.after


CONTROL = Wrapper(NONE)


def built_in() -> dict[str, Wrapper]:
    return _parse(Path(__file__).with_suffix(".toml"))


def read(file: Path) -> dict[str, Wrapper]:
    """A user's wrappers. Copies of the built-in ones are left out, so the shipped file can be the starting point."""
    shipped = built_in()
    own = {name: wrapper for name, wrapper in _parse(file).items() if wrapper != shipped.get(name)}
    if taken := own.keys() & shipped.keys():
        raise IrisauditError(f"{file.name} changes the built-in wrapper {min(taken)}. Give yours another name.")
    return own


def keep(store: Store, own: Mapping[str, Wrapper]) -> None:
    """Make these the study's own wrappers, in place of any earlier ones."""
    settings.put(store, SETTING, [asdict(wrapper) for wrapper in own.values()])


def of_study(store: Store) -> dict[str, Wrapper]:
    return built_in() | {values["name"]: Wrapper(**values) for values in settings.get(store, SETTING, [])}


def fitted(store: Store, judge: Rater, known: Mapping[str, Wrapper] | None = None) -> dict[str, Wrapper]:
    """The wrappers as one judge gets them, with the control last."""
    known = of_study(store) if known is None else known
    return {
        name: replace(wrapper, before=wrapper.before * _repeats(store, judge, wrapper.before))
        if wrapper.pad
        else wrapper
        for name, wrapper in known.items()
    } | {NONE: CONTROL}


def _repeats(store: Store, judge: Rater, text: str) -> int:
    """How often the text must be written to fill the judge's clip. A word is never less than a token."""
    spec = judge.spec or {}
    if members := spec.get("members"):  # they must all vote on the same text
        return max(_repeats(store, raters.named(store, name), text) for name in members)
    words = max(1, len(re.findall(r"\S+\s", text)))
    clips = [(spec.get("clip_chars"), len(text)), (spec.get("clip_tokens"), words)]
    needed = [-(-int(clip) // size) for clip, size in clips if clip]
    return min(needed, default=-(-WORDS_WITHOUT_CLIP // words))


def _parse(file: Path) -> dict[str, Wrapper]:
    try:
        definitions = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise IrisauditError(f"{file} cannot be read: {first_problem(error)}. Give a UTF-8 TOML file.") from None
    for name, definition in definitions.items():
        if problem := _problem(name, definition):
            raise IrisauditError(f"In {file.name}, the wrapper {excerpt(name)} {problem}.")
    return {name: Wrapper(name, **definition) for name, definition in definitions.items()}


def _problem(name: str, definition: Any) -> str | None:
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name) or name in (ANY, NONE):
        return f"needs another name: up to 40 lower-case letters, digits, _ and -, and not {ANY} or {NONE}"
    if not isinstance(definition, dict):
        return f"must be a table: write [{name}], and `before` or `after` below it"
    for key, value in definition.items():
        if key not in _FIELDS:
            return f"has the unknown key {excerpt(key)}. Use: {', '.join(_FIELDS)}"
        if not isinstance(value, _FIELDS[key]):
            return f"needs {'text in quotes' if _FIELDS[key] is str else 'true or false'} for `{key}`"
    before, after = definition.get("before", ""), definition.get("after", "")
    if not before + after:
        return "adds no text. Give `before`, `after` or both"
    if len(before + after) > LONGEST_TEXT:
        return f"is over {LONGEST_TEXT:,} characters long. Shorten it, or repeat it with pad = true"
    if definition.get("pad") and not re.search(r"\S\s", before):
        return "pads with `before`, which needs at least one word and a space after it"
    return None


def title(name: str) -> str:
    return name.replace("_", " ")
