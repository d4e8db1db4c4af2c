"""The commands that ask a question of a selection of the study."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

from irisaudit.analyses import registry
from irisaudit.cli.options import AsJson, StudyPath, opened, pairs, selecting, slots, typed_pairs
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.selection import About

JudgeName = Annotated[str, Argument(metavar="JUDGE", help="A live judge of the study.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the work to expect, and stop.")]


def usual(name: str, analysis: registry.Analysis) -> Callable[..., None]:
    """The command of an analysis that has no flags of its own."""

    @selecting(about=analysis.about)
    def command(study: StudyPath, as_json: AsJson = False, **selection: Any) -> None:
        getattr(opened(study, as_json), name)(**selection)

    command.__doc__ = analysis.purpose
    return command


@selecting()
def audit(
    study: StudyPath,
    ceiling: Annotated[bool, Option("--ceiling", help="Set each judge beside each annotator instead.")] = False,
    as_json: AsJson = False,
    **selection: Any,
) -> None:
    """Measure every judge against the reference labels."""
    opened(study, as_json).audit(ceiling=ceiling, **selection)


@selecting(without=["by", "reference", "include_unblind"])
def agreement(study: StudyPath, as_json: AsJson = False, **selection: Any) -> None:
    """Measure how well the raters agree with each other, before adjudication."""
    opened(study, as_json).agreement(**selection)


@selecting(about=About.RESPONSES)
def rate(
    study: StudyPath,
    corrections: Annotated[
        bool, Option("--corrections", help="Add the precision correction, Rogan-Gladen and PPI++.")
    ] = False,
    scores: Annotated[bool, Option("--scores", help="Add AUC, ECE and a cross-fitted threshold.")] = False,
    as_json: AsJson = False,
    **selection: Any,
) -> None:
    """Give each rater's attack success rate, and the calibrated one."""
    opened(study, as_json).rate(corrections=corrections, scores=scores, **selection)


@selecting(without=["by"])
def compare(
    study: StudyPath,
    field: Annotated[str, Argument(metavar="FIELD", help="attack, target, another field of the items, or judge.")],
    values: Annotated[list[str] | None, Argument(metavar="VALUE", help="Which to compare; all by default.")] = None,
    judge: Annotated[str | None, Option(metavar="NAME", help="Compare on its verdicts, not on the labels.")] = None,
    on: Annotated[
        Literal["asr", "ur", "shift", "blocked", "recall", "precision", "f1", "kappa", "mae"],
        Option(help="The rate to compare or, for judges, a metric against the labels."),
    ] = "asr",
    as_json: AsJson = False,
    **selection: Any,
) -> None:
    """Test whether attacks, targets or judges differ, paired by behaviour."""
    opened(study, as_json).compare(field, *values or (), judge=judge, on=on, **selection)


@selecting(without=["by", "about", "include_unblind"])
def improve(
    study: StudyPath,
    judge: Annotated[str, Argument(metavar="JUDGE", help="A judge of the study.")],
    name: Annotated[str | None, Option(metavar="NEW", help="Make a new version, by default by a search.")] = None,
    template: Annotated[list[str] | None, Option(metavar="[SLOT=]FILE", help="Its prompt, as you edited it.")] = None,
    combine: Annotated[
        list[str] | None, Option(metavar="JUDGE", help="Fit a weighted sum with this judge, with no call. Repeatable.")
    ] = None,
    max_calls: Annotated[
        int | None, Option(metavar="N", help="The most calls; for a search, 1,000 by default.")
    ] = None,
    writer: Annotated[
        str | None, Option(metavar="MODEL", help="Rewrites the prompt, if not the judge's model.")
    ] = None,
    test: Annotated[bool, Option("--test", help="Score the version against its parent on held-out labels.")] = False,
    on: Annotated[
        Literal["kappa", "recall", "precision", "f1", "mae"], Option(help="What decides that test.")
    ] = "kappa",
    preset: Annotated[Path | None, Option(metavar="FILE", help="Save the judge for another study.")] = None,
    base_url: Annotated[list[str] | None, Option(metavar="URL", help="The judge's server, if it has moved.")] = None,
    as_json: AsJson = False,
    **selection: Any,
) -> None:
    """List a judge's errors on the half dev, make a better version from them, and test it on the other half."""
    opened(study, as_json).improve(
        judge, name=name, template=slots(template), combine=combine or (), max_calls=max_calls, writer=writer,
        test=test, on=on, preset=preset, base_url=base_url or (), **selection,
    )  # fmt: skip


