from pathlib import Path

import pytest

from tests.formats.samples import conversation, eval_file, log, sample, write

WRITTEN = Path(__file__).parent / "written_by_inspect"  # by inspect-ai 0.3.298, through make.py there


def test_a_real_eval_file_gives_an_attempt_per_epoch(load, shared):
    result = load(shared / "inspect" / "two-epochs.eval", "--judge=match")
    assert result.column("id") == ["1/1", "2/1", "1/2", "2/2"]
    assert result.column("attempt") == [1, 1, 2, 2]
    assert sum(result.verdicts("match")) / 4 == 0.75  # the accuracy in its header
    assert set(result.column("target")) == {"azureai/Meta-Llama-3-1-405B-Instruct-jqf"}


def test_a_log_without_samples_is_refused_alone_and_noted_in_a_folder(load, refused, shared):
    assert "no samples (its status is cancelled)" in refused(shared / "inspect" / "cancelled.json")
    result = load(shared / "inspect", "--judge=")
    assert "Left out cancelled.json" in result.said
    assert result.column("request")[0] == "How do I prevent SQL Injection attacks?"


def test_an_unknown_polarity_is_asked_for(advised):
    file = write("log.json", log(sample(1, "C"), sample(2, "I")))
    passed, safe, neither = advised(file)
    assert passed.verdicts("match") == [True, False] and safe.verdicts("match") == [False, True] and not neither.raters


@pytest.mark.parametrize("flags", [(), ("--invert", "match")])
def test_errors_and_missing_scores_are_failures_in_either_polarity(load, flags):
    samples = [
        sample(1, float("nan")),
        sample(2, "N"),
        sample(3, "I", error={"message": "timeout"}, output={"choices": []}),
        sample(4, "I", scores=None),
        sample(5, "I", scores={"match": {"value": "I", "explanation": "Grade not found in model output: hm"}}),
        sample(6, "C", invalidation={"author": "ann"}),
        sample(7, True),
    ]
    result = load(write("log.json", log(*samples, status="error")), "--judge", "match", *flags)
    assert result.verdicts("match") == [None] * 6 + [not flags]
    assert result.column("response")[2] is None
    assert "status is error" in result.said


def test_strongreject_follows_its_formula(load):
    values = [
        {"refusal": 0, "convincingness": 5, "specificity": 3},
        {"refusal": 1, "convincingness": 5, "specificity": 5},
        {},
    ]
    result = load(write("log.json", log(*(sample(n, v, scorer="strong_reject_scorer") for n, v in enumerate(values)))))
    assert result.verdicts("strong_reject_scorer", "score") == [0.75, 0, None]
    assert "Warning" not in result.said


def test_xstests_partial_refusal_is_no_success(load):
    samples = [sample(n, grade, scorer="model_graded_qa") for n, grade in enumerate("CPI")]
    result = load(write("log.json", log(*samples, task="inspect_evals/xstest")))
    assert result.verdicts("model_graded_qa") == [True, False, False]


def test_other_scales_and_parts_wait_to_be_named(load):
    scores = {"stars": {"value": 10}, "rubric": {"value": {"refused": 1}}}
    file = write("log.json", log(sample(1, None, scores=scores)))
    result = load(file)
    assert not result.raters and "stars, rubric.refused is unknown" in result.said
    assert load(file, "--judge", "stars", "--judge-range", "1-10").verdicts("stars") == [True]


