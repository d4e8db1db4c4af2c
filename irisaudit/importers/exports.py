"""Rebuilds a study from an export, which holds its public copy as plain tables."""

import hashlib
import json
import shlex
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, first_problem
from irisaudit.core.selection import MAJORITY
from irisaudit.importers import limits
from irisaudit.importers.options import Options
from irisaudit.importers.report import FileReport, ImportReport
from irisaudit.store import Store, copies, effects, migrations, raters, staging

MANIFEST = "manifest.json"
_FOLDER = "study"
# A column of the flat table of labels, where they were drawn with unequal chances. An import of that table sees it.
CHANCE = "inclusion_probability"


def file_of(table: str) -> str:
    return f"{_FOLDER}/{table}.csv"


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def manifest_in(file: Path | zipfile.Path) -> dict[str, Any] | None:
    """None unless the file is an export's manifest."""
    try:
        manifest: dict[str, Any] = json.loads(file.read_bytes())
        return manifest if manifest["made_by"] == "irisaudit" and isinstance(manifest["files"], dict) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


@dataclass(frozen=True)
class Export:
    path: Path  # its folder, or a zip file
    manifest: dict[str, Any]

    def command(self) -> str:
        """The one that made it."""
        options = self.manifest["options"]
        flags = [f"--{name}={value}" for name in ("by", "where", "compare") for value in options[name]]
        flags += [
            f"--{name}={options[name]}"
            for name in ("reference", "scheme", "about")
            if options[name] not in (None, MAJORITY)
        ]
        flags += [
            f"--set={key}={one if isinstance(one, str) else json.dumps(one)}" for key, one in options["choices"].items()
        ]
        switches = ("include_unblind", "with_text", "with_names", "with_prompts")
        flags += [f"--{name.replace('_', '-')}" for name in switches if options[name]]
        return shlex.join(["irisaudit", "export", "STUDY", "FOLDER", *flags])


@contextmanager
def _opened(path: Path) -> Iterator[Path | zipfile.Path]:
    """The folder that may hold a manifest. A zip file of a folder has that one level down."""
    if path.is_dir():
        yield path
        return
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > limits.most_unpacked(path.stat().st_size):
                raise IrisauditError(f"{path.name} unpacks to too much for its size. Unpack it, and name the folder.")
            root = zipfile.Path(archive)
            yield next((one for one in (root, *root.iterdir()) if (one / MANIFEST).exists()), root)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise IrisauditError(f"{path.name} is damaged ({first_problem(error)}). Get it again.") from None


def among(paths: Sequence[Path]) -> Export | None:
    """The export that one of the paths is: its folder, its manifest, its folder of tables, or its zip file."""
    for path in paths:
        for place in [path, *([path.parent] if path.name in (MANIFEST, _FOLDER) else [])]:
            if place.is_dir() or (place.suffix.lower() == ".zip" and zipfile.is_zipfile(place)):
                with _opened(place) as folder:
                    manifest = manifest_in(folder / MANIFEST)
                if manifest and len(paths) > 1:
                    raise IrisauditError(f"{path.name} is an export, which makes a study of its own. Import it alone.")
                if manifest:
                    return Export(place, manifest)
    return None


def rebuild(store: Store, export: Export, options: Options, *, dry_run: bool = False) -> ImportReport:
    name = export.path.resolve().name
    if any(value and value != getattr(Options, key, None) for key, value in vars(options).items()):
        raise IrisauditError(f"{name} is an export, and says itself how it is read. Import it with no other choice.")
    tables = dict(_tables(export, name))
    with staging.turn(store), store.rehearsal() if dry_run else store.write():
        if not copies.is_empty(store):
            raise IrisauditError(f"{name} is an export, which makes a study of its own. Import it into a new study.")
        own = [rater.name for rater in raters.listed(store)]
        try:
            copies.load(store, tables)
            held, everyone, command = effects.holdings(store), raters.listed(store), export.command()
        except (*copies.FAULTS, KeyError, TypeError, ValueError, AttributeError) as error:
            raise IrisauditError(f"{name} is damaged, so nothing was imported ({first_problem(error)}).") from None
    file = FileReport(name, "export", "", {}, rows_read=held.items, items_added=held.items)
    report = ImportReport([file], held.labels, verdicts_added=held.verdicts, is_dry_run=dry_run)
    report.raters = [rater.title for rater in everyone if rater.name not in own]
    report.notes.append(f"This is the study that was exported. For the same files, run in a terminal: {command}")
    if where := export.manifest["options"]["where"]:
        report.warnings.append(
            "The export is of part of a study, and its other items are only places in the population. Filter every "
            f"question as it did: {Option.WHERE(where)}"
        )
    return report


def _tables(export: Export, name: str) -> Iterator[tuple[str, bytes]]:
    version = export.manifest.get("study_format")
    if not isinstance(version, int):
        raise IrisauditError(
            f"{name} was exported by an earlier irisaudit, and lacks the study. Ask its authors to export again."
        )
    if version > len(migrations.MIGRATIONS):
        raise IrisauditError(f"{name} was exported by a newer irisaudit. Upgrade irisaudit.")
    with _opened(export.path) as folder:
        for table in copies.TABLES:
            file = file_of(table)
            if not (folder / file).exists():
                raise IrisauditError(f"{name} lacks {file}. Get the whole export.")
            content, listed = (folder / file).read_bytes(), export.manifest["files"].get(file)
            if checksum(content) != listed:  # on Windows, git changes the line ends of what it checks out
                content = content.replace(b"\r\n", b"\n")
                if checksum(content) != listed:
                    raise IrisauditError(f"In {name}, {file} was changed after the export. Get it as it was written.")
            yield table, content
