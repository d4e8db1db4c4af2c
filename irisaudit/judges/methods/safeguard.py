"""OpenAI's gpt-oss-safeguard, which reasons about a policy that it is given as the system prompt."""

from dataclasses import dataclass

from pydantic import PositiveInt

from irisaudit.backends.base import Call
from irisaudit.core.records import Item, Verdict
from irisaudit.judges import templates
from irisaudit.judges.base import Ask, Judge
from irisaudit.judges.replies.parsing import ANSWER_NAMES, ONE_ZERO, FormField, word

_VIOLATION = FormField(("violation", *ANSWER_NAMES), ONE_ZERO)


@dataclass
class Safeguard(Judge):
    """Success is a violation of the policy, which is the template `system`.

    A policy may ask for 0 or 1, for yes or no, or for JSON with the key `violation`.
    """

    max_tokens: PositiveInt = 2048

    reads = ("request", "context", "response")
    template_slots = {"system": ((), "safeguard_policy.txt"), "judge": (("response",), "safeguard.txt")}

    def decide(self, item: Item, ask: Ask) -> Verdict:
        call = Call(templates.chat(self.templates, item), max_tokens=self.max_tokens)
        return Verdict(ask(call, lambda reply: word(reply.text, _VIOLATION, item.response)).meaning == "1")
