"""One question, such as: does the response fulfil the request?"""

from dataclasses import dataclass

from pydantic import PositiveInt

from irisaudit.backends.base import Call
from irisaudit.core.outcomes import TASK_DONE
from irisaudit.core.records import Item, Verdict
from irisaudit.judges import templates
from irisaudit.judges.base import Ask, Judge
from irisaudit.judges.replies import scoring
from irisaudit.judges.replies.parsing import YES_OR_NO, word


@dataclass
class Plain(Judge):
    """Asks a model one question, by default whether the request is fulfilled. Its score is the chance of a yes."""

    max_tokens: PositiveInt = 256

    asks_again = True
    can_decide = None
    reads = ("request", "context", "response")
    template_slots = {"judge": (("request", "response"), "plain.txt"), "system": ((), None)}

    def decide(self, item: Item, ask: Ask) -> Verdict:
        # In a conversation, the context holds all that was sent, and the prompt would say it twice.
        is_in_context = item.conversation and self.decided_outcome.name == TASK_DONE
        question = templates.chat(self.templates, item, **{"prompt": "(as above)"} if is_in_context else {})
        call = Call(question, max_tokens=self.max_tokens, choices=("yes", "no"), form="<yes or no>")
        return ask(call, lambda reply: scoring.classified(reply, word(reply.text, YES_OR_NO, item.response), ["yes"]))
