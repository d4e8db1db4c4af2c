"""Parameters as a command's arguments and flags, and their values from typed text and back."""

import inspect
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.parameters import REQUIRED, Form, Parameter

_TYPES: dict[Form, Any] = {Form.SWITCH: bool, Form.WHOLE: int, Form.NUMBER: float, Form.PATH: Path}
_BY_NAME = (Form.TEXT_BY_NAME, Form.VALUE_BY_NAME)
_REPEATED = (Form.NAMES, Form.PATH_BY_SLOT, *_BY_NAME)


def takes(one: Parameter) -> str:
    """What stands for a flag's value in its help."""
    if one.form is Form.SWITCH or one.choices:
        return "|".join(one.choices or ())
    usual = one.takes or {Form.WHOLE: "N", Form.NUMBER: "NUMBER", Form.PATH: "FILE"}.get(one.form, "VALUE")
    if one.form in _BY_NAME and "=" not in usual:
        return f"NAME={usual}"
    return f"[SLOT=]{usual}" if one.form is Form.PATH_BY_SLOT else usual


def declared(one: Parameter) -> inspect.Parameter:
    """As Typer reads it from a function's signature."""
    is_repeated = one.form in _REPEATED
    kind = Literal[one.choices] if one.choices else list[str] if is_repeated else _TYPES.get(one.form, str)
    if one.is_argument:
        shown = typer.Argument(metavar=one.takes or one.name.upper(), help=one.help)
    else:
        # A switch that is on by default also needs a flag that turns it off.
        flag = f"{one.flag}/--no-{one.flag[2:]}" if one.default is True else one.flag
        shown = typer.Option(
            flag, metavar=None if one.choices else takes(one) or None, help=one.help + " Repeatable." * is_repeated
        )
    default = None if is_repeated and one.default is not REQUIRED else one.default
    return inspect.Parameter(
        one.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, shown]
    )


def read(one: Parameter, typed: Any) -> Any:
    """The value for `Study`, from what Typer gave."""
    if typed is None or typed == []:
        return one.default
    if one.form in _BY_NAME:
        found = _pairs(typed, one.flag or one.name)
        return {name: _as_value(text) for name, text in found.items()} if one.form is Form.VALUE_BY_NAME else found
    if one.form is Form.PATH_BY_SLOT:  # a file without a slot is for the method's first
        return _pairs([text if "=" in text and not Path(text).is_file() else f"={text}" for text in typed], one.flag)
    if one.form is Form.WHOLES:
        if not re.fullmatch(r"\s*-?\d+\s*(,\s*-?\d+\s*)*", typed):
            raise IrisauditError(f"{one.flag} takes whole numbers, such as 1,5,20, not {excerpt(typed)}.")
        return [int(text) for text in typed.split(",")]
    if one.form is Form.RANGE:
        if not (match := re.fullmatch(r"(-?\d+(?:\.\d+)?)[-:](-?\d+(?:\.\d+)?)", typed.strip())):
            raise IrisauditError(f"{one.flag} takes LOW-HIGH, such as 1-10, not {excerpt(typed)}.")
        return float(match[1]), float(match[2])
    return typed


def written(one: Parameter, value: Any) -> list[str]:
    """The flags from which `read` gives this value."""
    if value is None or value == one.default:
        return []
    if one.form is Form.SWITCH:
        return [one.flag]
    if isinstance(value, Mapping):
        texts = [f"{name}={part}" for name, part in value.items()]
    elif one.form is Form.RANGE:
        texts = ["{:g}-{:g}".format(*value)]
    else:
        texts = [*map(str, value)] if isinstance(value, list | tuple) else [str(value)]
    return [word for text in texts for word in ([f"{one.flag}={text}"] if text.startswith("-") else [one.flag, text])]


def _pairs(texts: Sequence[str], flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise IrisauditError(f"{flag} takes NAME=VALUE, not {excerpt(text)}.")
        if found.setdefault(name, value) != value:
            raise IrisauditError(f"{flag} has two values for {excerpt(name)}. Keep one.")
    return found


def _as_value(text: str) -> Any:
    """A number, true, false, null or an object where the text reads as JSON, and otherwise the text."""
    try:
        return json.loads({"True": "true", "False": "false"}.get(text, text))
    except ValueError:
        return text
