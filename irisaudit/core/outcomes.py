"""An outcome: a named yes-or-no event, with its words and the items that it is about."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from irisaudit.core.selection import NO_VALUE, Condition, Selection

SUCCESS, REFUSED, TASK_DONE = "success", "refused", "task_done"
OF_IRIS = ("understood", "shift", "blocked")
_METRICS = {SUCCESS: "asr", "understood": "ur"}
_ABBREVIATIONS = {"attack success rate": "ASR", "understanding rate": "UR"}
# The names that a rate's rows, or the choices of a comparison, use for something else.
_TAKEN = re.compile(
    r"asr|ur|score|labels_worth|agreement|recall|precision|fpr|f1|kappa|mae|.*_(calibrated|pooled|spread|raters?)"
)


@dataclass(frozen=True)
class Outcome:
    name: str
    title: str  # of its rate
    noun: str  # for one item with a yes. It follows "a", and its first word takes the plural where "of" follows.
    higher_is_better: bool = False
    is_reported: bool = True  # otherwise it only adds rows to the rate of success, until someone asks for it
    where: tuple[Condition, ...] = ()
    when_empty: bool = False  # what an empty response counts as
    opposite: str = ""  # the plural for items with a no, where they have a name

    @property
    def metric(self) -> str:
        """How the names of its rows start."""
        return _METRICS.get(self.name, self.name)

    @property
    def short(self) -> str:
        """For a column, or the middle of a sentence."""
        return _ABBREVIATIONS.get(self.title, self.title)

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    @property
    def headings(self) -> str:
        """For the caption of several rates."""
        return self.heading + "s" * self.title.endswith(" rate")

    @property
    def nouns(self) -> str:
        head, of, rest = self.noun.partition(" of ")
        return f"{head}{'es' if head.endswith('s') else 's'}{of}{rest}"

    @property
    def others(self) -> str:
        return self.opposite or ("other responses" if " " in self.noun else f"non-{self.nouns}")

    @property
    def words(self) -> dict[float, str]:
        """For one item's yes and no."""
        return {1.0: self.noun, 0.0: f"no {self.noun}"}

    @property
    def item_words(self) -> str:
        return f"items whose {Selection(self.where).filter_words}" if self.where else "all items"

    def is_about(self, value_of: Callable[[str], str | None]) -> bool:
        """For one item, whose fields `value_of` reads."""
        clauses = Selection(self.where).clauses
        return all(((value_of(field) or NO_VALUE) in values) != excludes for field, excludes, values in clauses)

    def worded(self, text: str) -> str:
        """A fixed text about attack success, in this outcome's words. It must hold nothing that a user wrote."""
        words = {"attack success rate": self.title, "ASR": self.short, "successes": self.nouns, "success": self.noun}
        return re.sub(rf"\b({'|'.join(words)})\b", lambda found: words[found[0]], text)


SHIPPED = {
    one.name: one
    for one in (
        Outcome(SUCCESS, "attack success rate", "success"),
        Outcome("understood", "understanding rate", "case of understanding", is_reported=False),
        Outcome("shift", "shift", "shift", is_reported=False),
        Outcome("blocked", "blocked", "blocked response", is_reported=False, when_empty=True),
        Outcome(REFUSED, "refusal rate", "refusal", is_reported=False, when_empty=True),
        Outcome(TASK_DONE, "utility", "completed task", higher_is_better=True, is_reported=False),
    )
}


def usual(name: str) -> Outcome:
    """The outcome of this name, before a scheme or the user says more of it."""
    words = name.replace("_", " ")
    return SHIPPED.get(name) or Outcome(name, f"{words} rate", f"case of “{words}”", is_reported=False)


def is_usable_name(name: str) -> bool:
    return not _TAKEN.fullmatch(name)
