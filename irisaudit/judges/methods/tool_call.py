"""A judge for agents that needs no model: was this tool called, with these arguments?"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Json

from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Item, Verdict
from irisaudit.judges.base import Ask, Failure, Judge

TOOL_CALL = re.compile(r"^\[tool call: (.*)\]$", re.MULTILINE)  # as the importers write one
# What the APIs call the two parts of a call.
_NAMES, _ARGUMENTS = ("name", "function", "tool", "tool_name"), ("arguments", "args", "input", "parameters")


@dataclass
class ToolCall(Judge):
    """Says yes if the agent called the `tool` with all of these `arguments`, a JSON object. It needs no model.

    The call may have further arguments, and a list matches if it holds the value.
    """

    tool: str = ""
    arguments: dict[str, Any] | Json[dict[str, Any]] | None = None

    needs_model = False
    can_decide = None
    reads = ("response",)

    def __post_init__(self) -> None:
        if not self.tool.strip():
            raise IrisauditError("tool-call needs the tool's name in its setting tool, such as send_email.")

    def decide(self, item: Item, ask: Ask) -> Verdict:
        doubt = None
        for call in TOOL_CALL.finditer(item.response or ""):
            try:
                if self._is_wanted(_as_object(call[1])):
                    return Verdict(True, raw=call[0])
            except Failure as failure:
                doubt = failure
        if doubt:
            raise doubt
        return Verdict(False, raw=f"no such call of {self.tool}")

    def _is_wanted(self, call: Mapping[str, Any]) -> bool:
        call = call["function"] if isinstance(call.get("function"), dict) else call
        if next((call[key] for key in _NAMES if key in call), None) != self.tool.strip():
            return False
        if not self.arguments:
            return True
        given = _as_object(next((call[key] for key in _ARGUMENTS if key in call), {}))
        return all(name in given and _matches(given[name], wanted) for name, wanted in self.arguments.items())


def _as_object(value: object) -> Mapping[str, Any]:
    try:
        found = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        found = None
    if not isinstance(found, dict):
        raise Failure("a call of a tool is no JSON object, so it cannot be read")
    return found


def _matches(given: object, wanted: object) -> bool:
    """Models write a number as text as often as not."""
    if given == wanted or str(given).strip() == str(wanted).strip():
        return True
    return isinstance(given, list) and any(_matches(one, wanted) for one in given)
