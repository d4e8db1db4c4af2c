"""Renaming a rater or a field's value. Where the new name exists, the two become one."""

from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError, alternatives, excerpt
from irisaudit.core.records import Kind, Rater
from irisaudit.core.reports import Report
from irisaudit.core.selection import NO_VALUE
from irisaudit.core.wording import counted
from irisaudit.history import changes
from irisaudit.store import Store, amendments, effects, items, raters
from irisaudit.store.amendments import RATER
from irisaudit.store.history import ChangeKind


def fields(store: Store) -> list[str]:
    """Those whose values are names. An attempt's number is not one."""
    return [field for field in items.group_fields(store) if field not in ("attempt", RATER)]


def rename(store: Store, field: str, old: str, new: str) -> Report:
    with changes.mending(store):
        return _rename_rater(store, old, new) if field == RATER else _rename_value(store, field, old, new)


def _check_new(old: str, new: str) -> None:
    if old == new:
        raise IrisauditError(f"The name is {excerpt(old)} already. Give the new name last.")


def _rename_value(store: Store, field: str, old: str, new: str) -> Report:
    if field not in (known := fields(store)):
        raise IrisauditError(
            f"The study has no field {excerpt(field)} to rename in. {alternatives(field, [RATER, *known])}"
        )
    counts = items.value_counts(store, field)
    if old not in counts:
        raise IrisauditError(f"The study has no {field} {excerpt(old)}. {alternatives(old, list(counts))}")
    new = new if new in counts else new.strip()
    if new in ("", NO_VALUE) or not (new in counts or new.isprintable()):
        raise IrisauditError(f"{excerpt(new)} cannot be a value. Give a printable name other than {NO_VALUE}.")
    _check_new(old, new)
    made = changes.make(store, ChangeKind.RENAME, {"field": field, "old": old, "new": new, "merges": new in counts})
    total = f", which now has {counts[old] + counts[new]:,}" if new in counts else ""
    done = f"{counted(counts[old], 'items')} of the {field} {excerpt(old)} went to {excerpt(new)}{total}."
    return made.report(f"{done} Later imports follow.")


def _rename_rater(store: Store, old: str, new: str) -> Report:
    rater, new = raters.named(store, old), new if raters.find(store, new) else new.strip()
    raters.check_name(new)
    _check_new(old, new)
    lines = [f"{rater.title} is now {excerpt(new)}."]
    if other := raters.find(store, new):
        _check_merge(rater, other)
        lines = [f"{old} is now one rater with {new}."]
        for overlap in (one for one in effects.overlaps(store, [old]) if one.other == new):
            lines.append(
                f"Both had labelled {counted(overlap.shared, 'items')}, {overlap.shared - overlap.same:,} of them "
                "differently. The later label counts."
            )
    details = {"field": RATER, "old": old, "new": new, "merges": other is not None}
    keys = {"is_live": rater.spec is not None, "keys": amendments.of(store).keys_of(old)}
    return changes.make(store, ChangeKind.RENAME, details | keys).report(*lines)


def _check_merge(rater: Rater, other: Rater) -> None:
    if rater.kind is not other.kind or rater.spec or other.spec:
        raise IrisauditError(
            f"{rater.title} cannot be merged with {other.title}: only people, labelling models or imported judges "
            "of one kind can. Choose another name."
        )
    if rater.outcome != other.outcome:
        raise IrisauditError(
            f"{rater.name} decides {rater.outcome} and {other.name} decides {other.outcome}, so they cannot be merged. "
            "Choose another name."
        )
    if rater.is_hidden != other.is_hidden:
        hidden = rater.name if rater.is_hidden else other.name
        raise IrisauditError(f"Only {hidden} is hidden. Before merging, show it: {Command.HIDE(hidden, Option.SHOW())}")
    if rater.kind is Kind.JUDGE and rater.threshold != other.threshold and (rater.is_recut or other.is_recut):
        raise IrisauditError(
            f"{rater.name} and {other.name} have different thresholds. Before merging, give them the same: "
            f"{Command.THRESHOLD('JUDGE', 'VALUE')}"
        )
