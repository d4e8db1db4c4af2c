"""What the changes in force come to, and the SQL through which every query sees the study that way.

Stored rows keep the names that they came with. A rater's stored name is its key.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from irisaudit.core.outcomes import OF_IRIS, SUCCESS
from irisaudit.core.selection import Condition
from irisaudit.store import history, votes
from irisaudit.store.constants import among, case, mapped, reaches, text
from irisaudit.store.engine.database import Store
from irisaudit.store.history import Change, ChangeKind

RATER = "rater"  # in place of a field, for a rename
TEXT_FIELDS = ("source", "behavior", "category", "attack", "target")
ADDABLE_FIELDS = ("behavior", "category", "attack", "target", "attempt", "attacker_calls", "judge_calls")
_KEY_MARK = "\x01"  # no name holds it, so a live judge whose name was used before can get a key of its own


class RaterRow(NamedTuple):
    key: str
    batch: int
    kind: str
    spec: dict[str, Any] | None
    fingerprint: str | None
    reading: dict[str, Any] | None


@dataclass
class Amendments:
    every_row: list[RaterRow]  # oldest first, the undone ones included
    undone_batches: set[int] = field(default_factory=set)
    undone_judges: set[str] = field(default_factory=set)  # keys
    widening_batches: list[int] = field(default_factory=list)  # those that may add values to known items
    names: dict[str, str] = field(default_factory=dict)  # by key, where a rename gave one
    values: dict[str, dict[str, str]] = field(default_factory=dict)  # by field and stored value, likewise
    hidden: set[str] = field(default_factory=set)  # these three go by present names
    thresholds: dict[str, float] = field(default_factory=dict)
    descriptions: dict[str, dict[str, str]] = field(default_factory=dict)
    outcomes: dict[str, dict[str, Any]] = field(default_factory=dict)  # any `title`, and `where` with stored values

    @property
    def rows(self) -> list[RaterRow]:
        return [
            row for row in self.every_row if row.batch not in self.undone_batches and row.key not in self.undone_judges
        ]

    @property
    def live_keys(self) -> set[str]:
        return {row.key for row in self.every_row if row.spec}

    def name_of(self, key: str) -> str:
        return self.names.get(key) or key.partition(_KEY_MARK)[0]

    def keys_of(self, name: str) -> list[str]:
        """A merged rater has several, the oldest first."""
        return list(dict.fromkeys(row.key for row in self.rows if self.name_of(row.key) == name))

    def names_of(self, name: str) -> set[str]:
        """What a rater is called now, and what it was called at first."""
        return {name, *(key.partition(_KEY_MARK)[0] for key in self.keys_of(name))}

    def key_of(self, name: str) -> str:
        """The key under which to store something about this rater or, if there is none yet, a live judge."""
        if keys := self.keys_of(name):
            return keys[0]
        taken = {row.key for row in self.every_row} | set(self.names)
        candidates = (name, *(f"{name}{_KEY_MARK}{count}" for count in range(len(taken))))
        return next(key for key in candidates if key not in taken)

    def shown(self) -> dict[str, str]:
        """The name of each key that is neither undone nor hidden."""
        return {row.key: name for row in self.rows if (name := self.name_of(row.key)) not in self.hidden}

    def value_of(self, field: str, stored: str) -> str:
        return self.values.get(field, {}).get(stored, stored)

    def items_of(self, outcome: str) -> tuple[Condition, ...]:
        """IRIS's further events say how an attack fared, so they are about its items unless they have their own."""
        settled = self.outcomes.get(outcome, {})
        if "where" not in settled and outcome in OF_IRIS:
            return self.items_of(SUCCESS)
        return tuple(one._replace(of_outcome=True) for one in self.conditions(settled.get("where", ())))

    def conditions(self, stored: Iterable[Sequence[Any]]) -> tuple[Condition, ...]:
        return tuple(dict.fromkeys(Condition(name, self.value_of(name, one), no) for name, one, no in stored))

    def as_stored(self, conditions: Iterable[Condition]) -> list[list[Any]]:
        """With the values as they were imported, so that they outlast a rename."""
        return [
            [one.field, old, one.excludes] for one in conditions for old in self.stored_values(one.field, one.value)
        ]

    def stored_values(self, field: str, value: str) -> list[str]:
        """All the stored values that are now read as this one."""
        candidates = dict.fromkeys([value, *self.values.get(field, {})])
        return [stored for stored in candidates if self.value_of(field, stored) == value]


def of(store: Store) -> Amendments:
    with store.read():
        changes = history.listed(store)
        rows = store.rows("SELECT key, batch, kind, spec, fingerprint, reading FROM rater_rows ORDER BY seq, batch")
    found = Amendments(
        [
            RaterRow(key, batch, kind, json.loads(spec or "null"), fingerprint, json.loads(reading or "null"))
            for key, batch, kind, spec, fingerprint, reading in rows
        ]
    )
    for change in changes:
        if change.in_force:
            _apply_to_names(found, change)
        elif change.kind is ChangeKind.IMPORT:
            found.undone_batches.add(change.details["batch"])
        elif change.kind is ChangeKind.JUDGE:
            found.undone_judges.add(change.details["key"])
    # Only now are the names settled, and a merged rater shares the settings of its parts.
    for change in changes:
        if change.in_force:
            _apply_to_settings(found, change)
    return found


