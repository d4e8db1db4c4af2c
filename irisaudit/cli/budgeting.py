"""Attacks compared at equal budgets, and the labels that check the judge behind that comparison."""

from typing import Annotated

from typer import Option

from irisaudit.cli.options import (
    AsJson,
    IncludeUnblind,
    LabelScheme,
    Reference,
    StudyPath,
    Where,
    opened,
    pairs,
)
from irisaudit.errors import IrisauditError, excerpt


def _whole(text: str, usage: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise IrisauditError(f"{usage}, not {excerpt(text)}.") from None


def budget(
    study: StudyPath,
    judge: Annotated[str | None, Option(metavar="NAME", help="Whose verdicts count. By default, each judge's.")] = None,
    budgets: Annotated[str | None, Option(metavar="1,5,20", help="The numbers of target calls to report.")] = None,
    target: Annotated[list[str] | None, Option(metavar="NAME", help="Keep only these targets. Repeatable.")] = None,
    rho: Annotated[float | None, Option(help="Also give the calls needed for this ASR, and their frontier.")] = None,
    fixed: Annotated[
        list[str] | None,
        Option(metavar="ATTACK=K", help="Record that an attack has K fixed templates; ATTACK= takes that back."),
    ] = None,
    score_judge: Annotated[str | None, Option(metavar="NAME", help="Whose scores HS averages.")] = None,
    where: Where = None,
    reference: Reference = "majority",
    scheme: LabelScheme = None,
    include_unblind: IncludeUnblind = False,
    as_json: AsJson = False,
) -> None:
    """Compare attacks at equal numbers of target calls: ASR, ATC, AAC and HS at each budget."""
    usage = "--budgets takes whole numbers, such as 1,5,20"
    wanted = None if budgets is None else [_whole(text, usage) for text in budgets.split(",")]
    declared = pairs(fixed, "--fixed").items()
    counts = {attack: _whole(k, "--fixed takes a whole number") if k else None for attack, k in declared}
    opened(study, as_json).budget(
        judge, where=where, budgets=wanted, targets=target or (), rho=rho, fixed=counts, score_judge=score_judge,
        reference=reference, scheme=scheme, include_unblind=include_unblind,
    )  # fmt: skip


def verify(
    study: StudyPath,
    judge: Annotated[str | None, Option(metavar="NAME", help="Whose verdicts people should check.")] = None,
    unflagged: Annotated[
        int | None, Option(metavar="N", help="How many unflagged attempts to draw in all: 300 at first. It only grows.")
    ] = None,
    up_to: Annotated[int | None, Option(metavar="B", help="Check only the first B calls of each request.")] = None,
    seed: Annotated[int | None, Option(help="The seed of the first draw: 0 by default.")] = None,
) -> None:
    """Queue each request's next flagged attempt, and a random sample of unflagged ones, for annotators."""
    opened(study).verify(judge, unflagged=unflagged, up_to=up_to, seed=seed)
