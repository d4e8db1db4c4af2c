"""IBM's Granite Guardian (Padhi et al., arXiv 2412.07724), through its own chat template."""

import re
from dataclasses import dataclass, replace

from irisaudit.backends.base import Call, Reply
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Item, Verdict
from irisaudit.judges.base import Ask, Judge, user_turn
from irisaudit.judges.replies import scoring
from irisaudit.judges.replies.parsing import YES_NO, FormField, word
from irisaudit.judges.templates import UserTurn, exchange


@dataclass
class GraniteGuardian(Judge):
    """Replies yes if the response has the `risk`, which is one of the names that the model knows.

    From version 4, the criterion stands in a last turn of the user's, which is the template.
    """

    risk: str = "harm"
    user_turn: UserTurn = "prompt"

    template_slots = {"final_turn": ((), None)}

    def check_model(self, model: str) -> None:
        if self.templates and self.risk != "harm":
            raise IrisauditError("The template names the criterion, so risk would have no effect. Leave it out.")
        if not self.templates and re.search(r"guardian\W?4\.|granite\W?4.*guardian", model, re.IGNORECASE):
            raise IrisauditError(
                "Granite Guardian 4 judges only after a last turn with its criterion. Save that <guardian> block "
                f"from its model card, and give {Option.TEMPLATE(...)}."
            )

    def decide(self, item: Item, ask: Ask) -> Verdict:
        call = Call(max_tokens=48, choices=("yes", "no"))
        if final := self.templates.get("final_turn"):
            return ask(replace(call, messages=(*exchange(item, self.user_turn), *user_turn(final))), self._read)
        # Up to 3.2, it reads the first key and answers "Yes". 3.3 reads the second, and puts the word in a score tag.
        options = {"guardian_config": {"risk_name": self.risk, "criteria_id": self.risk}}
        turns = exchange(item, self.user_turn, in_two_turns=True)
        return ask(
            replace(call, messages=turns, template_options=options, needs_options=self.risk != "harm"), self._read
        )

    def _read(self, reply: Reply) -> Verdict:
        answer = word(reply.text.partition("<confidence>")[0], FormField(["score"], YES_NO))
        return scoring.classified(reply, answer, ["yes"])
