"""A study's history in words."""

from typing import Any

import pandas as pd

from irisaudit.core.errors import excerpt
from irisaudit.core.wording import counted, some
from irisaudit.store import Store, amendments, history, staging
from irisaudit.store.amendments import RATER
from irisaudit.store.history import Change, ChangeKind
from irisaudit.store.labeling import samples
from irisaudit.view.design import Move


class ChangeLog:
    """A history that came from an export lacks the names of files, and of whatever was renamed or removed."""

    def __init__(self, store: Store) -> None:
        with store.read():
            self._now, self._files = amendments.of(store), staging.files(store)
            self._designs = {step.number: step.design for step in samples.every_step(store)}
            self.changes = history.listed(store)

    def words(self, change: Change) -> str:
        details = change.details
        match change.kind:
            case ChangeKind.IMPORT:
                return self._of_import(details)
            case ChangeKind.JUDGE:
                return f"Added the judge {self._now.name_of(details['key'])}." if details["key"] else "Added a judge."
            case ChangeKind.SAMPLE:
                return _of_sample(self._designs[details["sample"]])
            case ChangeKind.RENAME:
                return self._of_rename(details)
            case ChangeKind.HIDE:
                return f"{'Showed' if details['show'] else 'Hid'} {self._rater(details)}."
            case ChangeKind.THRESHOLD:
                return f"Set the threshold of {self._rater(details)} to {details['value']:g}."
            case ChangeKind.DESCRIBE:
                return f"Recorded the {' and '.join(details['description'])} of {self._rater(details)}."
            case ChangeKind.CLAIM:
                return f"Stated claim {change.number}, with a budget of {counted(details['most'], 'labels')}."
            case ChangeKind.OUTCOME:
                ((name, settled),) = details["outcomes"].items()
                parts = [word for key, word in (("where", "items"), ("title", "title")) if key in settled]
                return (
                    f"Set the {' and the '.join(parts)} of the outcome {name}."
                    if parts
                    else f"Added the outcome {name}."
                )
            case _:
                return f"Undid change {change.undoes}."

    def _rater(self, details: dict[str, Any]) -> str:
        return self._now.name_of(details["keys"][0]) if details["keys"] else "a rater"

    def _of_import(self, details: dict[str, Any]) -> str:
        files = self._files[details["batch"]]
        names = some([file.file_name for file in files if file.file_name], 3) or counted(len(files), "files")
        counts = {"items": sum(file.items_added for file in files), **{k: details[k] for k in ("labels", "verdicts")}}
        brought = [counted(count, name) for name, count in counts.items() if count]
        if columns := details.get("columns"):
            brought.append(f"{counted(len(columns), 'columns')} for known items")
        return f"Imported {names}: {', '.join(brought) or 'nothing new'}."

    def _of_rename(self, details: dict[str, Any]) -> str:
        field, (verb, link) = details["field"], ("Merged", "into") if details["merges"] else ("Renamed", "to")
        if "old" in details:
            return f"{verb} the {field} {excerpt(details['old'])} {link} {excerpt(details['new'])}."
        if field == RATER:
            return f"{verb} a rater, who is now {self._rater(details)}."
        return f"{verb} a value of {field}."


def _of_sample(design: dict[str, Any]) -> str:
    where = f", where {design['where']}" if "where" in design else ""
    people = some(design["panel"]["members"]) if "panel" in design else ""
    panel = f", for a panel of {people}" if people else ""
    panel += f", as a stage of claim {design['claim']}" if "claim" in design else ""
    match design["move"]:
        case Move.PANEL:
            return f"Gave the sample to a panel of {people}."
        case Move.DRAW:
            return f"Drew a sample of {design['n']:,} with seed {design['seed']}{where}{panel}."
        case Move.TOP_UP:
            growth = f", taking in {counted(design['added'], 'responses')}" if "added" in design else ""
            return f"Topped the sample up to {design['n']:,} with seed {design['seed']}{where}{growth}{panel}."
        case Move.DECLARE:
            return f"Declared {counted(design['n'], 'labelled items')} a random sample."
        case _:
            return "Withdrew the sample."


def table(store: Store) -> pd.DataFrame:
    """A row per change, the oldest first."""
    told = ChangeLog(store)
    rows = [[one.number, one.time, one.kind.value, told.words(one), one.undone_by] for one in told.changes]
    frame = pd.DataFrame(rows, columns=["number", "time", "kind", "change", "undone_by"])
    return frame.astype({"time": "datetime64[us, UTC]", "undone_by": "Int64"})


def for_manifest(store: Store) -> list[dict[str, Any]]:
    """Without times, which the public copy does not have."""
    told = ChangeLog(store)
    return [
        {"number": one.number, "kind": one.kind.value, "change": told.words(one), "undone_by": one.undone_by}
        for one in told.changes
    ]
