"""Labels are safe, and seen by everyone, before they reach the study's file."""

import shutil
import subprocess
import sys

import pytest

from irisaudit import Study
from irisaudit.labeling import accounts, submissions
from irisaudit.store import Store
from tests.labeling.test_queues import NO, cards, event, send
from tests.store.test_database import HOLD
from tests.support.app import App, Client


@pytest.fixture
def store(make_study):
    store = Store.open(make_study(5, scheme="harm").path)
    accounts.invite(store, "ann")
    return store


def inbox(store):
    return store.path.with_name("study.duckdb.inbox")


@pytest.mark.kills
def test_the_app_saves_while_another_process_holds_the_study_and_nothing_is_lost_if_both_die(store):
    with App(store.path) as app:
        client = Client(app, "ann", accounts.invite(store, "ann"))
        first, second, *_ = client.post("cards")["cards"]
        client.post("labels", events=[event(first)])
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", HOLD, store.path, "irisaudit"], **pipes) as holder:
            holder.stdout.readline()
            assert client.post("labels", events=[event(second), event(second, answers=NO)])["refused"] == [None, None]
            app.kill()
            holder.kill()
    shutil.rmtree(store.local)
    assert Study(store.path).labels()["harmful"].tolist() == ["yes", "no"]
    assert not list(inbox(store).iterdir())


def test_a_backup_holds_the_waiting_labels(store, cli):
    send(store, "ann", event(cards(store, "ann")[0]))
    store.backup(store.path.with_name("copy.duckdb"))
    assert len(Study("copy.duckdb").labels()) == 1


def test_a_crash_between_the_commit_and_the_tidying_repeats_no_label(store):
    send(store, "ann", event(cards(store, "ann")[0]))
    (file,) = inbox(store).iterdir()
    saved = file.read_bytes()
    store.settle()
    file.write_bytes(saved)
    assert len(Study(store.path).labels(history=True)) == 1


def test_labels_for_an_earlier_study_of_the_same_name_are_kept_apart(store, make_study):
    send(store, "ann", event(cards(store, "ann")[0]))
    store.close()
    store.path.unlink()
    assert make_study(7).labels().empty
    assert [file.suffix for file in inbox(store).iterdir()] == [".other-study"]


def test_after_a_backup_takes_the_studys_place_its_lost_tickets_are_refused_with_a_warning(store, cli):
    store.backup(store.path.with_name("earlier.duckdb"))
    first, second, *_ = cards(store, "ann")
    send(store, "ann", event(first))
    store.close()
    shutil.copyfile("earlier.duckdb", store.path)
    assert "before a backup was restored" in cli("progress", store.path).err
    assert submissions.submit(store, "ann", [event(second)]) == ["this item was not given to you"]


def test_a_file_that_the_system_keeps_beside_a_save_is_ignored(store):
    send(store, "ann", event(cards(store, "ann")[0]))
    (file,) = inbox(store).iterdir()
    file.with_name(f"._{file.name}").write_bytes(b"\0\5")
    assert len(Study(store.path).labels()) == 1


def test_a_damaged_save_is_named_and_kept(store, cli):
    send(store, "ann", event(cards(store, "ann")[0]))
    (file,) = inbox(store).iterdir()
    file.write_bytes(file.read_bytes()[:40])
    assert f"{file.name} holds saved labels and is damaged" in cli("progress", store.path).error
    assert file.exists()
