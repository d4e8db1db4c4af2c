"""Puts tables into a study, all or nothing."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from irisaudit.core import hashing
from irisaudit.core.advice import Command, Option, Setting, Surface
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.records import Rater
from irisaudit.core.wording import counted
from irisaudit.importers import exports, formats
from irisaudit.importers.files.input_file import legible
from irisaudit.importers.ingest import chunks, duplicates, identity, pairing
from irisaudit.importers.ingest.entries import Batch, Entries
from irisaudit.importers.ingest.labelled_twice import LabelledTwice
from irisaudit.importers.ingest.raters import Rating
from irisaudit.importers.options import Options, plain_name
from irisaudit.importers.report import FileReport, ImportReport
from irisaudit.importers.reshape import recoding, shaping
from irisaudit.importers.table import Table
from irisaudit.labeling import schemes
from irisaudit.store import Store, amendments, history, raters, repeats, staging
from irisaudit.store.history import ChangeKind

OnShare = Callable[[float], object]  # the share that is done
MANY_REVISIONS, MANY_REVISIONS_SHARE = 10, 0.05  # of one rater's labels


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
    _ask(tables)
    readers = [Entries(store, table, options) for table in tables]
    readers.sort(key=lambda reader: (not reader.has_items, reader.table.matches_items))
    with staging.staged(store) as stage, ThreadPoolExecutor(1) as thread:
        job = _Import(store, stage, chunks.Writer(stage, thread), options)
        for done, (reader, source) in enumerate(zip(readers, _source_names(store, readers), strict=True)):
            for share in job.read(reader, source, readers[done + 1 :]):
                if progress:
                    progress((done + share) / len(readers))
        recoding.refuse_unmet([table.file for table in tables], options)
        job.publish(readers, dry_run)
    return job.report


def _ask(tables: Sequence[Table]) -> None:
    for table in tables:
        if table.file.question:
            raise table.file.error(table.file.question)


def _subjects() -> list[str]:
    """The app asks this with a control of its own."""
    example = "scheme='harm'" if Surface.current() is Surface.PYTHON else "scheme=harm"
    return [
        f"What is the study about? Say it before anyone labels, such as with: {Command.CONFIGURE(Setting(example))}",
        *(f"  {name:<8} {subject}" for name, subject in schemes.SUBJECTS.items()),
        f"Until then, annotators answer the questions of {schemes.DEFAULT}.",
    ]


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


class _Import:
    def __init__(self, store: Store, stage: staging.Stage, writer: chunks.Writer, options: Options) -> None:
        self._store, self._stage, self._writer, self._options = store, stage, writer, options
        self._history = staging.history(store)
        self._twice = LabelledTwice(options.labelled_twice)
        self._now = amendments.of(store)
        self._identities = identity.Identities(stage, self._now)
        self._raters: dict[str, Rater] = {}  # by the name in the file
        self._offered: set[int] = set()  # the known items for which values are staged
        # For each of a tool's runs, the source and name of its first log.
        self._runs = {file.run: (file.source, file.file_name) for file in self._history if file.run}
        self._last: tuple[object, int] = (None, 0)  # a record whose ratings take several rows, and its item
        self.report = ImportReport()

    def read(self, reader: Entries, source: str, later: Sequence[Entries]) -> Iterator[float]:
        """Stage one table. Yields the share of it that is read, after each batch."""
        table = reader.table
        self._refuse_second_log(table, source)
        columns = {name: table.columns[position] for name, position in reader.fields.items() if name != "conversation"}
        report = FileReport(table.file.name, table.format, source, columns)
        self.report.files.append(report)
        self._identities.start_file(source)
        pairs = pairing.Pairing(reader)
        for batch in reader.read(source):
            stored = staging.in_arrow(batch.fields)
            digests = identity.digests(stored) if stored else []
            pairs.add(batch, digests)
            numbers = self._add_items(reader, batch, stored, digests, report, later)
            if reader.raters.used_schemes:
                self._twice.note_places(table, batch, numbers)
            for ratings in batch.ratings:
                self._note_raters(reader, batch, ratings)
                if not self._twice.hold_back(numbers, ratings):
                    self._writer.add_ratings(numbers, ratings)
            yield table.file.share_read
        _ask([table])
        pairs.check()
        if not report.rows_read and not reader.options.where:
            raise table.file.error("it has no rows. It needs a header and a row per response.")
        if self._identities.is_loose and self._identities.matches_only_part():
            raise table.file.error(
                f"some of its rows equal items of {excerpt(source)} but for a column, and without ids it is unclear "
                f"whether they are the same responses. If they are, add {Option.EQUAL_ROWS('merge')} or, to add the "
                "column, import all the rows of that source. If this is another run, give another "
                f"{Option.SOURCE(...)}."
            )
        if report.items_added and not reader.options.source and not self._was_filtered(reader):
            self._refuse_doubtful_source(table, source)
        report.notes, report.warnings = [*table.file.notes, *reader.raters.notes], [*table.file.warnings]
        if twins := self._identities.twins:
            report.notes.append(
                f"{counted(twins, 'rows equal an earlier one and have')} no id; each counts as a response."
            )
        if reader.has_items and reader.other_columns and report.items_added:
            report.notes.append(f"Kept as metadata: {', '.join(list(reader.other_columns)[:20])}.")
        yield 1.0

    def _refuse_second_log(self, table: Table, source: str) -> None:
        if table.run:
            source = self._now.value_of("source", source)
            first_source, name = self._runs.setdefault(table.run, (source, table.file.name))
            if first_source != source:
                raise table.file.error(
                    f"it logs the same run as {name}, retried or scored again, so their responses would count twice. "
                    "Import only the newest. If the older is in the study, undo that import first."
                )

    def _was_filtered(self, reader: Entries) -> bool:
        """Whether a known file's new items may be rows that another filter left out."""
        file = reader.table.file
        earlier = [one for one in self._history if one.sha256 == file.sha256]
        return bool(earlier) and all(one.reading == self._columns_mark(reader) for one in earlier)

    @staticmethod
    def _columns_mark(reader: Entries) -> str:
        return hashing.digest({name: reader.table.columns[position] for name, position in reader.fields.items()})

    def _refuse_other_reading(self, table: Table, source: str) -> None:
        """For a file that gave other items than it does now."""
        same = [earlier for earlier in self._history if earlier.sha256 == table.file.sha256]
        if any(not table.place or earlier.source in (source, table.file.stem) for earlier in same):
            raise table.file.error(
                "it was imported before and read otherwise, by other flags or by an earlier release, so its "
                f"responses would now count twice. Use the same {Option.MAP} as then or, to have it read anew, undo "
                "that import first. Items whose text changes then need new labels."
            )

    def _refuse_doubtful_source(self, table: Table, source: str) -> None:
        self._refuse_other_reading(table, source)
        if self._identities.matches_only_part():
            raise table.file.error(
                f"the study has another file of this name, and some of their rows are equal. If this is another run, "
                f"give {Option.SOURCE(...)}; if those rows are the same responses, give {Option.SOURCE(source)}."
            )

    def _placed(
        self, reader: Entries, batch: Batch, digests: list[int], source: str
    ) -> tuple[list[int], list[str | None]]:
        """The number of each row's item, and its id if it is new."""
        fields, numbers, new_ids = batch.fields, [], []
        is_plain = fields and not (reader.table.repeats_items or any(batch.pointers))
        if is_plain and (new := self._identities.place_new(fields["id"], digests, batch.raters)):
            return list(new.values()), list(new)
        try:
            for row, pointer in enumerate(batch.pointers):
                if pointer:
                    number, new_id = self._identities.find(pointer), None
                elif not reader.table.repeats_items:
                    number, new_id = self._identities.place(fields, row, digests[row], batch.raters[row])
                elif self._last[0] == (reader, batch.numbers[row]):
                    number, new_id = self._last[1], None
                else:
                    number, new_id = self._identities.place(fields, row, digests[row], "")
                    self._last = (reader, batch.numbers[row]), number
                numbers.append(number)
                new_ids.append(new_id)
        except IrisauditError as error:
            if isinstance(error, identity.ClashError):
                self._refuse_other_reading(reader.table, source)
            problem = str(error)
            if isinstance(error, identity.UnknownIdError):
                own = shaping.advice(reader.table, "response")
                problem += f" Import the responses first. Is the response in this file? {own}"
            raise reader.table.error(batch.numbers[len(numbers)], problem) from None
        return numbers, new_ids

    def _add_items(
        self,
        reader: Entries,
        batch: Batch,
        fields: identity.Fields,
        digests: list[int],
        report: FileReport,
        later: Sequence[Entries],
    ) -> list[int]:
        """Stage the new items. Returns the number of each row's item."""
        numbers, new_ids = self._placed(reader, batch, digests, report.source)
        known = new_ids.count(None)
        report.rows_read += len(numbers)
        report.items_known += known
        if known and fields:
            self._hold_known(batch, numbers, digests)
        if known < len(numbers):
            table = staging.item_table(numbers, digests, {**fields, "id": new_ids})
            table = table.filter(table["id"].is_valid()) if known else table
            report.items_added += len(table)
            report.missing += table["chars"].null_count
            report.blocked += table["chars"].to_pylist().count(0)
            self._writer.add_items(table)
            for origins in filter(None, (other.origins for other in later)):
                origins.add(table)
        return numbers

    def _hold_known(self, batch: Batch, numbers: list[int], digests: list[int]) -> None:
        """Stage each known item's fields, from its first row. They fill what it lacks, and outlast an undo."""
        rows, held = [], self._identities.held
        for row, number in enumerate(numbers):
            if not batch.pointers[row] and self._identities.is_earlier(number) and number not in self._offered:
                self._offered.add(number)
                rows.append(row)
        if rows:
            fields = batch.fields | {"id": list(map(held.get, numbers))}
            self._writer.add_values(staging.addition_table(numbers, digests, fields).take(rows))

    def _note_raters(self, reader: Entries, batch: Batch, ratings: Sequence[Rating | None]) -> None:
        for rating in filter(None, {id(one): one for one in ratings}.values()):
            rater = rating[0]
            try:
                if rater.name not in self._raters:
                    raters.check(self._now, rater)
                    self._raters[rater.name] = rater
                elif self._raters[rater.name].kind is not rater.kind:
                    raise IrisauditError(f"{excerpt(rater.name)} is given as two kinds of rater. Choose one.")
            except IrisauditError as error:
                rename = "" if reader.is_long else f" {Option.RATER(...)} gives the file's one rater another."
                raise reader.table.error(batch.numbers[ratings.index(rating)], f"{error}{rename}") from None

    def publish(self, readers: Sequence[Entries], dry_run: bool) -> None:
        options = self._options
        self._writer.add_ratings(*self._twice.chosen())
        self._writer.finish()
        if not any(file.rows_read for file in self.report.files):
            notes = (warning for warning in self.report.files[0].warnings if "no row has" in warning)
            raise IrisauditError(f"The filter leaves no row: {next(notes, 'widen it.')}")
        self._refuse_label_clash()
        # Unless a row met a known item or a judge has two names, every verdict is the first on its item.
        if any(file.items_known for file in self.report.files) or self._identities.returned or self._now.names:
            self._refuse_verdict_clash()
            repeats.mark_verdicts(self._store, self._stage.batch)
        report, store = self.report, self._store
        self._refuse_overlap(readers)
        if left_out := self._twice.left_out:
            report.notes.append(f"{counted(left_out, 'labels were')} left out for another of the same person and item.")
        self._mark_repeated_labels(options)
        self._refuse_dropped_answers(readers)
        report.labels_added, report.labels_revised = self._stage.count_labels()
        if report.labels_revised and not (options.revise or options.old_labels == "restore"):
            self._refuse_many_revisions()
        if report.labels_revised and not (options.rater or any(reader.is_long for reader in readers)):
            report.notes.append(
                f"If this is another person's copy, undo the import and name them with {Option.RATER(...)}."
            )
        report.verdicts_added, report.verdicts_unparsed = self._stage.count_verdicts()
        # The columns' order, since that of the first ratings depends on where batches end.
        named = [rater.name for reader in readers for rater in reader.raters.named]
        met = [self._raters[name] for name in dict.fromkeys([*named, *self._raters]) if name in self._raters]
        report.raters = list(dict.fromkeys(raters.check(self._now, rater).title for rater in met))
        report.items_returned, report.is_dry_run = len(self._identities.returned), dry_run
        self._settle_values(readers)
        used = {name: scheme for reader in readers for name, scheme in reader.raters.used_schemes.items()}
        if used and report.labels_added:
            report.notes.append(f"Labels were read in the scheme {' and '.join(used)}.")
        # A format that has several outcomes needs its scheme kept, also where it brings no label.
        for reader in reversed(readers):
            if (options.scheme and reader is readers[0]) or (reader.table.defaults.outcome and reader.options.outcome):
                used = {reader.raters.scheme.name: reader.raters.scheme} | used
        before = duplicates.names_in(store)
        with store.rehearsal() if dry_run else store.write():
            for scheme in used.values():
                schemes.keep(store, scheme)
            if not report.adds_nothing:
                self._record(readers, met)
                if not (self._history or schemes.is_chosen(store) or Surface.current() is Surface.PAGE):
                    report.notes += _subjects()
                report.notes += self._amendments_that_apply(met)
                report.warnings += duplicates.since(store, before)
                report.warnings += duplicates.pooled_experiments(store, [file.source for file in report.files])
            elif not self._stage.is_empty() and not self._were_imported(readers, met):
                self._record(readers, met)
                report.notes.append("It is a change all the same, so its rows stay if an earlier import is undone.")

    def _refuse_overlap(self, readers: Sequence[Entries]) -> None:
        """New items with the text of other items would count twice, and their ratings would never meet."""
        files = self.report.files
        if self._options.equal_rows or not self.report.items_added or (len(files) == 1 and not self._history):
            return
        tables = {self._now.value_of("source", f.source): r.table for f, r in zip(files, readers, strict=True)}
        for overlap in self._stage.overlaps():
            table = tables[overlap.source]
            if not table.run and (overlap.other == overlap.source or not self._options.source):
                raise table.file.error(
                    f"{overlap.size:,} of its responses equal those of other items, from {excerpt(overlap.other)}. "
                    f"If they are the same responses, add {Option.EQUAL_ROWS('merge')}. If they are further ones, add "
                    f"{Option.EQUAL_ROWS('keep')}."
                )

    def _were_imported(self, readers: Sequence[Entries], met: Sequence[Rater]) -> bool:
        """Whether imports in force had these very files, with these raters. Importing them again is then no change."""
        now, files = self._now, zip(self.report.files, readers, strict=True)
        own = {(now.value_of("source", file.source), reader.table.file.sha256) for file, reader in files}
        batches = {
            batch: held
            for batch, stored in staging.files(self._store).items()
            if batch not in now.undone_batches
            and (held := own & {(now.value_of("source", file.source), file.sha256) for file in stored})
        }
        brought = {row.key for row in now.rows if row.batch in batches}
        return own == set().union(*batches.values()) and all(rater.name in brought for rater in met)

    def _mark_repeated_labels(self, options: Options) -> None:
        """A file that repeats a whole earlier import is an old copy. Any other that goes back may be meant to."""
        for old in repeats.old_labels(self._store, self._stage.batch) if options.old_labels is None else ():
            fact = (
                f"{counted(old.size, 'labels')} of {excerpt(old.rater)}, such as that on {excerpt(old.id)}, would go "
                "back to what an earlier import said and a later one corrected."
            )
            if not old.is_old_copy:
                raise IrisauditError(
                    f"{fact} To keep the corrections, give {Option.OLD_LABELS('ignore')}. To go back, give "
                    f"{Option.OLD_LABELS('restore')}."
                )
            self.report.warnings.append(
                f"{fact} The file repeats all of that import, so the corrections stand. To go back, give "
                f"{Option.OLD_LABELS('restore')}."
            )
        repeats.mark_labels(self._store, self._stage.batch, restore=options.old_labels == "restore")

    def _settle_values(self, readers: Sequence[Entries]) -> None:
        # A rater's column is no field of the items, even where this import does not name it.
        parts = {"", *(f"_{one.name}" for scheme in schemes.available(self._store).values() for one in scheme.fields)}
        of_raters = {plain_name(row.key + part) for row in self._now.rows if not row.spec for part in parts}
        left_out = [name for reader in readers for name in reader.other_columns if plain_name(name) in of_raters]
        self.report.columns_added, differing = self._stage.settle_additions(left_out)
        self.report.warnings += [
            f"For {counted(count, 'known items')} the file has another {name} than the study, which keeps its own. "
            "To replace those values, undo the import that brought them."
            for name, count in differing.items()
        ]

    def _record(self, readers: Sequence[Entries], met: Sequence[Rater]) -> None:
        report, store, stage = self.report, self._store, self._stage
        readings = {name: reading for reader in readers for name, reading in reader.raters.readings.items()}
        raters.add_imported(store, met, stage.batch, readings)
        stage.publish(
            [
                staging.ImportedFile(
                    f.source,
                    f.name,
                    reader.table.file.sha256,
                    f.format,
                    f.rows_read,
                    f.items_added,
                    reader.table.run,
                    self._columns_mark(reader),
                )
                for f, reader in zip(report.files, readers, strict=True)
            ]
        )
        counts = {"labels": report.labels_added, "verdicts": report.verdicts_added, "columns": [*report.columns_added]}
        details = {"batch": stage.batch, "known": len(self._offered), **counts}
        if brought := self._new_outcomes(readers):
            details["outcomes"] = brought
        if report.labels_added and any(reader.table.find(exports.CHANCE) is not None for reader in readers):
            details["unequal_chances"] = True
            report.notes.append(
                "These labels were drawn with unequal chances, and came without their sample. If they are from an "
                "export, import its whole folder into a new study to get the paper's rates."
            )
        history.record(store, ChangeKind.IMPORT, details)
        if self._offered:
            amendments.install(store)

    def _new_outcomes(self, readers: Sequence[Entries]) -> dict[str, Any]:
        """What a public set knows of its outcomes, unless the study has its own word on them."""
        found = {}
        for reader in readers:
            for name, known in reader.options.outcomes.items():
                # The values are those of the set's own column, which the user may have mapped otherwise.
                is_as_published = all(
                    reader.options.mapping.get(f) == reader.table.defaults.mapping[f] for f in known["where"]
                )
                if name not in self._now.outcomes and is_as_published:
                    where = [[field, value, False] for field, values in known["where"].items() for value in values]
                    found[name] = {"title": known["title"], "where": where}
        self.report.notes += [
            f"The outcome {name} gives the {one['title']}, of the items that the set meant for it."
            for name, one in found.items()
        ]
        return found

    def _amendments_that_apply(self, met: Sequence[Rater]) -> Iterator[str]:
        """Earlier mends hold for this import too, which its user may not expect."""
        now = self._now
        for rater in met:
            if (name := now.name_of(rater.name)) != rater.name:
                yield f"The rater {excerpt(rater.name)} is read as {excerpt(name)}, to which it was renamed."
            if name in now.hidden:
                yield f"{name} is hidden, so these ratings are kept but do not count."
            if name in now.thresholds:
                yield f"{name} keeps the threshold {now.thresholds[name]:g} that was set for it."
        for field, renamed in now.values.items():
            for old in self._stage.values_among(field, [old for old, new in renamed.items() if old != new]):
                yield f"The {field} {excerpt(old)} is read as {excerpt(renamed[old])}, to which it was renamed."

    def _refuse_label_clash(self) -> None:
        if clash := self._stage.label_clash():
            raise self._twice.refusal(clash)
        if clash := self._stage.turn_beyond_end():
            raise IrisauditError(
                f"{excerpt(clash.rater)} marks a reply that the item {excerpt(clash.id)} does not have. "
                "Mend its successful_turn."
            )

    def _refuse_many_revisions(self) -> None:
        """One person's sheet under another's name would replace that one's labels."""
        for rater, changed, total in self._stage.changed_labels():
            if changed >= max(MANY_REVISIONS, MANY_REVISIONS_SHARE * total):
                raise IrisauditError(
                    f"This would change {changed:,} of the {total:,} labels of {excerpt(rater)}. If someone else gave "
                    f"the new ones, name them with {Option.RATER(...)} or in the column rater. If they are "
                    f"corrections by {excerpt(rater)}, add {Option.REVISE}."
                )

    def _refuse_dropped_answers(self, readers: Sequence[Entries]) -> None:
        """A newer label replaces the whole of an older one, so a file of one outcome would erase the other."""
        used = {name for one in readers for name, scheme in one.raters.used_schemes.items() if scheme.is_asked_in_parts}
        if used and (dropped := self._stage.label_that_drops_answers(sorted(used))):
            rater, item, field = dropped
            raise IrisauditError(
                f"{excerpt(rater)} has answered {field} for the item {excerpt(item)}, and the new label would replace "
                f"that without it. Put their earlier answers in the column {field}, and import both together."
            )

    def _refuse_verdict_clash(self) -> None:
        if clash := self._stage.verdict_clash():
            raise IrisauditError(
                f"The judge {excerpt(clash.rater)} would have two different verdicts on the item {excerpt(clash.id)}. "
                "If this is another run of it, rename its column. If the earlier import was wrong, undo it first. "
                f"To change only its threshold: {Command.THRESHOLD(clash.rater, 'VALUE')}"
            )
