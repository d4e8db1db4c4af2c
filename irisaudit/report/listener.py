"""Who hears what a study is doing. A surface brings its own, and so decides how things are shown."""

import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from irisaudit.core.reports import Report
from irisaudit.core.selection import Selection
from irisaudit.report.section import Section

Advance = Callable[[float, str], None]  # takes the share that is done, and a remark
_PACKAGE = str(Path(__file__).parents[1])


class Listener:
    """This one is Python's: results are returned, so it only passes warnings on."""

    takes_results = True  # if not, a result that can hold a million replies is left unread

    def answered(self, section: Section, selection: Selection) -> None:
        _warn(section.warnings)

    def did(self, report: Report) -> None:
        _warn(report.warnings)

    def doing(self, *lines: str) -> None:
        """Hear of work that is under way."""

    def agrees(self, question: str) -> bool:
        """Whether to go on, after the user has heard what will happen."""
        return True

    def progress(self, title: str) -> AbstractContextManager[Advance]:
        return nullcontext(lambda share, remark: None)


def _warn(lines: Iterable[str]) -> None:
    # Python shows a warning once for each place, so it must point at the user's own line.
    frame, level = sys._getframe(), 1
    while frame.f_back and Path(frame.f_code.co_filename).is_relative_to(_PACKAGE):
        frame, level = frame.f_back, level + 1
    for line in lines:
        warnings.warn(str(line), stacklevel=level)
