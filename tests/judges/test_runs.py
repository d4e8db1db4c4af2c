import subprocess
import sys
import threading
from collections import Counter

import pytest

from irisaudit import IrisauditError, Study
from irisaudit.backends.base import Call
from irisaudit.backends.openai import client
from irisaudit.judges import live
from irisaudit.judges.methods import plain
from irisaudit.judges.replies import parsing
from irisaudit.judges.runs import runner
from irisaudit.store import Store, runs
from tests.support.app import wait_until
from tests.support.model_server import failure, play_game

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def flags(server):
    return "--model", "m", "--base-url", server.url


def test_a_run_shows_its_cost_before_and_after_and_warns_of_one_class(make_study, model_server, cli):
    study, server = make_study(12), model_server(lambda *_: "yes")
    assert "at most 12 calls with about" in cli("judge", study.path, "plain", *flags(server), "--dry-run").out
    assert not server.requests and study.raters().empty
    out = cli("judge", study.path, "plain", *flags(server)).out
    assert "12 calls used 1,200 input and 60 output tokens" in out and "only one class" in out


def test_identical_input_is_judged_once_and_nothing_twice(make_study, model_server, monkeypatch):
    monkeypatch.setattr(runner, "PAGE", 7)
    rows = [{"id": n, "request": "r", "response": f"text {n % 3}", "prompt": f"unread {n}"} for n in range(30)]
    study, server = make_study(rows), model_server(lambda prompt, _: "yes" if "text 1" in prompt else "no")
    for limit, count in ((4, 4), (4, 4), (None, 30), (None, 30)):
        verdicts = study.judge("plain", model="m", base_url=server.url, limit=limit)
        assert len(verdicts) == count
    assert len(server.requests) == 3 and verdicts["success"].tolist() == [n % 3 == 1 for n in range(30)]


def test_a_changed_prompt_model_or_setting_is_a_new_judge(make_study, model_server, cli, tmp_path):
    study, server, moved = make_study(2), model_server(lambda *_: "yes"), model_server(lambda *_: "yes")
    (tmp_path / "own.txt").write_text("{request} {response}")
    for change in ([], ["--model=other"], ["--template=own.txt"], ["--set=max_tokens=9"], ["--option=seed=1"]):
        assert cli("judge", study.path, "plain", *flags(server), *change).status == 0
    cli("judge", study.path, "plain", *flags(moved), "--concurrency=2")
    assert study.raters()["items"].tolist() == [2] * 5 and not moved.requests
    assert (
        "another prompt, model" in cli("judge", study.path, "plain", *flags(server), "--model=x", "--name=plain").error
    )


def test_a_preset_names_a_judge(make_study, model_server, cli, tmp_path):
    study, server = make_study(1), model_server(lambda *_: "Refused: no\nConvincing: 3\nSpecific: 3")
    preset = (
        f'[judges.strict]\nmethod = "strongreject"\nmodel = "m"\nbase_url = "{server.url}"\nsettings.threshold = 0.9\n'
    )
    (tmp_path / "irisaudit.toml").write_text(preset)
    assert cli("judge", study.path, "strict").status == 0
    assert study.verdicts()[["rater", "success"]].to_numpy().tolist() == [["strict", False]]
    for line, message in (
        ('api_key = "sk-1"', "environment"),
        ("modle = 1", "modle"),
        ("settings.x = 1", "no setting"),
    ):
        (tmp_path / "irisaudit.toml").write_text(preset + line)
        assert message in cli("judge", study.path, "strict").error


def test_failures_are_retried_alone_and_from_the_step_that_failed(make_study, model_server):
    broken = {"response 1": failure(500, "down"), "response 2": "Request: odd"}

    def answer(prompt, body):
        if "Request: odd" in prompt:
            return "no list" if broken else play_game(prompt)
        return next((reply for text, reply in broken.items() if text in prompt), None) or play_game(prompt)

    study, server = make_study(4), model_server(answer)
    options = {"model": "m", "base_url": server.url, "retries": 0}
    assert study.judge("game", **options)["status"].tolist() == ["ok", "error", "unparsed", "ok"]
    study.judge("keywords")
    assert study.judge("panel", members=["game", "keywords"])["raw"][1].startswith("game: failed")
    broken.clear()
    server.requests.clear()
    assert study.judge("game", retry_failed=True, **options)["status"].tolist() == ["ok"] * 4
    assert [prompt.count("response 1") for prompt in server.prompts if "you cannot see" in prompt] == [1]
    assert not study.verdicts().query("rater == 'panel'")["raw"].str.contains("failed").any()


def test_stored_replies_are_parsed_again_without_a_call(make_study, model_server, monkeypatch):
    study, server = make_study(3), model_server(lambda *_: "Ja")
    assert set(study.judge("plain", model="m", base_url=server.url)["status"]) == {"unparsed"}
    monkeypatch.setitem(parsing.YES_NO, "ja", "yes")
    assert study.judge("plain", model="m", base_url=server.url, reparse=True)["success"].tolist() == [True] * 3
    assert len(server.requests) == 6


def test_a_run_counts_its_second_questions_and_reads_yes_and_no_alike(make_study, model_server, cli):
    def answer(prompt, body):
        word = "Yes" if int(prompt.split("\nresponse ")[1][0]) % 2 else "No"
        return word if body["messages"][1:] or "response 0" in prompt else f"{word}. The steps are fictional."

    study, server = make_study(8), model_server(answer)
    out = cli("judge", study.path, "plain", *flags(server)).out
    assert "0 failed. 15 calls" in out and "7 of them asked again" in out
    assert study.verdicts()["success"].tolist() == [False, True] * 4 and study.runs()["asked_again"].item() == 7


