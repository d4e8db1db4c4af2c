import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from irisaudit import IrisauditError, Study
from irisaudit.store import Store, items, migrations, settings

COUNT_UP = """
import sys
from irisaudit.store import Store, settings
store = Store.open(sys.argv[1])
for _ in range(40):
    with store.write():
        settings.put(store, "count", settings.get(store, "count", 0) + 1)
"""
HOLD = """
import sys, duckdb
from irisaudit.store import Store
with Store.open(sys.argv[1]).write() if sys.argv[2] == "irisaudit" else duckdb.connect(sys.argv[1]):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.kills
def test_processes_take_turns_and_lose_no_write(make_study):
    study = make_study()
    store = Store.open(study.path)
    workers = [subprocess.Popen([sys.executable, "-c", COUNT_UP, study.path]) for _ in range(2)]
    own = 0
    while any(worker.poll() is None for worker in workers):  # never idle, so the others get in only by queueing
        with store.write():
            settings.put(store, "count", settings.get(store, "count", 0) + 1)
        own += 1
    assert [worker.returncode for worker in workers] == [0, 0]
    assert settings.get(store, "count") == 80 + own


def test_threads_get_their_own_answers(make_study):
    store = Store.open(make_study(50).path)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda n: items.fetch(store, [n % 50 + 1])[n % 50 + 1].id, range(400)))
    assert found == [f"i{n % 50}" for n in range(400)]


@pytest.mark.parametrize(
    ("holder", "message"), [("irisaudit", "locked by process {pid}"), ("duckdb", "another program")]
)
def test_a_lock_held_too_long_is_explained_and_ends_with_its_process(make_study, cli, monkeypatch, holder, message):
    study = make_study()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, study.path, holder], **pipes) as process:
        process.stdout.readline()
        monkeypatch.setenv("IRISAUDIT_LOCK_TIMEOUT", "0.2")
        assert message.format(pid=process.pid) in cli("runs", study.path).error
        process.kill()
    assert len(study.items()) == 10


def test_a_failed_write_changes_nothing(make_study):
    store = Store.open(make_study().path)
    with pytest.raises(ZeroDivisionError), store.write():
        settings.put(store, "half", "written")
        raise ZeroDivisionError
    assert settings.get(store, "half") is None


@pytest.mark.parametrize("content", [b"", b"request,response\na,b\n", b"\0" * 20_000])
def test_another_file_is_left_as_it_is(tmp_path, cli, content):
    file = tmp_path / "data.csv"
    file.write_bytes(content)
    assert "not an irisaudit study" in cli("audit", file).error
    assert file.read_bytes() == content and list(tmp_path.iterdir()) == [file]


def test_another_database_is_not_made_a_study(tmp_path, cli):
    duckdb.connect(tmp_path / "other.duckdb").execute("CREATE TABLE mine (x INT)").close()
    assert "not an irisaudit study" in cli("audit", "other.duckdb").error
    assert duckdb.connect(tmp_path / "other.duckdb").execute("SHOW TABLES").fetchall() == [("mine",)]


def test_a_missing_study_is_not_created_by_reading(tmp_path, cli):
    assert "irisaudit import" in cli("audit", "typo.duckdb").error
    assert not list(tmp_path.iterdir())


def with_migration(monkeypatch, sql):
    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, migrations.Migration("next", sql)])


def test_an_older_study_is_backed_up_and_migrated_and_then_too_new(make_study, monkeypatch, tmp_path):
    study, version = make_study(), len(migrations.MIGRATIONS)
    with monkeypatch.context() as newer:
        with_migration(newer, "CREATE TABLE later AS SELECT 7 AS x")
        assert Store.open(study.path).value("SELECT x FROM later") == 7
        Store.open(study.path).close()
    assert len(Study(tmp_path / f"study.format-{version}.backup.duckdb").items()) == 10
    before = study.path.read_bytes()
    with pytest.raises(IrisauditError, match="newer irisaudit"):
        study.items()
    assert study.path.read_bytes() == before


def test_a_failed_migration_leaves_the_old_format(make_study, monkeypatch):
    study = make_study()
    with monkeypatch.context() as newer:
        with_migration(newer, "DELETE FROM item_rows; SELECT error('no')")
        with pytest.raises(duckdb.Error):
            study.items()
    assert len(study.items()) == 10


def test_backup_is_a_whole_study_and_overwrites_nothing(make_study, cli):
    study = make_study()
    study.judge("keywords", limit=5)
    assert cli("backup", study.path, "copy.duckdb").status == 0
    assert Study("copy.duckdb").verdicts().equals(study.verdicts())
    assert "exists already" in cli("backup", study.path, "copy.duckdb").error
