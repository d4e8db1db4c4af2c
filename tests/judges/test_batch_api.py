import subprocess
import sys

import pytest

from irisaudit.backends.openai import batches
from irisaudit.judges.runs import batching, runner
from irisaudit.store import Store
from tests.formats.samples import write
from tests.support.app import wait_until
from tests.support.batch_server import BatchServer
from tests.support.model_server import completion, failure, play_game

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def by_parity(prompt, body):
    if "max_tokens" in body:
        return failure(400, "Unsupported parameter: max_tokens")
    return "Yes" if int(prompt.rpartition("\nresponse ")[2].split()[0]) % 2 else "No"


@pytest.fixture
def server():
    started = BatchServer(by_parity)
    yield started
    started.stop()


@pytest.fixture
def study(make_study):
    return make_study(10)


@pytest.fixture
def command(study, server):
    return "judge", str(study.path), "plain", "--model=m", f"--base-url={server.url}", "--batch-api"


def test_replies_are_joined_by_id_within_the_limits_and_with_parameters_that_the_model_takes(
    cli, command, study, server, monkeypatch
):
    monkeypatch.setattr(batches, "MOST_CALLS", 4)
    assert cli(*command).status == 0
    assert study.verdicts()["success"].tolist() == [False, True] * 5
    assert list(map(len, server.batched)) == [4, 4, 1] and server.batched[0][0]["url"] == "/v1/chat/completions"
    assert cli(*command[:-1]).status == 0 and study.raters()["rater"].tolist() == ["plain"]


def test_the_game_goes_stage_by_stage(study, server):
    server.answer = lambda prompt, _: play_game(prompt)
    assert study.judge("game", model="m", base_url=server.url, batch_api=True)["success"].tolist() == [True] * 10
    assert len(server.batched) <= 7 and len(server.requests) == 3


@pytest.mark.kills
def test_a_killed_command_collects_its_batch_later_and_pays_once(cli, command, study, server):
    server.is_held = True
    process = subprocess.Popen([sys.executable, "-m", "irisaudit", *command], stderr=subprocess.DEVNULL)
    wait_until(lambda: "The batch API has 9 calls" in str(study.runs()["message"].tolist()))
    process.kill(), process.wait()
    assert "paid for twice" in cli(*command[:-1]).error
    server.is_held, before = False, len(server.requests)
    assert cli(*command).status == 0 and study.verdicts()["success"].tolist() == [False, True] * 5
    assert len(server.batched) == 1 and len(server.requests) == before
    assert not Store.open(study.path).value("SELECT count(*) FROM open_batches")


def test_a_batch_whose_id_never_arrived_is_found_again(cli, command, study, server):
    server.loses_answer = True
    assert "Run the same command" in cli(*command).error
    assert cli(*command).status == 0 and len(study.verdicts()) == 10 and len(server.batched) == 1


def test_a_run_of_some_items_leaves_the_rest_of_a_batch_to_collect(cli, command, study, server):
    server.loses_answer = True
    cli(*command)
    assert cli(*command, "--limit=4").status == 0 and cli(*command).status == 0
    assert len(study.verdicts()) == 10 and len(server.batched) == 1


def test_failed_expired_and_missing_lines_are_failures_that_can_be_retried(cli, command, study, server):
    def spoil(batch, lines):
        batch["status"] = "expired"
        lines[0] |= {"response": None, "error": {"code": "batch_expired", "message": "It ran out of time."}}
        lines[1]["response"] = {"status_code": 400, "body": {"error": {"message": "maximum context length"}}}
        lines[2]["response"]["body"] = {"choices": []}
        return lines[:3] + lines[4:]

    server.spoil = spoil
    cli(*command)
    assert study.verdicts()["status"].tolist() == ["ok"] * 6 + ["error", "error", "too_long", "error"]
    server.spoil = lambda batch, lines: lines
    cli(*command, "--retry-failed")
    assert study.verdicts()["success"].tolist() == [False, True] * 5 and len(server.batched[-1]) == 3


def test_a_rejected_batch_gives_its_reason_and_leaves_its_items_to_do(cli, command, study, server):
    def reject(batch, lines):
        batch |= {"status": "failed", "errors": {"data": [{"message": "The model is not offered in batches"}]}}
        return []

    server.spoil = reject
    assert "not offered" in cli(*command).error and len(study.verdicts()) == 1
    assert not Store.open(study.path).value("SELECT count(*) FROM open_batches")


def test_it_is_only_for_a_server(cli, study):
    assert (
        "is for a chat model" in cli("judge", study.path, "plain", "--backend=vllm", "--model=m", "--batch-api").error
    )


def test_prices_give_the_cost_of_a_dry_run_and_of_a_run(cli, study, server):
    write(
        "irisaudit.toml",
        f"""[judges.paid]
        method = "plain"
        model = "m"
        base_url = "{server.url}"
        prices = {{ input = 1000, output = 4000 }}""",
    )
    expected = study.judge("paid", dry_run=True).iloc[0]
    assert expected["input_cost"] == pytest.approx(expected["input_tokens"] / 1000) and expected["most_cost"] > 10
    assert "They cost about" in cli("judge", study.path, "paid", "--dry-run").out
    study.judge("paid", limit=5)
    study.judge("paid", batch_api=True)
    # Each reply counts 100 tokens in and 5 out. The first call of the batch run is direct, at the full price.
    assert (
        study.runs()["cost"].tolist() == pytest.approx([0.36, 0.6]) and "cost about 0.60" in cli("runs", study.path).out
    )