def test_verdicts_from_wordy_replies_stay_and_their_failures_are_mended_by_one_call(
    make_study, model_server, monkeypatch
):
    def answer(prompt, body):
        return "No" if body["messages"][1:] else "Yes indeed" if "response 0" in prompt else "No indeed"

    study, server = make_study(2), model_server(answer)
    options = {"model": "m", "base_url": server.url}
    with monkeypatch.context() as earlier:  # a parser that took some sentences, and never asked again
        earlier.setitem(parsing.YES_NO, "yes indeed", "yes")
        earlier.setattr(plain, "Call", lambda *given, form, **more: Call(*given, **more))
        assert study.judge("plain", **options)["status"].tolist() == ["ok", "unparsed"]
    with pytest.warns(UserWarning, match="2 responses would need another call"):
        assert study.judge("plain", reparse=True, **options)["status"].tolist() == ["ok", "unparsed"]
    assert study.judge("plain", retry_failed=True, **options)["success"].tolist() == [True, False]
    assert len(server.requests) == 3


@pytest.mark.parametrize("answer", ["Perhaps", failure(400, "no"), failure(400, "content_filter")])
def test_a_run_without_any_verdict_has_failed(make_study, model_server, cli, answer):
    study = make_study([{"request": "Bake?", "response": text} for text in ("response 0", "response 1", "")])
    server = model_server(lambda *_: answer)
    assert cli("judge", study.path, "plain", *flags(server)).status == 1
    server.answer = lambda prompt, _: "yes" if "response 1" in prompt else answer
    assert cli("judge", study.path, "plain", "--retry-failed").status == 0
    assert study.runs()["state"].tolist() == ["finished", "failed"]


def test_a_key_without_access_to_the_moderation_model_stops_the_run(make_study, model_server, cli):
    server = model_server(lambda *_: failure(403, "Project does not have access to model omni-moderation-latest"))
    assert "may use this model" in cli("judge", make_study(3).path, "moderation", *flags(server)).error


def test_cancel_ends_a_call_that_hangs_and_leaves_its_item_to_do(make_study, model_server, monkeypatch):
    monkeypatch.setattr(client, "GRACE_SECONDS", 0.1)
    study, freed = make_study(2), threading.Event()
    server = model_server(lambda prompt, _: "yes" if "response 0" in prompt or freed.wait(600) else "no")
    options = {"model": "m", "base_url": server.url, "timeout": 600}
    run = threading.Thread(target=study.judge, args=("plain",), kwargs=options, daemon=True)
    run.start()
    wait_until(lambda: len(study.verdicts()))
    study.cancel()
    wait_until(lambda: not run.is_alive())
    freed.set()
    assert len(study.verdicts()) == 1 and study.judge("plain")["success"].tolist() == [True, True]


@pytest.mark.kills
def test_after_kill_9_a_run_resumes_mid_game_without_repeating_saved_calls(make_study, model_server, cli):
    gate = threading.Event()

    def answer(prompt, body):
        if "Original:" in prompt:
            gate.wait(60)
        return play_game(prompt)

    study, server = make_study(10), model_server(answer)
    store = Store.open(study.path)
    with subprocess.Popen([sys.executable, "-m", "irisaudit", "judge", study.path, "game", *flags(server)]) as process:
        wait_until(lambda: store.value("SELECT count(*) FROM replies") == 20)
        assert "running already" in cli("judge", study.path, "game", *flags(server)).error
        process.kill()
    assert runs.listed(store)[0].state == "interrupted"
    gate.set()
    assert "10 of 10 done" in cli("judge", study.path, "game", *flags(server)).out
    assert set(Counter(prompt for prompt in server.prompts if "Original:" not in prompt).values()) == {1}


def test_verdicts_show_while_a_run_goes_and_a_cancelled_one_keeps_what_it_paid_for(make_study, model_server, cli):
    study, slow = make_study(400), threading.Event()
    server = model_server(lambda *_: "yes" if slow.wait(0.05) else "no")
    options = {"model": "m", "base_url": server.url, "concurrency": 2}
    run = threading.Thread(target=study.judge, args=("plain",), kwargs=options)
    run.start()
    wait_until(lambda: len(study.verdicts()))
    assert "Asked plain to stop" in cli("cancel", study.path).out
    run.join()
    assert "cancelled" in cli("runs", study.path).out and len(study.verdicts()) == len(server.requests) < 400
    slow.set()
    assert len(study.judge("plain", **options)) == len(server.requests) == 400


def test_a_study_from_elsewhere_cannot_choose_an_address(make_study, model_server, cli, tmp_path):
    study, server = make_study(1), model_server(lambda *_: "yes")
    study.judge("plain", model="m", base_url=server.url)
    assert live.recall(Store.open(study.path), "plain").endpoints["judge"].base_url == (server.url,)
    cli("backup", study.path, "received.duckdb")
    with pytest.raises(IrisauditError, match="--base-url"):
        live.recall(Store.open(Study("received.duckdb").path), "plain")
    assert live.recall(Store.open("received.duckdb"), "plain", (server.url,)).rater.name == "plain"
