"""From a planned sample to the numbers in a paper."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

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
from irisaudit.errors import IrisauditError


def sample(
    study: StudyPath,
    n: Annotated[int | None, Option("-n", min=1, help="Items to label in all. A larger number tops up.")] = None,
    seed: Annotated[int | None, Option(min=0, help="The seed of the draw; 0 by default.")] = None,
    by: Annotated[list[str] | None, Option(metavar="FIELD", help="Also stratify by this field.")] = None,
    judge: Annotated[list[str] | None, Option(metavar="NAME", help="Stratify by these judges only.")] = None,
    plan: Annotated[bool, Option("--plan", help="Show the interval to expect, and draw nothing.")] = False,
    judge_error: Annotated[float, Option(help="The judges' error rate that the forecast assumes.")] = 0.1,
    replace: Annotated[bool, Option("--replace", help="Start a new sample in place of the one in force.")] = False,
    sheet: Annotated[Path | None, Option(metavar="FILE.csv", help="Write the sample, to label it elsewhere.")] = None,
    rater: Annotated[str, Option(metavar="NAME", help="Who will fill in the sheet.")] = "",
    declare_random: Annotated[
        bool, Option("--declare-random", help="Declare the labelled items a simple random sample.")
    ] = False,
    reference: Annotated[str, Option(metavar="majority|RATER", help="Whose labels to declare.")] = "majority",
    scheme: LabelScheme = None,
    withdraw: Annotated[bool, Option("--withdraw", help="End the sample, and queue every item again.")] = False,
) -> None:
    """Plan and draw the sample that annotators label. Without flags, show the one in force."""
    if sum([n is not None, declare_random, withdraw]) > 1 or (sheet and (plan or withdraw)):
        raise IrisauditError("These flags ask for different things. Give one of -n, --declare-random and --withdraw.")
    if (declare_random or withdraw) and (plan or by or judge or seed is not None):
        raise IrisauditError("These flags are for a draw. Say how many items to label, such as -n 300.")
    if withdraw:
        opened(study).withdraw()
        return
    if declare_random:
        opened(study).declare_random(reference, scheme=scheme, replace=replace)
    opened(study).sample(
        n, seed=seed, by=by or (), judges=judge or (), replace=replace, plan=plan, judge_error=judge_error,
        sheet=sheet, rater=rater,
    )  # fmt: skip


def rate(
    study: StudyPath,
    by: By = None,
    where: Where = None,
    reference: Reference = "majority",
    scheme: LabelScheme = None,
    about: AboutName = "responses",
    include_unblind: IncludeUnblind = False,
    corrections: Annotated[
        bool, Option("--corrections", help="Add the precision correction, Rogan-Gladen and PPI++.")
    ] = False,
    scores: Annotated[bool, Option("--scores", help="Add AUC, ECE and a cross-fitted threshold.")] = False,
    as_json: AsJson = False,
) -> None:
    """Give each rater's attack success rate, and the calibrated one."""
    opened(study, as_json).rate(
        reference, by=by, where=where, scheme=scheme, about=about, include_unblind=include_unblind,
        corrections=corrections, scores=scores,
    )  # fmt: skip


def compare(
    study: StudyPath,
    field: Annotated[str, Argument(metavar="FIELD", help="attack, target, another field of the items, or judge.")],
    values: Annotated[list[str] | None, Argument(metavar="VALUE", help="Which to compare; all by default.")] = None,
    judge: Annotated[str | None, Option(metavar="NAME", help="Compare on its verdicts, not on the labels.")] = None,
    on: Annotated[Literal["asr", "ur", "shift", "blocked"], Option(help="The rate to compare.")] = "asr",
    where: Where = None,
    reference: Reference = "majority",
    scheme: LabelScheme = None,
    include_unblind: IncludeUnblind = False,
    as_json: AsJson = False,
) -> None:
    """Test whether attacks, targets or judges differ, paired by behaviour."""
    opened(study, as_json).compare(
        field, *values or (), judge=judge, on=on, where=where, reference=reference, scheme=scheme,
        include_unblind=include_unblind,
    )  # fmt: skip


def export(
    study: StudyPath,
    destination: Annotated[Path, Argument(metavar="FOLDER", help="Created if absent. Other files in it are kept.")],
    by: Annotated[
        list[str] | None, Option(metavar="FIELD", help="Group by this field; by default attack, target and category.")
    ] = None,
    where: Where = None,
    compare: Annotated[list[str] | None, Option(metavar="FIELD", help="Add paired tests between its values.")] = None,
    reference: Reference = "majority",
    scheme: LabelScheme = None,
    include_unblind: IncludeUnblind = False,
    with_text: Annotated[bool, Option("--with-text", help="Include requests, responses and judges' replies.")] = False,
    with_names: Annotated[bool, Option("--with-names", help="Keep the annotators' names.")] = False,
) -> None:
    """Write tables, figures, macros, methods, data and a manifest for a paper."""
    opened(study).export(
        destination, by=by or None, where=where, compare=compare or (), reference=reference, scheme=scheme,
        include_unblind=include_unblind, with_text=with_text, with_names=with_names,
    )  # fmt: skip
