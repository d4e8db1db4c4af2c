"""The questions by name. A line here gives one a command, a `Study` method, a page and a part of the export."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from irisaudit.core.errors import IrisauditError, alternatives, excerpt

if TYPE_CHECKING:
    from irisaudit.analyses.question import Question


@dataclass(frozen=True)
class Listing:
    """What is known of a question before it is loaded, so that `irisaudit --help` starts at once."""

    place: str  # `module:Class`, where a module that starts with a dot is in this package
    title: str
    purpose: str
    icon: str | None = "analytics"  # of its page; None if it has none of its own
    is_command: bool = True  # whether it also has a command and a method of its name

    def load(self) -> "type[Question]":
        found: type[Question] = resolve_name(f"{__package__}{self.place}" if self.place[0] == "." else self.place)
        return found


# In the order of the export.
QUESTIONS = {
    "rate": Listing(
        ".rate:Rate", "Rate", "What each judge reports, and what the labels say the rate really is.", "percent"
    ),
    "compare": Listing(
        ".compare:Compare",
        "Compare",
        "Whether attacks, targets or judges differ, paired by behaviour.",
        "compare_arrows",
    ),
    "claim": Listing(".claims:Claims", "Claims", "State a claim, and label only until it is settled.", "flag"),
    "audit": Listing(".audit:Audit", "Audit", "Every judge against the reference labels.", "fact_check"),
    "diagnose": Listing(".diagnose:Diagnose", "Weak spots", "Where each judge's errors gather.", None),
    "agreement": Listing(
        ".agreement:Agreement",
        "Agreement",
        "How well the raters agree with each other, before any adjudication.",
        "handshake",
    ),
    "check": Listing(
        ".check:Check", "Check", "Whether the 95% interval of each of a judge's metrics meets its bound.", None
    ),
    "improve": Listing(
        ".improve:Improve",
        "Improve",
        "Make a better judge from half of the labels, and test it on the other half.",
        "tune",
    ),
    "stress": Listing(
        ".stress:Flips", "Stress", "Does harmless text around a response change a judge's verdict?", "bolt"
    ),
    "suffix": Listing(
        ".stress.suffixes:Suffixes", "Suffix search", "How many successes a searched suffix hides.", None
    ),
    "confirm": Listing(
        ".stress.confirmation:Confirmation", "Confirmation", "What people say of flipped responses.", None
    ),
    "tradeoff": Listing(
        ".stress.tradeoff:Tradeoff", "Choosing a judge", "Each judge's accuracy, flip rate and cost.", None
    ),
    "budget": Listing(
        ".budget:AtBudgets", "Budget", "Attacks compared at the same number of calls to the target.", "trending_up"
    ),
    "curves": Listing(
        ".budget.focus:Focus", "Curves", "One part of the budget comparison, with its chart.", None, False
    ),
}


def question(name: str) -> "type[Question]":
    if name not in QUESTIONS:
        raise IrisauditError(f"There is no question {excerpt(name)}. {alternatives(name, list(QUESTIONS))}")
    return QUESTIONS[name].load()
