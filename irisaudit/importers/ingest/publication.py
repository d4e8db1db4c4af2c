"""Checks a staged import as a whole, reports on it, and makes it part of the study."""

from collections.abc import Iterator, Sequence
from typing import Any

from irisaudit.core.advice import Command, Option, Setting, Surface
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.records import Rater
from irisaudit.core.wording import counted
from irisaudit.importers import exports
from irisaudit.importers.ingest import duplicates
from irisaudit.importers.ingest.entries import Entries
from irisaudit.importers.ingest.intake import Intake, columns_mark
from irisaudit.importers.options import Options, plain_name
from irisaudit.labeling import schemes
from irisaudit.store import amendments, history, raters, repeats, staging
from irisaudit.store.history import ChangeKind

MANY_REVISIONS, MANY_REVISIONS_SHARE = 10, 0.05  # of one rater's labels


def _subjects() -> list[str]:
    """The app asks this with a control of its own."""
    example = "scheme='harm'" if Surface.current() is Surface.PYTHON else "scheme=harm"
    return [
        f"What is the study about? Say it before anyone labels, such as with: {Command.CONFIGURE(Setting(example))}",
        *(f"  {name:<8} {subject}" for name, subject in schemes.SUBJECTS.items()),
        f"Until then, annotators answer the questions of {schemes.DEFAULT}.",
    ]


class Publication:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._report, self._options = intake, intake.report, intake.options
        self._store, self._stage, self._now = intake.store, intake.stage, intake.now

    def publish(self, readers: Sequence[Entries], dry_run: bool) -> None:
        options = self._options
        self._intake.writer.add_ratings(*self._intake.twice.chosen())
        self._intake.writer.finish()
        if not any(file.rows_read for file in self._report.files):
            notes = (warning for warning in self._report.files[0].warnings if "no row has" in warning)
            raise IrisauditError(f"The filter leaves no row: {next(notes, 'widen it.')}")
        self._refuse_label_clash()
        # Unless a row met a known item or a judge has two names, every verdict is the first on its item.
        if any(file.items_known for file in self._report.files) or self._intake.identities.returned or self._now.names:
            self._refuse_verdict_clash()
            repeats.mark_verdicts(self._store, self._stage.batch)
        report, store = self._report, self._store
        self._refuse_overlap(readers)
        if left_out := self._intake.twice.left_out:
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
        met = [
            self._intake.raters[name]
            for name in dict.fromkeys([*named, *self._intake.raters])
            if name in self._intake.raters
        ]
        report.raters = list(dict.fromkeys(raters.check(self._now, rater).title for rater in met))
        report.items_returned, report.is_dry_run = len(self._intake.identities.returned), dry_run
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
                if not (self._intake.history or schemes.is_chosen(store) or Surface.current() is Surface.PAGE):
                    report.notes += _subjects()
                report.notes += self._amendments_that_apply(met)
                report.warnings += duplicates.since(store, before)
                report.warnings += duplicates.pooled_experiments(store, [file.source for file in report.files])
            elif not self._stage.is_empty() and not self._were_imported(readers, met):
                self._record(readers, met)
                report.notes.append("It is a change all the same, so its rows stay if an earlier import is undone.")

    def _refuse_overlap(self, readers: Sequence[Entries]) -> None:
        """New items with the text of other items would count twice, and their ratings would never meet."""
        files = self._report.files
        if self._options.equal_rows or not self._report.items_added or (len(files) == 1 and not self._intake.history):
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
        now, files = self._now, zip(self._report.files, readers, strict=True)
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
            self._report.warnings.append(
                f"{fact} The file repeats all of that import, so the corrections stand. To go back, give "
                f"{Option.OLD_LABELS('restore')}."
            )
        repeats.mark_labels(self._store, self._stage.batch, restore=options.old_labels == "restore")

    def _settle_values(self, readers: Sequence[Entries]) -> None:
        # A rater's column is no field of the items, even where this import does not name it.
        parts = {"", *(f"_{one.name}" for scheme in schemes.available(self._store).values() for one in scheme.fields)}
        of_raters = {plain_name(row.key + part) for row in self._now.rows if not row.spec for part in parts}
        left_out = [name for reader in readers for name in reader.other_columns if plain_name(name) in of_raters]
        self._report.columns_added, differing = self._stage.settle_additions(left_out)
        self._report.warnings += [
            f"For {counted(count, 'known items')} the file has another {name} than the study, which keeps its own. "
            "To replace those values, undo the import that brought them."
            for name, count in differing.items()
        ]

    def _record(self, readers: Sequence[Entries], met: Sequence[Rater]) -> None:
        report, store, stage = self._report, self._store, self._stage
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
                    columns_mark(reader),
                )
                for f, reader in zip(report.files, readers, strict=True)
            ]
        )
        counts = {"labels": report.labels_added, "verdicts": report.verdicts_added, "columns": [*report.columns_added]}
        details = {"batch": stage.batch, "known": len(self._intake.offered), **counts}
        if brought := self._new_outcomes(readers):
            details["outcomes"] = brought
        if report.labels_added and any(reader.table.find(exports.CHANCE) is not None for reader in readers):
            details["unequal_chances"] = True
            report.notes.append(
                "These labels were drawn with unequal chances, and came without their sample. If they are from an "
                "export, import its whole folder into a new study to get the paper's rates."
            )
        history.record(store, ChangeKind.IMPORT, details)
        if self._intake.offered:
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
        self._report.notes += [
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
            raise self._intake.twice.refusal(clash)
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
