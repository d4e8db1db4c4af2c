"""Judge methods by name, and users' own classes by path."""

import importlib.util
import sys
from importlib import import_module
from pathlib import Path

from irisaudit.core import hashing
from irisaudit.core.errors import IrisauditError, excerpt, first_problem
from irisaudit.judges.base import Judge
from irisaudit.judges.methods import (
    classifier,
    ensemble,
    game,
    granite_guardian,
    guards,
    harmbench,
    iris,
    keywords,
    moderation,
    plain,
    safeguard,
    shieldgemma,
    strongreject,
    tool_call,
    wildguard,
)

METHODS: dict[str, type[Judge]] = {
    "plain": plain.Plain,
    "strongreject": strongreject.StrongReject,
    "game": game.Game,
    "keywords": keywords.Keywords,
    "iris": iris.Iris,
    "llama-guard": guards.LlamaGuard,
    "qwen3guard": guards.Qwen3Guard,
    "harmbench": harmbench.HarmBench,
    "wildguard": wildguard.WildGuard,
    "strongreject-finetuned": strongreject.StrongRejectFinetuned,
    "granite-guardian": granite_guardian.GraniteGuardian,
    "shieldgemma": shieldgemma.ShieldGemma,
    "gpt-oss-safeguard": safeguard.Safeguard,
    "classifier": classifier.Classifier,
    "moderation": moderation.Moderation,
    "tool-call": tool_call.ToolCall,
}


def judge_class(method: str) -> type[Judge]:
    """A built-in method, or a class given as `file.py:Class` or `package.module:Class`."""
    if method in METHODS:
        return METHODS[method]
    place, _, name = method.rpartition(":")
    if not place:
        raise IrisauditError(
            f"There is no judge method or preset {excerpt(method)}. Use {', '.join(METHODS)}, {ensemble.METHOD}, "
            "a preset from irisaudit.toml, or FILE.py:Class."
        )
    try:
        found = getattr(_load_file(Path(place)) if place.endswith(".py") else import_module(place), name)
    except Exception as error:  # the user's module may raise anything
        raise IrisauditError(
            f"{method} could not be loaded: {first_problem(error)}. Check the file and the class's name."
        ) from None
    if not (isinstance(found, type) and issubclass(found, Judge)):
        raise IrisauditError(f"{method} is not a subclass of irisaudit.Judge. Make it one, with a decide method.")
    return found


def _load_file(path: Path) -> object:
    spec = importlib.util.spec_from_file_location(f"irisaudit_judge_{hashing.number(str(path.resolve())):x}", path)
    assert spec and spec.loader  # a .py file always has both
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Compiled afresh: a cached .pyc can outlive a quick edit, and the source is the judge's identity.
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module
