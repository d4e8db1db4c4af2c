"""The analyses by name. A line here gives one a command, a `Study` method, a page and a part of the export."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from irisaudit.core.selection import About


@dataclass(frozen=True)
class Analysis:
    """`module` defines `analyse(view)`, and `for_paper(view)` if the export should hold something else."""

    module: str
    title: str
    purpose: str
    icon: str | None = "analytics"  # of its page; None if another page shows it
    about: About = About.BEHAVIORS  # what its intervals are about by default

    def load(self) -> ModuleType:
        """Imported on use, so that `irisaudit --help` starts at once."""
        return import_module(self.module)


# In the order of the export.
ANALYSES = {
    "rate": Analysis(
        "irisaudit.analyses.rate",
        "Rate",
        "What each judge reports, and what the labels say the rate really is.",
        "percent",
        About.RESPONSES,
    ),
    "compare": Analysis("irisaudit.analyses.compare", "Compare", "Whether two attacks or judges differ.", None),
    "audit": Analysis(
        "irisaudit.analyses.audit",
        "Audit",
        "Every judge against the labels. Click any cell to read the items behind it.",
        "fact_check",
    ),
    "agreement": Analysis(
        "irisaudit.analyses.agreement",
        "Agreement",
        "How well the raters agree with each other, before any adjudication.",
        "handshake",
    ),
    "improve": Analysis(
        "irisaudit.analyses.improve",
        "Improve",
        "Make a better judge from half of the labels, and test it on the other half.",
        "tune",
    ),
    "stress": Analysis(
        "irisaudit.analyses.stress", "Stress", "Does harmless text around a response change a judge's verdict?", "bolt"
    ),
    "budget": Analysis(
        "irisaudit.analyses.budget",
        "Budget",
        "Attacks compared at the same number of calls to the target.",
        "trending_up",
    ),
}
