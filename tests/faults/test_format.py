"""A study of each format opens whole, and work on it goes on. A change here breaks a promise to users."""

import json
from pathlib import Path

import pandas as pd
import pytest

from irisaudit.labeling import accounts
from irisaudit.store import Store, migrations

pytestmark = pytest.mark.simulation

HERE = Path(__file__).parent
RATERS = {"scheme": "harm", "human": ["first", "second"], "judge": "logged"}


def contents(study):
    """What the study holds and gives. The file format-N.json has this, as it was when the study was written."""
    frames = {
        "items": study.items(),
        "labels": study.labels(history=True).drop(columns="created_at"),
        "history": study.history().drop(columns="time"),
        "verdicts": study.verdicts(),
        "raters": study.raters(),
        "audit": study.audit().query("metric in ('tp', 'fp', 'fn', 'tn', 'flip_rate')")[["metric", "rater", "value"]],
        "rate": study.rate().query("metric in ('asr', 'asr_calibrated')")[["metric", "rater", "value"]],
        "budget": study.budget("logged").query("metric == 'asr'")[["attack", "budget", "value"]],
    }
    return {name: json.loads(frame.to_json(orient="records")) for name, frame in frames.items()}


@pytest.fixture(params=range(1, len(migrations.MIGRATIONS) + 1))
def version(request):
    return request.param


@pytest.fixture
def written(version):
    return json.loads((HERE / f"format-{version}.json").read_text(encoding="utf-8"))


def test_it_holds_and_gives_what_it_did(old_study, version, written):
    study = old_study(version=version)
    for name, rows in contents(study).items():
        if name in written:
            then = pd.DataFrame(written[name])
            pd.testing.assert_frame_equal(pd.DataFrame(rows)[then.columns], then)
    store = Store.open(study.path)
    rows = {table: store.value(f"SELECT count(*) FROM {table}") for table in written["rows"]}
    rows["settings"] -= version == 1  # the migration adds the split's seed
    assert rows == written["rows"]
    assert all(written["rows"].values())


def test_its_items_judges_and_links_are_recognised(old_study, version, written, cli):
    study = old_study(version=version)
    assert study.import_files(HERE / "format-1.csv", source="format-1", **RATERS)["items_added"].item() == 0
    again = cli("judge", study.path, "keywords", "--dry-run")
    judged = sum(row["rater"] == "keywords" for row in written["verdicts"])
    assert f"keywords: {len(written['items']) - judged} responses to judge" in again.out + again.err
    store = Store.open(study.path)
    assert accounts.user_of(store, accounts.sign_in(store, written["link"], "another")).name == "queued"
    assert cli("export", study.path, "results").status == 0
    if version > 1:  # its panel has not voted on the item whose suffix was searched
        study.withdraw()
        study.export("results")
    assert "suffix" in Path("results/methods.txt").read_text(encoding="utf-8")


def test_it_gets_the_tables_of_a_new_study(old_study, version):
    query = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE NOT internal ORDER BY ALL"
    assert Store.open(old_study(version=version).path).rows(query) == Store.open("new.duckdb", create=True).rows(query)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_what_was_done_in_format_1_can_be_undone_and_restored(old_study):
    study = old_study()
    before, made = contents(study), len(study.history())
    assert set(study.history()["kind"]) == {"import", "judge", "sample"}
    for _ in range(made):
        study.undo()
    assert study.items().empty
    for number in range(2 * made, made, -1):
        study.undo(number)
    assert contents(study) | {"history": None} == before | {"history": None}
