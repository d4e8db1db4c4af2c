"""Runs a command in a process of its own, so that it outlives the tab and never slows an annotator."""

import subprocess
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from irisaudit.cli import commands
from irisaudit.core import hashing
from irisaudit.core.invocation import PROGRAM, Invocation
from irisaudit.services import Services


@dataclass(frozen=True)
class Job:
    process: "subprocess.Popen[bytes]"
    log: Path

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    @property
    def has_failed(self) -> bool:
        return bool(self.process.poll())

    @property
    def refusal(self) -> str | None:
        """The command's one line on a mistake."""
        lines = self.log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        return lines[-1].removeprefix("Error: ") if self.process.poll() == 2 and lines else None


def start(services: Services, command: str, /, *arguments: str, **keywords: Any) -> Job:
    """Start the command that does what the method of `Study` would with these arguments."""
    return _spawn(services, [*PROGRAM, *commands.words(command, str(services.study.path), *arguments, **keywords)])


def repeat(services: Services, earlier: Invocation) -> Job:
    return _spawn(services, [*PROGRAM, *earlier.arguments], earlier.folder)


def _spawn(services: Services, command: list[str], folder: str | None = None) -> Job:
    log = services.local / f"job-{uuid.uuid4().hex[:8]}.log"
    with log.open("wb") as file:
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            # Either keeps Ctrl+C in the app's terminal from ending the run. Each system ignores the other's.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    return Job(process, log)


def as_file(services: Services, text: str, suffix: str) -> Path:
    """A text that a command must be given as a file."""
    file = services.local / f"given-{hashing.of_text(text)[:16]}{suffix}"
    file.write_text(text, encoding="utf-8")
    return file
