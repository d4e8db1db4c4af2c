"""Reads the ratings in a table's rater columns."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.records import Action, Kind, Label, Purpose, Rater, Verdict
from irisaudit.core.spreadsheet import unguard
from irisaudit.core.wording import counted
from irisaudit.importers.ingest import ratings
from irisaudit.importers.ingest.ratings import LabelCells, VerdictCells
from irisaudit.importers.ingest.scheme_fit import Positions, SchemeFit
from irisaudit.importers.options import Options, plain_name
from irisaudit.importers.reshape.columns import CORRECTION
from irisaudit.importers.table import Block, Table
from irisaudit.labeling import outcomes, schemes
from irisaudit.labeling.scheme import Scheme
from irisaudit.store import Store, raters

Rating = tuple[Rater, Label | Verdict]
_DETAILS = (
    "scheme",
    "rater_kind",
    "purpose",
    "note",
    "unsure",
    "seconds",
    "blind",
    "successful_turn",
    "fill_in",
)  # optional in a long table


@dataclass
class _Group:
    """The columns of one rater or, in a long table, of whoever the row names."""

    rater: Rater | None
    positions: Positions
    reader: LabelCells | VerdictCells


@dataclass
class RaterColumns:
    store: Store
    table: Table
    options: Options
    rater_column: int | None
    used_schemes: dict[str, Scheme] = field(default_factory=dict)

    def __post_init__(self) -> None:
        options = self.options
        people = [*options.human, *options.adjudicated]
        kinds = ((Kind.PERSON, people), (Kind.MODEL, options.model), (Kind.JUDGE, options.judge))
        self.named = [Rater(name, kind) for kind, names in kinds for name in dict.fromkeys(map(str.strip, names))]
        if stray := set(options.invert) - set(options.rater_columns):
            raise IrisauditError(
                f"{Option.INVERT} {min(stray)} names no rater. Give it with {Option.JUDGE_COLUMN} or {Option.HUMAN} "
                "as well."
            )
        self._empty_cells: Counter[str] = Counter()
        self._missing: Counter[str] = Counter()  # people's cells that say that there is no label
        is_long = self.rater_column is not None
        self._details = {name: p for name in _DETAILS if is_long and (p := self.table.find(name)) is not None}
        # Beside several people's columns, a marked reply is nobody's.
        is_alone = not is_long and len([*people, *options.model]) == 1
        self._turn_column = self.table.find("successful_turn") if is_alone else None
        self._long: dict[str, _Group] = {}
        self._fit = SchemeFit(self.store, self.table, options, self.named, is_long, "scheme" in self._details)
        self.scheme = self._fit.choose_scheme()
        self.named = [self._with_outcome(rater) if rater.kind is Kind.JUDGE else rater for rater in self.named]
        self._check_outcomes()
        self._groups = [self._group(rater, self.scheme) for rater in self.named]
        if is_long and "scheme" not in self._details:
            self._long[""] = self._group(None, self.scheme)

    def _with_outcome(self, judge: Rater) -> Rater:
        given, known = (
            self.options.outcome_of(judge.name),
            raters.find(self.store, raters.name_of(self.store, judge.name)),
        )
        if known and known.kind is Kind.JUDGE and given not in (None, known.outcome):
            raise IrisauditError(
                f"The study's judge {known.name} decides {known.outcome}, and not {given}. If this is another judge, "
                f"rename its column. If that was wrong: {Command.DESCRIBE(known.name, Option.OUTCOME(given))}"
            )
        if given:
            outcomes.named(outcomes.of(self.store, self.scheme), given)
        return replace(judge, outcome=given or (known or judge).outcome)

    def _check_outcomes(self) -> None:
        judges = {plain_name(rater.name) for rater in self.named if rater.kind is Kind.JUDGE}
        for text in self.options.outcome:
            if not judges or plain_name(text.rpartition("=")[0]) not in ("", *judges):
                raise IrisauditError(
                    f"{Option.OUTCOME(text)} says what a judge decides, and names none. Give {Option.JUDGE_COLUMN} as "
                    "well. People's labels answer every outcome of their scheme."
                )

    @property
    def positions(self) -> set[int]:
        groups = [*self._groups, *self._long.values()]
        return {
            *self._details.values(),
            *([] if self._turn_column is None else [self._turn_column]),
            *(place for place, name in enumerate(self.table.columns) if name.endswith(CORRECTION)),
            *(position for group in groups for position in group.positions.values()),
        }

    @property
    def notes(self) -> list[str]:
        """What the user should check, once the rows are read."""
        return [
            *(
                f"{name} has no verdict in {counted(count, 'rows, which count')} as not judged."
                for name, count in self._empty_cells.items()
            ),
            *(
                f"{counted(count, 'cells')} of {name} with a word such as NA or unsure gave no label."
                for name, count in self._missing.items()
            ),
            *(note for group in self._groups for note in self._about_verdicts(group)),
        ]

    def _about_verdicts(self, group: _Group) -> Iterator[str]:
        if not isinstance(group.reader, VerdictCells) or group.rater is None:
            return
        name, numbers = group.rater.name, group.reader.numbers
        if openings := group.reader.openings:
            commonest = ", ".join(f"{excerpt(text)} ({count:,})" for text, count in openings.most_common(6))
            yield (
                f"In {counted(openings.total(), 'sentences')} of {name}, the first word was read as the verdict. "
                f"The commonest openings: {commonest}."
            )
        if group.reader.has_failure_code:
            if numbers == {-1, 1}:
                raise self.table.file.error(
                    f"{excerpt(name)} has only 1 and -1, so -1 may mean no or a failure. Give "
                    f"{Option.JUDGE_RANGE((-1, 1))} if it means no, and else {Option.MISSING(-1)}."
                )
            yield f"-1 in {name} was read as the judge's failure. If it is a score, give {Option.JUDGE_RANGE}."

    @property
    def readings(self) -> dict[str, dict[str, Any]]:
        """How each judge's scores were read, once the rows are, and what it decides unless that is success."""
        found = {
            group.rater.name: (group.reader.reading or {})
            | ({} if group.rater.outcome == SUCCESS else {"outcome": group.rater.outcome})
            for group in self._groups
            if group.rater and isinstance(group.reader, VerdictCells)
        }
        return {name: reading for name, reading in found.items() if reading}

    def read(self, block: Block) -> Iterator[list[Rating | None]]:
        """For each rater's columns, and last for a long table's, the rating in each row."""
        for group in self._groups:
            assert group.rater is not None
            distinct, which = block.distinct(list(group.positions.values()))
            known = [self._of_rater(group.rater, group, cells) for cells in distinct]
            found = list(map(known.__getitem__, which))
            for place, cells in ((place, one) for place, one in enumerate(distinct) if known[place] is None):
                if group.rater.kind is Kind.JUDGE:
                    self._empty_cells[group.rater.name] += which.count(place)
                elif any(cells):
                    self._missing[group.rater.name] += which.count(place)
            if self._turn_column is not None and group.rater.kind is not Kind.JUDGE:
                found = list(map(_with_turn, found, block.words(self._turn_column)))
            yield found
            if isinstance(group.reader, VerdictCells) and self.table.find(group.rater.name + CORRECTION[0]) is not None:
                positions = [self.table.find(group.rater.name + end) for end in CORRECTION]
                yield self._corrections(group, list(map(block.words, positions)))
        if self.rater_column is not None:
            words = cache(block.words)
            yield [self._of_long_row(words, row) for row in range(len(block.numbers))]

    def _corrections(self, group: _Group, cells: Sequence[Sequence[str]]) -> list[Rating | None]:
        """A correction is on the judge's scale, and whoever made it had seen the verdict."""
        harm = schemes.built_in()["harm"]
        found: list[Rating | None] = []
        for text, author in zip(*cells, strict=True):
            verdict = self._rating(group, [text])
            if verdict is None or verdict.success is None or (group.rater and group.rater.outcome != SUCCESS):
                found.append(None)
                continue
            self.used_schemes[harm.name] = harm
            label = harm.label({harm.fields[0].name: "yes" if verdict.success else "no"})
            found.append((Rater(author, Kind.PERSON), replace(label, blind=False)))
        return found

    def _of_rater(self, rater: Rater, group: _Group, cells: Sequence[str]) -> Rating | None:
        rating = self._rating(group, cells)
        if isinstance(rating, Label) and rater.name in self.options.adjudicated:
            rating = replace(rating, purpose=Purpose.ADJUDICATION)
        return None if rating is None else (rater, rating)

    def _rating(self, group: _Group, cells: Sequence[str], fill_in: str = "") -> Label | Verdict | None:
        """A sheet lists under `fill_in` the fields that were asked of this row."""
        asked = {name.strip() for name in fill_in.split(",")} if fill_in else group.positions
        try:
            return group.reader.read(
                {name: cell for name, cell in zip(group.positions, cells, strict=True) if cell or name in asked}
            )
        except IrisauditError as error:
            where = ", ".join(self.table.columns[position] for position in group.positions.values())
            fix = "" if isinstance(group.reader, VerdictCells) else _say_what_it_means()
            raise IrisauditError(f"in {where}, {error}{fix}") from None

    def _of_long_row(self, words: Callable[[int | None], list[str]], row: int) -> Rating | None:
        details = {name: words(position)[row] for name, position in self._details.items()}
        scheme = details.get("scheme", "")
        if scheme not in self._long:
            # Only a name: a cell must never make the server open a file.
            known = schemes.available(self.store) | {"": self.scheme, self.scheme.name: self.scheme}
            if scheme not in known:
                raise IrisauditError(f"the scheme {excerpt(scheme)} is unknown. Give its file with {Option.SCHEME}")
            self._long[scheme] = self._group(None, known[scheme])
        group = self._long[scheme]
        cells = [words(position)[row] for position in group.positions.values()]
        label = self._skip(group, cells) or self._rating(group, cells, details.get("fill_in", ""))
        if not isinstance(label, Label):
            if any(cells):
                self._missing["the labels"] += 1
            return None
        if not (name := unguard(words(self.rater_column)[row])):
            raise IrisauditError(f"the label has no rater. Fill in the name, or give {Option.RATER(...)}")
        return Rater(name, _one_of(details, "rater_kind", (Kind.PERSON, Kind.MODEL))), _with_details(label, details)

    @staticmethod
    def _skip(group: _Group, cells: Sequence[str]) -> Label | None:
        if {cell.casefold() for cell in cells} - {""} != {ratings.SKIP} or not isinstance(group.reader, LabelCells):
            return None
        scheme = group.reader.scheme
        is_answer = any(field.read(ratings.SKIP) for field in scheme.fields)
        return None if is_answer else Label(scheme.name, scheme.version, action=Action.SKIP)

    def _group(self, rater: Rater | None, scheme: Scheme) -> _Group:
        positions = self._fit.columns(rater, scheme)
        if positions is None:
            needed = [f.name for f in scheme.fields if not f.optional]
            if rater is None:
                raise self.table.no_column(
                    ", ".join(needed),
                    f"Name the labels' column with {Option.MAP('label', ...)} (inverted_label=COLUMN if yes means "
                    f"safe or refused), or ignore the rater with {Option.MAP('rater', '')}",
                )
            if len(needed) == 1 or rater.kind is Kind.JUDGE:
                raise self.table.no_column(excerpt(rater.name))
            wanted = ", ".join(f"{rater.name}_{name}" for name in needed)
            raise self.table.no_column(
                wanted, f"For one column of labels, use {Option.SCHEME('harm')}, graded or refusal."
            )
        labels = LabelCells(scheme, self._fit.as_scores(scheme, positions, rater))
        inverted = rater is not None and rater.name in self.options.invert
        if rater and rater.kind is Kind.JUDGE:
            self._fit.check_range(rater, positions)
            return _Group(rater, positions, VerdictCells(labels, self.options, inverted, rater.outcome))
        if inverted and len(scheme.combinations) != 2:
            raise IrisauditError(
                f"Only yes-or-no labels can be inverted. Give {Option.SCHEME('harm')}, or mend the column."
            )
        labels.inverted = inverted
        self.used_schemes[scheme.name] = scheme
        return _Group(rater, positions, labels)


