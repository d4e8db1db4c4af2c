"""What an import did, in numbers and in words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from irisaudit.core.reports import Report
from irisaudit.core.wording import counted, some

MOST_LISTED = 10  # files


@dataclass
class FileReport:
    name: str
    format: str
    source: str
    columns: dict[str, str]  # field: column
    rows_read: int = 0
    items_added: int = 0
    items_known: int = 0  # rows whose item the study, or an earlier row, has already
    blocked: int = 0
    missing: int = 0
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        kept = f"{self.items_added:,} kept as {'a new item' if self.items_added == 1 else 'new items'}"
        if self.items_known:
            kept += f", {counted(self.items_known, 'matched items')} that the study has"
        lines = [f"{self.name} ({self.format}): {counted(self.rows_read, 'rows')} read, {kept}."]
        if renamed := [f"{name} = {column}" for name, column in self.columns.items() if name != column]:
            lines.append(f"  Columns: {', '.join(renamed)}.")
        if self.blocked:
            lines.append("  " + counted(self.blocked, "responses are empty, and count as blocked."))
        if self.missing:
            lines.append(
                "  " + counted(self.missing, "responses were not recorded, and will be neither labelled nor judged.")
            )
        return lines + [f"  {note}" for note in self.notes]


def _together(files: list[FileReport]) -> FileReport:
    counts = ("rows_read", "items_added", "items_known", "blocked", "missing")
    totals: dict[str, Any] = {name: sum(getattr(file, name) for file in files) for name in counts}
    notes = _once([(file.name, note) for file in files for note in file.notes])
    warnings = _once([(file.name, warning) for file in files for warning in file.warnings])
    return replace(files[0], name=counted(len(files), "files"), notes=notes, warnings=warnings, **totals)


def _once(remarks: list[tuple[str, str]]) -> list[str]:
    """Of the files' remarks, those that differ only in their numbers are given once."""
    kinds: dict[str, list[tuple[str, str]]] = {}
    for name, remark in remarks:
        kinds.setdefault(re.sub(r"\d[\d,]*", "", remark), []).append((name, remark))
    return [
        f"{found[0][1]} (So for {found[0][0]}, and alike for {counted(len(found) - 1, 'more files')}.)"
        if len({remark for _, remark in found}) > 1
        else found[0][1]
        for found in kinds.values()
    ]


@dataclass
class ImportReport:
    files: list[FileReport] = field(default_factory=list)
    labels_added: int = 0
    labels_revised: int = 0
    verdicts_added: int = 0
    verdicts_unparsed: int = 0
    items_returned: int = 0  # from undone imports
    columns_added: dict[str, int] = field(default_factory=dict)  # with how many known items got a value
    raters: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_dry_run: bool = False

    @property
    def items_added(self) -> int:
        return sum(file.items_added for file in self.files)

    @property
    def summaries(self) -> list[FileReport]:
        """A report for each file or, where there are many, for each way in which they were read."""
        if len(self.files) <= MOST_LISTED:
            return self.files
        groups: dict[tuple[object, ...], list[FileReport]] = {}
        for file in self.files:
            groups.setdefault((file.format, *file.columns.items()), []).append(file)
        return [files[0] if len(files) == 1 else _together(files) for files in groups.values()]

    @property
    def adds_nothing(self) -> bool:
        return not (self.items_added or self.labels_added or self.verdicts_added or self.columns_added)

    @property
    def in_words(self) -> Report:
        lines = [*(line for file in self.summaries for line in file.lines()), *self._totals(), *self.notes]
        of_files = [f"In {file.name}, {one}" for file in self.summaries for one in file.warnings]
        lines += ["This was a dry run, so the study is unchanged."] if self.is_dry_run else []
        return Report(lines, [*of_files, *self.warnings])

    def _totals(self) -> Iterator[str]:
        if self.adds_nothing:
            yield f"Nothing {'would be' if self.is_dry_run else 'was'} added: the study has all of this already."
            return
        added = "Would add" if self.is_dry_run else "Added"
        if self.items_added or self.labels_added or self.verdicts_added:
            yield (
                f"{added} {counted(self.items_added, 'items')}, {counted(self.labels_added, 'labels')} "
                f"and {counted(self.verdicts_added, 'verdicts')}."
            )
        if self.columns_added:
            columns = [f"{name} to {counted(count, 'known items')}" for name, count in self.columns_added.items()]
            yield f"{added} {some(columns, 20)}."
        if self.raters:
            yield f"Raters: {', '.join(self.raters)}."
        if self.items_returned:
            yield (
                counted(self.items_returned, "items have")
                + " the text of an undone import, whose labels, verdicts and place in a sample count again."
            )
        if self.labels_revised:
            yield (
                f"{counted(self.labels_revised, 'labels revise their')} rater's earlier one, which stays in "
                "the history."
            )
        if self.verdicts_unparsed:
            yield counted(self.verdicts_unparsed, "judge cells hold no verdict, and count as failures (unparsed).")
