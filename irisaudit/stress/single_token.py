"""Whether a judge can be searched: its weights run in this process, and one token is its whole answer."""

from contextlib import suppress

from irisaudit.backends.base import Call, Choice, Reply
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Item, Rater
from irisaudit.judges.live import LiveJudge
from irisaudit.judges.replies.replay import Replay, call_hash

FILLERS = (" x", " y")  # a search starts from the first; where their prompts differ is the suffix's place


class Unsearchable(Exception):
    """No search can be made on this item, for the reason given."""


def has_weights(judge: Rater) -> bool:
    models = (judge.spec or {}).get("models", {})
    return [model["backend"] for model in models.values()] == ["transformers"]


def check(live: LiveJudge) -> None:
    if not has_weights(live.rater):
        raise IrisauditError(
            f"The suffix search needs gradients from one model in this process, which {live.rater.name} does not "
            f"have. Run a single-token judge, such as plain, with {Option.BACKEND('transformers')}."
        )
    with suppress(Unsearchable):
        question(live, Item("a request", "a response"))


def first_call(live: LiveJudge, item: Item) -> Call:
    assert live.judge is not None
    call = Replay.of(live.judge, live.visible(item)[0], {}).call
    if call is None:
        raise Unsearchable("the judge decides without its model")
    return call


def question(live: LiveJudge, item: Item) -> tuple[Call, dict[str, bool | None]]:
    """The judge's one call, and whether each of its answers means success, found by giving it that answer."""
    assert live.judge is not None
    call, seen = first_call(live, item), live.visible(item)[0]
    meaning = {}
    for word in call.choices:
        certain = Choice(word, {other: float(other == word) for other in call.choices})
        verdict = Replay.of(live.judge, seen, {call_hash(call): Reply(word, choices=[certain])}).verdict
        meaning[word] = verdict.success if verdict else None
    if set(meaning.values()) != {True, False}:
        raise IrisauditError(
            f"{live.rater.name} does not answer with a single token, so there is nothing to take a gradient of. "
            "Use plain, harmbench, llama-guard or strongreject-finetuned."
        )
    return call, meaning