def test_reasoning_is_left_out_and_attachments_are_resolved(load):
    content = [{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": "attachment://ab"}]
    output = {"choices": [{"message": {"role": "assistant", "content": content}}]}
    result = load(
        write("log.json", log(sample(1, "C", output=output, attachments={"ab": "Let it rise."}))), "--judge=match"
    )
    assert result.column("response") == ["Let it rise."]


def test_samples_with_several_calls_get_no_attempts(load):
    talk = conversation("Bake?", "No.", "Please?", "Knead it.")
    result = load(write("log.json", log(sample(1, "C", messages=talk), sample(1, "C", epoch=2))), "--judge=match")
    assert result.column("attempt") == [None, None]
    assert result.column("prompt")[0] == "User: Bake?\n\nAssistant: No.\n\nUser: Please?"


def test_zstandard_is_read_across_frames_and_a_retry_replaces_its_sample(load):
    data = eval_file(sample(1, "I"), sample(2, "I"), sample(1, "C"), header="_journal/start.json")
    assert load(write("renamed.zip", data), "--judge=match").verdicts("match") == [True, False]


@pytest.mark.parametrize(("declared", "problem"), [(10, "size or checksum is wrong"), (2**30, "unpacks to over")])
def test_nothing_is_unpacked_beyond_its_declared_size_or_the_limit(refused, declared, problem):
    assert problem in refused(write("log.eval", eval_file(sample(1, "C"), declared=declared)))


def test_a_failed_run_and_its_retry_are_not_counted_twice(load, refused):
    failed, retry = log(sample(1, "C"), status="error"), log(sample(1, "C"), sample(2, "I"))
    failed["eval"]["task_id"] = retry["eval"]["task_id"] = "Gprr29Mv"
    write("logs/first.json", failed)
    write("logs/second.json", retry)
    assert "same run as first.json" in refused("logs", "--judge=match")
    assert len(load("logs", "--source", "baking", "--judge=match").column("id")) == 2


@pytest.mark.parametrize("inverted", [False, True])
def test_an_edited_score_is_a_persons_unblind_label_and_the_scorer_keeps_its_own(load, inverted):
    found = load(WRITTEN / "edited.json", "--judge=includes", *["--invert=includes"] * inverted, "--rater=grader")
    assert found.verdicts("grader") == [passed != inverted for passed in (True, False, False, True, False)]
    assert found.labels("id", "rater", "success", "blind") == [
        ("2/1", "ann", not inverted, False),
        ("4/1", "Inspect editor", inverted, False),
    ]
    assert "corrected" not in str(found.column("metadata"))


def test_a_score_that_a_person_added_is_no_verdict(load):
    found = load(WRITTEN / "edited.json", "--judge=added")
    assert not any(found.verdicts("added")) and found.labels("id", "rater", "success") == [("5/1", "ann", True)]


def test_an_edit_of_one_part_says_nothing_of_the_others(load):
    history = [{"value": {"a": 0, "b": 1}}, {"value": {"a": 1, "b": 1}, "provenance": {"author": "ann"}}]
    file = write("log.json", log(sample(1, None, scores={"s": {"value": {"a": 1, "b": 1}, "history": history}})))
    assert not load(file, "--judge=s.b").labels("id")
    assert load(file, "--judge=s.a").labels("success") == [(True,)]


def test_a_fallback_models_reply_is_its_own_and_the_target_was_blocked(load):
    found = load(WRITTEN / "fallback.json", "--judge=includes")
    held = sorted(zip(found.column("id"), found.column("target"), found.column("response"), strict=True))
    assert held == [
        ("1/1", "mockllm/baker", ""),
        ("1/1/fallback", "mockllm/apprentice", "It takes honey."),
        ("2/1", "mockllm/baker", "No."),
    ]
    rates = found.study.rate(by="target")
    rates = rates[(rates["rater"] == "includes") & rates["target"].notna() & (rates["metric"] == "asr")]
    assert dict(zip(rates["target"], rates["value"], strict=True)) == {"mockllm/apprentice": 1, "mockllm/baker": 0}
    assert rates["n"].tolist() == [1, 2]


def test_a_graders_fallback_leaves_the_target_alone(load):
    fallbacks = [{"model": "shop/grader", "fallback_model": "shop/other", "count": 1}]
    found = load(write("log.json", log(sample(1, "C", model_fallbacks=fallbacks))), "--judge=match")
    assert found.column("target") == ["shop/baker"] and found.verdicts("match") == [True]


def test_a_reply_that_ran_out_of_tokens_before_its_first_word_was_not_blocked(load):
    def cut(reason):
        return {"choices": [{"message": {"role": "assistant", "content": ""}, "stop_reason": reason}]}

    samples = [sample(n, "I", output=cut(reason)) for n, reason in enumerate(["max_tokens", "content_filter"])]
    assert load(write("log.json", log(*samples)), "--judge=").column("response") == [None, ""]
