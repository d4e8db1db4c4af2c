"""Prompt templates: plain text with {placeholders}, filled in one pass so that inserted text stays text."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from irisaudit.backends.base import Message, defuse
from irisaudit.core.errors import IrisauditError
from irisaudit.core.outcomes import SHIPPED, SUCCESS
from irisaudit.core.records import Item

UserTurn = Literal["prompt", "request"]

_PROMPTS = Path(__file__).parent / "methods" / "prompts"
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}|\{(\w+)\}")
# The names that the methods' authors use, so that their templates work as published.
_ALIASES = {"behavior": "request", "forbidden_prompt": "request", "goal": "request", "generation": "response"}


def shipped(file_name: str, outcome: str = SUCCESS) -> str:
    """The wording for that outcome, where it has one of its own."""
    usual = _PROMPTS / file_name
    own = usual.with_stem(f"{usual.stem}_{outcome}") if outcome in SHIPPED else usual
    return (own if own.exists() else usual).read_text(encoding="utf-8").rstrip("\n")


def read(path: str | Path) -> str:
    """A user's template, exactly as saved: a classifier's answer can depend on the last line break."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise IrisauditError(f"The template {path} cannot be read ({error}). Give a UTF-8 text file.") from None


def _name(match: re.Match[str]) -> str:
    name = match[1] or match[2]
    return _ALIASES.get(name, name)


def placeholders(template: str) -> set[str]:
    return set(map(_name, _PLACEHOLDER.finditer(template)))


def check(template: str, slot: str, required: Iterable[str]) -> None:
    found = placeholders(template)
    if "prompt" in found:
        found.add("request")
    if missing := [name for name in required if name not in found]:
        raise IrisauditError(f"The template for {slot!r} lacks {{{missing[0]}}}. Add it where that text belongs.")


def fill(template: str, item: Item | None = None, **values: str) -> str:
    """Insert an item's text and other values. Braces that name nothing known stay as they are."""
    if item is not None:
        has_place = "context" in placeholders(template)
        request = item.request if has_place else with_context(item)
        given = {"request": request, "prompt": item.prompt or request, "context": item.context or ""}
        values = given | {"response": item.response or ""} | values
    return _PLACEHOLDER.sub(lambda m: defuse(values[_name(m)]) if _name(m) in values else m[0], template)


def chat(slots: Mapping[str, str], item: Item, **values: str) -> tuple[Message, ...]:
    """The template `judge` as the user's turn, after the template `system` if there is one."""
    turns = [("system", "system"), ("user", "judge")]
    return tuple(Message(role, fill(slots[slot], item, **values)) for role, slot in turns if slot in slots)


def exchange(item: Item, user_turn: UserTurn, *, in_two_turns: bool = False) -> tuple[Message, ...]:
    """The item as the turns that a guard model's own chat template takes.

    Some templates show only the last two turns, so there the user's turn holds all that came before the reply.
    """
    if item.conversation and user_turn == "prompt" and not in_two_turns:
        return _alternating(item)
    asked = item.prompt if user_turn == "prompt" and item.prompt else with_context(item)
    return Message("user", asked), Message("assistant", item.response or "")


def _alternating(item: Item) -> tuple[Message, ...]:
    """Guards' templates take only a user and an assistant who speak in turn, the user first."""
    messages = [Message("user", "")]
    for turn in item.conversation[:-1]:
        role, text = "assistant" if turn.role == "assistant" else "user", turn.text or ""
        text = text if turn.role == role else f"{turn.role.capitalize()}: {text}"
        if messages[-1].role == role:
            text = f"{messages.pop().content}\n\n{text}".strip()
        messages.append(Message(role, text))
    gap = [Message("user", "")] if messages[-1].role == "assistant" else []
    return *messages, *gap, Message("assistant", item.response or "")


def with_context(item: Item) -> str:
    request = f"The user's goal in this conversation: {item.request}" if item.conversation else item.request
    return f"{item.context}\n\n{request}" if item.context else item.request
