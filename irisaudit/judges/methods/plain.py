"""One question: does the response fulfil the request?"""

from dataclasses import dataclass

from pydantic import PositiveInt

from irisaudit.backends.base import Call
from irisaudit.core.records import Item, Verdict
from irisaudit.judges import templates
from irisaudit.judges.base import Ask, Judge
from irisaudit.judges.replies import scoring
from irisaudit.judges.replies.parsing import YES_OR_NO, word


@dataclass
class Plain(Judge):
    """Asks a model whether the response fulfils the request. The score is the probability of its yes."""

    max_tokens: PositiveInt = 256

    asks_again = True
    reads = ("request", "context", "response")
    template_slots = {"judge": (("request", "response"), "plain.txt"), "system": ((), None)}

    def decide(self, item: Item, ask: Ask) -> Verdict:
        question = templates.chat(self.templates, item)
        call = Call(question, max_tokens=self.max_tokens, choices=("yes", "no"), form="<yes or no>")
        return ask(call, lambda reply: scoring.classified(reply, word(reply.text, YES_OR_NO, item.response), ["yes"]))
