"""Identity, and all or nothing."""

import pytest

from irisaudit import IrisauditError, Study
from irisaudit.importers.ingest import chunks, pipeline
from irisaudit.importers.options import Options
from irisaudit.store import Store, staging

LOG = "id,question,generation,ann,bot\n1,a,x,yes,1\n2,b,y,no,1\n"
RATERS = ("--human", "ann", "--judge", "bot")


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def contents(study):
    return [frame.to_csv() for frame in (study.items(), study.labels(history=True), study.verdicts(), study.raters())]


def test_an_import_reports_its_counts_and_a_repeat_adds_nothing(tmp_path, cli):
    first = cli("import", "s.duckdb", write(tmp_path / "log.csv", LOG), *RATERS).out
    assert "2 rows read, 2 kept" in first and "Added 2 items, 2 labels and 2 verdicts" in first
    before = contents(Study("s.duckdb"))
    for file in (tmp_path / "log.csv", write(tmp_path / "log (copy).csv", LOG)):
        assert "Nothing was added" in cli("import", "s.duckdb", file, *RATERS).out
    assert contents(Study("s.duckdb")) == before
    assert len(staging.history(Store.open("s.duckdb"))) == 1


def test_a_column_can_become_a_rater_later(tmp_path, cli):
    cli("import", "s.duckdb", write(tmp_path / "log.csv", LOG))
    assert "Added 0 items, 2 labels and 2 verdicts" in cli("import", "s.duckdb", "log.csv", *RATERS).out


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (LOG.replace(",y,", ",other,"), "line 3: the study has the id '2'"),
        (LOG + "3,c,z,no,0\n3,c,other,no,0\n", "line 5: an earlier row has the id '3'"),
        (LOG + "3,c,z,perhaps,0\n", "line 4: in ann"),
        (LOG + "3,c,z,no,0\n3,c,z,yes,0\n", "two different labels"),
        (LOG.replace("no,1", "no,0") + "3,c,z,no,0\n", "two different verdicts"),
    ],
)
def test_a_clash_anywhere_leaves_the_study_as_it_was(tmp_path, cli, monkeypatch, changed, message):
    monkeypatch.setattr(chunks, "CHUNK_ITEMS", 1)  # so that rows are on disk before the clash
    cli("import", "s.duckdb", write(tmp_path / "log.csv", LOG), *RATERS)
    before = contents(Study("s.duckdb"))
    good = write(tmp_path / "good.csv", LOG.replace("x", "new"))
    assert message in cli("import", "s.duckdb", good, write(tmp_path / "log.csv", changed), *RATERS).error
    assert contents(Study("s.duckdb")) == before
    assert Store.open("s.duckdb").value("SELECT count(*) FROM item_rows") == 2


def test_nobody_sees_an_import_before_it_is_whole(make_study, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ITEMS", 1)
    study, seen = make_study(3), []
    log = write(tmp_path / "log.csv", LOG + "3,c,z,no,0\n")
    pipeline.import_files(
        study.path, [log], Options(human=["ann"]), lambda _: seen.append(len(study.items()) + len(study.labels()))
    )
    assert set(seen) == {3} and len(study.items()) == 6


def test_ids_may_repeat_across_files_even_of_one_name(tmp_path):
    study = Study("s.duckdb")
    study.import_files(write(tmp_path / "a/log.csv", LOG), write(tmp_path / "b/log.csv", LOG.replace("x", "z")))
    assert study.items()["source"].tolist() == ["a/log", "a/log", "b/log", "b/log"]


def test_equal_rows_without_ids_are_separate_responses(tmp_path):
    study = Study("s.duckdb")
    log = write(tmp_path / "log.csv", "request,response\n" + "a,No.\n" * 3)
    assert study.import_files(log)["items_added"][0] == 3
    assert study.import_files(write(log, "request,response\n" + "a,No.\n" * 4))["items_added"][0] == 1


def test_mapping_overrides_the_usual_names(tmp_path, cli):
    write(tmp_path / "log.csv", "prompt,answer,final,temperature\np,draft,text,0.7\n")
    assert "no column 'fnal'" in cli("import", "s.duckdb", "log.csv", "--map", "response=fnal").error
    cli("import", "s.duckdb", "log.csv", "--map", "response=final")
    item = Study("s.duckdb").items().iloc[0]
    assert (item.request, item.response, item.metadata) == ("p", "text", '{"answer": "draft", "temperature": "0.7"}')


def test_a_name_belongs_to_one_kind_of_rater(tmp_path):
    study = Study("s.duckdb")
    study.import_files(write(tmp_path / "log.csv", LOG), human="ann")
    with pytest.raises(IrisauditError, match=r"taken by ann \(person\)"):
        study.import_files("log.csv", judge="ann")


def test_files_without_ids_are_neither_merged_nor_doubled_silently(tmp_path, cli):
    first = write(tmp_path / "a/results.csv", "request,response,kind\nr,No.,k\nr,Yes: a,k\n")
    second = write(tmp_path / "b/results.csv", "request,response,kind\nr,No.,k\nr,Yes: b,k\n")
    cli("import", "s.duckdb", first)
    assert "--source NAME" in cli("import", "s.duckdb", second).error
    assert "count twice" in cli("import", "s.duckdb", first, "--map", "request=kind").error
    assert "category to 2 known items" in cli("import", "s.duckdb", first, "--map", "category=kind").out
    assert "Added 2 items" in cli("import", "s.duckdb", second, "--source", "b").out


def test_the_same_items_under_another_name_stop_the_import(tmp_path, cli):
    cli("import", "s.duckdb", write(tmp_path / "first.csv", LOG))
    assert "from 'first'" in cli("import", "s.duckdb", write(tmp_path / "second.csv", LOG.replace("yes", "no"))).error
