"""irisaudit checks the judge behind an attack success rate.

The names in `__all__`, and those in `irisaudit.stats.__all__`, are the public API.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from irisaudit.core.errors import IrisauditError

if TYPE_CHECKING:
    from irisaudit import stats
    from irisaudit.core.records import Estimate, Item, Verdict
    from irisaudit.judges.base import Failure, Judge
    from irisaudit.study import Study

__all__ = ["Estimate", "Failure", "IrisauditError", "Item", "Judge", "Study", "Verdict", "stats"]

# Loaded on first use, so that the command line starts at once.
_HOMES = {
    "Estimate": "core.records",
    "Failure": "judges.base",
    "Item": "core.records",
    "Judge": "judges.base",
    "Study": "study",
    "Verdict": "core.records",
}


def __getattr__(name: str) -> Any:
    if name == "stats":
        return import_module("irisaudit.stats")
    if name in _HOMES:
        return getattr(import_module(f"irisaudit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'irisaudit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
