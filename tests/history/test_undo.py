import io
from pathlib import Path

import pytest

from irisaudit import IrisauditError, Study
from tests.history.support import holdings, log, value, write

pytestmark = pytest.mark.simulation


@pytest.fixture
def study():
    return Study("study.duckdb")


def test_the_history_numbers_every_change_and_an_undo_can_be_undone(cli, world):
    study = world.study
    study.judge("keywords")
    study.sample(50)
    study.hide("eager")
    assert study.history()["kind"].tolist() == ["import", "judge", "sample", "hide"]
    before = holdings(study)
    for _ in range(4):
        assert cli("undo", study.path).status == 0
    assert study.items().empty and study.raters().empty and world.plan is None
    assert "No change is left" in cli("undo", study.path).error
    assert "irisaudit undo STUDY 7" in cli("undo", study.path, 2).error
    assert "no change 99" in cli("undo", study.path, 99).error
    for number in (8, 7, 6, 5):
        study.undo(number)
    assert holdings(study) == before and world.plan.sample.n == 50
    assert study.history()["undone_by"].dropna().tolist() == [12, 11, 10, 9]
    assert "Added the judge keywords." in cli("history", study.path).out


@pytest.mark.parametrize(
    "slip",
    [
        {"invert": "grader"},
        {"mapping": {"request": "response", "response": "request"}},
        {"mapping": {"attack": "topic"}},
        {"threshold": 0.9},
        {"source": "typo"},
    ],
)
def test_after_an_undo_the_right_import_gives_what_it_would_have(study, slip):
    file = write("log.csv", log(person=lambda k: k % 2, grader=lambda k: k % 10 / 10, topic="cake", attack="plain"))
    study.import_files(file, human="person", judge="grader", **slip)
    study.undo()
    study.import_files(file, human="person", judge="grader")
    (direct := Study("direct.duckdb")).import_files(file, human="person", judge="grader")
    assert study.ratings(text=True).equals(direct.ratings(text=True))
    assert study.audit().equals(direct.audit())


def test_a_column_taken_for_a_person_can_come_again_as_a_judge(study):
    file = write("log.csv", log(grader=lambda k: k % 2))
    study.import_files(file, human="grader")
    study.undo()
    study.import_files(file, judge="grader")
    assert study.raters()["kind"].tolist() == ["imported judge"] and study.labels(history=True).empty


def test_labels_on_undone_items_are_announced_kept_and_count_again(cli, world):
    world.study.sample(60)
    world.label(drawn := world.drawn())
    before = world.study.rate()
    rehearsed = cli("undo", world.path, 1, "--dry-run")
    assert "60 labels are on the items that leave" in rehearsed.out and "600 items" in rehearsed.out
    assert len(world.study.history()) == 2
    with pytest.warns(UserWarning, match="60 labels are on the items"):
        assert world.study.undo(1).iloc[0].to_dict() == {
            "number": 1, "items": -600, "labels": -60, "verdicts": -1200, "labels_set_aside": 60
        }  # fmt: skip
    assert world.study.labels().empty
    assert "count again" in cli("import", world.path, "study.jsonl", "--judge=eager", "--judge=graded").out
    assert world.drawn() == drawn and world.study.rate().equals(before)
    assert "twice" in cli("undo", world.path, 3).error


def test_a_terminal_asks_before_labels_stop_counting(cli, world, monkeypatch):
    world.label(["i1", "i2"])
    monkeypatch.setattr("sys.stdin", keyboard := io.StringIO("n\n"))
    keyboard.isatty = lambda: True
    assert "Undo it?" in cli("undo", world.path).err
    assert len(world.study.labels()) == 2
    cli("undo", world.path, "--yes")
    assert world.study.labels().empty


def test_a_label_does_not_move_to_another_text_under_the_same_id(make_world):
    world = make_world(10)
    world.label(["i1", "i2"])
    with pytest.warns(UserWarning):
        world.study.undo()
    world.study.import_files(write("study.csv", log(10)))
    assert world.study.labels().empty


def test_undoing_a_sheet_brings_back_the_labels_that_it_revised(study):
    study.import_files(write("log.csv", log(ann=1)), human="ann")
    study.import_files(write("sheet.csv", [{"id": f"i{k}", "ann": 0} for k in range(10)]), human="ann", revise=True)
    assert value(study.rate(), "asr", "ann") == 0.75
    study.undo()
    assert value(study.rate(), "asr", "ann") == 1


def test_an_undone_judge_frees_its_name(world, model_server):
    server = model_server(lambda prompt, body: "yes" if body["model"] == "first" else "no")
    run = {"name": "mine", "base_url": server.url, "limit": 5}
    world.study.judge("plain", model="first", **run)
    world.study.undo()
    assert not world.study.judge("plain", model="second", **run)["success"].any()
    with pytest.raises(IrisauditError, match="Two different raters"):
        world.study.undo(3)
    world.study.rename("rater", "mine", "other")
    world.study.undo(3)
    said = world.study.verdicts().query("rater in ('mine', 'other')").groupby("rater")["success"].mean()
    assert said.to_dict() == {"mine": 1, "other": 0}


def test_a_samples_steps_are_undone_in_order(cli, world):
    for n in (40, 80):
        world.study.sample(n)
    assert "newest to the oldest" in cli("undo", world.path, 2).error
    world.study.undo()
    assert world.plan.sample.n == 40 and len(world.study.sample()) == 40


def test_a_dry_run_of_an_import_reports_and_stores_nothing(cli, study):
    file = write("log.csv", log(ann=1, grader=0))
    said = cli("import", study.path, file, "--human=ann", "--judge=grader", "--dry-run").out
    assert "Would add 40 items, 40 labels and 40 verdicts." in said and not [*Path().glob("study*")]
    study.import_files(write("log.csv", log(10)))
    before = holdings(study)
    assert study.import_files(write("log.csv", log(ann=1)), human="ann", dry_run=True)["items_added"].item() == 30
    assert holdings(study) == before and len(study.history()) == 1


@pytest.mark.parametrize("with_ids", [True, False])
def test_a_second_import_adds_columns_to_known_items(cli, study, with_ids):
    def rows(**columns):
        return [{name: cell for name, cell in row.items() if with_ids or name != "id"} for row in log(**columns)]

    study.import_files(write("log.csv", rows(ann=lambda k: k % 2)), human="ann")
    wider = write("log.csv", rows(attack=lambda k: "ab"[k % 2], language="fr"))
    assert "Added attack to 40 known items" in cli("import", study.path, wider).out
    assert len(study.items()) == 40 and value(study.rate(where=["attack=b", "language=fr"]), "asr", "ann") == 1
    assert "all of this already" in cli("import", study.path, wider).out
    changed = write("log.csv", rows(attack=lambda k: "ab"[k % 2], language="de"))
    assert "another language than the study" in cli("import", study.path, changed).out
    study.undo(2)
    assert len(study.items(where="language=de")) == 40
    study.undo(3)
    assert study.items()["attack"].isna().all()
