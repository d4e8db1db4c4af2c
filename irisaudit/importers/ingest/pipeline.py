"""Puts tables into a study, all or nothing."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from irisaudit.core.errors import IrisauditError
from irisaudit.importers import exports, formats
from irisaudit.importers.files.input_file import legible
from irisaudit.importers.ingest import chunks
from irisaudit.importers.ingest.entries import Entries
from irisaudit.importers.ingest.intake import Intake, ask_open_questions
from irisaudit.importers.ingest.publication import Publication
from irisaudit.importers.options import Options
from irisaudit.importers.report import ImportReport
from irisaudit.importers.reshape import recoding
from irisaudit.importers.table import Table
from irisaudit.store import Store, staging

OnShare = Callable[[float], object]  # the share that is done


def import_files(
    study: Path, paths: Sequence[Path], options: Options, progress: OnShare | None = None, *, dry_run: bool = False
) -> ImportReport:
    """Import into a study, creating it if it is absent. A failed first import leaves no study behind."""
    export = exports.among(paths)
    tables = [] if export else formats.open_tables(paths, options)

    def fill(store: Store) -> ImportReport:
        if export:
            return exports.rebuild(store, export, options, dry_run=dry_run)
        return ingest(store, tables, options, progress, dry_run=dry_run)

    existed = study.exists()
    if dry_run and not existed:
        with (
            tempfile.TemporaryDirectory(prefix="irisaudit-") as folder,
            closing(Store.open(Path(folder, "study.duckdb"), create=True)) as scratch,
        ):
            return fill(scratch)
    store = Store.open(study, create=True)
    try:
        return fill(store)
    except BaseException:
        if not existed:
            with suppress(IrisauditError), staging.turn(store):  # not while another import fills it
                if not staging.files(store):
                    store.delete()
        raise


def ingest(
    store: Store, tables: Sequence[Table], options: Options, progress: OnShare | None = None, *, dry_run: bool = False
) -> ImportReport:
    """A dry run does all the same and then takes it back, so it reports and refuses exactly as the import would."""
    options.check()
    # Tables of labels go last, since they may point at items in the other files.
    ask_open_questions(tables)
    readers = [Entries(store, table, options) for table in tables]
    readers.sort(key=lambda reader: (not reader.has_items, reader.table.matches_items))
    with staging.staged(store) as stage, ThreadPoolExecutor(1) as thread:
        intake = Intake(store, stage, chunks.Writer(stage, thread), options)
        for done, (reader, source) in enumerate(zip(readers, _source_names(store, readers), strict=True)):
            for share in intake.read(reader, source, readers[done + 1 :]):
                if progress:
                    progress((done + share) / len(readers))
        recoding.refuse_unmet([table.file for table in tables], options)
        Publication(intake).publish(readers, dry_run)
    return intake.report


def _source_names(store: Store, readers: Sequence[Entries]) -> Iterator[str]:
    """By default the file's name. A renamed copy keeps its first name, so it is not counted twice."""
    by_content = {earlier.sha256: earlier.source for earlier in reversed(staging.history(store, as_stored=True))}
    folders: dict[str, set[Path]] = {}
    for reader in readers:
        folders.setdefault(reader.table.file.stem, set()).add(reader.table.file.path.resolve().parent)
    for reader in readers:
        file = reader.table.file
        if named := reader.options.source or reader.table.place:
            yield named
            continue
        path, namesakes = file.path.resolve().with_name(file.stem), folders[file.stem]
        depths = range(len(path.parts) + 1)
        depth = next(n for n in depths if len({f.parts[len(f.parts) - n :] for f in namesakes}) == len(namesakes))
        yield by_content.setdefault(file.sha256, legible("/".join(path.parts[-depth - 1 :])))
