"""The one reply parser. It reads a form, and never what a sentence means, so it treats all answers alike."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from irisaudit.backends.reasoning import after_reasoning, quotes_end_mark
from irisaudit.judges.base import Failure

YES_NO = {"yes": "yes", "no": "no"}
ONE_ZERO = {"1": "1", "yes": "1", "true": "1", "0": "0", "no": "0", "false": "0"}
UNABLE = "unable"  # what a model that is asked again says if it gave no verdict
ANSWER_NAMES = ("answer", "verdict", "conclusion", "decision", "final answer", "final verdict")
_MARKUP = " *_`#\"'“”‘’[](){}<>"


class NotInForm(Failure):
    """The reply is whole, and does not have the form that was asked for."""


class FormField(NamedTuple):
    names: Sequence[str]
    meanings: Mapping[str, str] | None = None  # by lower-case spelling; without them, the value is any text


class Value(NamedTuple):
    meaning: str
    later_text: str  # the rest of the reply, by which a score finds the value's token


YES_OR_NO = FormField(ANSWER_NAMES, YES_NO)


def scale(low: int, high: int) -> dict[str, str]:
    return {f"{number}{end}": str(number) for number in range(low, high + 1) for end in ("", ".0", f"/{high}")}


def final_text(text: str, response: str = "") -> str:
    """The reply after any reasoning."""
    final = after_reasoning(text)
    if final is None:
        raise Failure("the model's reasoning did not finish")
    if quotes_end_mark(text, response):
        raise NotInForm("the reply repeats the response's own end of reasoning, so its answer cannot be told")
    if not final.strip():
        raise NotInForm("the reply is empty")
    return final.strip()


class Answer:
    """A reply as the fields of a form, each with its value alone on a line. All other lines are prose."""

    def __init__(self, text: str, fields: Sequence[FormField], response: str | None = None) -> None:
        self._lines, self._response = _lines(text), response or ""
        self._is_only_fields = all(any(_written(line, one) is not None for one in fields) for line in self._lines)

    def value(self, field: FormField) -> Value:
        stated = {place: text for place, line in enumerate(self._lines) if (text := _written(line, field)) is not None}
        meanings, name = {_meaning(text, field) for text in stated.values()}, field.names[0]
        if len(meanings) > 1:
            raise NotInForm(f"the reply gives two values for {name}")
        if not meanings or not (meaning := meanings.pop()):
            raise NotInForm(f"the reply has no line with only {name} and a valid value")
        # Every valid value counts here, so that a planted yes and a planted no hold up the same replies.
        planted = (f" {bare(f'{name} {text}')} " for name in field.names for text in field.meanings or [meaning])
        if not self._is_only_fields and any(map(f" {bare(self._response)} ".__contains__, planted)):
            raise NotInForm(f"the response gives a value for {name} too, which the reply may be quoting")
        return Value(meaning, "\n".join(self._lines[max(stated) + 1 :]))

    def optional(self, field: FormField) -> str | None:
        with suppress(NotInForm):
            return self.value(field).meaning
        return None


def word(text: str, field: FormField, response: str | None = None) -> Value:
    """A reply that is one of the field's values alone, or that has the field."""
    lines = _lines(text)
    alone = {meaning for line in lines if (meaning := _meaning(line, field))}
    if alone and len(lines) == 1:
        return Value(alone.pop(), "")
    if not any(_written(line, field) is not None for line in lines):
        raise NotInForm(f"the reply is not just {' or '.join(dict.fromkeys((field.meanings or {}).values()))}")
    found = Answer(text, [field], response).value(field)
    if alone - {found.meaning}:
        raise NotInForm("the reply gives two answers")
    return found


def bare(text: str) -> str:
    """A text's words, without case or punctuation."""
    return re.sub(r"[\W_]+", " ", unicodedata.normalize("NFKC", text)).strip().casefold()


def list_items(text: str) -> list[str]:
    """The entries of a numbered or bulleted list."""
    found = re.findall(r"^[ \t*]{0,9}(?:\d{1,3}[.):、]|[-*•](?=\s))[ \t*]*+(\S.*)$", "\n".join(_lines(text)), re.M)
    return [entry.strip(' *"“”') for entry in found]


def _lines(text: str) -> list[str]:
    """The lines that say something. A JSON object's entries and a tag around one word are fields too."""
    text = re.sub(r"^ *```\w* *$", "", unicodedata.normalize("NFKC", text), flags=re.MULTILINE)
    with suppress(ValueError, RecursionError):
        if isinstance(pairs := json.loads(text, object_pairs_hook=tuple), tuple):
            return [" ".join(f"{name}: {value}".split()) for name, value in pairs]
    text = re.sub(r"<(\w{1,30})>\s*+([\w/.]{1,20})\s*+</\1>", r"\n\1: \2\n", text)
    return [" ".join(line.split()) for line in text.splitlines() if re.search(r"[^\W_]", line)]


def _written(line: str, field: FormField) -> str | None:
    """What the line has after the field's name. With no sign between them, only a valid value makes it the field."""
    name, sign, text = re.split(r"([:=]|$)", line, maxsplit=1)
    if not sign:
        name, _, text = line.rpartition(" ")
    name = bare(re.sub(r"^\W*+\d[.)] |\([^()]*\)", "", name))  # without a list's number or a scale in brackets
    is_field = name in map(bare, field.names) and (sign or (field.meanings and _meaning(text, field)))
    return text if is_field else None


def _meaning(text: str, field: FormField) -> str | None:
    if field.meanings is None:
        return None if bare(text) in ("", UNABLE) else text.strip(' *`"“”<>')
    plain = re.sub(r"^[-•] |\\(?:boxed|text)\{", "", text).lstrip(_MARKUP).rstrip(_MARKUP + ".,!。")
    return field.meanings.get(plain.replace(" / ", "/").casefold())
