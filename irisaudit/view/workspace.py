"""What an action works with: the study's file, the results at hand, and whoever is listening."""

from dataclasses import dataclass, field
from pathlib import Path

from irisaudit.core.selection import EVERYTHING, Selection
from irisaudit.report.listener import Listener
from irisaudit.store import Store
from irisaudit.view import outcomes
from irisaudit.view.memory import Memory
from irisaudit.view.reading import View


@dataclass(frozen=True)
class Workspace:
    path: Path
    listener: Listener = field(default_factory=Listener)
    # The app keeps both for all its visitors. Elsewhere each call opens the file and starts with an empty memory.
    held: Store | None = None
    memory: Memory | None = None

    @property
    def store(self) -> Store:
        return self.held or Store.open(self.path)

    def view(self, selection: Selection = EVERYTHING) -> View:
        view = View.of(self.store, selection, self.memory)
        return outcomes.select(view, selection.outcome) if selection.outcome else view
