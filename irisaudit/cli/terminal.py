"""A Study that reports to the terminal."""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from irisaudit.cli import output
from irisaudit.core.selection import Selection
from irisaudit.report.render import rows, text
from irisaudit.report.section import Section
from irisaudit.study import Study


class TerminalStudy(Study):
    def __init__(self, path: Path, as_json: bool, asks: bool) -> None:
        super().__init__(path)
        self._as_json, self._asks = as_json, asks
        self.status = 0  # for the command's exit
        # Warnings go with the results, unless a program may parse those.
        self._warning_output = output.tell if as_json else output.say

    def progress(self) -> pd.DataFrame:
        self._warning_output = output.tell
        team = super().progress()
        output.say(*(["Nobody has labelled or been invited yet."] if team.empty else text.of_frame(team)))
        return team

    def invite(self, name: str, **options: Any) -> str:
        self._warning_output = output.tell  # a script takes the standard output for the link
        return super().invite(name, **options)

    def history(self) -> pd.DataFrame:
        changes = super().history()
        times = [f"{time.to_pydatetime().astimezone():%Y-%m-%d %H:%M}" for time in changes["time"]]
        shown = changes.assign(time=times).drop(columns="kind").rename(columns={"undone_by": "undone by"})
        output.say(*(["The study has no change yet."] if changes.empty else text.of_frame(shown)))
        return changes

    def _note_failed_run(self) -> None:
        self.status = 1

    def _agrees(self, question: str) -> bool:
        """A script is not asked. A no ends the command."""
        return not (self._asks and sys.stdin.isatty()) or typer.confirm(question, abort=True, err=True)

    def _frame(self, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """No command reads a method's result, which can hold a million replies."""
        return pd.DataFrame()

    def _show(self, selection: Selection, sections: Sequence[Section]) -> None:
        if self._as_json:
            output.say(rows.as_json(sections, selection))
            super()._show(selection, sections)
        else:
            output.say(*text.of_sections(sections))

    def _say(self, *lines: str) -> None:
        output.say(*lines)

    def _tell(self, *lines: str) -> None:
        output.tell(*lines)

    def _warn(self, *lines: str | None) -> None:
        self._warning_output(*(f"Warning: {line}" for line in lines if line))

    def _progress(self, title: str) -> AbstractContextManager[Callable[[float, str], None]]:
        return output.progress_bar(title)
