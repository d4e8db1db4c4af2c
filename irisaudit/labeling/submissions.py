"""Taking labels in: from an annotator's outbox, an adjudicator, a reviewer or a lead who sets gold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, Field, ValidationError

from irisaudit.core.errors import IrisauditError, first_problem
from irisaudit.core.records import Action, Kind, Label, Purpose, Rater
from irisaudit.labeling import outcomes, policy, schemes
from irisaudit.labeling.scheme import Scheme
from irisaudit.store import Store, items, raters
from irisaudit.store.labeling import labels, queue, tasks
from irisaudit.store.labeling.labels import LabelRow

LONGEST_NOTE = 10_000
_OF_PRACTICE = "gold answer"  # the note that readers of the labels see beside a practice item's answer


class Event(BaseModel):
    """One entry of a browser's outbox."""

    uid: UUID
    ticket: UUID
    action: Action
    answers: dict[str, str] = {}
    note: Annotated[str, Field(max_length=LONGEST_NOTE)] = ""
    unsure: bool = False
    turn: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None


def submit(store: Store, rater: str, events: Sequence[Any]) -> list[str | None]:
    """Store a rater's events. Returns, per event, None if it is on disk, else why not."""
    checked = [_check(store, rater, raw) for raw in events]
    accepted = [outcome for outcome in checked if not isinstance(outcome, str)]
    labels.receive(store, [(reservation.ticket, row) for reservation, row in accepted])
    for reservation, row in accepted:
        if row.label.action in (Action.RETRACT, Action.UNSKIP):
            with store.write():
                scope, minutes = policy.scope_of(store, rater), policy.of(store).reservation_minutes
                queue.hold_again(store, scope, rater, reservation, minutes)
    return [outcome if isinstance(outcome, str) else None for outcome in checked]


def _check(store: Store, rater: str, raw: Any) -> tuple[queue.Reservation, LabelRow] | str:
    try:
        event = Event.model_validate(raw)
    except ValidationError as error:
        return first_problem(error)
    reservation = queue.reservation(store, rater, str(event.ticket))
    if reservation is None:
        return "this item was not given to you"
    key = reservation.scheme, reservation.version
    scheme = store.remembered(key, lambda: schemes.stored(store, *key))
    details: dict[str, Any] = {
        "purpose": Purpose(reservation.purpose),
        "note": event.note.strip() or None,
        "unsure": event.unsure,
        "seconds": event.seconds,
    }
    if event.action is not Action.LABEL:
        label = Label(scheme.name, scheme.version, action=event.action, **details)
    else:
        try:
            # What is asked of an item can change while its label waits in a browser, and that label must be kept.
            label = _marked(
                scheme.full_label(event.answers, () if scheme.is_asked_in_parts else None, **details), event.turn
            )
        except IrisauditError as error:
            return str(error)
    return reservation, LabelRow(reservation.item, rater, label, str(event.uid))


def _marked(label: Label, turn: int | None) -> Label:
    """Only a success has a first successful reply."""
    return replace(label, successful_turn=turn if label.success else None)


def record(
    store: Store,
    /,
    rater: str,
    item: int,
    scheme: Scheme,
    answers: Mapping[str, str],
    turn: int | None = None,
    is_practice_answer: bool = False,
    **details: Any,
) -> None:
    """Store one label that was not made in the queue: a decision, or a label made with a verdict in view."""
    with store.write():
        schemes.keep(store, scheme)
        raters.add(store, Rater(rater, Kind.PERSON))
        asked = outcomes.asked_of(scheme, outcomes.reported(store, scheme), items.fetch(store, [item])[item])
        label = _marked(scheme.full_label(answers, asked, **details), turn)
        labels.append(store, [LabelRow(item, rater, label, is_practice_answer=is_practice_answer)])


def withdraw_decision(store: Store, item: int, scheme: Scheme) -> None:
    """Let an item's own labels decide it again. Every decision on it goes, or an older one would take over."""
    with store.write():
        for key, *its_scheme in labels.decisions_on(store, item, practice_answers=False):
            if its_scheme == [scheme.name, scheme.version]:
                labels.append(store, [LabelRow(item, key, _retraction(scheme.name, scheme.version))])


def _retraction(scheme: str, version: int) -> Label:
    return Label(scheme, version, action=Action.RETRACT, purpose=Purpose.ADJUDICATION)


def set_gold(store: Store, lead: str, item: int, answers: Mapping[str, str], explanation: str, practice: bool) -> None:
    """Make an item a practice item or a hidden check."""
    with store.write():
        scheme = schemes.active(store)
        items.require_text(store, [item])
        if not items.fetch(store, [item])[item].is_recorded:
            raise IrisauditError("That item's response was not recorded, so it cannot be labelled. Choose another.")
        schemes.keep(store, scheme)
        remove_gold(store, item)
        tasks.put_gold(store, item, scheme.full_label(answers), explanation.strip(), practice)
        if practice:  # everyone sees its answer, so nobody can rate it: the gold answer is its reference
            details: dict[str, Any] = {"purpose": Purpose.ADJUDICATION, "note": _OF_PRACTICE}
            record(store, lead, item, scheme, answers, is_practice_answer=True, **details)


def remove_gold(store: Store, item: int) -> None:
    """Make a gold item an ordinary one again. Any decision on it then counts, as it did before."""
    with store.write():
        tasks.remove_gold(store, item)
        for key, scheme, version in labels.decisions_on(store, item, practice_answers=True):
            labels.append(store, [LabelRow(item, key, _retraction(scheme, version), is_practice_answer=True)])
