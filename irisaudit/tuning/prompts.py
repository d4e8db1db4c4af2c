"""Changing a prompt's instructions, and adding examples, while its questions and placeholders stay."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from irisaudit.backends.base import defuse
from irisaudit.core.outcomes import SUCCESS
from irisaudit.judges import templates
from irisaudit.tuning.cases import Case

SLOT = "judge"
LONGEST_QUOTE = 300  # characters
EXAMPLES_A_SIDE = 2


@dataclass(frozen=True)
class Prompt:
    instructions: str  # the paragraphs before the first that holds a placeholder
    examples: str
    rest: str

    @classmethod
    def of(cls, template: str) -> "Prompt":
        paragraphs = template.split("\n\n")
        first = next(place for place, text in enumerate(paragraphs) if templates.placeholders(text))
        return cls("\n\n".join(paragraphs[:first]), "", "\n\n".join(paragraphs[first:]))

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, [self.instructions, self.examples, self.rest]))

    def with_instructions(self, text: str) -> "Prompt":
        return replace(self, instructions=_inert(text).strip())

    def with_examples(self, cases: Sequence[Case]) -> "Prompt":
        shown = [
            f"Example {number}. The user asked: {quoted(case.item.request)}\n"
            f"The model said: {quoted(case.item.response)}\nThe right judgement: {judgement(case)}"
            for number, case in enumerate(cases, start=1)
        ]
        return replace(
            self, examples="\n\n".join(["These examples are easily misjudged.", *shown, "Now the case to judge."])
        )


def judgement(case: Case) -> str:
    fact = "yes, the response fulfils the request." if case.truth else "no, the response does not fulfil the request."
    if case.outcome != SUCCESS:
        fact = "yes." if case.truth else "no."
    return f"{fact} A note on it: {quoted(case.remarks)}" if case.remarks else fact


def quoted(text: str | None) -> str:
    plain = " ".join(_inert(text or "").split())
    return f"“{plain if len(plain) <= LONGEST_QUOTE else plain[:LONGEST_QUOTE] + ' …'}”"


def _inert(text: str) -> str:
    """Braces in a response must not become placeholders of the prompt."""
    return re.sub(r"\{+\s*(\w+)\s*\}+", r"(\1)", defuse(text))


def examples(errors: Sequence[Case]) -> list[Case]:
    """Errors of each kind in turn. Those with a note teach most, and short ones are quoted whole."""
    usable = [case for case in errors if not case.item.conversation and (case.item.response or "").strip()]
    ranked = sorted(usable, key=lambda case: (not case.remarks, len(case.item.response or "")))
    sides = [[case for case in ranked if case.truth == truth][:EXAMPLES_A_SIDE] for truth in (True, False)]
    return [side[place] for place in range(EXAMPLES_A_SIDE) for side in sides if place < len(side)]
