"""The lead's choices about how a study is labelled."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from irisaudit.core.errors import IrisauditError, first_problem
from irisaudit.labeling import schemes
from irisaudit.sampling import panels
from irisaudit.store import Store, raters, settings
from irisaudit.store.labeling import queue, samples


class Policy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    raters_per_item: PositiveInt | None = None  # None: everyone labels everything
    overlap_share: Annotated[float, Field(ge=0, le=1)] = 0.0
    overlap_raters: Annotated[int, Field(ge=2)] = 2
    reservation_minutes: PositiveFloat = 30.0
    check_every: Annotated[int, Field(ge=2)] = 10  # about one item in so many is a hidden check
    break_minutes: PositiveFloat | None = 30.0
    daily_cap: PositiveInt | None = None


def of(store: Store) -> Policy:
    return Policy.model_validate(settings.get(store, "policy", {}))


def change(store: Store, **changes: Any) -> Policy:
    with store.write():
        try:
            policy = Policy.model_validate(of(store).model_dump() | changes)
        except ValidationError as error:
            raise IrisauditError(f"{first_problem(error)}. The settings: {', '.join(Policy.model_fields)}.") from None
        settings.put(store, "policy", policy.model_dump())
    return policy


def scope_of(store: Store, rater: str) -> queue.Scope:
    """The scope with one person's turns, if there is a panel."""
    found = scope(store)
    if (panel := panels.standing(store, found.scheme, found.version)) is None:
        return found
    turns = panel.turns
    return replace(found, turns=tuple(turns.index[turns == raters.name_of(store, rater)].tolist()))


def is_outside_panel(store: Store, rater: str) -> bool:
    steps = samples.in_force(store)
    panel = panels.Panel.of(steps[-1].design) if steps else None
    return panel is not None and raters.name_of(store, rater) not in panel.members


def idle_settings(store: Store) -> str | None:
    """A warning, if the overlap that is set has no effect."""
    policy, steps = of(store), samples.in_force(store)
    if steps and panels.Panel.of(steps[-1].design) and (policy.raters_per_item or policy.overlap_share):
        return "The sample's panel decides who labels each of its items, so raters per item and overlap have no effect."
    if policy.overlap_share and policy.raters_per_item is None:
        return "The overlap has no effect, because everyone labels every item. Set the raters per item, such as 1."
    if policy.overlap_share and policy.overlap_raters <= (policy.raters_per_item or 0):
        return "The overlap has no effect, because it has no more raters than every item gets. Raise its raters."
    return None


def scope(store: Store) -> queue.Scope:
    scheme, policy = schemes.active(store), of(store)
    wanted = policy.raters_per_item or queue.EVERYONE
    return queue.Scope(scheme.name, scheme.version, wanted, policy.overlap_share, policy.overlap_raters)
