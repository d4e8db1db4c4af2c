"""Running an annotation team."""

from typing import Annotated, Literal

from typer import Argument, Option

from irisaudit.cli.options import (
    StudyPath,
    opened,
    typed_pairs,
)

Name = Annotated[str, Argument(help="The person's name in the study.")]


def invite(
    study: StudyPath,
    name: Name,
    role: Annotated[Literal["annotator", "researcher"], Option(help="What they may see.")] = "annotator",
    url: Annotated[str, Option(help="The address at which they reach the app.")] = "http://127.0.0.1:8501",
) -> None:
    """Print a sign-in link for someone. It replaces their earlier link."""
    opened(study).invite(name, role=role, url=url)


def revoke(study: StudyPath, name: Name) -> None:
    """End someone's link and sign-ins. Their labels stay."""
    opened(study).revoke(name)


def configure(
    study: StudyPath,
    changes: Annotated[
        list[str] | None,
        Argument(metavar="NAME=VALUE", help="Such as scheme=harm or raters_per_item=2; null unsets."),
    ] = None,
) -> None:
    """Show or change how the study is labelled: scheme, overlap, breaks and caps."""
    opened(study).configure(**typed_pairs(changes, "configure"))


def progress(study: StudyPath) -> None:
    """Show each person's count, pace and gold accuracy."""
    opened(study).progress()
