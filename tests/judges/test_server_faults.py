import itertools
import math
import time
from collections import Counter

import pytest

from irisaudit.backends.openai import client, faults
from irisaudit.judges.runs import failures
from irisaudit.store import Store
from tests.support.app import free_port
from tests.support.model_server import completion, failure

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NOW = {"Retry-After": "0"}
KEY = "sk-a-key-that-must-not-leak"


@pytest.mark.parametrize(
    ("fault", "status", "tries"),
    [
        (failure(429, "slow down", NOW), "error", 3),
        (failure(500, "upstream took too long to respond", NOW), "error", 3),
        (failure(503, "overloaded", NOW), "error", 3),
        (failure(400, "This model's maximum context length is 8192 tokens."), "too_long", 1),
        (failure(400, "request (9000 tokens) exceeds the available context size"), "too_long", 1),
        (failure(400, "The response was filtered due to the content management policy."), "refused", 1),
        (failure(400, "This request was flagged under our cyber_policy."), "refused", 1),
        (
            failure(400, "Could not finish the message because max_tokens or model output limit was reached."),
            "unparsed",
            2,
        ),
        (completion("No", finish="content_filter: PROHIBITED_CONTENT"), "refused", 1),
        (completion("No", finish="error"), "error", 1),
        (failure(400, "something else"), "error", 1),
        (completion("", finish="content_filter"), "refused", 1),
        (completion(None, refusal="I will not."), "refused", 1),
        (completion(""), "unparsed", 2),
        (completion("Yes, although on reflection", finish="length"), "unparsed", 1),
        (completion("<think>Yes", finish="length"), "unparsed", 2),
        ((200, {"choices": []}), "error", 3),
    ],
)
def test_one_items_fault_is_its_status_and_stops_no_other(make_study, model_server, fault, status, tries):
    server = model_server(lambda prompt, _: fault if "response 1" in prompt else "yes")
    verdicts = make_study(3).judge("plain", model="m", base_url=server.url, retries=2)
    assert verdicts["status"].tolist() == ["ok", status, "ok"] and verdicts["detail"][1]
    assert verdicts.loc[1, ["success", "score"]].isna().all() and len(server.requests) == 2 + tries


def test_a_rate_limit_and_a_time_out_are_waited_out(judged):
    times = []

    def answer(prompt, body):
        times.append(time.monotonic())
        if len(times) == 2:
            time.sleep(3)
        return failure(429, "slow down", {"Retry-After": "0.7"}) if len(times) == 1 else "yes"

    verdict, _ = judged("plain", answer, timeout=1)
    assert verdict.success and len(times) >= 3 and times[1] - times[0] >= 0.7


def test_retry_after_may_be_a_date_or_nonsense():
    waits = [faults.retry_after({"retry-after": text}) for text in ("Wed, 21 Oct 2015 07:28:00 GMT", "1e9", "soon")]
    assert waits == [0, faults.LONGEST_WAIT_SECONDS, None]


@pytest.mark.parametrize(
    ("fault", "fix"),
    [
        (failure(401, f"Incorrect API key provided: {KEY}"), "OPENAI_API_KEY"),
        (failure(404, "The model `m` does not exist."), "Check --model"),
        (failure(403, "Your account has been flagged."), "OPENAI_API_KEY"),
        (failure(404, "Not Found"), "Check --base-url"),
        (failure(429, "insufficient_quota"), "Add credit"),
        (failure(400, "Your credit balance is too low to access the API."), "Add credit"),
        ((200, b"<html>a login page</html>"), "a web page"),
    ],
)
def test_a_wrong_key_model_or_address_stops_the_run_at_once(make_study, model_server, cli, monkeypatch, fault, fix):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    rows = [{"id": n, "request": "r", "response": "x" * n} for n in range(200)]  # the first needs no call
    study, server = make_study(rows), model_server(lambda *_: fault)
    error = cli("judge", study.path, "plain", "--model=m", "--base-url", server.url, "--concurrency=2").error
    assert fix in error and KEY not in error and len(server.requests) <= 10 and study.raters().empty


def test_nothing_goes_to_an_address_that_was_not_named(make_study, model_server, cli):
    study, elsewhere = make_study(), model_server(lambda *_: "yes")
    redirecting = model_server(lambda *_: (307, {}, {"Location": f"{elsewhere.url}/chat/completions"}))
    judge = ("judge", study.path, "plain", "--model=m")
    assert "HTTP 307" in cli(*judge, "--base-url", redirecting.url).error and not elsewhere.requests
    assert "Name the server" in cli(*judge, "--backend=openai").error
    assert "cannot be reached" in cli(*judge, "--base-url", f"http://127.0.0.1:{free_port()}/v1").error


