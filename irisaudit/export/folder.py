"""Puts an export on disk, all or nothing, and never over a file that is not an earlier export's."""

import hashlib
import io
import json
import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from irisaudit.errors import IrisauditError

MANIFEST = "manifest.json"


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def as_zip(files: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)  # dated 1980, so that the same files give the same bytes
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace an earlier export's files, unless they were edited, and leave every other file alone."""
    try:
        if folder.exists() and not folder.is_dir():
            raise IrisauditError(f"{folder} is a file. Name a folder for the export.")
        earlier = _earlier_files(folder)
        for name in files:
            if name not in earlier and ((folder / name).exists() or (folder / name).is_symlink()):
                raise IrisauditError(
                    f"{folder / name} is not from an export, or was edited since, so nothing was written. "
                    "Move it, or choose another folder."
                )
        _swap(folder, earlier, files)
    except OSError as error:
        raise IrisauditError(f"Nothing was written to {folder}: {error}. Check the path and the disk.") from None


def _earlier_files(folder: Path) -> list[str]:
    """The files that the folder's manifest lists, and that are still as it describes them."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        listed = dict(manifest["files"]) if manifest["made_by"] == "irisaudit" else None
    except (FileNotFoundError, IsADirectoryError, ValueError, KeyError, TypeError):
        listed = None
    if listed is None:
        return []

    def is_unchanged(name: str) -> bool:
        path = folder / name
        inside = path.resolve().is_relative_to(folder.resolve())
        return inside and path.is_file() and checksum(path.read_bytes()) == listed[name]

    return [*filter(is_unchanged, listed), MANIFEST]


def _swap(folder: Path, earlier: list[str], files: Mapping[str, bytes]) -> None:
    with ExitStack() as undo:
        _make(folder, undo)
        stage = Path(tempfile.mkdtemp(prefix=".irisaudit-", dir=folder))
        undo.callback(shutil.rmtree, stage, ignore_errors=True)
        for number, content in enumerate(files.values()):
            (stage / f"new-{number}").write_bytes(content)
        for number, name in enumerate(earlier):
            (folder / name).replace(stage / f"old-{number}")
            undo.callback((stage / f"old-{number}").replace, folder / name)
        for number, name in enumerate(files):
            _make((folder / name).parent, undo)
            (stage / f"new-{number}").replace(folder / name)
            undo.callback((folder / name).unlink)
        undo.pop_all()
    shutil.rmtree(stage, ignore_errors=True)


def _make(folder: Path, undo: ExitStack) -> None:
    if not folder.is_dir():
        _make(folder.parent, undo)
        folder.mkdir()
        undo.callback(folder.rmdir)


def check_new_sheet(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise IrisauditError(f"A sheet is a CSV file, and {path.name} is not named like one. End its name in .csv.")
    if path.exists():
        raise IrisauditError(f"{path} exists, and may hold labels. Name a new file.")
    if not path.parent.is_dir():
        raise IrisauditError(f"There is no folder {path.parent}. Create it, or name another.")


def write_new(path: Path, content: bytes) -> None:
    try:
        with ExitStack() as undo:
            with path.open("xb") as file:
                undo.callback(path.unlink)
                file.write(content)
            undo.pop_all()
    except OSError as error:
        raise IrisauditError(f"{path} could not be written: {error.strerror}. Check the path and the disk.") from None