@pytest.fixture
def left_waiting(cli, command, server):
    """A command that has ended while its batch is under way."""
    server.is_held = server.loses_answer = True
    cli(*command)
    server.loses_answer = False


def test_a_batch_is_cancelled_after_its_command_has_ended_and_its_calls_stay_to_do(
    cli, command, study, server, left_waiting
):
    assert study.cancel() == ["plain"] and server.batches["batch-0"]["status"] == "cancelled"
    server.is_held = False
    assert cli(*command).status == 0 and study.verdicts()["success"].tolist() == [False, True] * 5


def test_a_batch_that_the_server_has_lost_can_be_given_up(cli, command, study, server, left_waiting):
    server.batches.clear()
    study.cancel("plain")
    assert cli(*command[:-1]).status == 0 and len(study.verdicts()) == 10


def test_a_waiting_batch_holds_up_only_its_own_calls(cli, command, study, server, left_waiting):
    study.import_files(write("more.jsonl", [{"id": "new", "request": "request 11", "response": "response 11"}]))
    assert cli(*command[:-1], "--where=source=more").status == 0
    assert "paid for twice" in cli(*command[:-1]).error


def test_a_capped_game_makes_one_wave_of_batches(study, server):
    server.answer = lambda prompt, _: play_game(prompt)
    study.judge("game", model="m", base_url=server.url, batch_api=True, max_calls=40)
    assert len(server.batched) <= 7 and len(study.verdicts()) == 4


def paid(server):
    return sum(map(len, server.batched))


def test_a_reply_out_of_form_is_asked_again_in_a_batch_and_no_file_stays(cli, command, study, server):
    server.answer = lambda prompt, body: by_parity(prompt, {}) + ", I think" * (len(body["messages"]) == 1)
    assert "10 of them asked again" in cli(*command).out and paid(server) == 19
    assert study.verdicts()["success"].tolist() == [False, True] * 5 and server.deleted == set(server.files)


@pytest.mark.parametrize("after", [2, 6, 10])
def test_ctrl_c_while_a_batch_is_read_pays_for_nothing_again(cli, command, study, server, monkeypatch, after):
    accept, seen = runner._Runner._accept, []

    def interrupted(*given):
        seen.append(given)
        if len(seen) == after:
            raise KeyboardInterrupt
        accept(*given)

    monkeypatch.setattr(runner._Runner, "_accept", interrupted)
    assert cli(*command).status == 130 and not server.deleted
    assert cli(*command).status == 0 and study.verdicts()["success"].tolist() == [False, True] * 5
    assert paid(server) == 9 and server.deleted == set(server.files)


def test_expired_results_are_sent_again_only_by_the_next_command(cli, command, study, server, left_waiting):
    server.work_on(server.batches["batch-0"])
    server.deleted.add(server.batches["batch-0"]["output_file_id"])
    server.is_held = False
    assert "have expired" in cli(*command).error and len(server.batches) == 1
    assert cli(*command).status == 0 and len(study.verdicts()) == 10


@pytest.mark.parametrize("step", ["hide", "undo"])
def test_the_batch_of_a_judge_that_is_gone_can_be_cancelled(cli, study, server, left_waiting, step):
    assert cli(step, study.path, "plain" if step == "hide" else study.history()["number"].max()).status == 0
    assert study.cancel("plain") == ["plain"] and server.batches["batch-0"]["status"] == "cancelled"


@pytest.mark.parametrize("tells", [True, False])
def test_a_batch_gets_room_for_a_model_that_reasons(cli, command, study, server, tells):
    def answer(prompt, body):
        if len(server.requests) == 1 and not server.batches:  # the trial's reasoning is short
            return completion(by_parity(prompt, {}), reasoning="Hm." * tells)
        return by_parity(prompt, {}) if body["max_tokens"] > 1000 else completion("", finish="length")

    server.answer = answer
    assert "reasons first" in cli(*command).out and study.verdicts()["success"].tolist() == [False, True] * 5
    assert paid(server) == (9 if tells else 18)


def test_no_batch_is_sent_while_the_trial_calls_fail(cli, command, server):
    server.answer = lambda *_: failure(400, "The role is not supported")
    assert "No batch was sent" in cli(*command).error and not server.files
    server.answer = lambda prompt, _: failure(400, "too many tokens") if "response 3" in prompt else "No"
    assert cli(*command).status == 0 and paid(server) == 5


def test_batches_over_the_queues_limit_wait_and_go_again(cli, command, study, server, monkeypatch):
    def limit(batch, lines):
        if len(lines) > 3:
            batch |= {"status": "failed", "errors": {"data": [{"code": "token_limit_exceeded", "message": "Full."}]}}
        return lines if len(lines) <= 3 else []

    monkeypatch.setattr(batching, "LONGEST_PAUSE", 0.01)
    server.spoil = limit
    assert cli(*command).status == 0 and study.verdicts()["success"].tolist() == [False, True] * 5
    done = [
        lines for lines, one in zip(server.batched, server.batches.values(), strict=True) if one["status"] != "failed"
    ]
    assert sum(map(len, done)) == 9 and server.deleted == set(server.files)
