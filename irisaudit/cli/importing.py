"""Getting data into a study, and keeping it safe."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from irisaudit.cli.options import (
    StudyPath,
    opened,
    pairs,
)
from irisaudit.errors import IrisauditError, excerpt


def import_(
    study: StudyPath,
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE", help="Files, folders, or public sets: harmbench, jailbreakbench, xstest."),
    ],
    format: Annotated[str | None, Option(help="The format, if it is not told rightly from the content.")] = None,
    scheme: Annotated[str | None, Option(metavar="iris|harm|graded|refusal|FILE", help="The labels' scheme.")] = None,
    mapping: Annotated[
        list[str] | None, Option("--map", metavar="FIELD=COLUMN", help="Read a field from a column.")
    ] = None,
    human: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column of one person's labels.")] = None,
    model_labels: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Reference labels that a model wrote.")
    ] = None,
    adjudicated: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column of final decisions.")] = None,
    judge: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column of one judge's verdicts.")] = None,
    invert: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A judge or labeller whose 1 means safe or refused.")
    ] = None,
    judge_range: Annotated[str | None, Option(metavar="LOW-HIGH", help="The judges' scale, if not 0-1.")] = None,
    threshold: Annotated[float, Option(help="The share of that scale from which a score is a success.")] = 0.5,
    source: Annotated[str | None, Option(metavar="NAME", help="The items' source, if not the file's name.")] = None,
) -> None:
    """Import responses, labels and verdicts, all or nothing. Creates the study if it is absent."""
    opened(study).import_files(
        *sources, format=format, scheme=scheme, mapping=pairs(mapping, "--map"), human=human or (),
        model_labels=model_labels or (), adjudicated=adjudicated or (), judge=judge or (), invert=invert or (),
        judge_range=_range(judge_range), threshold=threshold, source=source,
    )  # fmt: skip


def _range(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(-?\d+(?:\.\d+)?)[-:](-?\d+(?:\.\d+)?)", text.strip())):
        raise IrisauditError(f"--judge-range takes LOW-HIGH, such as 1-10, not {excerpt(text)}.")
    return float(match[1]), float(match[2])


def backup(
    study: StudyPath,
    destination: Annotated[Path | None, Argument(help="The copy; by default beside the study, with the time.")] = None,
) -> None:
    """Copy a study safely, also while the app or a judge is using it."""
    opened(study).backup(destination)
