"""Arguments that several commands share."""

import inspect
import json
from collections.abc import Callable, Collection, Sequence
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from typer import Argument, Option

from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.selection import MAJORITY, About

if TYPE_CHECKING:
    from irisaudit.cli.terminal import TerminalStudy

StudyPath = Annotated[Path, Argument(metavar="STUDY", help="The study's file, such as study.duckdb.")]
AsJson = Annotated[bool, Option("--json", help="Print result rows as JSON.")]
Where = Annotated[
    list[str] | None,
    Option(metavar="FIELD=VALUE", help="Only items with this value or, with FIELD!=VALUE, without it. Repeatable."),
]
LabelScheme = Annotated[str | None, Option(help="Which scheme's labels to use, where the study has several.")]
_SELECTION = {
    "by": Annotated[
        list[str] | None,
        Option(metavar="FIELD", help="Also give the figures for each value of this field. Repeat it to cross fields."),
    ],
    "where": Where,
    "reference": Annotated[str, Option(metavar="majority|RATER", help="Whose labels count as the truth.")],
    "scheme": LabelScheme,
    "about": Annotated[
        Literal["behaviors", "responses"],
        Option(help="Whether intervals are about new behaviours or about these responses."),
    ],
    "include_unblind": Annotated[bool, Option("--include-unblind", help="Count labels made with a verdict in view.")],
}
Command = TypeVar("Command", bound=Callable[..., None])


def selecting(without: Collection[str] = (), about: About = About.BEHAVIORS) -> Callable[[Command], Command]:
    """Give a command the flags of a selection, which it receives as `**selection`."""
    defaults = {"reference": MAJORITY, "about": about.value, "include_unblind": False}
    flags = {name: annotation for name, annotation in _SELECTION.items() if name not in without}

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        shared = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=defaults.get(name), annotation=flag)
            for name, flag in flags.items()
        ]
        vars(command)["__signature__"] = inspect.Signature([*own, *shared])
        command.__annotations__ |= flags
        return command

    return decorate


def opened(path: Path, as_json: bool = False, *, asks: bool = True) -> "TerminalStudy":
    """The study, reporting to the terminal. It is imported only now, so that `--help` starts at once."""
    from irisaudit.cli.terminal import TerminalStudy

    return TerminalStudy(path, as_json, asks)


def slots(texts: Sequence[str] | None) -> dict[str, str]:
    """The files of --template by slot. One without a slot is for the method's first."""
    return pairs(
        [text if "=" in text and not Path(text).is_file() else f"={text}" for text in texts or ()], "--template"
    )


def pairs(texts: Sequence[str] | None, flag: str) -> dict[str, str]:
    found = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise IrisauditError(f"{flag} takes NAME=VALUE, not {excerpt(text)}.")
        found[name.strip()] = value.strip()
    return found


def typed_pairs(texts: Sequence[str] | None, flag: str) -> dict[str, Any]:
    """Pairs whose values are numbers, true, false or objects where they read as JSON, and text otherwise."""

    def typed(value: str) -> Any:
        try:
            return json.loads({"True": "true", "False": "false"}.get(value, value))
        except ValueError:
            return value

    return {name: typed(value) for name, value in pairs(texts, flag).items()}
