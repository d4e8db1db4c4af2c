"""How the study came about, in the public copy: its imports, samples, changes and settings."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import pandas as pd

from irisaudit.analyses.budget import curves, logs, verification
from irisaudit.analyses.stress import confirmation
from irisaudit.labeling import refusals, schemes
from irisaudit.report.export.public import judges
from irisaudit.report.export.public.aliases import LEFT_OUT, Aliases
from irisaudit.store import Store, copies, derived, history, settings
from irisaudit.store.amendments import RATER
from irisaudit.store.history import Change, ChangeKind
from irisaudit.store.labeling import samples
from irisaudit.stress import wrappers
from irisaudit.tuning import lineage
from irisaudit.view import View

_OF_DESIGN = ("move", "seed", "n", "added", "kept", "split_by_score", "outcomes", "claim")
_OF_IMPORT = ("batch", "labels", "verdicts", "unequal_chances")
_REMOVED_JUDGE = "a judge that was removed"


def tables(view: View, aliases: Aliases) -> dict[str, pd.DataFrame]:
    store = view.store
    changes = [
        (change.number, change.kind.value, json.dumps(_details(change, aliases)), change.undoes)
        for change in history.listed(store)
    ]
    draws = [(step.seq, step.number, json.dumps(_design(step.design, aliases))) for step in samples.every_step(store)]
    chosen = [(name, json.dumps(value)) for name, value in _settings(store, aliases) if value is not None]
    return {
        "imports": _imports(store, aliases),
        "changes": pd.DataFrame(changes, columns=["number", "kind", "details", "undoes"]).astype({"undoes": "Int64"}),
        "samples": pd.DataFrame(draws, columns=["seq", "sample", "design"]),
        "sample_items": copies.rows_of(store, "sample_items"),
        "panel_items": copies.rows_of(store, "panel_items"),
        "tasks": _tasks(view, aliases),
        "settings": pd.DataFrame(chosen, columns=["name", "value"]),
    }


def _imports(store: Store, aliases: Aliases) -> pd.DataFrame:
    """A file goes by its hash, and by its source if the published items have that. Its name often holds a person's."""
    rows, shown = copies.rows_of(store, "imports"), aliases.shown("source")
    sources = [shown.get(aliases.now.value_of("source", source), LEFT_OUT) for source in rows["source"]]
    return rows.assign(source=sources, file_name="").sort_values(list(rows.columns))


def _details(change: Change, aliases: Aliases) -> dict[str, Any]:
    """What a change did, without what was there before it: a rename is how users take a name out of a paper."""
    given = change.details
    keys = list(dict.fromkeys(filter(None, map(aliases.rater_with_key, given.get("keys", ())))))
    settled = {name: aliases.outcome(name, parts) for name, parts in given.get("outcomes", {}).items()}
    match change.kind:
        case ChangeKind.CLAIM:
            return aliases.claim(given)
        case ChangeKind.OUTCOME:
            return {"outcomes": settled}
        case ChangeKind.IMPORT:
            columns = [LEFT_OUT] * len(given.get("columns", ()))
            return (
                {key: given[key] for key in _OF_IMPORT if key in given}
                | {"columns": columns}
                | ({"outcomes": settled} if settled else {})
            )
        case ChangeKind.JUDGE:
            return {"key": aliases.rater_with_key(given["key"]) or ""}
        case ChangeKind.SAMPLE:
            return {key: given[key] for key in ("sample", "after") if key in given}
        case ChangeKind.RENAME:
            field = RATER if given["field"] == RATER else aliases.field(given["field"])
            return {"field": field, "merges": given["merges"], "keys": keys}
        case ChangeKind.HIDE:
            return {"keys": keys, "show": given["show"]}
        case ChangeKind.THRESHOLD:
            return {"keys": keys, "value": given["value"]}
        case ChangeKind.DESCRIBE:
            present = judges.description(aliases.now.descriptions.get(keys[0], {})) if keys else {}
            return {"keys": keys, "description": {key: present.get(key, LEFT_OUT) for key in given["description"]}}
        case _:
            return {}


def _design(given: dict[str, Any], aliases: Aliases) -> dict[str, Any]:
    def people(names: list[str]) -> list[str]:
        return [aliases.rater(name) or "annotator" for name in names]

    public = {key: given[key] for key in _OF_DESIGN if key in given}
    public |= {key: list(map(aliases.field, given[key])) for key in ("by", "split_by") if key in given}
    if "judges" in given:
        public["judges"] = list(dict.fromkeys(aliases.rater(name) or _REMOVED_JUDGE for name in given["judges"]))
    if "where" in given:
        public["where"] = aliases.filter_words(given["where"])
    if panel := given.get("panel"):
        seats = list(map(people, panel["seats"]))
        public["panel"] = {"seats": seats, "members": people(panel["members"]), "seed": panel["seed"]}
    return public


def _tasks(view: View, aliases: Aliases) -> pd.DataFrame:
    rows = copies.rows_of(view.store, "tasks")
    has_text = view.holds(rows["item"]) & aliases.consent.text
    return rows.assign(**{name: rows[name].astype("str").where(has_text) for name in ("variant", "response")})


def _settings(store: Store, aliases: Aliases) -> Iterator[tuple[str, object]]:
    """Those that a result reads."""
    for name in (schemes.SETTING, derived.SPLIT_SEED, curves.RHO):
        yield name, settings.get(store, name)
    yield refusals.SETTING, judges.refusal_rule(store, refusals.stored(store), aliases)
    yield wrappers.SETTING, list(map(asdict, judges.own_wrappers(store, aliases).values()))
    yield (
        logs.FIXED,
        {name: count for name, count in logs.fixed_templates(store).items() if name in aliases.shown("attack")},
    )
    plan = verification.plan_of(store)
    yield verification.SETTING, plan and plan._asdict()
    shown = aliases.now.shown()
    sent = settings.get(store, confirmation.SETTING, {})
    yield confirmation.SETTING, {shown[key]: sample for key, sample in sent.items() if key in shown}
    yield lineage.VERSIONS, {name: [parent or "", *rest] for name, parent, *rest in lineage.versions(store).values()}
    looks = lineage.looks(store)
    numbered = {key: f"{_REMOVED_JUDGE} ({k})" for k, key in enumerate(dict.fromkeys(key for key, _ in looks), start=1)}
    yield lineage.LOOKS, [[aliases.rater_with_key(key) or numbered[key], items] for key, items in looks]
