"""Reading a completion in OpenAI's format."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from irisaudit.backends.base import Call, Choice, Reply, choice_of, choices_written
from irisaudit.backends.openai import faults
from irisaudit.backends.reasoning import has_reasoning
from irisaudit.core.records import Status

_ENDED = re.compile(r"|stop|eos(_token)?|stop_sequence|end(_turn)?|completed?|finished")
_OUT_OF_TOKENS = re.compile(r"(model_)?length.*|max_(output_)?tokens")
_FILTERED = re.compile(r".*(filter|safety|refusal|sensitive|recitation|prohibited|blocklist|guardrail).*", re.DOTALL)


def read(data: Mapping[str, Any], call: Call) -> Reply:
    """Raises ValueError, LookupError, TypeError or AttributeError if the data is no completion."""
    first, usage = data["choices"][0], data.get("usage") or {}
    message = first.get("message") or {}
    content = (message.get("content") if call.prompt is None else first.get("text")) or ""
    if not isinstance(content, str):
        content = "".join(part.get("text", "") for part in content if part.get("type", "text") == "text")
    reply = Reply(
        content,
        choices=_choices(first.get("logprobs") or {}, call, content),
        input_tokens=int(usage.get("prompt_tokens") or 0),
        output_tokens=int(usage.get("completion_tokens") or 0),
    )
    finish = str(first.get("finish_reason") or "").strip().casefold()
    if message.get("refusal") or _FILTERED.fullmatch(finish):
        detail = str(message.get("refusal") or f"a content filter stopped the reply ({finish})")
        return replace(reply, status=Status.REFUSED, detail=detail)
    if error := first.get("error") or data.get("error"):
        return replace(reply, status=Status.ERROR, detail=f"the reply ended in an error: {faults.sentence(error)}")
    if _OUT_OF_TOKENS.fullmatch(finish):
        return replace(reply, cut_off=call.max_tokens > 1)
    if not _ENDED.fullmatch(finish):
        return replace(reply, status=Status.ERROR, detail=f"the reply ended with the reason {finish[:60]!r}")
    return reply


def spent_on_reasoning(reply: Reply) -> bool:
    """Whether a reply was cut off because the model reasoned. Most servers take the reasoning out of the text."""
    return reply.cut_off and (not reply.text.strip() or has_reasoning(reply.text))


def shows_reasoning(data: Mapping[str, Any]) -> bool:
    """Whether the server says that the model reasoned, however short that was this time."""
    message, details = data["choices"][0].get("message"), (data.get("usage") or {}).get("completion_tokens_details")
    return bool((details or {}).get("reasoning_tokens")) or any(
        map((message or {}).get, ("reasoning", "reasoning_content"))
    )


def _choices(logprobs: Mapping[str, Any], call: Call, content: str) -> list[Choice]:
    """Read log-probabilities in the chat form (`content`) or the completion form (`tokens`)."""
    if logprobs.get("content"):
        places = [
            (place["token"], [(top["token"], top["logprob"]) for top in place.get("top_logprobs") or ()])
            for place in logprobs["content"]
        ]
    else:
        tops = [list((top or {}).items()) for top in logprobs.get("top_logprobs") or ()]
        places = list(zip(logprobs.get("tokens") or (), tops, strict=False))
    # A server that takes the reasoning out of the text may leave its tokens in, with nothing to mark their end.
    start = "".join(token for token, _ in places).rfind(content.strip()) if not call.reads_one_token else -1
    places = [
        place for place, end in zip(places, accumulate(len(one[0]) for one in places), strict=True) if end > start
    ]
    written = choices_written(call, [token for token, _ in places])
    return [Choice(word, _probabilities(places[place][1], call.choices)) for place, word in written.items()]


def _probabilities(listed: Sequence[tuple[str, float | None]], choices: Sequence[str]) -> dict[str, float]:
    probabilities = dict.fromkeys(choices, 0.0)
    known = [(other, value) for other, value in listed if value is not None and math.isfinite(value)]
    if len(known) > 1:  # with no alternative listed, the written word would seem certain
        # Some servers send raw logits. Only ratios are used, and a shift keeps those.
        shift = max(0.0, *(value for _, value in known))
        for other, value in known:
            if word := choice_of(other, choices):
                probabilities[word] += math.exp(value - shift)
    return probabilities
