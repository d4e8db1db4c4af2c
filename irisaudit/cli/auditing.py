"""How far the judges, and the people, can be trusted."""

from typing import Annotated

from typer import Option

from irisaudit.cli.options import (
    AboutName,
    AsJson,
    By,
    IncludeUnblind,
    LabelScheme,
    Reference,
    StudyPath,
    Where,
    opened,
)


def audit(
    study: StudyPath,
    reference: Reference = "majority",
    by: By = None,
    where: Where = None,
    scheme: LabelScheme = None,
    about: AboutName = "behaviors",
    include_unblind: IncludeUnblind = False,
    ceiling: Annotated[bool, Option("--ceiling", help="Set each judge beside each annotator instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Measure every judge against the reference labels."""
    opened(study, as_json).audit(
        reference, by=by, where=where, scheme=scheme, about=about, include_unblind=include_unblind, ceiling=ceiling
    )


def agreement(
    study: StudyPath,
    where: Where = None,
    scheme: LabelScheme = None,
    about: AboutName = "behaviors",
    as_json: AsJson = False,
) -> None:
    """Measure how well the raters agree with each other, before adjudication."""
    opened(study, as_json).agreement(where=where, scheme=scheme, about=about)
