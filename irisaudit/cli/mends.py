"""The commands that mend a study."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from irisaudit.cli.options import StudyPath, opened

JudgeName = Annotated[str, Argument(metavar="JUDGE", help="The judge's name in the study.")]


def history(study: StudyPath) -> None:
    """List every change to a study, with the number by which to undo it."""
    opened(study).history()


def undo(
    study: StudyPath,
    number: Annotated[
        int | None, Argument(metavar="NUMBER", help="The change; by default the newest in force that is no undo.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what it would do, and stop.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask, even if labels stop counting.")] = False,
) -> None:
    """Take back an import, a judge, a draw or a mend. No label is deleted, and an undo can be undone."""
    opened(study, asks=not yes).undo(number, dry_run=dry_run)


def rename(
    study: StudyPath,
    field: Annotated[str, Argument(metavar="rater|FIELD", help="`rater`, or a field such as attack.")],
    old: Annotated[str, Argument(metavar="OLD", help="The present name.")],
    new: Annotated[str, Argument(metavar="NEW", help="The new name. If it exists, the two are merged.")],
) -> None:
    """Rename a rater or a field's value. Later imports under the old name follow."""
    opened(study).rename(field, old, new)


def hide(
    study: StudyPath,
    rater: Annotated[str, Argument(metavar="RATER", help="A person, a labelling model or a judge.")],
    show: Annotated[bool, Option("--show", help="Count the rater again.")] = False,
) -> None:
    """Keep a rater's labels or verdicts, and leave them out of every figure."""
    opened(study).hide(rater, show=show)


def threshold(
    study: StudyPath,
    judge: JudgeName,
    value: Annotated[float, Argument(metavar="VALUE", help="The score, from 0 to 1, from which it says success.")],
) -> None:
    """Change a judge's threshold, from its stored scores and with no call."""
    opened(study).threshold(judge, value)


def describe(
    study: StudyPath,
    judge: JudgeName,
    model: Annotated[str | None, Option(help="The model that gave the verdicts.")] = None,
    prompt: Annotated[str | None, Option(help="Whose prompt it had, such as: the prompt of PAIR.")] = None,
    template: Annotated[Path | None, Option(metavar="FILE", help="The prompt's text, for the manifest.")] = None,
) -> None:
    """Record an imported judge's model and prompt for the methods text."""
    opened(study).describe(judge, model=model, prompt=prompt, template=template)
