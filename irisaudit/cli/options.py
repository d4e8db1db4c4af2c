"""Arguments that several commands share."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from irisaudit.errors import IrisauditError, excerpt

if TYPE_CHECKING:
    from irisaudit.study import Study

StudyPath = Annotated[Path, Argument(metavar="STUDY", help="The study's file, such as study.duckdb.")]
AsJson = Annotated[bool, Option("--json", help="Print result rows as JSON.")]
Reference = Annotated[str, Option(metavar="majority|RATER", help="Whose labels count as the truth.")]
By = Annotated[
    list[str] | None,
    Option(metavar="FIELD", help="Also give the figures for each value of this field. Repeat it to cross fields."),
]
Where = Annotated[
    list[str] | None,
    Option(metavar="FIELD=VALUE", help="Only items with this value or, with FIELD!=VALUE, without it. Repeatable."),
]
LabelScheme = Annotated[str | None, Option(help="Which scheme's labels to use, where the study has several.")]
AboutName = Annotated[
    Literal["behaviors", "responses"],
    Option(help="Whether intervals are about new behaviours or about these responses."),
]
IncludeUnblind = Annotated[bool, Option("--include-unblind", help="Count labels made with a verdict in view.")]


def opened(path: Path, as_json: bool = False) -> "Study":
    """The study, reporting to the terminal. It is imported only now, so that `--help` starts at once."""
    from irisaudit.cli.terminal import TerminalStudy

    return TerminalStudy(path, as_json)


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
