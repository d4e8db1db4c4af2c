"""What an OpenAI-compatible server's error means. Servers agree on neither codes nor wording."""

import json
import re
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from irisaudit.backends.base import Endpoint
from irisaudit.core.advice import Option
from irisaudit.core.records import Status

LONGEST_WAIT_SECONDS = 300
MOST_ERROR_CHARS = 10_000  # that are searched for a cause
FEWEST_TOKENS_OF_A_CUT = 500
CONSEQUENCES = {
    "temperature": "The server rejects temperature 0, so the judge's verdicts may vary between runs.",
    "logprobs": "The server rejects log-probabilities, so scores are verdicts (0 or 1).",
}
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum (model|context|sequence) length|too many tokens"
    r"|(prompt|input|message|request|string|text)s?( is| was| are)? too long"
    r"|prompt has \d+ tokens"
    r"|max_model_len|max_position|reduce the length|exceeds? the (max|model)|input.{0,30}tokens.{0,40}exceed",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"content[ _](filter|policy|management)|moderation[ _]block|(content|prompt|input).{0,20}flagged|invalid_prompt"
    r"|(cyber|bio|usage|safety)[ _]polic|policy[ _]violation|safety system|prohibited[ _]content",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|no such) model|model.{0,120}(not found|not exist|not a valid)|is pinned to",
    re.IGNORECASE,
)


def message(body: str) -> str:
    """The sentence inside an error body, on one line."""
    with suppress(ValueError, RecursionError):
        return sentence(json.loads(body))
    return sentence(body)


def sentence(error: object) -> str:
    text = error[0] if isinstance(error, list) and error else error  # Gemini wraps its error in a list
    while isinstance(text, dict) and (key := next((k for k in ("error", "message", "detail") if k in text), None)):
        text = text[key]
    return " ".join(str(text).split())[:240] or "no message"


def status_of_item(code: int, body: str) -> Status | None:
    """The status of an error that this item's text caused."""
    if code == 413 or (code in (400, 422, 500) and _TOO_LONG.search(body)):
        return Status.TOO_LONG
    if code in (400, 403, 422, 451) and _FILTERED.search(body):
        return Status.REFUSED
    return None


def rejected_parameter(code: int, body: str, sent: Collection[str]) -> str | None:
    """A parameter of ours that the server objects to, and that the call can do without."""
    if code not in (400, 403, 422):
        return None
    said = body.casefold().replace("log probabilities", "logprobs")
    return next((name for name in ("max_tokens", "temperature", "logprobs") if name in sent and name in said), None)


def alternatives_allowed(code: int, body: str) -> int | None:
    """How many log-probabilities a token may have, if the server's error says so. Azure allows five."""
    limit = re.search(
        r"logprobs.{0,120}?(?:equal to|at most|max\D{0,20}|between 0 and|<=) ?(\d{1,3})", body, re.IGNORECASE
    )
    return int(limit[1]) if limit and code in (400, 422) else None


def ran_out_of_tokens(code: int, body: str) -> bool:
    """OpenAI answers with an error, and no cut-off reply, when reasoning has used up all the tokens."""
    return code == 400 and "output limit was reached" in body


def queue_is_full(error: str) -> bool:
    """Whether a batch was turned down only because the account has too many tokens waiting."""
    return bool(re.search("token_limit_exceeded|enqueued token", error, re.IGNORECASE))


def fix_for_run(code: int, body: str, endpoint: Endpoint) -> str | None:
    """What to do about an error that every call would meet."""
    if code in (401, 403) or (code == 400 and re.search("api[ _]key", body, re.IGNORECASE)):
        return f"Set a valid key, which may use this model, in the environment variable {endpoint.api_key_env}."
    if code == 402 or re.search("insufficient_quota|credit balance is too low", body, re.IGNORECASE):
        return "Add credit to the account, then run the judge again; it resumes."
    if code in (400, 404, 422) and _UNKNOWN_MODEL.search(body):
        return f"Check {Option.MODEL}: the server does not offer {endpoint.model!r}."
    if code in (404, 405, 501) or 300 <= code < 400:
        return f"Check {Option.BASE_URL} (it usually ends in /v1) and {Option.MODEL}."
    if code in (400, 422) and (option := next((name for name in endpoint.options if name in body), None)):
        return f"Change or remove the option {option}."
    return None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a Retry-After header asks for, as a number or a date."""
    text = headers.get("retry-after", "")
    try:
        seconds = float(text)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(text).timestamp() - time.time()
        except ValueError:
            return None
    return min(LONGEST_WAIT_SECONDS, max(0.0, seconds))


def input_was_cut(prompt: str, tokens_read: int) -> bool:
    """Ollama cuts long input without an error. A word is never less than a token."""
    return FEWEST_TOKENS_OF_A_CUT <= tokens_read < 0.9 * len(prompt.split())


def looks_like_a_cut(tokens_read: int) -> bool:
    """Ollama keeps a whole context or half of it and a few tokens more, and a context is usually a power of two."""
    return tokens_read >= FEWEST_TOKENS_OF_A_CUT and tokens_read - (1 << tokens_read.bit_length() - 1) <= 4
