"""Runs a command in a process of its own, so that it outlives the tab and never slows an annotator."""

import subprocess
import uuid
from dataclasses import dataclass
from pathlib import Path

from irisaudit.core import hashing
from irisaudit.core.invocation import PROGRAM, Invocation
from irisaudit.served import ServedStudy


@dataclass(frozen=True)
class Job:
    process: "subprocess.Popen[bytes]"
    log: Path

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    @property
    def failure(self) -> str | None:
        """The command's last words, if it ended badly."""
        if not self.process.poll():
            return None
        lines = self.log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        said = lines[-1] if lines else ""
        if self.process.returncode == 1 and not any(line.startswith("Traceback") for line in lines):
            reasons = [line.removeprefix("Warning: ") for line in lines if line.startswith("Warning: ")]
            return " ".join(["The run gave no verdict.", *reasons[-1:]])
        return said.removeprefix("Error: ") if said.startswith("Error: ") else f"The run ended early. See {self.log}."


def start(study: ServedStudy, command: str, *arguments: str) -> Job:
    """Start `irisaudit COMMAND STUDY ARGUMENTS...`. Put `--` before arguments that a user named."""
    return _spawn(study, study.command(command, *arguments))


def repeat(study: ServedStudy, earlier: Invocation) -> Job:
    return _spawn(study, [*PROGRAM, *earlier.arguments], earlier.folder)


def _spawn(study: ServedStudy, command: list[str], folder: str | None = None) -> Job:
    log = study.local / f"job-{uuid.uuid4().hex[:8]}.log"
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


def start_judge(study: ServedStudy, presets: str, *arguments: str) -> Job:
    """Start the judge that the JSON `presets` holds under the name `run`."""
    file = study.local / f"preset-{hashing.of_text(presets)[:16]}.json"
    file.write_text(presets, encoding="utf-8")
    return start(study, "judge", "run", "--config", str(file), *arguments)


def flags(**values: object) -> list[str]:
    """Keywords as flags. True is a flag without a value, and None and False are left out."""
    given = {
        name.replace("_", "-"): value for name, value in values.items() if value is not None and value is not False
    }
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]
