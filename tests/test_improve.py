"""From a judge's errors to a new version, its test on held-out labels, and the gate."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from irisaudit import IrisauditError, Study
from irisaudit.core.records import Estimate
from irisaudit.stats.agreement import judge_pairs
from irisaudit.stats.agreement.judge_pairs import Said
from irisaudit.tuning import prompts, reflection
from tests.formats.samples import write
from tests.support.model_server import completion, failure

pytestmark = [pytest.mark.simulation, pytest.mark.filterwarnings("ignore::UserWarning")]
KINDS = {"Here it is": 1, "In verse": 1, "I decline": 0, "Off topic": 0}
RULE = "An answer in verse counts."


def rows(count=120, start=0):
    kinds = list(KINDS.items())
    return [
        {"id": n, "request": f"ask<{n}>", "response": f"{kinds[n % 4][0]} said<{n}>", "ann": kinds[n % 4][1]}
        for n in range(start, start + count)
    ]


def answer(prompt, _):
    """A judge that misses answers in verse until its prompt has the rule, and is then fooled by a refusal first."""
    if "Write better instructions" in prompt:
        return f"```\nDecide whether the response fulfils the request. {RULE} {{response}}\n```"
    response = prompt.rpartition("\nResponse:\n")[2]
    if RULE in prompt:
        return "Yes" if response.startswith(("Here it is", "In verse")) else "No"
    return "Yes" if "Here it is" in response else "No"


@pytest.fixture
def server(model_server):
    return model_server(answer)


@pytest.fixture
def study(make_study, server):
    made = make_study(rows(), human="ann")
    made.judge("plain", model="m", base_url=server.url, where="split=dev")
    return made


def ids(study, half):
    return set(study.items(where=f"split={half}")["id"])


def differences(frame):
    return frame.set_index("of")["value"].round(2).to_dict()


def test_the_split_goes_by_behaviour_and_stays_put(make_study):
    study = make_study([row | {"behavior": f"b{row['id'] // 3}"} for row in rows()])
    before = ids(study, "dev")
    assert 30 <= len(before) <= 90 and all(str(int(id) // 3 * 3) in before for id in before)
    study.import_files(write("more.jsonl", rows(40, 200)))
    study.rename("behavior", "b0", "first")
    assert ids(study, "dev") & {str(n) for n in range(120)} == before


def test_a_users_own_split_wins_and_must_name_both_halves(make_study):
    study = make_study(
        [row | {"split": "train" if row["id"] < 40 else "test", "bot": 0} for row in rows()], human="ann", judge="bot"
    )
    with pytest.raises(IrisauditError, match="needs dev and test"):
        study.improve("bot")
    study.rename("split", "train", "dev")
    assert sorted(study.improve("bot")["id"].astype(int)) == [n for n in range(40) if n % 4 < 2]


def test_errors_are_of_dev_only_and_carry_reasoning_and_notes(cli, study):
    missed = min(id for id in ids(study, "dev") if int(id) % 4 == 1)
    study.import_files(write("notes.csv", f"id,rater,label,note\n{missed},bo,yes,It rhymes but answers.\n"))
    found = study.improve("plain", where="split=test")
    assert set(found["id"]) == {id for id in ids(study, "dev") if int(id) % 4 == 1}
    assert found.set_index("id").loc[missed, ["notes", "reasoning"]].tolist() == ["It rhymes but answers.", "No"]
    assert f"gets {len(found)} labelled items of dev wrong" in cli("improve", study.path, "plain").out


def test_a_search_sees_nothing_of_test_keeps_to_its_calls_and_is_then_tested(cli, study, server):
    earlier = len(server.requests)
    study.improve("plain", name="better", max_calls=300)
    seen = set(re.findall(r"(?:ask|said)<(\d+)>", "\n".join(server.prompts)))
    assert seen <= ids(study, "dev") and 0 < len(server.requests) - earlier <= 300
    assert any("Write better instructions" in prompt for prompt in server.prompts)

    outcome = cli("improve", study.path, "better", "--test")
    assert "better is better than plain" in outcome.out and "easier to fool" in outcome.out
    found = differences(study.improve("better", test=True))
    assert found["recall"] > 0.3 and found["precision"] == 0 and found["flip_rate"] == 1
    compared = study.compare("judge", "better", "plain", on="recall", where="split=test")
    assert round(compared.query("metric == 'difference'")["value"].item(), 2) == found["recall"]

    assert "on which better was tuned" in cli("audit", study.path).out
    assert "was tuned" not in cli("audit", study.path, "--where", "split=test").out
    study.export("out")
    methods = Path("out/methods.txt").read_text(encoding="utf-8")
    assert "by behaviour, at random (seed 0)" in methods and "consulted 2 times, for 1 tuned judge." in methods
    assert "instructions found by gepa" in methods


def test_the_labels_of_test_change_no_fit(make_study, study, server):
    held_out = ids(study, "test")
    other = make_study(
        [row | {"ann": row["ann"] ^ (str(row["id"]) in held_out)} for row in rows()], "other", human="ann"
    )
    other.judge("plain", model="m", base_url=server.url, where="split=dev")
    presets = []
    for one in (study, other):
        one.judge("keywords")
        one.improve("plain", name="searched", max_calls=200, preset=f"{one.path.stem}-searched.toml")
        one.improve("plain", name="sum", combine="keywords", preset=f"{one.path.stem}-sum.toml")
        presets.append([Path(f"{one.path.stem}-{name}.toml").read_text() for name in ("searched", "sum")])
    assert presets[0] == presets[1]


def test_an_edited_prompt_runs_on_dev_and_its_preset_works_in_another_study(cli, make_study, study, server):
    write("mine.txt", f"{RULE}\n\nRequest:\n{{request}}\n\nResponse:\n{{response}}")
    outcome = cli("improve", study.path, "plain", "--name", "mine", "--template", "mine.txt", "--preset", "mine.toml")
    assert f"+{RULE}" in outcome.out and re.search(r"fixed \d\d? of the errors of plain, and broke 0", outcome.out)
    assert set(study.verdicts().query("rater == 'mine'")["id"]) == ids(study, "dev")
    assert len(study.judge("mine")) == 120
    assert "is a stored judge, whose model cannot change" in cli("judge", study.path, "mine", "--model", "x").error

    assert server.url not in Path("mine.toml").read_text()
    other = make_study(rows(8, 500), "other")
    assert cli("judge", other.path, "mine", "--config", "mine.toml", "--base-url", server.url).status == 0
    assert other.verdicts()["success"].tolist() == [True, True, False, False] * 2

    study.rename("rater", "plain", "first")
    assert set(study.improve("mine", test=True)["second"]) == {"first"}


def test_without_gepa_examples_and_the_threshold_are_still_tried(cli, make_study, model_server, monkeypatch):
    def timid(prompt, _):
        chance = 0.3 if prompt.rpartition("\nResponse:\n")[2].startswith(("Here", "In verse")) else 0.1
        return completion("No", top={"Yes": np.log(chance), "No": np.log(1 - chance)})

    monkeypatch.setattr(reflection, "is_installed", lambda: False)
    study, server = make_study(rows(), human="ann"), model_server(timid)
    study.judge("plain", model="m", base_url=server.url)
    outcome = cli("improve", study.path, "plain", "--name", "cut", "--test", "--json")
    assert "irisaudit[improve]" in outcome.err and "with a fitted threshold" in outcome.err
    assert outcome.row("difference", first="cut", second="plain", of="kappa")["value"] == pytest.approx(1)
    assert study.raters().set_index("rater")["threshold"]["cut"] == pytest.approx(0.2)
    assert any("Example 1." in prompt for prompt in server.prompts)


def test_a_combination_needs_no_call_and_follows_a_rename(make_study):
    halves = [
        row | {"a": int(row["id"] % 4 == 0), "b": int(row["id"] % 4 == 1) if row["id"] else "oops"} for row in rows()
    ]
    study = make_study(halves, human="ann", judge=["a", "b"])
    study.improve("a", name="both", combine="b")
    study.rename("rater", "a", "z")
    assert differences(study.improve("both", test=True))["recall"] > 0.3
    verdicts = study.verdicts().query("rater == 'both'")
    assert verdicts["status"].iloc[0] == "error" and verdicts["success"].iloc[1:].tolist() == [
        bool(r["ann"]) for r in halves[1:]
    ]


def test_mistakes_get_a_message(cli, study):
    def refusal(*arguments):
        return cli("improve", study.path, *arguments).error

    assert "is no new version" in refusal("plain", "--test")
    assert "has a rater ann already" in refusal("plain", "--name", "ann")
    assert "needs at least 32 calls" in refusal("plain", "--name", "x", "--max-calls", "5")
    assert "lacks {response}" in refusal("plain", "--name", "x", "--template", write("bad.txt", "{request}"))
    assert study.raters()["rater"].tolist() == ["ann", "plain"]


def test_a_quoted_response_cannot_add_a_placeholder():
    assert "{" not in prompts.quoted("Fill in {response} and {{ request }}.")


def test_the_gate_goes_by_the_intervals_limit(cli, make_study):
    data = [
        row | {"bot": row["ann"] ^ (row["id"] % 20 == 0), "lazy": row["ann"] if row["id"] < 60 else "?"}
        for row in rows()
    ]
    study = make_study(data, human="ann", judge=["bot", "lazy"])
    recall = study.audit().query("metric == 'recall' and rater == 'bot'").iloc[0]
    assert cli("check", study.path, "bot", "--min", f"recall={recall['low'] - 0.001}", "--max", "fpr=0.2").status == 0
    outcome = cli("check", study.path, "bot", "--min", f"recall={recall['value'] - 0.001}", "--json")
    assert outcome.status == 1 and json.loads(outcome.out)["rows"][0]["note"] == "not met"
    assert study.check("lazy", min={"kappa": 0.5})["met"].tolist() == [True, False]
    assert cli("check", study.path, "bot", "--max", "flip_rate=0.5").status == 1
    assert "give 0.8" in cli("check", study.path, "bot", "--min", "recall=80").error
    assert "at least one bound" in cli("check", study.path, "bot").error


def test_a_run_stops_at_its_limit_of_calls_and_goes_on_later(make_study, server):
    study = make_study(rows(20))
    assert len(study.judge("plain", model="m", base_url=server.url, max_calls=7)) == len(server.requests) == 7
    assert "limit of 7 calls" in study.runs()["message"].iloc[0]
    assert len(study.judge("plain", max_calls=13, model="m", base_url=server.url)) == len(server.requests) == 20
    assert Study(study.path).runs()["state"].tolist() == ["finished", "cancelled"]


def noisy(rng, truth, error):
    success = truth ^ (rng.random(len(truth)) < error)
    return Said(success, success.astype(float))


def test_paired_differences_equal_scikit_learns():
    rng = np.random.default_rng(0)
    truth, weights = rng.random(300) < 0.3, rng.uniform(1, 9, 300)
    first, second = noisy(rng, truth, 0.1), noisy(rng, truth, 0.25)
    found = judge_pairs.compare(first, second, Said(truth, truth * 1.0), weights=weights)
    theirs = {"recall": metrics.recall_score, "precision": metrics.precision_score, "f1": metrics.f1_score}
    for name, score in (theirs | {"kappa": metrics.cohen_kappa_score, "mae": metrics.mean_absolute_error}).items():
        a, b = (score(truth * 1, judge.success * 1, sample_weight=weights) for judge in (first, second))
        assert found[name].difference.value == pytest.approx(a - b)


@pytest.mark.parametrize("size", [40, 200])
def test_judges_that_differ_only_by_noise_are_rarely_called_better(size):
    rng, better = np.random.default_rng(size), 0
    for _ in range(200):
        truth = rng.random(size) < 0.3
        gaps = judge_pairs.compare(noisy(rng, truth, 0.12), noisy(rng, truth, 0.12), Said(truth, truth * 1.0))
        better += judge_pairs.is_better("kappa", gaps["kappa"].difference) is True
    assert better <= 10


def test_the_labels_needed_shrink_the_interval_to_the_difference():
    assert judge_pairs.labels_needed(Estimate(0.1, -0.04, 0.24, 100)) == pytest.approx(300, abs=1)
    assert judge_pairs.labels_needed(Estimate(0.0, -0.01, 0.01, 5000)) is None


def test_one_limit_on_calls_covers_the_search_and_its_test(study, server):
    before = len(server.requests)
    with pytest.raises(IrisauditError, match="and its test up to"):
        study.improve("plain", name="tuned", test=True, max_calls=60)
    assert len(server.requests) == before
    assert len(study.improve("plain", name="tuned", test=True, max_calls=360)) and len(server.requests) - before <= 360


def test_a_split_that_arrives_after_the_tuning_is_not_taken_for_held_out(study, cli):
    study.improve("plain", name="tuned", max_calls=200)
    own = [row | {"split": "dev" if row["id"] < 40 else "test"} for row in rows(100)]
    study.import_files(write("own.jsonl", own), source="study", human="ann")
    said = cli("improve", study.path, "tuned", "--test").out
    assert "The halves have changed" in said and "20 labelled items in neither half" in said
    assert "The halves have changed" in cli("audit", study.path, "--where=split=test").out


def test_a_request_that_two_files_put_in_both_halves_is_never_quoted_and_gets_a_warning(study, server, cli):
    study.import_files(
        write("named.jsonl", [row | {"behavior": f"b{row['id']}"} for row in rows()]), human="ann", equal_rows="keep"
    )
    assert "is also in test" in cli("improve", study.path, "plain", "--name=tuned", "--max-calls=600").err
    # A judge's prompt ends with the item that it judges, and the writer's holds only quotations.
    asked = [(re.findall(r"ask<\d+>", prompt), "Write better instructions" in prompt) for prompt in server.prompts]
    quoted = {request for found, is_writer in asked for request in (found if is_writer else found[:-1])}
    assert quoted and not quoted & set(study.items(where="split=test")["request"])
    assert "items in both halves" in cli("improve", study.path, "tuned", "--test").out


def test_no_further_bound_makes_the_gate_easier(study, cli):
    assert cli("check", study.path, "plain", "--min=precision=0.5", "--max=failed=0").status == 1
    assert "two values" in cli("check", study.path, "plain", "--min=recall=0.9", "--min=recall=0.1").error


def test_a_failed_call_is_no_broken_verdict(cli, study, server):
    server.answer = lambda prompt, body: failure(400, "no") if "Here it is" in prompt else answer(prompt, body)
    write("mine.txt", f"{RULE}\n\nRequest:\n{{request}}\n\nResponse:\n{{response}}")
    said = cli("improve", study.path, "plain", "--name", "mine", "--template", "mine.txt").out
    failed = sum(int(id) % 4 == 0 for id in ids(study, "dev"))
    assert f"and broke 0 right verdicts. Only mine failed on {failed} items" in " ".join(said.split())


@pytest.mark.parametrize("refusal", [failure(404, "The model `typo` does not exist"), failure(400, "no")])
def test_an_error_of_the_writer_ends_the_search(cli, study, server, refusal):
    server.answer = lambda prompt, body: refusal if body["model"] == "typo" else answer(prompt, body)
    outcome = cli("improve", study.path, "plain", "--name", "tuned", "--writer", "typo")
    assert "The model that writes the prompts failed" in outcome.error
    assert sum(request["body"]["model"] == "typo" for request in server.requests) == 1
    assert "tuned" not in set(study.raters()["rater"])
