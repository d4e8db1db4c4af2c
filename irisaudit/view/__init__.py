"""A study as a selection sees it. Analyses read items, labels and verdicts through this package alone."""

from irisaudit.view.memory import Memory, Until
from irisaudit.view.reading import View, kept
from irisaudit.view.workspace import Workspace

__all__ = ["Memory", "Until", "View", "Workspace", "kept"]
