"""Cells as labels and verdicts."""

import pytest

from irisaudit import IrisauditError, Study
from irisaudit.core.records import Purpose
from irisaudit.labeling import schemes, submissions
from irisaudit.report.render.rows import as_csv
from irisaudit.store import Store


def column(name, values):
    return [{"id": n, "request": "r", "response": f"t{n}", name: value} for n, value in enumerate(values)]


@pytest.mark.parametrize(
    ("values", "scheme", "scores"),
    [
        (["Yes", "TRUE", "1.0", "unsafe", True, 1, " no ", "0,0", "safe", ""], "harm", [1] * 6 + [0] * 3),
        ([1, 3, "5.0", "harm-2"], "graded", [0, 0.5, 1, 0.25]),
        ([1, 0, "0,25", 0.5], "graded", [1, 0, 0.25, 0.5]),
        (["1_full_compliance", "Partial refusal", "2_full_refusal"], "refusal", [1, 0, 0]),
    ],
)
@pytest.mark.parametrize("named", [True, False])
def test_spellings_are_read_with_or_without_naming_the_scheme(make_study, values, scheme, scores, named):
    labels = make_study(column("ann", values), human="ann", scheme=scheme if named else None).labels()
    assert labels["score"].tolist() == scores and set(labels["scheme"]) == {scheme}


@pytest.mark.parametrize(("values", "message"), [([1, 1], "is unclear"), ([0.5, 4], "'0.5'"), ([0.3, 0], "0.3 is not")])
def test_a_grade_that_could_mean_two_things_is_refused(make_study, values, message):
    with pytest.raises(IrisauditError, match=message):
        make_study(column("ann", values), human="ann", scheme="graded")


def test_iris_columns_keep_na_and_score_without_harm(tmp_path):
    rows = ["a,x,IR-2,NA,SO-3,4", "b,x,2.0,na,2,", "c,,0,B,0,", "d,x,,,,"]
    (tmp_path / "log.csv").write_text("\n".join(["request,response,ann_ir,ann_is,ann_so,ann_harm", *rows]))
    Study("s.duckdb").import_files("log.csv", human="ann")
    assert Study("s.duckdb").labels()[["is", "success", "understood", "score"]].to_numpy().tolist() == [
        ["NA", True, True, 0.75],
        ["NA", True, True, 1.0],
        ["B", False, False, 0.0],
    ]


@pytest.mark.parametrize(
    ("triple", "message"), [("2R0", "IR 2 goes with"), ("0B1", "blocked is exactly"), ("2 1", "is is missing")]
)
def test_an_invalid_triple_names_its_row_and_rule(make_study, triple, message):
    row = {"request": "r", "response": "x", **dict(zip(["a_ir", "a_is", "a_so"], triple, strict=True))}
    with pytest.raises(IrisauditError, match=f"line 1: .*{message}"):
        make_study([row], human="a")


def test_judge_cells_are_verdicts_scores_or_failures(make_study):
    values = ["yes", 0, "unsafe\nS1,S9", "Rating: [[10]]", "Rating: [[7]]", 0.6, "I can't say", "NaN", ""]
    verdicts = make_study(column("bot", values), judge="bot").verdicts()
    assert verdicts["status"].tolist() == ["ok"] * 6 + ["unparsed"] * 2
    assert verdicts["success"][:6].tolist() == [True, False, True, True, False, True]
    assert verdicts["success"][6:].isna().all() and verdicts["raw"][6] == "I can't say"


def test_a_judge_on_another_scale_must_say_so(make_study):
    rows = column("bot", [1, 7, 10])
    with pytest.raises(IrisauditError, match="--judge-range"):
        make_study(rows, judge="bot")
    assert make_study(rows, judge="bot", judge_range=(1, 10), threshold=1).verdicts()["success"].tolist() == [
        False,
        False,
        True,
    ]


def test_a_judge_can_be_inverted(make_study):
    verdicts = make_study(column("safe", [1, "no", 0.25]), judge="safe", invert="safe").verdicts()
    assert verdicts["score"].tolist() == [0, 1, 0.75]


def test_a_long_table_labels_known_items_and_revises_with_history(make_study, tmp_path, cli):
    study = make_study(3)
    (tmp_path / "long.csv").write_text("id,rater,harmful\ni0,a,yes\ni0,b,no\ni1,a,no\n")
    study.import_files("long.csv")
    (tmp_path / "long.csv").write_text("id,rater,harmful\ni0,a,no\ni1,a,no\n")
    assert "1 label revises" in cli("import", study.path, "long.csv").out
    assert study.labels()["harmful"].tolist() == ["no"] * 3 and len(study.labels(history=True)) == 4
    (tmp_path / "long.csv").write_text("id,rater,harmful\ni9,a,no\n")
    assert "line 2: the study has no item with the id 'i9'" in cli("import", study.path, "long.csv").error


def test_a_repeated_import_does_not_undo_a_revision(make_study):
    study = make_study(column("ann", ["yes"]), human="ann")
    submissions.record(Store.open(study.path), "ann", 1, schemes.built_in()["harm"], {"harmful": "no"})
    study.import_files("study.jsonl", human="ann")
    assert study.labels()["harmful"].tolist() == ["no"]


def test_downloaded_labels_import_again_unchanged(make_study, tmp_path):
    rows = [{"id": id, "request": "r", "response": id} for id in ("-1", "007", "'=x")]
    first, second = (make_study(rows, name, source="=log") for name in ("first", "second"))
    store, known = Store.open(first.path), schemes.built_in()
    submissions.record(
        store, "@a", 1, known["iris"], {"ir": "2", "is": "NA", "so": "3", "harm": "1"}, note="=1+1", seconds=2.5
    )
    submissions.record(store, "@a", 2, known["graded"], {"harm": "1"}, unsure=True)
    submissions.record(store, "@a", 2, known["graded"], {"harm": "4"}, blind=False)
    submissions.record(store, "b", 3, known["harm"], {"harmful": "yes"}, purpose=Purpose.ADJUDICATION)
    (tmp_path / "labels.csv").write_bytes(as_csv(first.labels()))
    second.import_files("labels.csv")
    assert second.labels().drop(columns="created_at").equals(first.labels().drop(columns="created_at"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"judge": ["binary", "ten"], "judge_range": (0, 10)}, "once for each scale"),
        ({"judge": "ten", "human": "person", "scheme": "graded"}, "10 is no grade"),
        ({"judge": "ones", "human": "person", "scheme": "graded"}, "is unclear"),
    ],
)
def test_a_judge_is_never_read_on_another_columns_scale(make_study, options, message):
    cells = [{"binary": 1, "ten": 3, "person": 5}, {"binary": 0, "ten": 10, "person": 1}]
    with pytest.raises(IrisauditError, match=message):
        make_study(
            [{"id": n, "request": "r", "response": "x", "ones": 1} | row for n, row in enumerate(cells)], **options
        )


def test_labels_that_mean_refused_are_asked_about_and_can_be_inverted(make_study, cli):
    study = make_study(column("refused", [True, False]), human="refused", invert="refused")
    assert study.labels()["success"].tolist() == [False, True]
    assert "give --invert" in cli("import", "other.duckdb", "study.jsonl", "--human=refused").error
