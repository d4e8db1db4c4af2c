"""A disk that fills, and a study that is damaged."""

import json
import random
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from irisaudit import Study
from irisaudit.labeling import accounts, queues, submissions
from irisaudit.store import Store
from tests.faults import processes
from tests.support.app import Client, free_port, is_listening, wait_until

pytestmark = pytest.mark.kills


def contents(study):
    found = [frame.to_csv() for frame in (study.items(), study.labels(history=True), study.verdicts())]
    Store.open(study.path).close()
    return found


@pytest.mark.parametrize(
    "command", [("import", "log.csv"), ("judge", "keywords"), ("backup", "copy.duckdb"), ("export", "results")]
)
def test_a_full_disk_is_named_and_changes_nothing(make_study, tmp_path, command):
    rows = [{"request": f"request {n}", "response": f"response {n}", "person": n % 2} for n in range(400)]
    study = make_study(rows, human="person")
    noise = random.Random(0).randbytes
    Path("log.csv").write_text("request,response\n" + "".join(f"a,{noise(500).hex()}\n" for _ in range(2000)))
    before = contents(study)
    process = processes.start(command[0], study.path, *command[1:], file_bytes=4096)
    process.join()
    said = Path("output.txt").read_text().splitlines()[-1]
    assert process.exitcode == 2 and "is full" in said, said
    assert contents(study) == before and not [*tmp_path.glob("copy*"), *tmp_path.glob("results*")]


def test_on_a_full_disk_a_label_is_not_called_saved(make_study):
    study = make_study(3, scheme="harm")
    token = accounts.invite(Store.open(study.path), "annotator")
    app = SimpleNamespace(study=study.path, port=free_port())
    process = processes.start("app", study.path, f"--port={app.port}", "--no-browser")
    try:
        wait_until(lambda: is_listening(app.port))
        client = Client(app, "annotator", token)
        ticket = client.post("cards")["cards"][0]["ticket"]
        events = [{"uid": str(uuid.uuid4()), "ticket": ticket, "action": "label", "answers": {"harmful": "no"}}]
        resource = pytest.importorskip("resource")
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        refusal = client.request("POST", "/api/labels", json.dumps(client.identity | {"events": events}))
        assert refusal.status == 503 and b"is full" in refusal.body
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert client.post("labels", events=events)["refused"] == [None]
    finally:
        processes.kill(process)
    assert len(study.labels(history=True)) == 1


@pytest.fixture
def with_a_waiting_label(make_study):
    study = make_study(3, scheme="harm")
    store = Store.open(study.path)
    accounts.invite(store, "annotator")
    ticket = queues.next_cards(store, "annotator")["cards"][0]["ticket"]
    event = {"uid": str(uuid.uuid4()), "ticket": ticket, "action": "label", "answers": {"harmful": "yes"}}
    assert submissions.submit(store, "annotator", [event]) == [None]
    store.close()
    return study, store.inbox


def test_on_a_full_disk_a_waiting_label_is_read(with_a_waiting_label, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    study, inbox = with_a_waiting_label
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        labels, waiting = study.labels(), inbox.waiting()
        Store.open(study.path).close()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(labels) == len(waiting) == 1
    assert len(study.labels(history=True)) == 1 and not inbox.waiting()


def test_a_backup_holds_a_waiting_label_and_writes_nothing_to_the_study(with_a_waiting_label):
    study, inbox = with_a_waiting_label
    before = study.path.read_bytes()
    copy = Study(study.backup("copy.duckdb"))
    assert len(copy.labels()) == 1 and inbox.waiting() and study.path.read_bytes() == before


DAMAGES = {
    "cut short": lambda data: data[: len(data) // 3],
    "only its headers": lambda data: data[:12_288],
    "headers overwritten": lambda data: data[:4096] + bytes(8192) + data[12_288:],
    "a byte in every block": lambda data: (
        data[:20_000] + bytes(b ^ (i % 2**18 == 0) for i, b in enumerate(data[20_000:]))
    ),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("command", [("audit",), ("judge", "keywords", "--name=again")])
def test_a_damaged_study_is_named_and_left_as_it_is(old_study, cli, damage, command):
    path = old_study().path
    path.write_bytes(damaged := DAMAGES[damage](path.read_bytes()))
    error = cli(command[0], path, *command[1:]).error
    assert "damaged" in error and "backup" in error
    assert path.read_bytes() == damaged
