"""Giving messages to a chat template in the form that it takes, and checking that it keeps them."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from irisaudit.backends.base import Call, Message, Reply
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, first_problem
from irisaudit.core.records import Status

Chat = list[dict[str, Any]]
Render = Callable[..., str]  # takes a chat, and the template's options as keywords

TEXT_LOST = Reply(status=Status.ERROR, detail="the prompt is empty, or the chat template left a message out of it")


class ChatTemplate:
    def __init__(self, render: Render, model: str, options: Mapping[str, Any]) -> None:
        self._render, self._model, self._options = render, model, options
        self._takes_parts: dict[tuple[str, ...], bool] = {}

    def options(self, call: Call) -> dict[str, Any]:
        return {"add_generation_prompt": True, **call.template_options, **self._options}

    def chat(self, call: Call) -> Chat:
        roles = tuple(message.role for message in call.messages)
        if roles not in self._takes_parts:
            as_parts = self._needs_parts(roles, self.options(call))
            self._require_effect_of_options(call, _chat(call.messages, as_parts))
            self._takes_parts[roles] = as_parts
        return _chat(call.messages, self._takes_parts[roles])

    def text(self, call: Call) -> str | None:
        """The prompt, or None if the template cut the start or the end of a message."""
        text = self._render(self.chat(call), **self.options(call))
        words = (re.findall(r"[A-Za-z0-9]+", message.content) for message in call.messages)
        return text if all(found[0] in text and found[-1] in text for found in words if found) else None

    def _require_effect_of_options(self, call: Call, chat: Chat) -> None:
        if not call.depends_on_options:
            return
        options = self.options(call)
        others = {name: options[name] for name in options if name == "add_generation_prompt" or name in self._options}
        try:
            without = self._render(chat, **others)
        except Exception:  # a template that cannot do without them reads them
            return
        if without == self._render(chat, **options):
            raise IrisauditError(
                f"The chat template of {self._model} ignores this judge's risk or guideline. Use a version of the "
                "guard that docs/judges.md names."
            )

    def _needs_parts(self, roles: Sequence[str], options: Mapping[str, Any]) -> bool:
        """Llama-Guard-3-1B's template takes a list of parts, and turns a plain string into nothing without a word."""
        probe = [Message(role, f"probe{number}text") for number, role in enumerate(roles)]
        problems = []
        for as_parts in (False, True):
            try:
                text = self._render(_chat(probe, as_parts), **options)
            except Exception as error:  # a template may raise anything, and would for every item
                problems.append(first_problem(error)[:120])
                continue
            if all(message.content in text for message in probe):
                return as_parts
            problems.append("it leaves a message out of the prompt")
        raise IrisauditError(
            f"{self._model} has no chat template that fits this judge; use an instruction-tuned model, "
            f"or a method that takes {Option.TEMPLATE}. ({problems[0]})"
        )


def _chat(messages: Sequence[Message], as_parts: bool) -> Chat:
    return [
        {"role": role, "content": [{"type": "text", "text": content}] if as_parts else content}
        for role, content in messages
    ]
