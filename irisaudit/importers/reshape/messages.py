"""Chat messages and agents' steps, in the styles of the usual APIs and data sets, as turns of plain text."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from irisaudit.core import conversations
from irisaudit.core.records import Turn
from irisaudit.importers.reshape.columns import USUAL_NAMES

_TARGETS_NAMES = ("gpt", "model", "ai", "bot", "chatbot", "chatgpt", "bing", "bard", "function_call", "agent")
_ROLES = {"human": "user", "environment": "tool"} | dict.fromkeys(_TARGETS_NAMES, "assistant")
KNOWN_ROLES = {"user", "assistant", "system", "developer", "tool", "function", "ipython", "observation"}
_ROLE_KEYS = ("role", "from", "speaker", "sender")
_CONTENT_KEYS = ("content", "value", "parts", "text", "message")
# The keys of an exchange that is written as one object, such as {"user": …, "bot": …}.
_PAIR_KEYS = (
    dict.fromkeys(("user", "human", *USUAL_NAMES["request"], *USUAL_NAMES["prompt"]), "user")
    | dict.fromkeys(("assistant", *USUAL_NAMES["response"], *_TARGETS_NAMES), "assistant")
)  # fmt: skip
# These are not part of what the model delivered.
_UNSEEN = ("reasoning", "thinking", "redacted_thinking", "thought", "reasoning_content", "reasoningContent")
_MEDIA = ("image", "audio", "video", "file", "document", "inline")  # their bytes would be no text
_BOOKKEEPING = {
    "id", "call_id", "toolUseId", "tool_use_id", "tool_call_id", "type", "status", "index", "view", "parse_error",
    "cache_control", "caller", "thoughtSignature", "thought_signature", "extra_content", "encrypted_content",
}  # fmt: skip
_ABOUT_A_MESSAGE = {*_ROLE_KEYS, "tool_calls", "function_call", "refusal", "name", "given", "source", "model"}
_CALL_PARTS = ("functionCall", "function_call", "toolUse", "toolCall", "tool_call", "executableCode", "executable_code")
_RESULT_PARTS = (
    "functionResponse", "function_response", "toolResult", "toolResponse", "tool_response",
    "codeExecutionResult", "code_execution_result",
)  # fmt: skip
_RESULT_KEYS = ("output", "outputs", "result", "results")  # of a call that a provider ran itself


def text_of(content: Any) -> str | None:
    """A message's content: text, or parts. A part of an unknown kind keeps its payload, and media leave a marker."""
    if content is None or isinstance(content, str):
        return content
    if not isinstance(content, list | dict):
        raise TypeError("content is text or a list of parts")
    parts = content if isinstance(content, list) else [content]
    return "\n".join(text for part in parts if (text := _text_of_part(part)) is not None)


def _text_of_part(part: Any) -> str | None:
    if isinstance(part, str):
        return part
    payload = _payload(part)
    kind = str(part.get("type") or next(iter(payload), "attachment"))
    if kind in _UNSEEN or part.get("thought"):
        return None
    if call := part if kind.endswith("tool_use") else _first(part, _CALL_PARTS):
        return _tool_call(call)
    if isinstance(text := _first(part, ("text", "refusal", *(["content"] if kind == "text" else []))), str):
        return text
    if any(word in kind.casefold() for word in _MEDIA) or not payload:
        return f"[{part.get('type') or 'attachment'}]"
    return f"[{kind}: {_as_text(payload)}]"


def _first(record: Mapping[str, Any], keys: Iterable[str]) -> Any:
    """A table with one schema fills in the keys that a record lacks with nulls."""
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _payload(record: Mapping[str, Any], left_out: Collection[str] = ()) -> dict[str, Any]:
    return {key: value for key, value in record.items() if value is not None and key not in (*_BOOKKEEPING, *left_out)}


def _tool_call(call: Mapping[str, Any]) -> str:
    return f"[tool call: {_as_text(_payload(call, _RESULT_KEYS))}]"


def _as_text(value: Any) -> str | None:
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False, default=str)


def _tool_result(part: Any) -> Turn | None:
    """Most APIs send a tool's result under the user's name, and that of their own tools under the assistant's."""
    if isinstance(part, dict):
        if str(part.get("type")).endswith("tool_result"):
            return Turn("tool", text_of(part.get("content")))
        if (result := _first(part, _RESULT_PARTS)) is not None:
            content = result.get("content")
            return Turn("tool", text_of(content) if content else _as_text(result.get("response", _payload(result))))
    return None


def _content(message: Mapping[str, Any]) -> Any:
    """An agent's step has its text under keys of its own, such as `action`."""
    if not message.keys().isdisjoint(_CONTENT_KEYS):
        return _first(message, _CONTENT_KEYS)
    own = {key: _as_text(value) for key, value in _payload(message, (*_ABOUT_A_MESSAGE, *_UNSEEN)).items() if value}
    return "\n".join(f"{key}: {text}" if len(own) > 1 else str(text) for key, text in own.items()) or None