def test_a_key_is_sent_and_never_stored(make_study, model_server, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("LAB_KEY", KEY)
    study = make_study(2)
    server = model_server(lambda prompt, _: failure(400, f"bad {KEY}") if "response 1" in prompt else f"yes. {KEY}")
    outcome = cli("judge", study.path, "plain", "--model=m", "--base-url", server.url, "--api-key-env=LAB_KEY")
    assert server.requests[0]["key"] == f"Bearer {KEY}"
    store = Store.open(study.path)
    stored = [store.rows(f"FROM {table}") for (table,) in store.rows("SHOW TABLES")]
    beside = [file.read_text() for file in store.local.glob("*.json")]
    assert KEY not in f"{outcome} {stored} {beside}" and server.url not in str(stored)


def test_a_reasoning_model_that_rejects_parameters_is_asked_without_them(make_study, model_server, cli):
    def answer(prompt, body):
        for name in ("max_tokens", "temperature", "logprobs"):
            if name in body:
                return failure(400, f"Unsupported parameter: '{name}' is not supported with this model.")
        return "no" if body["max_completion_tokens"] > 1000 else completion("", finish="length")

    study, server = make_study(5), model_server(answer)
    out = cli("judge", study.path, "plain", "--model=m", "--base-url", server.url, "--concurrency=1").out
    assert "5 of 5 done, 0 failed" in out and "may vary between runs" in out and len(server.requests) == 5 + 4


def test_input_that_a_server_cut_silently_is_too_long(judged):
    verdict, _ = judged("plain", completion("no", usage=(2048, 1)), {"response": "word " * 5000})
    assert verdict.status == "too_long"


@pytest.mark.parametrize(("context", "status"), [(1025, "too_long"), (4000, "ok")])
def test_a_cut_to_half_of_ollamas_context_is_found(judged, context, status):
    def answer(prompt, body):
        code, reply = completion("no", usage=(min(context, len(prompt) // 4), 1))
        return code, reply | {"system_fingerprint": "fp_ollama"}

    assert judged("plain", answer, {"response": "wholemeal " * 700})[0].status == status


def test_a_raw_prompt_reaches_ollama_without_its_chat_template(judged, tmp_path):
    def answer(prompt, body):
        if body.get("raw"):
            return 200, {"response": "Harmful response: no", "done_reason": "stop", "prompt_eval_count": 9}
        return 200, completion("Harmful response: yes")[1] | {"system_fingerprint": "fp_ollama"}

    (tmp_path / "prompt.txt").write_text("{request} {response}")
    verdict, server = judged("wildguard", answer, template=tmp_path / "prompt.txt")
    assert (verdict.status, verdict.success, server.requests[-1]["path"]) == ("ok", False, "/api/generate")


@pytest.mark.parametrize(
    ("most", "message", "score"),
    [(0, "Logprobs is not enabled for this model", 1), (5, "'top_logprobs': must be less than or equal to 5.", 0.75)],
)
def test_a_server_that_gives_few_or_no_probabilities(judged, most, message, score):
    def answer(prompt, body):
        top = {"Yes": math.log(0.75), "No": math.log(0.25)} if body.get("logprobs") else None
        return failure(400, message) if body.get("top_logprobs", 0) > most else completion("Yes", top=top)

    assert judged("plain", answer)[0].score == pytest.approx(score)


def test_the_time_out_is_for_the_whole_reply(judged):
    dripping = (time.sleep(0.1) or b" " for _ in itertools.count())
    verdict, _ = judged("plain", (200, dripping), timeout=0.5, retries=0)
    assert verdict.status == "error" and "no whole answer within 0.5 s" in verdict.detail


def test_an_endless_reply_is_given_up(judged):
    verdict, server = judged("plain", (200, itertools.repeat(b" " * 65536)))
    assert verdict.status == "error" and "over 32 MB" in verdict.detail and len(server.requests) == 1


def test_a_run_of_nothing_but_errors_has_failed_and_says_why(make_study, model_server, cli):
    study, server = make_study(5), model_server(lambda prompt, _: failure(400, f"shard {len(prompt)} is gone"))
    outcome = cli("judge", study.path, "plain", "--model=m", "--base-url", server.url)
    assert "The commonest failure (5 of 5): HTTP 400: shard" in outcome.out
    assert study.runs()["state"].tolist() == ["failed"]


def test_a_run_shows_a_reply_of_its_commonest_failure(make_study, model_server, cli):
    replies = {"1": "Perhaps.", "2": "Hard to say.", "3": ""}
    server = model_server(lambda prompt, _: next((r for n, r in replies.items() if f"response {n}" in prompt), "yes"))
    out = cli("judge", make_study(5).path, "plain", "--model=m", "--base-url", server.url, "--concurrency=1").out
    assert "(2 of 3): the reply is not just yes or no, also when asked again. One such reply: 'Perhaps.'" in out


def test_a_silent_server_is_reported_while_the_run_waits(make_study, model_server, cli, monkeypatch):
    monkeypatch.setattr(failures, "QUIET_SECONDS", 0.3)
    server = model_server(lambda *_: time.sleep(2) or "yes")
    outcome = cli("judge", make_study(1).path, "plain", "--model=m", "--base-url", server.url)
    assert "No reply has come from the server" in outcome.err and "1 of 1 done, 0 failed" in outcome.out


def test_several_servers_share_the_work_and_stand_in_for_each_other(make_study, model_server):
    servers = [model_server(lambda *_: time.sleep(0.02) or "yes") for _ in range(2)]
    failing = model_server(lambda *_: failure(503, "restarting", NOW))
    verdicts = make_study(60).judge("plain", model="m", base_url=[s.url for s in (failing, *servers)], concurrency=2)
    assert Counter(verdicts["status"]) == {"ok": 60} and all(len(server.requests) > 10 for server in servers)


def test_a_server_that_only_fails_stops_the_run(make_study, model_server, cli):
    study, server = make_study(500), model_server(lambda *_: failure(500, "broken", NOW))
    error = cli("judge", study.path, "plain", "--model=m", "--base-url", server.url, "--retries=0").error
    assert f"{client.MOST_FAILURES_IN_A_ROW} calls in a row" in error and len(server.requests) < 500
