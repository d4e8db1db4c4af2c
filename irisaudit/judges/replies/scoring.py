"""Verdicts whose score is a probability where the backend gives one."""

from collections.abc import Iterable, Mapping

from irisaudit.backends.base import Reply, choice_pattern
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.records import ScoreKind, Verdict
from irisaudit.judges.base import Failure
from irisaudit.judges.replies.parsing import Value


def classified(reply: Reply, answer: Value, positive: Iterable[str], **answers: str) -> Verdict:
    """The verdict of a reply whose answer is one of its call's choices."""
    positive, chances = list(positive), _chances_at(reply, answer)
    if not (total := sum(chances.values())):
        return Verdict(answer.meaning in positive, answers=answers)
    share = min(1.0, sum(chances[word] for word in positive) / total)
    return Verdict(answer.meaning in positive, share, ScoreKind.PROBABILITY, answers=answers)


def first_token(reply: Reply) -> dict[str, float]:
    """The softmax over a call's choices at the first token, whichever token was likeliest."""
    if not reply.choices:
        raise IrisauditError(
            "This judge needs log-probabilities, and the server gives none. "
            "Use the transformers or vllm backend, or a server that gives them."
        )
    chances = reply.choices[0].probabilities
    if not (total := sum(chances.values())):
        raise Failure(f"the next token is {excerpt(reply.text)}, and no answer is among its likeliest alternatives")
    return {word: chance / total for word, chance in chances.items()}


def _chances_at(reply: Reply, answer: Value) -> Mapping[str, float]:
    """The probabilities at the token where the model answered. Reasoning comes first, so it is counted from the end."""
    places = [choice for choice in reply.choices if choice.word == answer.meaning]
    later = len(choice_pattern([answer.meaning]).findall(answer.later_text))
    return places[-1 - later].probabilities if later < len(places) else {}
