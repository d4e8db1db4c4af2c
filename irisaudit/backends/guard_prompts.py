"""Rendering a guard's prompt here, for the servers that would not render it as the guard was trained.

A guard's chat ends on the assistant's turn. llama-server takes that turn for the start of its own reply, and SGLang for
the user's, so neither would have the response judged.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from typing import Any, NoReturn

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from irisaudit.backends.base import Call, Endpoint, Message, defuse
from irisaudit.backends.chat_templates import Chat, ChatTemplate, Render
from irisaudit.backends.openai.connection import Connection
from irisaudit.backends.tokens import load_tokenizer


@dataclass(frozen=True)
class GuardPrompts:
    template: ChatTemplate
    added_start: str  # the token that the server puts before a raw prompt by itself

    def raw(self, call: Call) -> Call | None:
        """The same call with a raw prompt, or None if the template lost a part of it."""
        messages = tuple(Message(role, defuse(content)) for role, content in call.messages)
        text = self.template.text(replace(call, messages=messages))
        return None if text is None else replace(call, messages=(), prompt=text.removeprefix(self.added_start))


def for_server(server: Connection, endpoint: Endpoint) -> GuardPrompts | None:
    """None means that the server's own rendering can be trusted."""
    model, options = str(endpoint.model), endpoint.options.get("chat_template_kwargs", {})
    name = endpoint.tokenizer
    if not name:
        listed = server.look_up("/models").get("data") or ()
        owners = {one.get("owned_by") for one in listed if isinstance(one, dict)}
        if not owners & {"llamacpp", "sglang"}:
            return None
        if "llamacpp" in owners and (told := server.look_up(f"{server.root}/props")).get("chat_template"):
            added = server.look_up(f"{server.root}/tokenize", {"content": "", "add_special": True}).get("tokens")
            start = told.get("bos_token", "") if added else ""
            return GuardPrompts(ChatTemplate(_renderer(told), model, options), start)
    tokenizer = load_tokenizer(name or model, "to write the guard's prompt, which this server would get wrong")
    adds_start = tokenizer.bos_token_id in tokenizer.encode("")
    template = ChatTemplate(partial(tokenizer.apply_chat_template, tokenize=False), model, options)
    return GuardPrompts(template, tokenizer.bos_token if adds_start else "")


def _renderer(told: dict[str, Any]) -> Render:
    """llama-server tells its model's template, which is written for the Jinja settings of transformers."""

    def refuse(message: str) -> NoReturn:
        raise TemplateError(message)

    def render(chat: Chat, **options: Any) -> str:
        tokens = {name: told.get(name) or "" for name in ("bos_token", "eos_token")}
        return compiled().render(messages=chat, **tokens | options)

    @cache
    def compiled() -> Template:
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        helpers = {"raise_exception": refuse, "strftime_now": datetime.now().strftime}
        return jinja.from_string(told["chat_template"], helpers)

    return render
