"""Which files a name stands for, and the columns that a file's path gives its rows."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.wording import counted
from irisaudit.importers import catalogue
from irisaudit.importers.files.input_file import SUFFIXES, InputFile, legible
from irisaudit.importers.options import Options
from irisaudit.importers.table import Table
from irisaudit.importers.tools import garak

FOLDER, PARENT, NAME = ("path.folder", "path.parent", "path.name")
_BY_PRODUCTS = {
    garak.HIT_LOG: "garak hit logs repeat rows of its reports",
    ".summary.json": "summaries hold no responses",
}
_UNSEEN = (".", "~$", "__MACOSX")  # hidden files, Excel's locks, and what macOS adds to a zip file


def files_at(path: Path, options: Options) -> list[InputFile]:
    if path.is_dir():
        return _files_in(path, options)
    # Only a bare name is looked up, so the path of an upload can never start a download.
    if len(path.parts) == 1 and not path.exists() and (public := catalogue.sets().get(path.name.casefold())):
        return catalogue.fetch(public)
    return [InputFile(path, options.encoding)]


def _files_in(folder: Path, options: Options) -> list[InputFile]:
    """A folder with files of its own often keeps old runs in its subfolders, so those are read only on request."""
    every = sorted(_data_files(folder))
    found = [file for file in every if not file.name.endswith(tuple(_BY_PRODUCTS))]
    own = [file for file in found if file.parent == folder]
    wanted = own if own and not options.recursive else found
    if not wanted:
        raise IrisauditError(f"The folder {folder} holds no {', '.join(SUFFIXES)} file. Name the file itself.")
    files = [InputFile(file, options.encoding, file.relative_to(folder).parts[:-1]) for file in wanted]
    for ending, reason in _BY_PRODUCTS.items():
        if count := sum(file.name.endswith(ending) for file in every):
            files[0].note(f"The folder's {count} {reason}, and were left out.")
    if left_out := len(found) - len(wanted):
        fact = f"{counted(left_out, 'files')} in subfolders of {legible(str(folder))} went unread."
        if options.partial:
            files[0].note(fact)
        else:
            files[0].ask(f"{fact} To read them, add {Option.RECURSIVE}. To leave them out, add {Option.PARTIAL}.")
    return files


def _data_files(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith(_UNSEEN):
            continue
        if path.is_dir():
            yield from () if path.is_symlink() else _data_files(path)
        elif path.name.lower().removesuffix(".gz").endswith(SUFFIXES):
            yield path


def with_path(table: Table, options: Options) -> Table:
    """Adds the path's columns that are asked for, and one for each subfolder that is named like `target=small`."""
    file, named = table.file, [*options.named_columns, *(condition.field for condition in options.where)]
    folder = file.path.resolve().parent
    parts = {FOLDER: folder.name, PARENT: folder.parent.name, NAME: file.stem}
    values = {name: value for name, value in parts.items() if any(name in text.split("+") for text in named)}
    asked_for = set(values)
    values |= dict(part.split("=", 1) for part in file.subfolders if "=" in part.strip("="))
    if file.subfolders and not values and not table.defaults.source:
        values[FOLDER] = folder.name
        file.note(f"Its folder is kept as {FOLDER}. If that names the target, add {Option.MAP('target', FOLDER)}.")
    fresh = {legible(name): legible(value) for name, value in values.items() if table.find(name) is None}
    wider = table.with_columns({name: lambda _, value=value: value for name, value in fresh.items()})
    place = legible("/".join([*(file.subfolders or [folder.name]), file.stem])) if values else None
    return replace(wider, spare={*table.spare, *asked_for}, place=place)
