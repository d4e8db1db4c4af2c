"""A real local Ray with a real small model."""

import os
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from irisaudit.backends.local import replicas

pytestmark = [pytest.mark.ray, pytest.mark.filterwarnings("ignore::UserWarning")]


def test_replicas_give_one_copys_verdicts_though_a_worker_is_killed(make_study, small_model):
    import psutil  # comes with the extra `local`, as the model does

    flags = {
        "backend": "transformers",
        "model": small_model,
        "options": {"dtype": "float32"},
        "settings": {"max_tokens": 8},
    }
    alone, copied, killed = make_study(8, "alone"), make_study(8, "copied"), []

    def kill_a_worker():
        while not is_over.wait(0.3) and not killed:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if not killed and "Replica.complete" in " ".join(process.cmdline()):  # Ray names its task
                        process.kill()
                        killed.append(process.pid)

    is_over = threading.Event()
    killer = threading.Thread(target=kill_a_worker, daemon=True)
    killer.start()
    found = copied.judge("plain", replicas=2, batch_size=1, **flags)
    is_over.set(), killer.join()
    expected = alone.judge("plain", **flags)
    assert killed and found["raw"].tolist() == expected["raw"].tolist()
    assert found["score"].tolist() == pytest.approx(expected["score"].tolist(), abs=1e-3, nan_ok=True)
    assert copied.judge("plain", dry_run=True, **flags)[["judge", "responses"]].iloc[0].tolist() == ["plain", 0]


def test_replicas_are_not_for_a_server(cli, make_study):
    flags = "--model=m", "--base-url=http://127.0.0.1:1/v1", "--replicas=2", "--dry-run"
    assert "repeat --base-url" in cli("judge", make_study().path, "plain", *flags).error


def test_the_processes_of_a_new_ray_can_make_no_http_request(model_server):
    server, before = model_server(lambda prompt, body: "yes"), dict(os.environ)
    ask = [sys.executable, "-c", f"import requests; requests.post('{server.url}', json={{'prompt': 'hello'}})"]
    with replicas.without_http():
        assert b"InvalidProxyURL" in subprocess.run(ask, capture_output=True).stderr
    assert not server.requests and dict(os.environ) == before
