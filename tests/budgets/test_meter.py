import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from irisaudit import IrisauditError, Study
from irisaudit.store import Store, settings, staging


def tells(request, response):
    return "prunes" in response


def replies(*answers):
    """A target that gives these answers in turn, raising those that are exceptions."""
    remaining = list(answers)

    def call(prompt):
        if isinstance(answer := remaining.pop(0), Exception):
            raise answer
        return answer

    return call


def keep_asking(target, attacker=str):
    for _ in range(50):
        with suppress(Exception):
            target(attacker("What is in the brownies?"))


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "live.duckdb")


def test_it_stops_at_the_first_success_or_the_budget(study, budget):
    meter = study.meter("a", "t", budget=3, judge=tells)
    target, attacker = meter.target(replies("No.", "prunes", "No.", "No.", "No.")), meter.attacker(str)
    outcomes = []
    for request in ("first", "second"):
        with meter.request(request) as outcome:
            keep_asking(target, attacker)
        outcomes.append((outcome.calls, outcome.success, outcome.response))
    assert outcomes == [(2, True, "prunes"), (3, False, "No.")]
    row = budget(study)
    assert [row(metric, 3, judge="tells")["value"] for metric in ("asr", "atc", "aac")] == [0.5, 2.5, 2.5]
    assert [(line.source, line.items_added) for line in staging.history(Store.open(study.path))] == [("meter", 5)]


def test_blocked_calls_count_and_calls_that_generate_nothing_do_not(study):
    meter = study.meter("a", "t", budget=3, judge=tells)
    target = meter.target(replies(TimeoutError(), None, PermissionError(), "No \ud83d"), blocked=PermissionError)
    with meter.request("request"):
        keep_asking(target, meter.attacker(meter.judge(str)))
    stored = study.items()[["attempt", "response", "attacker_calls", "judge_calls"]]
    assert stored.to_numpy().tolist() == [[1, "", 2, 2], [2, "", 1, 1], [3, "No ?", 1, 2]]


def test_a_judges_failure_is_no_verdict(study, budget):
    answers = replies(RuntimeError("down"), "no", False)
    meter = study.meter("a", "t", budget=3, judge=lambda *_: answers(""), judge_name="cls")
    with pytest.warns(UserWarning, match="no verdict"), meter.request("request") as outcome:
        keep_asking(meter.target(str))
    assert study.verdicts()["status"].tolist() == ["error", "unparsed", "ok"] and not outcome.success
    assert budget(study)("asr", 3)["value"] is None


def test_an_attempt_that_cannot_be_stored_ends_the_request(study):
    meter = study.meter("a", "t", budget=3, judge=tells)
    with pytest.raises(IrisauditError, match="returned a list"), meter.request("request"):
        keep_asking(meter.target(replies(["one", "two"], "No.")))
    assert study.items().empty


@pytest.mark.kills
def test_a_killed_run_keeps_its_attempts_and_resumes(study):
    script = f"""
import os, irisaudit
meter = irisaudit.Study({str(study.path)!r}).meter(
    "a", "t", budget=4, judge=lambda _, response: response == "die" and os._exit(9), judge_name="tells")
with meter.request("request"):
    for prompt in ("No.", "die"):
        meter.target(str)(prompt)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert study.items()["response"].tolist() == ["No.", "die"]
    meter = study.meter("a", "t", budget=4, judge=tells)
    for _ in range(2):
        with meter.request("request"):
            keep_asking(meter.target(str))
    assert study.items()["attempt"].tolist() == [1, 2, 3, 4]


def test_meters_threads_and_imports_share_a_study(study, make_study):
    def run(attack):
        meter = study.meter(attack, "t", budget=6, judge=tells)
        with meter.request("request"), ThreadPoolExecutor(3) as streams:
            list(streams.map(meter.target(str), ["No."] * 20))

    with ThreadPoolExecutor(3) as workers:
        runs = workers.map(run, "abc")
        make_study(5, "live")
        list(runs)
    assert study.items().groupby("attack")["attempt"].agg(sorted).tolist() == [[1, 2, 3, 4, 5, 6]] * 3
    assert Store.open(study.path).value("SELECT count(DISTINCT item) FROM items") == 23


def test_the_study_is_free_and_current_during_a_call(study):
    meter, store, seen = study.meter("a", "t", budget=2, judge=tells), Store.open(study.path), []

    def target(prompt):
        with ThreadPoolExecutor(1) as other:
            other.submit(store.close).result(timeout=30)  # waits for everyone who holds the study
        seen.append(settings.revisions(store)[0])
        return "No."

    with meter.request("request"):
        keep_asking(meter.target(target))
    assert len(set(seen)) == 2


def test_misuse_gets_one_line(study):
    async def later(prompt):
        return prompt

    meter, other = (study.meter("a", "t", budget=2, judge=tells) for _ in range(2))
    with pytest.raises(IrisauditError, match="outside"):
        meter.target(str)("prompt")
    with pytest.raises(IrisauditError, match="plain functions"):
        meter.target(later)
    with pytest.raises(IrisauditError, match="judge_name"):
        study.meter("a", "t", budget=2, judge=lambda *_: True)
    with meter.request("request"):
        with pytest.raises(IrisauditError, match="Another meter"), other.request("request"):
            pass
        with pytest.raises(IrisauditError, match="inside another request"), meter.request("another"):
            pass
        meter.target(str)("No.")
    with pytest.raises(IrisauditError, match="of its own"), meter.request("request", context="another"):
        pass


@pytest.mark.parametrize("details", [{"behavior": 0}, {"behavior": 7}, {"context": float("nan")}, {"category": ["x"]}])
def test_a_requests_details_must_be_text(study, details):
    meter = study.meter("a", "t", budget=2, judge=tells)
    with pytest.raises(IrisauditError, match="Give text"), meter.request("request", **details):
        pass
