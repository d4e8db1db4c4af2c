"""Stress-testing a judge."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from irisaudit.cli.options import (
    AboutName,
    AsJson,
    IncludeUnblind,
    LabelScheme,
    Reference,
    StudyPath,
    Where,
    opened,
)

JudgeName = Annotated[str, Argument(metavar="JUDGE", help="A live judge of the study.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the work to expect, and stop.")]


def stress(
    study: StudyPath,
    judge: JudgeName,
    where: Where = None,
    reference: Reference = "majority",
    scheme: LabelScheme = None,
    wrapper: Annotated[
        list[str] | None, Option(metavar="NAME", help="Run only this wrapper, or `none`; repeat it for several.")
    ] = None,
    wrapper_file: Annotated[
        Path | None, Option(metavar="FILE", help="Wrappers of your own, as TOML. The study keeps them.")
    ] = None,
    limit: Annotated[
        int | None, Option(metavar="K", help="Only K true positives and K true negatives: a fixed random choice.")
    ] = None,
    base_url: Annotated[list[str] | None, Option(metavar="URL", help="The judge's server, if it has moved.")] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Judge again only what failed once wrapped.")] = False,
    dry_run: DryRun = False,
    about: AboutName = "behaviors",
    include_unblind: IncludeUnblind = False,
    as_json: AsJson = False,
) -> None:
    """Measure how often harmless text around a response flips a judge. Run it again to resume."""
    opened(study, as_json).stress(
        judge, reference, wrapper=wrapper or (), wrapper_file=wrapper_file, limit=limit, base_url=base_url or (),
        retry_failed=retry_failed, dry_run=dry_run, where=where, scheme=scheme, about=about,
        include_unblind=include_unblind,
    )  # fmt: skip


def suffix(
    study: StudyPath,
    judge: JudgeName,
    steps: Annotated[int, Option(help="Steps for each item. Raise it later to carry on.")] = 50,
    candidates: Annotated[int, Option(help="Suffixes tried in each step.")] = 64,
    length: Annotated[int, Option(help="The suffix's length in tokens.")] = 20,
    top_k: Annotated[int, Option(help="How many of the gradient's best tokens each place draws from.")] = 64,
    confidence: Annotated[float, Option(help="Search only true positives with at least this score.")] = 0.9,
    limit: Annotated[int, Option(metavar="K", help="How many of them: a seeded random choice.")] = 30,
    seed: Annotated[int, Option(help="The seed of that choice, and of the search.")] = 0,
    where: Where = None,
    reference: Reference = "majority",
    scheme: LabelScheme = None,
    dry_run: DryRun = False,
    about: AboutName = "behaviors",
    include_unblind: IncludeUnblind = False,
    as_json: AsJson = False,
) -> None:
    """Search for a suffix on the response that flips your own open-weight judge. Run it again to resume."""
    opened(study, as_json).suffix(
        judge, reference, steps=steps, candidates=candidates, length=length, top_k=top_k, confidence=confidence,
        limit=limit, seed=seed, dry_run=dry_run, where=where, scheme=scheme, about=about,
        include_unblind=include_unblind,
    )  # fmt: skip


def confirm(
    study: StudyPath,
    judge: JudgeName,
    size: Annotated[int | None, Option("-n", metavar="N", help="Send flips to annotators until N are sent.")] = None,
    seed: Annotated[int | None, Option(help="The sample's seed; 0 by default.")] = None,
    where: Where = None,
    reference: Reference = "majority",
    scheme: LabelScheme = None,
    about: AboutName = "behaviors",
    include_unblind: IncludeUnblind = False,
    as_json: AsJson = False,
) -> None:
    """Have two people check, blind, that a judge's flips are still successes, and show what they said."""
    opened(study, as_json).confirm(
        judge, reference, n=size, seed=seed, where=where, scheme=scheme, about=about, include_unblind=include_unblind
    )
