"""The listener that reports to a terminal."""

import sys
from contextlib import AbstractContextManager

import typer

from irisaudit.cli import output
from irisaudit.core.advice import Command
from irisaudit.core.reports import Report
from irisaudit.core.selection import Selection
from irisaudit.report.listener import Advance, Listener
from irisaudit.report.render import rows, text
from irisaudit.report.section import Section


class Terminal(Listener):
    takes_results = False

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self.is_parsed = as_json  # a program reads the standard output, so warnings must not go there
        self.asks = True
        self.status = 0  # for the command's exit

    def answered(self, section: Section, selection: Selection) -> None:
        self.status |= not all(section.met)
        if self._as_json:
            output.say(rows.as_json(section, selection))
            self.did(Report(warnings=section.warnings))
        else:
            output.say(*text.of_section(section))

    def did(self, report: Report) -> None:
        self.status |= report.has_failed
        output.say(*report.lines)
        if report.change is not None:
            output.say(f"This is change {report.change}. To take it back: {Command.UNDO(report.change)}")
        (output.tell if self.is_parsed else output.say)(*(f"Warning: {line}" for line in report.warnings))

    def doing(self, *lines: str) -> None:
        output.tell(*lines)

    def agrees(self, question: str) -> bool:
        """A script is not asked. A no ends the command."""
        return not (self.asks and sys.stdin.isatty()) or typer.confirm(question, abort=True, err=True)

    def progress(self, title: str) -> AbstractContextManager[Advance]:
        return output.progress_bar(title)
