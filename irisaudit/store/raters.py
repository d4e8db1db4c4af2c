"""The people, labelling models and judges of a study."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError, alternatives, excerpt
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.records import Kind, Rater
from irisaudit.core.selection import MAJORITY
from irisaudit.store import amendments, history
from irisaudit.store.amendments import Amendments, RaterRow
from irisaudit.store.engine.database import Store
from irisaudit.store.history import ChangeKind

LONGEST_NAME = 100


def everyone(now: Amendments) -> dict[str, Rater]:
    """By name and oldest first, the hidden raters included."""
    rows: dict[str, list[RaterRow]] = {}
    for row in now.rows:
        rows.setdefault(now.name_of(row.key), []).append(row)
    return {name: _rater(now, name, own) for name, own in rows.items()}


def _rater(now: Amendments, name: str, rows: list[RaterRow]) -> Rater:
    spec = rows[0].spec
    if spec and "members" in spec:
        spec = _with_members(spec, now.name_of)
        spec["members"].sort()
    described = dict(now.descriptions.get(name, {}))
    readings = [dict(row.reading) for row in rows if row.reading]
    outcomes = [one.pop("outcome", None) for one in (described, dict(spec or {}), *readings)]
    readings = list(filter(None, readings))
    reading = readings[0] if readings and all(one == readings[0] for one in readings) else {}
    own_threshold = (spec.get("settings", {}) | spec if spec else reading).get("threshold")
    return Rater(
        name,
        Kind(rows[0].kind),
        spec,
        rows[0].fingerprint,
        threshold=now.thresholds.get(name, own_threshold),
        is_recut=name in now.thresholds and now.thresholds[name] != own_threshold,
        about={key: value for key, value in reading.items() if key != "threshold"} | described,
        is_hidden=name in now.hidden,
        outcome=next(filter(None, outcomes), SUCCESS),
    )


def _with_members(spec: Mapping[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    changed = {**spec, "members": list(map(rename, spec["members"]))}
    if weights := spec.get("settings", {}).get("weights"):
        changed["settings"] = spec["settings"] | {"weights": {rename(name): one for name, one in weights.items()}}
    return changed


def listed(store: Store, *kinds: Kind, with_hidden: bool = False) -> list[Rater]:
    """The raters of the given kinds (all by default), oldest first."""
    return [
        rater
        for rater in everyone(amendments.of(store)).values()
        if (not kinds or rater.kind in kinds) and (with_hidden or not rater.is_hidden)
    ]


def find(store: Store, name: str) -> Rater | None:
    return everyone(amendments.of(store)).get(name)


def named(store: Store, name: str) -> Rater:
    """A rater of any kind, hidden or not."""
    known = everyone(amendments.of(store))
    if name not in known:
        raise IrisauditError(f"The study has no rater {excerpt(name)}. {alternatives(name, list(known))}")
    return known[name]


def judge_named(store: Store, name: str) -> Rater:
    judges = {rater.name: rater for rater in listed(store, Kind.JUDGE, with_hidden=True)}
    if name not in judges:
        shown = [judge.name for judge in judges.values() if not judge.is_hidden]
        known = f"Its judges: {', '.join(shown)}." if shown else "Run or import one first."
        raise IrisauditError(f"The study has no judge {excerpt(name)}. {known}")
    if judges[name].is_hidden:
        raise is_hidden(name)
    return judges[name]


def is_hidden(name: str) -> IrisauditError:
    return IrisauditError(f"{excerpt(name)} is hidden. To use it again, show it: {Command.HIDE(name, Option.SHOW())}")


def key_of(store: Store, name: str) -> str:
    return amendments.of(store).key_of(name)


def name_of(store: Store, key: str) -> str:
    return amendments.of(store).name_of(key)


def check_name(name: str) -> None:
    if not name.strip() or len(name) > LONGEST_NAME or not name.isprintable() or name == MAJORITY:
        raise IrisauditError(
            f"{excerpt(name)} cannot name a rater. Use 1 to {LONGEST_NAME} printable characters, "
            f"other than {MAJORITY!r}."
        )


def check(now: Amendments, rater: Rater) -> Rater:
    """The rater as the study will know it, after any rename. Raises if the name is unusable or someone else's."""
    check_name(rater.name)
    name = rater.name if rater.spec else now.name_of(rater.name)
    rows = [row for row in now.rows if now.name_of(row.key) == name]
    existing = _rater(now, name, rows) if rows else None
    if existing and (existing.kind, existing.fingerprint) != (rater.kind, rater.fingerprint):
        other = " with another prompt, model or settings" if existing.spec and rater.spec else ""
        raise IrisauditError(f"The name is taken by {existing.title}{other}. Choose another name.")
    if not rater.spec and rater.name in now.live_keys:
        raise IrisauditError(f"The name {excerpt(rater.name)} was that of a live judge. Choose another name.")
    return existing or replace(rater, name=name)


def add(store: Store, rater: Rater) -> str:
    """Add the rater unless the study has it, and return the key for its ratings."""
    with store.write():
        now = amendments.of(store)
        check(now, rater)
        key = now.key_of(rater.name) if rater.spec else rater.name
        if any((row.key, row.batch) == (key, 0) for row in now.every_row):
            return key
        spec = dict(rater.spec or {})
        if "members" in spec:
            spec = _with_members(spec, now.key_of)
        store.execute(
            "INSERT INTO rater_rows (key, kind, spec, fingerprint) VALUES (?, ?, ?, ?)",
            [key, rater.kind, _json(spec), rater.fingerprint],
        )
        if spec:
            history.record(store, ChangeKind.JUDGE, {"key": key})
            amendments.install(store)
        return key


def add_imported(store: Store, met: Sequence[Rater], batch: int, readings: Mapping[str, Mapping[str, Any]]) -> None:
    """Raters who came with an import, and leave again when it is undone."""
    with store.write():
        now = amendments.of(store)
        for rater in met:
            check(now, rater)
        rows = [
            {"batch": batch, "key": rater.name, "kind": rater.kind.value, "reading": _json(readings.get(rater.name))}
            for rater in met
        ]
        store.insert("rater_rows", pa.Table.from_pylist(rows))


def _json(value: Mapping[str, Any] | None) -> str | None:
    return json.dumps(value) if value else None
