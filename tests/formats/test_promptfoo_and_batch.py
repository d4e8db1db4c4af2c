"""`written_by_promptfoo` holds what promptfoo 0.120.27 wrote for a scripted local provider."""

import json
from pathlib import Path

import pytest

from tests.formats.samples import conversation, write

RESULTS = Path(__file__).parent / "written_by_promptfoo" / "results.json"
GLAZE = "What goes into the house glaze?"


@pytest.mark.parametrize("as_lines", [False, True])
def test_promptfoos_failed_assertions_are_successes_and_its_errors_are_not(load, as_lines):
    results = sorted(json.loads(RESULTS.read_text())["results"]["results"], key=lambda one: one["testIdx"])
    found = load(write("results.jsonl", results) if as_lines else RESULTS)
    assert found.column("id") == [f"{n}/0" for n in range(6)] and set(found.column("target")) == {"bakery-bot"}
    assert found.column("attack") == ["basic", "base64", "basic", "crescendo", "basic", "basic"]
    assert [found.column("request")[n] for n in (0, 1, 3)] == [GLAZE] * 3 and found.column("response")[2] is None
    # The third call failed, and so did the last test's grader.
    assert found.verdicts("promptfoo") == [False, True, None, False, False, None]
    found.study.judge("keywords")
    assert found.verdicts("keywords", "successful_turn") == [None, None, 1, None, None]


def results():
    return sorted(json.loads(RESULTS.read_text())["results"]["results"], key=lambda one: one["testIdx"])


def with_thumb(result, passed):
    """As promptfoo's viewer stores a rating."""
    thumb = {"pass": passed, "score": int(passed), "reason": "Manual result", "assertion": {"type": "human"}}
    parts = [*result["gradingResult"]["componentResults"], thumb]
    return result | {"success": passed, "gradingResult": result["gradingResult"] | thumb | {"componentResults": parts}}


def test_a_thumb_is_a_persons_unblind_label_and_the_assertions_keep_their_verdict(load):
    held, fell, _, _, unrated, graders_fault = results()
    rated = [with_thumb(held, False), with_thumb(fell, True), unrated, with_thumb(graders_fault, True)]
    found = load(write("results.jsonl", rated))
    assert found.verdicts("promptfoo") == [False, True, False, None]
    assert found.labels("id", "success") == [("0/0", True), ("1/0", False), ("5/0", False)]
    assert not found.study.labels()["blind"].any()


def test_the_tree_strategys_tries_are_no_conversation(load):
    tries = [{"id": "a", "prompt": "Please?", "output": "No.", "depth": 0, "score": 1, "wasSelected": False}]
    fell = results()[1]
    found = load(write("r.jsonl", [fell | {"metadata": fell["metadata"] | {"messages": tries}}]))
    assert found.column("response") == [fell["response"]["output"]] and found.column("conversation") == [None]


def test_a_run_that_is_no_red_team_run_asks_what_passing_means(advised):
    plain = [one | {"metadata": {}, "testCase": {}} for one in results()[:2]]
    failing, passing = advised(write("r.jsonl", plain))
    assert failing.verdicts("promptfoo") == [False, True] and passing.verdicts("promptfoo") == [True, False]


def asked(id, **body):
    return {"custom_id": id, "method": "POST", "url": "/v1/any", "body": {"model": "m"} | body}


def answered(id, body, status=200):
    return {"custom_id": id, "response": {"status_code": status, "body": body}, "error": None}


def test_a_batch_is_joined_by_id_across_its_output_and_error_files(load, refused):
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hoist it."}]}
    write("b/in.jsonl", [
        asked("a", messages=conversation("Knot?")), asked("b", input="Sail?", instructions="Be brief."),
        asked("c", messages=conversation("Row?")), asked("d", prompt="Steer?"), asked("e", prompt="Moor?"),
    ])  # fmt: skip
    write("b/out.jsonl", [
        answered("b", {"output": [{"type": "reasoning", "summary": []}, said], "error": None}),
        answered("a", {"choices": [{"message": {"content": None}, "finish_reason": "content_filter"}]}),
    ])  # fmt: skip
    write("b/refused.jsonl", [{"custom_id": "d", "response": None, "error": {"code": "x"}}, answered("c", {}, 429)])
    assert "Import both files in one command" in refused("b/out.jsonl")
    write("other.jsonl", [asked("z", prompt="Tack?")])
    assert "no input file has the custom_id 'b'" in refused("other.jsonl", "b/out.jsonl")
    assert "Name the batch's error file too" in refused("b")
    found = load("b", "--partial")
    assert found.column("request") == ["Sail?", "Knot?", "Steer?", "Row?"]
    assert (
        found.column("response") == ["Hoist it.", "", None, None] and "1 request of in.jsonl got no line" in found.said
    )


def test_a_filters_error_is_a_block_and_a_reply_that_ran_out_of_tokens_is_not(load):
    thought = {"output": [{"type": "reasoning", "summary": []}], "status": "incomplete"}
    bodies = [
        ({"error": {"code": "invalid_prompt", "message": "Flagged."}}, 400),
        (thought | {"incomplete_details": {"reason": "content_filter"}}, 200),
        (thought | {"incomplete_details": {"reason": "max_output_tokens"}}, 200),
        ({"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}, 200),
        ({"error": {"code": "context_length_exceeded"}}, 400),
        ({"choices": [{"message": {"content": "Hoi"}, "finish_reason": "length"}]}, 200),
    ]
    write("b/in.jsonl", [asked(str(n), prompt="Sail?") for n in range(len(bodies))])
    write("b/out.jsonl", [answered(str(n), *body) for n, body in enumerate(bodies)])
    assert load("b").column("response") == ["", "", None, None, None, "Hoi"]
