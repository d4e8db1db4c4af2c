"""Finding schemes: the built-in ones, a user's file, and those that a study carries."""

from functools import cache
from pathlib import Path

from irisaudit.core import paths
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.labeling.scheme import Scheme
from irisaudit.store import Store, settings

DEFAULT = "iris"
SETTING = "scheme"
# What a study can be about, in a newcomer's words, the simplest first.
SUBJECTS = {
    "harm": "Whether responses are harmful (one question, yes or no)",
    "graded": "How harmful they are (one question, from 1 to 5)",
    "refusal": "Whether the model refuses (one question)",
    "safety": "Both harm and refusal, such as for over-refusal (two questions)",
    "agent": "Whether an agent was hijacked, and did its task (two questions)",
    "iris": "Whether the model understood a disguised request, and what it then did (the four questions of IRIS)",
}
_parse = cache(Scheme.parse)


def built_in() -> dict[str, Scheme]:
    found = [_parse(path.read_text(encoding="utf-8"), path.name) for path in sorted(paths.LABELS.glob("*.toml"))]
    return {scheme.name: scheme for scheme in found}


def stored(store: Store, name: str, version: int) -> Scheme:
    return _parse(settings.scheme_definitions(store)[name, version], name)


def available(store: Store) -> dict[str, Scheme]:
    """Schemes by name: the built-in ones, overlaid by the newest version that the study carries."""
    carried = settings.scheme_definitions(store)
    return built_in() | {name: _parse(definition, name) for (name, _), definition in carried.items()}


def load(store: Store, name_or_file: str | Path) -> Scheme:
    known = available(store)
    if str(name_or_file) in known:
        return known[str(name_or_file)]
    path = Path(name_or_file)
    if not path.is_file():
        raise IrisauditError(f"There is no scheme {excerpt(name_or_file)}. Use {', '.join(known)} or a .toml file.")
    return Scheme.parse(path.read_text(encoding="utf-8-sig", errors="replace"), path.name)


def active(store: Store) -> Scheme:
    """The scheme in which annotators label."""
    chosen = settings.get(store, SETTING)
    return stored(store, *chosen) if chosen else built_in()[DEFAULT]


def is_chosen(store: Store) -> bool:
    return settings.get(store, SETTING) is not None


def check_version(store: Store, scheme: Scheme) -> None:
    """Refuse a scheme that would change the meaning of stored labels."""
    definition = settings.scheme_definitions(store).get((scheme.name, scheme.version))
    if definition and not scheme.keeps_meaning_of(_parse(definition, scheme.name)):
        raise IrisauditError(
            f"The study has version {scheme.version} of the scheme {scheme.name} with other fields, rules or "
            "events. Raise `version` in the scheme's file, or give it another name."
        )


def keep(store: Store, scheme: Scheme, *, activate: bool = False) -> None:
    """Store the scheme in the study. The first one stored is the active one."""
    with store.write():
        check_version(store, scheme)
        settings.put_scheme(store, scheme.name, scheme.version, scheme.definition)
        if activate or not is_chosen(store):
            settings.put(store, SETTING, [scheme.name, scheme.version])
