"""A release may change a method's prompt or defaults. A judge that was stored before keeps its own."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from irisaudit.core import hashing
from irisaudit.core.records import Rater
from irisaudit.judges import registry, templates
from irisaudit.judges.base import Judge


class Defaults(NamedTuple):
    templates: dict[str, str]
    settings: dict[str, Any]


def shipped(method: type[Judge]) -> dict[str, str]:
    return {slot: templates.shipped(file) for slot, (_, file) in method.template_slots.items() if file}


def fingerprint(spec: Mapping[str, Any]) -> str:
    """A judge's identity. One that behaves as it did before a setting existed has the identity that it had then."""
    identity = {name: value for name, value in spec.items() if name != "wording"}
    if (method := built_in(spec)) and method.earlier_settings:
        then = method.earlier_settings
        identity["settings"] = {
            name: value for name, value in spec["settings"].items() if name not in then or value != then[name]
        }
    return hashing.digest(identity)


def built_in(spec: Mapping[str, Any]) -> type[Judge] | None:
    return None if "code" in spec else registry.METHODS.get(spec.get("method", ""))


def defaults_of(judge: Rater) -> Defaults | None:
    """The defaults that a stored judge was made with and that have changed since, if there are any."""
    spec = judge.spec or {}
    if (method := built_in(spec)) is None:
        return None
    ours = {slot: spec["templates"][slot] for slot, whose in spec.get("wording", {}).items() if whose == "irisaudit"}
    changed = Defaults(
        {slot: text for slot, text in ours.items() if text != shipped(method).get(slot)},
        {name: value for name, value in method.earlier_settings.items() if name not in spec.get("settings", {})},
    )
    return changed if any(changed) else None


def warning(judge: Rater) -> str | None:
    if defaults_of(judge) is None:
        return None
    return (
        f"{judge.name} keeps a prompt or a setting of an earlier release, so that its verdicts stay comparable. "
        "To judge with the present ones, give another --name."
    )