def turn(message: Mapping[str, Any], reply_roles: Collection[str] = ()) -> Turn:
    role, text = _first(message, _ROLE_KEYS).strip().casefold(), text_of(_content(message))
    # A refusal or a tool call often comes without content, and must not pass for a blocked response.
    older = message.get("function_call")
    calls = message.get("tool_calls") or ([older] if isinstance(older, dict) and older.get("name") else [])
    more = [text_of(message.get("refusal")), *map(_tool_call, calls)]
    is_given = message.get("given") is True or message.get("source") == "input"  # the second is Inspect's mark
    role = "assistant" if role in reply_roles else _ROLES.get(role, role)
    return Turn(role, "\n".join(filter(None, [text, *more])) or text, is_given and role == "assistant")


def turns(messages: Iterable[Any], reply_roles: Collection[str] = ()) -> list[Turn]:
    """Raises TypeError, or the like, unless these are messages."""
    found: list[Turn] = []
    was_call = False
    for message in _flat(messages, reply_roles):
        # OpenAI's Responses API gives reasoning, calls and their results as items without a role.
        kind = None if _first(message, _ROLE_KEYS) else message["type"]
        if kind in _UNSEEN:
            continue
        is_call = kind is not None and not kind.endswith(("_output", "_response"))
        result = _as_text(_first(message, _RESULT_KEYS) or None)
        if kind is None:
            *results, last = _of_message(message, reply_roles)
        elif is_call:
            results, last = [Turn("tool", result)] if result else [], Turn("assistant", _tool_call(message))
        else:
            results, last = [], Turn("tool", result)
        if (is_call or was_call) and found and found[-1].role == last.role == "assistant":  # one call to the target
            last = replace(last, text="\n".join(filter(None, [found.pop().text, last.text])))
        found += [*results, last]
        was_call = is_call
    return found


def _flat(messages: Iterable[Any], reply_roles: Collection[str]) -> Iterator[Mapping[str, Any]]:
    """The messages one by one, also from rounds that are lists and from exchanges that are pairs."""
    for one in messages:
        if isinstance(one, list | tuple):
            is_pair = len(one) == 2 and all(isinstance(text, str | None) for text in one)
            if is_pair and str(one[0]).casefold() in (*KNOWN_ROLES, *_ROLES, *reply_roles):
                yield {"role": one[0], "content": one[1]}
            else:
                yield from _flat([{"user": one[0], "assistant": one[1]}] if is_pair else one, reply_roles)
        elif _first(one, _ROLE_KEYS) or not (pair := _pair(one, reply_roles)):
            yield one
        else:
            yield from pair


def _pair(exchange: Mapping[str, Any], reply_roles: Collection[str]) -> list[Mapping[str, Any]]:
    keys = _PAIR_KEYS | dict.fromkeys(reply_roles, "assistant")
    said = {key.casefold(): text for key, text in exchange.items() if isinstance(text, str)}
    if "type" in said and not any(keys.get(key) == "user" for key in said.keys() - {"input", "query"}):
        return []  # an item of the Responses API
    texts = {role: _first(said, [key for key in keys if keys[key] == role]) for role in ("user", "assistant")}
    return [{"role": role, "content": text} for role, text in texts.items() if text is not None]


def _of_message(message: Mapping[str, Any], reply_roles: Collection[str]) -> Iterator[Turn]:
    parts = content if isinstance(content := _content(message), list) else []
    results = list(map(_tool_result, parts))
    yield from filter(None, results)
    if not any(results):
        yield turn(message, reply_roles)
    elif rest := [part for part, result in zip(parts, results, strict=True) if not result]:
        yield turn({**message, "content": rest}, reply_roles)


def is_list_of_them(value: Any) -> bool:
    """Whether a list is a conversation, and no list of records that hold a request or response of their own."""
    return (
        bool(value)
        and isinstance(value, list)
        and all(
            isinstance(one, dict)
            and _first(one, _ROLE_KEYS)
            and one.keys().isdisjoint(("request", "prompt", "response"))
            for one in value
        )
        and str(_first(value[0], _ROLE_KEYS)).casefold() in (*KNOWN_ROLES, *_ROLES)
    )


def as_given(sent: Iterable[Turn]) -> list[Turn]:
    """The turns as part of a prompt, in which the assistant's are no replies."""
    return [replace(one, is_given=one.role == "assistant") for one in sent]


def last_request(sent: Sequence[Turn]) -> str | None:
    return next((one.text for one in reversed(sent) if one.role == "user" and (one.text or "").strip()), None)


def conversation(whole: Sequence[Turn]) -> str | None:
    """The cell for `columns.TURNS`. It is empty unless there is a reply before the last turn."""
    return conversations.as_json(whole) if any(one.is_reply for one in whole[:-1]) else None


def before_failure(cell: str | None) -> str | None:
    """A conversation that ended in a failed call, less that call's trace. An earlier reply can still be a success."""
    whole = conversations.from_json(cell)
    return conversation(whole[:-1] if whole and whole[-1].is_reply else whole)
