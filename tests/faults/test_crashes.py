"""kill -9 at seeded moments."""

import http.client
import random
import threading
import time
import uuid
import warnings
from contextlib import suppress
from types import SimpleNamespace

import pytest

from benchmarks.studies import write_log
from irisaudit import Study
from irisaudit.labeling import accounts
from irisaudit.store import Store, migrations
from tests.faults import processes
from tests.rates.support import simulated_rows
from tests.support.app import App, Client, free_port, is_listening, wait_until

pytestmark = pytest.mark.kills


def seconds_taken(process):
    start = time.monotonic()
    process.join()
    assert process.exitcode == 0
    return time.monotonic() - start


def label_until_cut_off(client, acknowledged):
    with suppress(OSError, http.client.HTTPException):
        while cards := client.post("cards")["cards"]:
            for card in cards:
                event = {"uid": str(uuid.uuid4()), "ticket": card["ticket"], "action": "label"}
                answer = "yes" if card["response"].endswith("7") else "no"
                assert client.post("labels", events=[event | {"answers": {"harmful": answer}}])["refused"] == [None]
                acknowledged.add(event["uid"])


def test_no_acknowledged_label_is_lost(make_study):
    study, moments, acknowledged = make_study(10_000, scheme="harm"), random.Random(0), set()
    store = Store.open(study.path)
    token = accounts.invite(store, "annotator")
    for _ in range(8):
        app, before = SimpleNamespace(study=study.path, port=free_port()), len(acknowledged)
        process = processes.start("app", study.path, f"--port={app.port}", "--no-browser")
        wait_until(lambda app=app: is_listening(app.port))
        annotator = threading.Thread(target=label_until_cut_off, args=(Client(app, "annotator", token), acknowledged))
        annotator.start()
        wait_until(lambda before=before: len(acknowledged) > before)
        time.sleep(moments.uniform(0, 0.6))
        assert annotator.is_alive() and processes.kill(process)
        annotator.join()
        stored = [uid for (uid,) in store.rows("SELECT uid::TEXT FROM labels")]
        assert acknowledged <= set(stored) and len(stored) == len(set(stored))
        store.close()
    labels = study.labels()
    assert labels["success"].equals(labels["id"].str.endswith("7"))


def test_nothing_is_half_imported(tmp_path):
    log, moments, size = write_log(tmp_path / "log.csv", 4000, 500, judges=1, labelled=4000), random.Random(1), 4000
    command = ("import", "s.duckdb", log, "--human=person", "--judge=judge0", "--scheme=harm")
    seconds_taken(processes.start(*command, "--source=first"))
    whole, killed, imports = seconds_taken(processes.start(*command, "--source=second")), 0, 2
    store = Store.open("s.duckdb")
    counts = "SELECT (SELECT count(*) FROM items), (SELECT count(*) FROM labels), (SELECT count(*) FROM verdicts)"
    while killed < 15:
        store.close()
        process = processes.start(*command, f"--source={uuid.uuid4()}")
        time.sleep(moments.uniform(0.1, 1) * whole)
        killed += processes.kill(process)
        (found,) = store.rows(counts)
        assert found in ((imports * size,) * 3, ((imports + 1) * size,) * 3)
        imports = found[0] // size
    seconds_taken(processes.start(*command, "--source=last"))
    assert store.rows("SELECT count(*), count(DISTINCT item) FROM item_rows") == [((imports + 1) * size,) * 2]


def test_a_judge_run_resumes_to_the_same_verdicts(make_study, model_server):
    study, moments, saved = make_study(600), random.Random(2), 0

    def answer(prompt, body):
        time.sleep(0.03)
        return "yes" if "7\n" in prompt else "no"

    server = model_server(answer)
    command = ("judge", study.path, "plain", "--model=m", f"--base-url={server.url}")
    for _ in range(6):
        asked, process = len(server.requests), processes.start(*command, "--concurrency=1")
        wait_until(lambda asked=asked: len(server.requests) > asked)
        time.sleep(moments.uniform(0, 1.2))
        assert processes.kill(process)
        assert saved <= (saved := len(study.verdicts()))
        Store.open(study.path).close()
    asked = len(server.requests)
    seconds_taken(processes.start(*command))
    verdicts = study.verdicts()
    assert saved and len(server.requests) - asked <= 600 - saved
    assert len(verdicts) == 600 and list(verdicts["success"]) == list(verdicts["id"].str.endswith("7"))


def test_a_mend_is_whole_or_not_begun(make_study):
    study, moments, killed = make_study(simulated_rows(600)[0], judge=["eager", "graded"]), random.Random(4), 0
    study.judge("panel", members=["eager", "graded"], name="both")
    study.sample(50)
    mends = [("threshold", "graded", 0.9), ("rename", "attack", "a", "b"), ("undo", 3), ("sample", "-n", 80)]

    def state():
        store = Store.open(study.path)
        found = study.ratings().to_csv(), store.rows("SELECT item FROM tasks ORDER BY item"), len(study.history())
        store.close()
        return found

    for name, *arguments in mends:
        before = state()
        whole, after = seconds_taken(processes.start(name, study.path, *arguments)), state()
        assert after[:2] != before[:2]
        for _ in range(3):
            if state()[:2] == after[:2]:
                study.undo(len(study.history()))
            count, process = state()[2], processes.start(name, study.path, *arguments)
            time.sleep(moments.uniform(0.4, 1) * whole)
            killed += processes.kill(process)
            assert state() in ((*before[:2], count), (*after[:2], count + 1))
        if state()[:2] == after[:2]:
            study.undo(len(study.history()))
    assert killed


def test_labels_that_arrive_during_mends_are_all_kept(make_study):
    study, acknowledged = make_study(10_000, scheme="harm"), set()
    token = accounts.invite(Store.open(study.path), "annotator")
    with App(study.path) as app, warnings.catch_warnings(action="ignore"):
        annotator = threading.Thread(target=label_until_cut_off, args=(Client(app, "annotator", token), acknowledged))
        annotator.start()
        for mend in (
            lambda: study.rename("rater", "annotator", "renamed"),
            lambda: study.hide("renamed"),
            study.undo,
            lambda: study.rename("source", "study", "log"),
            lambda: (study.undo(1), study.undo(len(study.history()))),
        ):
            count = len(acknowledged)
            wait_until(lambda count=count: len(acknowledged) > count)
            mend()
    annotator.join()
    labels = study.labels()
    assert acknowledged <= {uid for (uid,) in Store.open(study.path).rows("SELECT uid::TEXT FROM labels")}
    assert set(labels["rater"]) == {"renamed"} and labels["success"].equals(labels["id"].str.endswith("7"))


def test_a_migration_is_whole_or_not_begun(old_study, monkeypatch):
    labels, moments, killed = old_study("reference").labels(history=True), random.Random(3), 0
    seconds_taken(processes.start("runs", old_study("warm").path))
    whole = seconds_taken(processes.start("runs", old_study("timed").path, next_format=True))
    while killed < 10:
        study = old_study(uuid.uuid4().hex)
        process = processes.start("runs", study.path, next_format=True)
        time.sleep(moments.uniform(0.1, 1) * whole)
        killed += processes.kill(process)
        with monkeypatch.context() as newer:
            newer.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, processes.NEXT_FORMAT])
            assert study.labels(history=True).equals(labels)
            assert Store.open(study.path).value("SELECT count(*) FROM later") == 200_000
        assert Study(study.path.with_suffix(".format-1.backup.duckdb")).labels(history=True).equals(labels)