def _one_of(details: Mapping[str, str], name: str, allowed: Sequence[Any]) -> Any:
    text = details.get(name, "").casefold()
    found = next((value for value in allowed if text in ("", str(value).casefold())), None)
    if found is None:
        raise IrisauditError(f"{name} is {excerpt(text)}. Write {' or '.join(str(v).lower() for v in allowed)}")
    return found


def _with_details(label: Label, details: Mapping[str, str]) -> Label:
    if not details:
        return label
    return replace(
        label,
        purpose=_one_of(details, "purpose", list(Purpose)),
        blind=_one_of(details, "blind", (True, False)),
        unsure=_one_of(details, "unsure", (False, True)),
        note=unguard(details.get("note", "")) or None,
        seconds=ratings.as_number(details.get("seconds", "")),
        successful_turn=_turn(details.get("successful_turn", "")) if label.success else None,
    )


def _with_turn(rating: Rating | None, text: str) -> Rating | None:
    if rating and text and isinstance(label := rating[1], Label) and label.success:
        return rating[0], replace(label, successful_turn=_turn(text))
    return rating


def _turn(text: str) -> int | None:
    number = ratings.as_number(text)
    if text and (number is None or not number.is_integer() or not 1 <= number < 2**31):
        raise IrisauditError(f"successful_turn is {excerpt(text)}. Write the reply's number, from 1")
    return int(number) if number else None


def _say_what_it_means() -> str:
    return (
        f". Mend the cell, choose another {Option.SCHEME}, or say what its values mean with {Option.YES}, {Option.NO} "
        f"and {Option.MISSING}"
    )
