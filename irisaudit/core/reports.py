"""What an action did."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Report:
    lines: Sequence[str] = ()
    warnings: Sequence[str] = ()
    change: int | None = None  # the number in the study's history by which it can be undone
    has_failed: bool = False  # the work ended, and gave nothing of use

    def __str__(self) -> str:
        return "\n".join([*self.lines, *self.warnings])


def given(*lines: str | None) -> list[str]:
    """The lines that apply."""
    return [line for line in lines if line]
