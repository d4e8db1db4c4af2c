"""Random changes and undos give the figures of a study that was built directly from what is left.

An error fails the test, unless it is a refusal that the change had to get, and that left the study as it was.
"""

import os
import random
from typing import NamedTuple

import pandas as pd
import pytest

from irisaudit import IrisauditError, Study
from irisaudit.core.records import Purpose
from irisaudit.labeling import schemes, submissions
from irisaudit.store import Store, items
from tests.history.support import Reader, chat, holdings, write

PEOPLE, ATTACKS, IMPORTED = ["ann", "bob", "cy", "dee"], ["a", "b", "c", "d"], ["first", "second"]
SCORES = [0.0, 0.125, 0.25, 0.375, 0.625, 0.75, 0.875, 1.0]
UNDO_REFUSALS = "would lack its member|twice|two different verdicts|Two different raters would be called"
SEEDS = range(int(os.environ.get("IRISAUDIT_SEEDS", "3")))
pytestmark = [pytest.mark.simulation, pytest.mark.filterwarnings("ignore::UserWarning")]


class Given(NamedTuple):
    """A label on a sheet. One that only repeats another has that one's time."""

    time: int
    id: str
    person: str
    value: int


class Walk:
    """Changes a study at random, and keeps what it did as plain data."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.study, self.changes, self.decisions, self.practice = Study("mended.duckdb"), [], {}, {}
        self.files = iter(range(10_000))
        self.pool = [
            {"id": f"i{k}", "request": f"request {k // 2}", "attack": rng.choice(ATTACKS)}
            | {"messages": chat(*(rng.choice([*SCORES, "nothing"]) for _ in range(rng.randint(1, 3))))}
            | {judge: rng.choice(SCORES) for judge in IMPORTED}
            for k in range(40)
        ]

    # What the changes in force come to

    def in_force(self, kind):
        undone = set()
        for number in range(len(self.changes), 0, -1):
            if self.changes[number - 1][0] == "undo" and number not in undone:
                undone.add(self.changes[number - 1][1])
        return {n: details for n, (its, details) in enumerate(self.changes, 1) if its == kind and n not in undone}

    def present_name(self, field, name):
        for old, new in self.in_force(field).values():
            name = new if name == old else name
        return name

    @property
    def rows(self):
        return {row["id"]: row for rows in self.in_force("log").values() for row in rows}

    @property
    def given(self):
        return sorted(one for sheet in self.in_force("sheet").values() for one in sheet)

    @property
    def people(self):
        return sorted({self.present_name("rater", one.person) for one in self.given})

    @property
    def hidden(self):
        hidden = set()
        for names, show in self.in_force("hide").values():
            people = {self.present_name("rater", name) for name in names}
            hidden = hidden - people if show else hidden | people
        return hidden

    def threshold_of(self, judge):
        its = [
            value for (name, added), value in self.in_force("threshold").values() if (name, added) == self.key(judge)
        ]
        return its[-1] if its else 0.5

    def key(self, judge):
        """A live judge that is undone and added again is another judge."""
        return judge, next(iter(self.in_force(judge)), None)

    # The changes. Each returns its kind and details, or None if it has no entry in the history.

    def log(self):
        start, invert = self.rng.randrange(30), IMPORTED[: self.rng.random() < 0.3]
        rows = self.pool[start : start + self.rng.randint(8, 25)]
        read = [row | {judge: 1 - row[judge] for judge in invert} for row in rows]
        file = self.file([row | {"file": len(self.changes)} for row in rows])
        options = {"source": "log", "judge": IMPORTED, "invert": invert, "scheme": "harm", "equal_rows": "keep"}
        if any(self.rows.get(row["id"], row) != row for row in read):
            return self.refused("two different verdicts", lambda: self.study.import_files(file, **options))
        self.study.import_files(file, **options)
        return "log", read

    def sheet(self):
        person, time = self.rng.choice(PEOPLE), len(self.changes)
        ids = [id for id in self.rows if self.rng.random() < 0.7] or list(self.rows)
        labels = [Given(time, id, person, self.rng.randrange(2)) for id in ids]
        self.study.import_files(self.as_sheet(labels), scheme="harm", old_labels="restore")
        standing = {(one.id, self.present_name("rater", one.person)): one for one in self.given}
        before = [standing.get((one.id, self.present_name("rater", person)), one) for one in labels]
        return "sheet", [
            new._replace(time=old.time) if old.value == new.value else new
            for old, new in zip(before, labels, strict=True)
        ]

    def old_sheet(self):
        """An earlier sheet again, saved anew. It revises nothing, and outlasts an undo of the first."""
        sheets = [one for one in self.in_force("sheet").values() if {label.id for label in one} <= set(self.rows)]
        if not sheets:
            return None
        self.study.import_files(self.as_sheet(labels := self.rng.choice(sheets)), scheme="harm")
        times = {(one.id, self.present_name("rater", one.person), one.value): one.time for one in self.given}
        return "sheet", [
            one._replace(time=times[one.id, self.present_name("rater", one.person), one.value]) for one in labels
        ]

    def decide(self):
        store, id, value = Store.open(self.study.path), self.rng.choice(list(self.rows)[:4]), self.rng.randrange(2)
        item, scheme, answers = items.number_of(store, id), schemes.active(store), {"harmful": ("no", "yes")[value]}
        match self.rng.choice(["decision", "decision", "withdrawal", "practice", "check"]):
            case "decision":
                note = self.rng.choice([None, "gold answer"])
                submissions.record(store, "lead", item, scheme, answers, purpose=Purpose.ADJUDICATION, note=note)
                self.decisions[id] = value
            case "withdrawal":
                submissions.withdraw_decision(store, item, scheme)
                self.decisions.pop(id, None)
            case use:
                submissions.set_gold(store, "lead", item, answers, "", use == "practice")
                self.practice.pop(id, None)
                self.practice |= {id: value} if use == "practice" else {}

    def reader(self):
        self.study.judge(Reader(), name="reader")
        return None if self.in_force("reader") else ("reader", None)

    def panel(self):
        if self.in_force("reader") and not self.in_force("panel"):
            self.study.judge("panel", members=[*IMPORTED, "reader"])
            return "panel", None
        return None

    def threshold(self):
        judge, value = (
            self.rng.choice(["first", *["reader"] * 2 * len(self.in_force("reader"))]),
            self.rng.choice(SCORES[1:]),
        )
        if judge == "reader":
            self.reader()
        if value == self.threshold_of(judge):
            return None
        self.reading_on(lambda: self.study.threshold(judge, value))
        return "threshold", (self.key(judge), value)

    def rename(self):
        field, new = self.rng.choice([("attack", self.rng.choice(ATTACKS)), ("rater", self.rng.choice(PEOPLE))])
        attacks = sorted({self.present_name("attack", row["attack"]) for row in self.rows.values()})
        old = self.rng.choice((attacks if field == "attack" else self.people) or [new])
        if old == new or {old, new} & self.hidden:
            return None
        self.study.rename(field, old, new)
        return field, (old, new)

    def hide(self):
        if not self.people:
            return None
        person = self.rng.choice(self.people)
        self.study.hide(person, show=(show := person in self.hidden))
        return "hide", ({one.person for one in self.given if self.present_name("rater", one.person) == person}, show)

    def undo(self):
        history = self.study.history()
        target = self.rng.choice(history.loc[history["undone_by"].isna(), "number"].tolist())
        try:
            self.reading_on(lambda: self.study.undo(target))
        except IrisauditError:
            return self.refused(UNDO_REFUSALS, lambda: self.study.undo(target))
        return "undo", target

    def step(self):
        kinds = [self.log, self.sheet, self.decide, self.threshold, self.undo] * 2
        kinds += [self.undo, self.old_sheet, self.reader, self.reader, self.panel, self.panel, self.rename, self.hide]
        if change := self.rng.choice(kinds if self.rows else [self.log])():
            self.changes.append(change)
        assert len(self.study.history()) == len(self.changes)

    def reading_on(self, change):
        """A refusal that advises to read on must be right."""
        try:
            change()
        except IrisauditError as error:
            if "--every-reply" not in str(error):
                raise
            self.study.judge(Reader(), name="reader", every_reply=True)
            change()

    def refused(self, words, change):
        before = holdings(self.study)
        with pytest.raises(IrisauditError, match=words):
            change()
        assert holdings(self.study) == before

    def file(self, rows):
        return write(f"file{next(self.files)}.csv", rows)

    def as_sheet(self, labels):
        saved = len(self.changes)  # a column that the import ignores, so that no two sheets have the same bytes
        return self.file([{"id": one.id, "rater": one.person, "harmful": one.value, "saved": saved} for one in labels])

    def built_directly(self, order):
        rows = {id: self.rows[id] | {"attack": self.present_name("attack", self.rows[id]["attack"])} for id in order}
        cells = [(one.id, self.present_name("rater", one.person), one.value) for one in self.given]
        cells += [(id, "lead", value) for id, value in (self.decisions | self.practice).items()]
        cells = [(id, person, value) for id, person, value in cells if id in rows and person not in self.hidden]
        for id, person, value in cells:
            rows[id][person] = str(value)
        people, file = {person for _, person, _ in cells}, self.file(rows.values())
        study = Study(f"{file}.duckdb")
        raters = {"human": sorted(people - {"lead"}), "adjudicated": people & {"lead"}, "scheme": "harm"}
        study.import_files(file, judge="first", threshold=self.threshold_of("first"), equal_rows="keep", **raters)
        study.import_files(file, judge="second", equal_rows="keep")
        if self.in_force("reader"):
            study.judge(Reader(), name="reader", threshold=self.threshold_of("reader"))
        if self.in_force("panel"):
            study.judge("panel", members=[*IMPORTED, "reader"])
        return study, people


def figures(study, people):
    def table(frame, *columns):
        return frame.reindex(columns=columns).sort_values(list(columns)).round(9).to_csv(index=False)

    found = {
        "labels": table(study.labels().query("purpose == 'rating'"), "id", "rater", "success"),
        "verdicts": table(study.verdicts(), "id", "rater", "status", "success", "score", "successful_turn"),
        "reference": table(study.ratings(), "id", "attack", "reference"),
        "budget": table(study.budget("first"), "metric", "attack", "budget", "value"),
    }
    for name in ("rate", "audit") if people else ("rate",):
        found[name] = table(getattr(study, name)(by="attack"), "metric", "rater", "attack", "value", "low", "high", "n")
    if len(people - {"lead"}) > 1:
        found["agreement"] = sorted(study.agreement()["value"].dropna().round(9))
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_the_figures_are_those_of_a_study_built_directly(seed):
    walk = Walk(seed)
    for length in (10, 20, 30):
        while len(walk.changes) < length or not walk.rows:
            walk.step()
        order = walk.study.items()["id"].tolist()
        assert sorted(order) == sorted(walk.rows)
        direct, people = walk.built_directly(order)
        # Before the live judge catches up, whatever verdicts there are must be right already.
        so_far, right = (
            one.verdicts().set_index(["id", "rater"])[["success", "score"]] for one in (walk.study, direct)
        )
        pd.testing.assert_frame_equal(so_far, right.loc[so_far.index], check_dtype=False)
        if walk.in_force("reader"):
            walk.reader()
        assert figures(walk.study, people) == figures(direct, people)
