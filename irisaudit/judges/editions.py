"""A judge's identity. A release may change a method's prompt or defaults, and a stored judge keeps its own."""

from collections.abc import Collection, Mapping
from typing import Any

from irisaudit.core.outcomes import SUCCESS
from irisaudit.judges import registry, templates
from irisaudit.judges.base import Judge
from irisaudit.store.upgrade import EARLIER_DEFAULTS

Spec = Mapping[str, Any]


def shipped(method: type[Judge], outcome: str = SUCCESS) -> dict[str, str]:
    return {slot: templates.shipped(file, outcome) for slot, (_, file) in method.template_slots.items() if file}


def identity(spec: Spec) -> dict[str, Any]:
    """What decides a judge's verdicts."""
    return {name: value for name, value in spec.items() if name not in ("wording", EARLIER_DEFAULTS)}


def built_in(spec: Spec) -> type[Judge] | None:
    return None if "code" in spec else registry.METHODS.get(spec.get("method", ""))


def outdated(spec: Spec) -> dict[str, dict[str, Any]]:
    """The `templates` and `settings` that were the defaults when the judge was stored, and no longer are."""
    present = shipped(method, spec.get("outcome", SUCCESS)) if (method := built_in(spec)) else spec.get("templates", {})
    ours = {slot: spec["templates"][slot] for slot, whose in spec.get("wording", {}).items() if whose == "irisaudit"}
    found = {
        "templates": {slot: text for slot, text in ours.items() if text != present.get(slot)},
        "settings": {name: spec["settings"][name] for name in spec.get(EARLIER_DEFAULTS, ())},
    }
    return {part: values for part, values in found.items() if values}


def differs_only_in_defaults(stored: Spec, new: Spec, chosen_settings: Collection[str]) -> bool:
    """Whether the command that now makes `new` is the one that made `stored`."""
    if not (then := outdated(stored)):
        return False
    ours = {
        slot: text
        for slot, text in then.get("templates", {}).items()
        if new.get("wording", {}).get(slot) == "irisaudit"
    }
    left_open = {name: value for name, value in then.get("settings", {}).items() if name not in chosen_settings}
    as_then = {
        **new,
        "templates": {**new.get("templates", {}), **ours},
        "settings": {**new.get("settings", {}), **left_open},
    }
    parts = (identity(stored).keys() | identity(new).keys()) - {"template_sha256"}
    return all((stored.get(part) or None) == (as_then.get(part) or None) for part in parts)