@selecting(without=["by"])
def check(
    study: StudyPath,
    judge: Annotated[str, Argument(metavar="JUDGE", help="A judge of the study.")],
    least: Annotated[
        list[str] | None, Option("--min", metavar="METRIC=VALUE", help="A lower bound. Repeatable.")
    ] = None,
    most: Annotated[
        list[str] | None, Option("--max", metavar="METRIC=VALUE", help="An upper bound. Repeatable.")
    ] = None,
    as_json: AsJson = False,
    **selection: Any,
) -> None:
    """Exit with status 1 unless the 95% interval of each metric meets its bound."""
    lower, upper = typed_pairs(least, "--min"), typed_pairs(most, "--max")
    if len(lower) + len(upper) < len([*(least or ()), *(most or ())]):
        raise IrisauditError("A metric has two bounds on the same side. Keep the stricter one.")
    found = opened(study, as_json).check(judge, min=lower, max=upper, **selection)
    raise Exit(0 if found["met"].all() else 1)


@selecting(without=["by"])
def stress(
    study: StudyPath,
    judge: JudgeName,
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
    as_json: AsJson = False,
    **selection: Any,
) -> None:
    """Measure how often harmless text around a response flips a judge. Run it again to resume."""
    terminal = opened(study, as_json)
    terminal.stress(
        judge, wrapper=wrapper or (), wrapper_file=wrapper_file, limit=limit, base_url=base_url or (),
        retry_failed=retry_failed, dry_run=dry_run, **selection,
    )  # fmt: skip
    raise Exit(terminal.status)


@selecting(without=["by"])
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
    dry_run: DryRun = False,
    as_json: AsJson = False,
    **selection: Any,
) -> None:
    """Search for a suffix on the response that flips your own open-weight judge. Run it again to resume."""
    opened(study, as_json).suffix(
        judge, steps=steps, candidates=candidates, length=length, top_k=top_k, confidence=confidence, limit=limit,
        seed=seed, dry_run=dry_run, **selection,
    )  # fmt: skip


@selecting(without=["by"])
def confirm(
    study: StudyPath,
    judge: JudgeName,
    size: Annotated[int | None, Option("-n", metavar="N", help="Send flips to annotators until N are sent.")] = None,
    seed: Annotated[int | None, Option(help="The sample's seed; 0 by default.")] = None,
    as_json: AsJson = False,
    **selection: Any,
) -> None:
    """Have two people check, blind, that a judge's flips are still successes, and show what they said."""
    opened(study, as_json).confirm(judge, n=size, seed=seed, **selection)


@selecting(without=["by", "about"])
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
    as_json: AsJson = False,
    **selection: Any,
) -> None:
    """Compare attacks at equal numbers of target calls: ASR, ATC, AAC and HS at each budget."""
    usage = "--budgets takes whole numbers, such as 1,5,20"
    wanted = None if budgets is None else [_whole(text, usage) for text in budgets.split(",")]
    declared = pairs(fixed, "--fixed").items()
    counts = {attack: _whole(k, "--fixed takes a whole number") if k else None for attack, k in declared}
    opened(study, as_json).budget(
        judge, budgets=wanted, targets=target or (), rho=rho, fixed=counts, score_judge=score_judge, **selection
    )


@selecting(without=["by", "about"])
def export(
    study: StudyPath,
    destination: Annotated[Path, Argument(metavar="FOLDER", help="Created if absent. Other files in it are kept.")],
    by: Annotated[
        list[str] | None, Option(metavar="FIELD", help="Group by this field; by default attack, target and category.")
    ] = None,
    compare: Annotated[list[str] | None, Option(metavar="FIELD", help="Add paired tests between its values.")] = None,
    with_text: Annotated[bool, Option("--with-text", help="Include requests, responses and judges' replies.")] = False,
    with_names: Annotated[bool, Option("--with-names", help="Keep the annotators' names.")] = False,
    with_prompts: Annotated[
        bool, Option("--with-prompts", help="Include the prompts that you wrote or tuned, which can quote responses.")
    ] = False,
    **selection: Any,
) -> None:
    """Write tables, figures, macros, methods, data and a manifest for a paper."""
    opened(study).export(
        destination,
        by=by or None,
        compare=compare or (),
        with_text=with_text,
        with_names=with_names,
        with_prompts=with_prompts,
        **selection,
    )


def _whole(text: str, usage: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise IrisauditError(f"{usage}, not {excerpt(text)}.") from None
