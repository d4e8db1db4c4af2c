"""An ensemble: the majority of other judges' verdicts, or a weighted sum of their scores. The store derives both."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, first_problem
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.records import Rater
from irisaudit.core.wording import listed
from irisaudit.judges.config import JudgeConfig

METHOD = "panel"  # its name in commands; elsewhere a panel is of people


class Weights(BaseModel, extra="forbid", allow_inf_nan=False):
    """A logistic regression on the members' scores."""

    weights: dict[str, float]
    intercept: float = 0


def spec_of(judges: Sequence[Rater], config: JudgeConfig) -> dict[str, Any]:
    members, decided = sorted({judge.name for judge in judges}), {judge.outcome for judge in judges}
    if len(decided | {config.outcome} - {None}) > 1:
        each = listed([f"{judge.name} decides {judge.outcome}" for judge in judges])
        raise IrisauditError(f"An ensemble and its members decide one outcome, and {each}. Choose other members.")
    spec = {"method": METHOD, "members": members} | ({} if decided <= {SUCCESS} else {"outcome": min(decided)})
    if "weights" not in config.settings:
        if len(members) < 2:
            raise IrisauditError(f"An ensemble needs at least two judges. Name each with {Option.MEMBER}.")
        return spec
    try:
        fitted = Weights.model_validate(config.settings)
    except ValidationError as error:
        raise IrisauditError(f"The ensemble's {first_problem(error)}.") from None
    if sorted(fitted.weights) != members:
        raise IrisauditError(f"Give the ensemble a weight for each of its members, {listed(members)}, and no other.")
    return spec | {"settings": fitted.model_dump(), "threshold": config.threshold or 0.5}