def _apply_to_names(found: Amendments, change: Change) -> None:
    details = change.details
    # An export's rows have their new names already, and it does not tell the old ones.
    if change.kind is not ChangeKind.RENAME or "old" not in details:
        return
    if details["field"] != RATER:
        renamed = dict.fromkeys(found.stored_values(details["field"], details["old"]), details["new"])
        found.values.setdefault(details["field"], {}).update(renamed)
    elif details["is_live"]:
        found.names[details["keys"][0]] = details["new"]
    else:
        keys = {details["old"], *found.names} - found.live_keys
        found.names |= {key: details["new"] for key in keys if found.name_of(key) == details["old"]}


def _apply_to_settings(found: Amendments, change: Change) -> None:
    details = change.details
    # Values that an import only repeated may be the last ones left, once another import is undone.
    if change.kind is ChangeKind.IMPORT and (details.get("columns") or (details.get("known") and found.undone_batches)):
        found.widening_batches.append(details["batch"])
    for name, settled in details.get("outcomes", {}).items():
        found.outcomes.setdefault(name, {}).update(settled)
    for name in {found.name_of(key) for key in details.get("keys", ()) if key not in found.undone_judges}:
        if change.kind is ChangeKind.HIDE:
            found.hidden = found.hidden - {name} if details["show"] else found.hidden | {name}
        elif change.kind is ChangeKind.THRESHOLD:
            found.thresholds[name] = details["value"]
        elif change.kind is ChangeKind.DESCRIBE:
            found.descriptions.setdefault(name, {}).update(details["description"])


def install(store: Store) -> None:
    """Make the views follow the history. Call it in the write that changes the history."""
    with store.write():
        now = of(store)
        keys = {row.key for row in now.every_row} | set(now.names)
        renamed = {key: name for key in sorted(keys) if (name := now.name_of(key)) != key}
        merged = {name for key, name in renamed.items() if key not in now.live_keys}
        cuts = {name: reaches("points", value) for name, value in now.thresholds.items()}
        by_field = {name: mapped("given", values) for name, values in now.values.items()}
        macros = {
            "is_undone(number)": among("number", [str(int(batch)) for batch in now.undone_batches]),
            "is_undone_judge(given)": among("given", map(text, now.undone_judges)),
            "rater_now(given)": mapped("given", renamed),
            "is_merged(given)": among("given", map(text, merged)),
            "is_hidden(given)": among("given", map(text, now.hidden)),
            "success_now(given, decided, points)": case("given", cuts, "decided"),
            "value_now(field, given)": case("field", by_field, "given"),
        }
        for head, body in macros.items():
            store.execute(f"CREATE OR REPLACE MACRO {head} AS {body}")
        store.execute(f"CREATE OR REPLACE VIEW amended_items AS {_renamed(_widened(now.widening_batches), now.values)}")
        ensembles = {row.key: row.spec for row in now.rows if row.spec and "members" in row.spec}
        store.execute(f"CREATE OR REPLACE VIEW all_verdicts AS {votes.all_verdicts(ensembles, now.name_of)}")


def _widened(batches: Iterable[int]) -> str:
    """The items with the values that later imports added. The first value stands."""
    query = "FROM item_rows"
    for batch in batches:
        filled = ", ".join(f"coalesce(i.{name}, a.{name}) AS {name}" for name in ADDABLE_FIELDS)
        query = f"""SELECT i.* REPLACE ({filled}, CASE WHEN a.metadata ISNULL THEN i.metadata
                        ELSE json_merge_patch(a.metadata, coalesce(i.metadata, '{{}}')) END AS metadata)
                    FROM ({query}) i LEFT JOIN (FROM item_additions WHERE batch = {int(batch)}) a ON a.item = i.item"""
    return query


def _renamed(query: str, values: Mapping[str, Mapping[str, str]]) -> str:
    for name, renamed in values.items():
        if name in TEXT_FIELDS:
            # An item without a behaviour goes by its request.
            given = "coalesce(behavior, request)" if name == "behavior" else name
            column = f"{case(given, {old: text(new) for old, new in renamed.items()}, name)} AS {name}"
        else:
            patches = {
                old: f"json_merge_patch(metadata, {text(json.dumps({name: new}))})" for old, new in renamed.items()
            }
            given = f"json_extract_string(metadata, {text(json_pointer(name))})"
            column = f"{case(given, patches, 'metadata')} AS metadata"
        query = f"SELECT * REPLACE ({column}) FROM ({query})"
    return query


def json_pointer(name: str) -> str:
    return "/" + name.replace("~", "~0").replace("/", "~1")
