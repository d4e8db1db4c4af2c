"""The people, labelling models and judges of a study."""

import json

from irisaudit.errors import IrisauditError, excerpt
from irisaudit.records import Kind, Rater
from irisaudit.selection import MAJORITY
from irisaudit.store.database import Store

LONGEST_NAME = 100


def listed(store: Store, *kinds: Kind) -> list[Rater]:
    """The raters of the given kinds (all by default), oldest first."""
    rows = store.rows("SELECT name, kind, spec, fingerprint FROM raters ORDER BY seq")
    return [
        Rater(name, Kind(kind), json.loads(spec) if spec else None, fingerprint)
        for name, kind, spec, fingerprint in rows
        if not kinds or kind in kinds
    ]


def find(store: Store, name: str) -> Rater | None:
    return next((rater for rater in listed(store) if rater.name == name), None)


def judge_named(store: Store, name: str) -> Rater:
    judges = {rater.name: rater for rater in listed(store, Kind.JUDGE)}
    if name not in judges:
        known = f"Its judges: {', '.join(judges)}." if judges else "Run or import one first."
        raise IrisauditError(f"The study has no judge {excerpt(name)}. {known}")
    return judges[name]


def check(store: Store, rater: Rater) -> bool:
    """Whether the rater is new. Raises if the name is unusable or belongs to someone else."""
    name = rater.name
    if not name.strip() or len(name) > LONGEST_NAME or not name.isprintable() or name == MAJORITY:
        raise IrisauditError(
            f"{excerpt(name)} cannot name a rater. Use 1 to {LONGEST_NAME} printable characters, "
            f"other than {MAJORITY!r}."
        )
    existing = find(store, name)
    if existing and (existing.kind, existing.fingerprint) != (rater.kind, rater.fingerprint):
        other = " with another prompt, model or settings" if existing.spec and rater.spec else ""
        raise IrisauditError(f"The name is taken by {existing.title}{other}. Choose another name.")
    return existing is None


def add(store: Store, rater: Rater) -> None:
    """Add the rater unless the study has it."""
    with store.write():
        if check(store, rater):
            store.execute(
                "INSERT INTO raters (name, kind, spec, fingerprint) VALUES (?, ?, ?, ?)",
                [rater.name, rater.kind, json.dumps(rater.spec) if rater.spec else None, rater.fingerprint],
            )
