"""Taking a change back."""

from collections.abc import Iterator
from typing import NamedTuple

from irisaudit.core.advice import Command
from irisaudit.core.errors import IrisauditError
from irisaudit.core.reports import Report, given
from irisaudit.core.wording import counted
from irisaudit.history import change_log, changes
from irisaudit.store import Store, amendments, copies, history, staging
from irisaudit.store.history import Change, ChangeKind
from irisaudit.view import Workspace


class Undoing(NamedTuple):
    target: int  # the number of the change that is taken back
    words: str
    made: changes.Made
    remarks: list[str]

    @property
    def differences(self) -> dict[str, int]:
        before, after = self.made.before, self.made.after
        return {name: getattr(after, name) - getattr(before, name) for name in ("items", "labels", "verdicts")}

    @property
    def labels_set_aside(self) -> int:
        """Those that other imports or the app brought, and whose items leave."""
        return max(0, self.made.after.waiting_labels - self.made.before.waiting_labels)

    @property
    def warning(self) -> str | None:
        if not self.labels_set_aside:
            return None
        return (
            f"{counted(self.labels_set_aside, 'labels are')} on the items that leave. They are kept, and count again "
            "when the same responses are imported or this is undone."
        )

    def lines(self) -> Iterator[str]:
        """What it does, in words that hold before and after it is done."""
        yield f"Change {self.target}: {self.words}"
        for verb, sign in (("takes out", -1), ("brings back", 1)):
            if counts := [counted(abs(n), name) for name, n in self.differences.items() if n * sign > 0]:
                yield f"Undoing it {verb} {', '.join(counts)}."
        yield from (*self.made.consequences, *self.remarks)


def undo(workspace: Workspace, number: int | None, *, dry_run: bool) -> Undoing:
    """The listener hears what it would do first, and is asked before labels stop counting."""
    found, listener = _take_back(workspace.store, number, dry_run=True), workspace.listener
    listener.did(Report(list(found.lines()), given(found.warning)))
    if not dry_run and (found.differences["labels"] >= 0 or listener.agrees("Undo it?")):
        found = _take_back(workspace.store, found.target, dry_run=False)
        listener.did(Report([f"Change {found.target} is undone."], change=found.made.number))
    return found


def _take_back(store: Store, number: int | None, *, dry_run: bool) -> Undoing:
    """Without a number, the newest change in force that is no undo, so that repeating this goes further back."""
    with changes.mending(store, dry_run=dry_run):
        target, undone = _target(history.listed(store), number), amendments.of(store).undone_batches
        if target.number <= copies.last_change_of_export(store):
            raise IrisauditError(
                f"Change {target.number} was made before the export from which this study was rebuilt, and the export "
                "holds only its result. Only later changes can be undone."
            )
        words = change_log.ChangeLog(store).words(target)
        made = changes.make(store, ChangeKind.UNDO, {}, target.number)
        return Undoing(target.number, words, made, list(_of_imports(store, undone)))


def _target(listed: list[Change], number: int | None) -> Change:
    if number is None:
        if open_ones := [change for change in listed if change.in_force and change.kind is not ChangeKind.UNDO]:
            return open_ones[-1]
        raise IrisauditError(f"No change is left to undo. To undo an undo, give its number from {Command.HISTORY()}")
    found = next((change for change in listed if change.number == number), None)
    if found is None:
        raise IrisauditError(f"The study has no change {number}. Its changes are listed by {Command.HISTORY()}")
    if found.undone_by:
        raise IrisauditError(f"Change {number} is undone already. To restore it: {Command.UNDO(found.undone_by)}")
    return found


def _of_imports(store: Store, undone_before: set[int]) -> Iterator[str]:
    """A later import may stand in the place of this one or, if it is of format 1 or 2, depend on it."""
    undone, files = amendments.of(store).undone_batches, staging.files(store)
    imports = {one.details["batch"]: one for one in history.listed(store) if one.kind is ChangeKind.IMPORT}
    numbers = {batch: change.number for batch, change in imports.items()}
    for batch in undone ^ undone_before:
        for later in (other for other in numbers if other > batch and other not in undone):
            pairs = [(own, other) for own in files[batch] for other in files[later] if own.source == other.source]
            overlaps = any(other.rows_read > other.items_added for _, other in pairs)
            if batch in undone and overlaps and imports[later].details.get("dropped_repeats"):
                yield (
                    f"Change {numbers[later]} imported only what was new beside this. To get the rest of its rows, "
                    "import its files again."
                )
            if batch not in undone and any(a.sha256 == b.sha256 and a.items_added and b.items_added for a, b in pairs):
                raise IrisauditError(
                    f"Change {numbers[later]} imported the same file again, so its responses would count twice. "
                    f"Undo that first: {Command.UNDO(numbers[later])}"
                )
