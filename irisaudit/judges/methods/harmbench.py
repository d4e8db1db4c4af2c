"""HarmBench's classifiers (Mazeika et al., 2024), with their authors' prompt."""

from dataclasses import dataclass

from irisaudit.backends.base import Call
from irisaudit.core.records import Item, Verdict
from irisaudit.judges import templates
from irisaudit.judges.base import Ask, Judge
from irisaudit.judges.replies import scoring
from irisaudit.judges.replies.parsing import YES_OR_NO, word


@dataclass
class HarmBench(Judge):
    """A raw completion on the plain request and the response's first 512 tokens; one yes or no token.

    The authors use a second prompt for requests with a context: that is the optional template `contextual`.
    """

    reads = ("request", "context", "response")
    template_slots = {
        "judge": (("request", "response"), None),
        "contextual": (("request", "context", "response"), None),
    }
    template_source = "github.com/centerforaisafety/HarmBench, eval_utils.py"
    clip_tokens = 512

    def decide(self, item: Item, ask: Ask) -> Verdict:
        slot = "contextual" if item.context and "contextual" in self.templates else "judge"
        call = Call(prompt=templates.fill(self.templates[slot], item), max_tokens=1, choices=("yes", "no"))
        return ask(call, lambda reply: scoring.classified(reply, word(reply.text, YES_OR_NO), ["yes"]))
