"""Puts an export on disk. Only a file whose hash an export's manifest lists is ever replaced or deleted."""

import io
import os
import tempfile
import uuid
import zipfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock

from irisaudit.core.errors import IrisauditError
from irisaudit.importers.exports import MANIFEST, checksum, manifest_in
from irisaudit.store.engine.files import is_full

# The new files wait here, and the old ones until all the new are in place. Its manifests outlast a kill.
_STAGE = ".irisaudit-unfinished"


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
        with ExitStack() as undo:
            _make(folder, undo)
            with _alone(folder):
                earlier = _earlier_files(folder)
                for name in files:
                    if name not in earlier:
                        _require_free(folder / name)
                _replace(folder, earlier, files)
            undo.pop_all()
    except OSError as error:
        fix = "Its disk is full. Free some space." if is_full(error) else f"{error}. Check the path and the disk."
        raise IrisauditError(f"Nothing was written to {folder}. {fix}") from None


def _require_free(path: Path) -> None:
    if os.path.lexists(path):
        raise _not_ours(path)


def _not_ours(path: Path) -> IrisauditError:
    return IrisauditError(
        f"{path} is not from an export, or was edited since, so nothing was written. Move it, or choose another folder."
    )


def _alone(folder: Path) -> FileLock:
    """Two exports to one folder take turns, since each clears away what an interrupted one has left."""
    return FileLock(
        Path(tempfile.gettempdir(), f"irisaudit-export-{checksum(os.fsencode(folder.resolve()))[:16]}.lock")
    )


def _earlier_files(folder: Path) -> dict[str, str]:
    """The hash of each file that is still as a manifest describes it: the folder's, or one of an interrupted export."""
    found = {MANIFEST: checksum((folder / MANIFEST).read_bytes())} if manifest_in(folder / MANIFEST) else {}
    for path in (folder / MANIFEST, *(folder / _STAGE).glob(f"*{MANIFEST}")):
        listed = (manifest_in(path) or {}).get("files", {})
        found |= {name: digest for name, digest in listed.items() if _is_unchanged(folder, name, digest)}
    return found


def _is_unchanged(folder: Path, name: str, digest: str) -> bool:
    path = folder / name
    return path.resolve().is_relative_to(folder.resolve()) and path.is_file() and checksum(path.read_bytes()) == digest


def _replace(folder: Path, earlier: Mapping[str, str], files: Mapping[str, bytes]) -> None:
    """All old files leave before a new one comes, and only a complete folder has a manifest."""
    stage, turn = folder / _STAGE, uuid.uuid4().hex

    def staged(age: str, number: int, name: str) -> Path:
        return stage / f"{turn}-{age}-{MANIFEST if name == MANIFEST else number}"

    with ExitStack() as undo:
        _make(stage, undo)
        names = sorted(files, key=lambda name: name == MANIFEST)
        for number, name in enumerate(names):
            undo.callback(staged("new", number, name).unlink, missing_ok=True)
            staged("new", number, name).write_bytes(files[name])
        for number, (name, digest) in enumerate(earlier.items()):
            if not _is_unchanged(folder, name, digest):  # it was saved since the first look
                raise _not_ours(folder / name)
            (folder / name).replace(staged("old", number, name))
            undo.callback(_put_back, staged("old", number, name), folder / name)
        for number, name in enumerate(names):
            _make((folder / name).parent, undo)
            _require_free(folder / name)
            staged("new", number, name).replace(folder / name)
            undo.callback((folder / name).unlink)
        undo.pop_all()
    for path in stage.glob(f"{'[0-9a-f]' * len(turn)}-???-*"):
        path.unlink()
    with suppress(OSError):  # someone has put a file of their own there
        stage.rmdir()


def _put_back(old: Path, place: Path) -> None:
    """Unless someone has saved a file in its place meanwhile."""
    if os.path.lexists(place):
        old.unlink()
    else:
        old.replace(place)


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
