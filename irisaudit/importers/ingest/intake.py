"""Stages the rows of an import's tables, and refuses a file that cannot join the study."""

from collections.abc import Iterator, Sequence

from irisaudit.core import hashing
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.records import Rater
from irisaudit.core.wording import counted
from irisaudit.importers.ingest import chunks, identity, pairing
from irisaudit.importers.ingest.entries import Batch, Entries
from irisaudit.importers.ingest.labelled_twice import LabelledTwice
from irisaudit.importers.ingest.raters import Rating
from irisaudit.importers.options import Options
from irisaudit.importers.report import FileReport, ImportReport
from irisaudit.importers.reshape import shaping
from irisaudit.importers.table import Table
from irisaudit.store import Store, amendments, raters, staging


def ask_open_questions(tables: Sequence[Table]) -> None:
    for table in tables:
        if table.file.question:
            raise table.file.error(table.file.question)


def columns_mark(reader: Entries) -> str:
    return hashing.digest({name: reader.table.columns[position] for name, position in reader.fields.items()})


class Intake:
    """What one import has staged so far, and what it met on the way."""

    def __init__(self, store: Store, stage: staging.Stage, writer: chunks.Writer, options: Options) -> None:
        self.store, self.stage, self.writer, self.options = store, stage, writer, options
        self.history = staging.history(store)
        self.twice = LabelledTwice(options.labelled_twice)
        self.now = amendments.of(store)
        self.identities = identity.Identities(stage, self.now)
        self.raters: dict[str, Rater] = {}  # by the name in the file
        self.offered: set[int] = set()  # the known items for which values are staged
        # For each of a tool's runs, the source and name of its first log.
        self._runs = {file.run: (file.source, file.file_name) for file in self.history if file.run}
        self._last: tuple[object, int] = (None, 0)  # a record whose ratings take several rows, and its item
        self.report = ImportReport()

    def read(self, reader: Entries, source: str, later: Sequence[Entries]) -> Iterator[float]:
        """Stage one table. Yields the share of it that is read, after each batch."""
        table = reader.table
        self._refuse_second_log(table, source)
        columns = {name: table.columns[position] for name, position in reader.fields.items() if name != "conversation"}
        report = FileReport(table.file.name, table.format, source, columns)
        self.report.files.append(report)
        self.identities.start_file(source)
        pairs = pairing.Pairing(reader)
        for batch in reader.read(source):
            stored = staging.in_arrow(batch.fields)
            digests = identity.digests(stored) if stored else []
            pairs.add(batch, digests)
            numbers = self._add_items(reader, batch, stored, digests, report, later)
            if reader.raters.used_schemes:
                self.twice.note_places(table, batch, numbers)
            for ratings in batch.ratings:
                self._note_raters(reader, batch, ratings)
                if not self.twice.hold_back(numbers, ratings):
                    self.writer.add_ratings(numbers, ratings)
            yield table.file.share_read
        ask_open_questions([table])
        pairs.check()
        if not report.rows_read and not reader.options.where:
            raise table.file.error("it has no rows. It needs a header and a row per response.")
        if self.identities.is_loose and self.identities.matches_only_part():
            raise table.file.error(
                f"some of its rows equal items of {excerpt(source)} but for a column, and without ids it is unclear "
                f"whether they are the same responses. If they are, add {Option.EQUAL_ROWS('merge')} or, to add the "
                "column, import all the rows of that source. If this is another run, give another "
                f"{Option.SOURCE(...)}."
            )
        if report.items_added and not reader.options.source and not self._was_filtered(reader):
            self._refuse_doubtful_source(table, source)
        report.notes, report.warnings = [*table.file.notes, *reader.raters.notes], [*table.file.warnings]
        if twins := self.identities.twins:
            report.notes.append(
                f"{counted(twins, 'rows equal an earlier one and have')} no id; each counts as a response."
            )
        if reader.has_items and reader.other_columns and report.items_added:
            report.notes.append(f"Kept as metadata: {', '.join(list(reader.other_columns)[:20])}.")
        yield 1.0

    def _refuse_second_log(self, table: Table, source: str) -> None:
        if table.run:
            source = self.now.value_of("source", source)
            first_source, name = self._runs.setdefault(table.run, (source, table.file.name))
            if first_source != source:
                raise table.file.error(
                    f"it logs the same run as {name}, retried or scored again, so their responses would count twice. "
                    "Import only the newest. If the older is in the study, undo that import first."
                )

    def _was_filtered(self, reader: Entries) -> bool:
        """Whether a known file's new items may be rows that another filter left out."""
        file = reader.table.file
        earlier = [one for one in self.history if one.sha256 == file.sha256]
        return bool(earlier) and all(one.reading == columns_mark(reader) for one in earlier)

    def _refuse_other_reading(self, table: Table, source: str) -> None:
        """For a file that gave other items than it does now."""
        same = [earlier for earlier in self.history if earlier.sha256 == table.file.sha256]
        if any(not table.place or earlier.source in (source, table.file.stem) for earlier in same):
            raise table.file.error(
                "it was imported before and read otherwise, by other flags or by an earlier release, so its "
                f"responses would now count twice. Use the same {Option.MAP} as then or, to have it read anew, undo "
                "that import first. Items whose text changes then need new labels."
            )

    def _refuse_doubtful_source(self, table: Table, source: str) -> None:
        self._refuse_other_reading(table, source)
        if self.identities.matches_only_part():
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
        if is_plain and (new := self.identities.place_new(fields["id"], digests, batch.raters)):
            return list(new.values()), list(new)
        try:
            for row, pointer in enumerate(batch.pointers):
                if pointer:
                    number, new_id = self.identities.find(pointer), None
                elif not reader.table.repeats_items:
                    number, new_id = self.identities.place(fields, row, digests[row], batch.raters[row])
                elif self._last[0] == (reader, batch.numbers[row]):
                    number, new_id = self._last[1], None
                else:
                    number, new_id = self.identities.place(fields, row, digests[row], "")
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
            self.writer.add_items(table)
            for origins in filter(None, (other.origins for other in later)):
                origins.add(table)
        return numbers

    def _hold_known(self, batch: Batch, numbers: list[int], digests: list[int]) -> None:
        """Stage each known item's fields, from its first row. They fill what it lacks, and outlast an undo."""
        rows, held = [], self.identities.held
        for row, number in enumerate(numbers):
            if not batch.pointers[row] and self.identities.is_earlier(number) and number not in self.offered:
                self.offered.add(number)
                rows.append(row)
        if rows:
            fields = batch.fields | {"id": list(map(held.get, numbers))}
            self.writer.add_values(staging.addition_table(numbers, digests, fields).take(rows))

    def _note_raters(self, reader: Entries, batch: Batch, ratings: Sequence[Rating | None]) -> None:
        for rating in filter(None, {id(one): one for one in ratings}.values()):
            rater = rating[0]
            try:
                if rater.name not in self.raters:
                    raters.check(self.now, rater)
                    self.raters[rater.name] = rater
                elif self.raters[rater.name].kind is not rater.kind:
                    raise IrisauditError(f"{excerpt(rater.name)} is given as two kinds of rater. Choose one.")
            except IrisauditError as error:
                rename = "" if reader.is_long else f" {Option.RATER(...)} gives the file's one rater another."
                raise reader.table.error(batch.numbers[ratings.index(rating)], f"{error}{rename}") from None
