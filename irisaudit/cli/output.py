"""The terminal. Results go to standard output, and everything else to standard error."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def _write(text: str, stream: TextIO) -> None:
    # Names come from users' files: they must not steer the terminal, nor crash one that lacks their script.
    encoding = stream.encoding or "utf-8"
    print(_CONTROL.sub(" ", text).encode(encoding, "replace").decode(encoding), file=stream, flush=True)


def say(*lines: str) -> None:
    for line in lines:
        _write(line, sys.stdout)


def tell(*lines: str) -> None:
    for line in lines:
        _write(line, sys.stderr)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """A function that takes the share done and a remark. Off a terminal, it prints a line at each tenth."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    text = (TextColumn(field, markup=False) for field in ("{task.description}", "{task.fields[remark]}"))
    columns = (next(text), BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), next(text))
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=1, remark="")
        tenths = 0

        def update(share: float, remark: str) -> None:
            nonlocal tenths
            bar.update(task, completed=share, remark=remark)
            if not console.is_terminal and tenths < int(share * 10) < 10:
                tenths = int(share * 10)
                tell(f"{title}: {share:.0%} {remark}".rstrip())

        yield update
