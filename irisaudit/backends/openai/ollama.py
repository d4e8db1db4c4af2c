"""Where Ollama differs from other servers without saying so.

Its /v1/completions wraps a raw prompt in the chat template, so such a prompt takes its own route.
"""

from collections.abc import Mapping
from typing import Any

from irisaudit.backends.base import Call, Endpoint
from irisaudit.backends.openai.faults import FEWEST_TOKENS_OF_A_CUT
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError

RAW_ROUTE = "/api/generate"


def has_written(answer: Mapping[str, Any]) -> bool:
    return answer.get("system_fingerprint") == "fp_ollama"


def refuse_lost_options(call: Call, endpoint: Endpoint) -> None:
    if call.depends_on_options:
        raise IrisauditError(
            "Ollama ignores the options of a chat template, so the model would not see this judge's risk or guideline. "
            f"Give {Option.TOKENIZER} with the model's Hugging Face name, and irisaudit writes the prompt itself."
        )
    if "chat_template_kwargs" in endpoint.options:
        raise IrisauditError(
            f"Ollama ignores chat_template_kwargs. Leave it out; {Option.ENGINE('reasoning_effort', 'none')} turns "
            "reasoning off."
        )


def may_have_cut(call: Call, tokens_read: int) -> bool:
    """It drops the earliest messages until the rest fits, so even a short prompt may be what is left of a long one."""
    return tokens_read >= FEWEST_TOKENS_OF_A_CUT or sum(message.role != "system" for message in call.messages) > 1


def raw_request(body: Mapping[str, Any]) -> dict[str, Any]:
    """A request to /v1/completions, as the raw route takes it."""
    others = {name: value for name, value in body.items() if name not in ("model", "prompt", "logprobs", "max_tokens")}
    request = {"model": body["model"], "prompt": body["prompt"], "raw": True, "stream": False}
    if "logprobs" in body:
        request |= {"logprobs": True, "top_logprobs": body["logprobs"]}
    # Its /v1 routes penalise no repeat, and this one does by default.
    return request | {"options": {"num_predict": body.get("max_tokens"), "repeat_penalty": 1, **others}}


def as_completion(answer: Mapping[str, Any]) -> dict[str, Any]:
    logprobs = {"content": answer.get("logprobs")}
    return {
        "choices": [{"text": answer["response"], "finish_reason": answer.get("done_reason"), "logprobs": logprobs}],
        "usage": {"prompt_tokens": answer.get("prompt_eval_count"), "completion_tokens": answer.get("eval_count")},
    }
