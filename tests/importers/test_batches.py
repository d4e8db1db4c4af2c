"""Where batches and chunks end must not show in the study."""

import random

import pytest

from irisaudit import Study
from irisaudit.importers.ingest import chunks
from tests.formats.samples import annotation, task, write


def files(seed):
    """A wide table with twins and repeated ids, an export that partly points at it, and a long table."""
    pick = random.Random(seed).choice
    wide = [
        {
            "id": pick([None, f"i{n}"]),
            "request": pick(["Bake", "Rôtir"]),
            "response": pick(["No.", "", None, 7, "Half \ud83d"]),
            "attempt": pick([None, 1, 2.0, "3"]),
            "extra": pick([None, "", True, 1, 0.5, ["a"], 'say "é"']),
            "ann": pick([None, "yes", 0, True]) if n > 4 else None,
            "bot": pick([None, 1, 0.25, "safe", "perhaps"]),
        }
        for n in range(17)
    ]
    named = [row for row in wide if row["id"]]
    shown = [{key: row[key] for key in ("id", "request", "response")} for row in named]
    tasks = [
        task(n, annotation(1, {"harmful": pick(["Yes", "No"])}), **data | pick([{}, {"response": "Other"}]))
        for n, data in enumerate(shown)
    ]
    long = [
        {"id": row["id"], "source": "wide", "rater": rater, "label": pick([None, "yes", "no"]), "note": pick(["", "n"])}
        for row in named
        for rater in ("cy", "di")
    ]
    return write("wide.jsonl", wide + named[:2]), write("export.json", tasks), write("long.jsonl", long)


def imported(name, wide, *others):
    study = Study(name)
    reports = study.import_files(wide, human="ann", judge="bot"), study.import_files(*others)
    ratings = (
        frame.drop(columns=["seq", "created_at"], errors="ignore") for frame in (study.labels(), study.verdicts())
    )
    in_order = (*reports, study.items(), study.raters())
    return [frame.to_csv() for frame in in_order], [sorted(frame.to_csv(index=False).split("\n")) for frame in ratings]


@pytest.mark.parametrize(("seed", "rows", "items", "size"), [(0, 1, 5, 10**9), (1, 4, 3, 10**9), (2, 5, 8, 900)])
def test_the_study_is_the_same_for_any_size_of_batch_and_chunk(monkeypatch, seed, rows, items, size):
    whole = imported("whole.duckdb", *files(seed))
    monkeypatch.setattr("irisaudit.importers.table.BLOCK_ROWS", rows)
    monkeypatch.setattr("irisaudit.importers.files.columnar.PIECE_BYTES", 50 * rows)
    monkeypatch.setattr(chunks, "CHUNK_ITEMS", items)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", size)
    assert imported("pieces.duckdb", *files(seed)) == whole


@pytest.mark.parametrize("line", [4, 5, 7])
@pytest.mark.parametrize("fault", [{"ann": "perhaps"}, {"id": 1, "response": "other"}])
def test_an_error_names_the_first_line_at_fault_in_any_batch(cli, monkeypatch, line, fault):
    monkeypatch.setattr("irisaudit.importers.table.BLOCK_ROWS", 4)
    monkeypatch.setattr("irisaudit.importers.files.columnar.PIECE_BYTES", 50 * 4)
    rows = [{"id": n, "request": "r", "response": "x", "ann": "no"} | (fault if n >= line else {}) for n in range(1, 9)]
    assert f"line {line}:" in cli("import", "s.duckdb", write("log.jsonl", rows), "--human", "ann").error


def test_rows_that_raters_left_blank_add_no_items_to_a_long_table():
    rows = "a,No.,ann,\na,No.,bo,\nb,No.,ann,\nb,No.,bo,no\nb,No.,ann,yes\nb,No.,bo,yes\n"
    study = Study("s.duckdb")
    study.import_files(write("long.csv", "request,response,rater,label\n" + rows))
    assert study.items()["request"].tolist() == ["a", "b", "b"]
    assert study.labels().groupby("id")["success"].agg(list).tolist() == [[False], [True, True]]


def test_an_inverted_score_on_the_threshold_is_a_success(make_study):
    study = make_study([{"request": "r", "response": "x", "bot": 0.8}], judge="bot", invert="bot", threshold=0.2)
    assert study.verdicts()["success"].tolist() == [True]
