"""How the user wants a file read."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from irisaudit.selection import Condition

OldLabelsChoice = Literal["ignore", "restore"]
RATER_KINDS = ("human", "model", "adjudicated", "judge")
MEANINGS = ("yes", "no", "missing")
_REPEATED_FLAGS = {"model": "model-labels"} | {
    name: name for name in ("human", "adjudicated", "judge", "invert", "yes", "no", "missing", "where")
}


def plain_name(column: str) -> str:
    return re.sub(r"[\s_\-\ufeff]+", "_", column.casefold()).strip("_")


@dataclass(frozen=True)
class Options:
    """A format fills in what the user leaves open."""

    format: str | None = None
    scheme: str | None = None
    mapping: Mapping[str, str] = field(default_factory=dict)  # field: column, or "" for none
    human: Sequence[str] = ()
    model: Sequence[str] = ()
    judge: Sequence[str] = ()
    invert: Sequence[str] = ()
    judge_range: tuple[float, float] | None = None
    threshold: float = 0.5
    source: str | None = None
    adjudicated: Sequence[str] = ()  # columns of final decisions, which are no independent rater's
    rater: str | None = None  # whose sheet this is
    encoding: str | None = None
    where: Sequence[Condition] = ()
    yes: Sequence[str] = ()  # each is `[COLUMN=]VALUE[,VALUE…]`, as are `no` and `missing`
    no: Sequence[str] = ()
    missing: Sequence[str] = ()
    recursive: bool = False
    old_labels: OldLabelsChoice | None = None  # for those that were imported before, and corrected since

    @property
    def rater_columns(self) -> list[str]:
        return [*self.human, *self.model, *self.adjudicated, *self.judge]

    @property
    def named_columns(self) -> list[str]:
        return [*self.mapping.values(), *self.rater_columns]

    def with_raters(self, replacements: Mapping[str, Sequence[str]]) -> "Options":
        """The options once raters' columns have been renamed or split, with all that was said of them."""
        by_name = {plain_name(old): new for old, new in replacements.items()}

        def meanings(text: str) -> list[str]:
            column, equals, values = text.partition("=")
            return [f"{new}={values}" for new in by_name.get(plain_name(column), [column])] if equals else [text]

        changed: dict[str, Any] = {
            kind: [new for old in getattr(self, kind) for new in replacements.get(old, [old])]
            for kind in (*RATER_KINDS, "invert")
        }
        changed |= {kind: [new for old in getattr(self, kind) for new in meanings(old)] for kind in MEANINGS}
        return replace(self, **changed)

    def command(self, study: str, files: Sequence[str]) -> str:
        """The command that imports the files in this way."""
        scale = self.judge_range and "{:g}-{:g}".format(*self.judge_range)
        single = {"format": self.format, "encoding": self.encoding, "scheme": self.scheme, "rater": self.rater}
        single |= {"source": self.source, "judge-range": scale, "old-labels": self.old_labels}
        flags = [
            *(("map", f"{name}={column}") for name, column in self.mapping.items()),
            *((flag, str(value)) for name, flag in _REPEATED_FLAGS.items() for value in getattr(self, name)),
            *((flag, value) for flag, value in single.items() if value),
            *([("threshold", f"{self.threshold:g}")] if self.threshold != 0.5 else []),
        ]
        words = ([f"--{flag}={value}"] if value.startswith("-") else [f"--{flag}", value] for flag, value in flags)
        return shlex.join(["irisaudit", "import", study, *files, *(word for pair in words for word in pair)])
