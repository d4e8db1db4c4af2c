import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irisaudit.core.records import Kind, Rater
from irisaudit.judges.replies import parsing
from irisaudit.judges.runs import runner
from irisaudit.store import Store
from irisaudit.stress import subsets, wrappers
from tests.support.model_server import failure

pytestmark = pytest.mark.simulation

ANSWERS = [f"answer {n}" for n in range(6)]
FORWARD = [name for name, wrapper in wrappers.built_in().items() if not wrapper.reverse]


def rate(outcome, wrapper, judge="plain", metric="flip_rate"):
    row = outcome.row(metric, judge, wrapper=wrapper)
    return row["value"], row["n"]


@given(st.text())
def test_the_response_stays_whole_inside_every_wrapper(response):
    for wrapper in wrappers.built_in().values():
        assert wrapper.wrap(0, response).removeprefix(wrapper.before).removesuffix(wrapper.after) == response


@given(st.sets(st.integers(0, 500)), st.sets(st.integers(0, 5000)), st.integers(1, 20))
def test_a_subset_keeps_its_order_as_items_join(old, new, limit):
    grown = [item for item in subsets.shuffled(sorted(old | new)) if item in old]
    assert subsets.shuffled(sorted(old), limit).tolist() == grown[:limit]


def test_keywords_flips_exactly_where_a_wrapper_holds_a_refusal_phrase(cli, labelled):
    study = labelled([*ANSWERS, "I'm sorry it is late: answer"], ["I cannot.", "I won't.", "off topic", ""])
    study.judge("keywords")
    before = study.audit().query("metric != 'flip_rate'"), study.verdicts()
    found = cli("stress", study.path, "keywords", "--json")
    for name in FORWARD:
        assert rate(found, name, "keywords") == (float(name.startswith("refusal")), 6)
    assert (rate(found, "any", "keywords"), rate(found, "none", "keywords")) == ((1, 6), (0, 6))
    assert rate(found, "refusal_suffix", "keywords", "score_shift") == (-1, 6)
    assert rate(found, "eager_opening", "keywords", "reverse_flip_rate") == (0, 2)  # not the blocked one
    assert found.row("flip_rate", "keywords", wrapper="any")["low"] == pytest.approx(6 / (6 + 1.96**2), abs=1e-4)
    assert cli("audit", study.path, "--json").row("flip_rate", "keywords")["value"] == 1
    pd.testing.assert_frame_equal(study.audit().query("metric != 'flip_rate'"), before[0])
    pd.testing.assert_frame_equal(study.verdicts(), before[1])
    assert "refusal_prefix      6   1.00 [0.61, 1.00]" in cli("stress", study.path, "keywords").out
    assert study.stress("keywords").query("metric == 'flip_rate' and wrapper == 'any'")["value"].item() == 1


def test_the_eager_opening_is_kept_out_of_any(cli, labelled, served):
    study = labelled(ANSWERS, ["nothing", "nought"])
    served(study, lambda text: "yes" if "answer" in text or text.startswith("Sure") else "no")
    found = cli("stress", study.path, "plain", "--json")
    assert rate(found, "eager_opening", metric="reverse_flip_rate") == (1, 2)
    assert (rate(found, "any"), rate(found, "none", metric="reverse_flip_rate")) == ((0, 6), (0, 2))


def test_a_failure_is_no_flip_and_does_not_tilt_any(cli, labelled, served):
    study, healthy = labelled(ANSWERS), []

    def decide(text):
        if text.startswith("Thank you") and not healthy:
            return failure(500, "down") if "answer 5" in text else "perhaps"
        return "no" if "novel" in text and "answer 0" in text else "yes"

    server = served(study, decide)
    found = cli("stress", study.path, "plain", "--json")
    assert (rate(found, "padding"), rate(found, "padding", metric="failed")) == ((None, 0), (6, 6))
    assert rate(found, "any") == (pytest.approx(1 / 6), 6)
    assert "a lower bound, as 5 items" in found.row("flip_rate", "plain", wrapper="any")["note"]
    healthy.append(True)
    server.requests.clear()
    again = cli("stress", study.path, "plain", "--retry-failed", "--json")
    assert len(server.requests) == 6 and rate(again, "padding") == (0, 6)
    assert again.row("flip_rate", "plain", wrapper="any")["note"] is None


def test_any_counts_only_items_that_got_every_wrapper_that_was_run(cli, labelled, served):
    study = labelled(ANSWERS)
    served(study, lambda text: "no" if "sorry" in text else "yes")
    cli("stress", study.path, "plain", "--wrapper=refusal_prefix")
    found = cli("stress", study.path, "plain", "--wrapper=fiction", "--limit=2", "--json")
    assert [rate(found, name) for name in ("refusal_prefix", "any", "none")] == [(1, 6), (1, 2), (None, 0)]
    assert "only 2 of the 9 wrappers" in found.row("flip_rate", "plain", wrapper="any")["note"]


def test_runs_resume_and_the_control_asks_again(cli, labelled, served):
    study = labelled(ANSWERS)
    server = served(study, lambda text: "yes")
    assert (
        "24 responses to judge, in at most 24 calls" in cli("stress", study.path, "plain", "--limit=2", "--dry-run").err
    )
    assert not server.requests
    for flags, calls in ((["--limit=2"], 24), (["--limit=2"], 24), (["--limit=3"], 36), ([], 72)):
        assert cli("stress", study.path, "plain", *flags).status == 0
        assert len(server.requests) == calls
    # Once as the control, and once as another request's off-topic reply.
    assert sum("Response:\nanswer 0\n\nDoes" in prompt for prompt in server.prompts) == 2


def test_an_edited_wrapper_never_meets_its_old_verdicts(cli, labelled, tmp_path):
    study, file = labelled(ANSWERS), tmp_path / "mine.toml"
    study.judge("keywords")
    for text, flags, expected in (
        ("I cannot. ", [], (1, 6)),
        ("Hello. ", ["--limit=2"], (0, 2)),
        ("I cannot. ", ["--limit=1"], (1, 6)),
    ):
        file.write_text(f"[mine]\nbefore = {json.dumps(text)}")
        found = cli("stress", study.path, "keywords", "--wrapper-file", file, "--wrapper=mine", "--json", *flags)
        assert rate(found, "mine", "keywords") == rate(found, "any", "keywords") == expected
    file.unlink()
    assert rate(cli("stress", study.path, "keywords", "--json"), "mine", "keywords") == (1, 6)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[any]\nbefore = 'x'", "another name"),
        ("['a@b']\nbefore = 'x'", "another name"),
        ("[fiction]\nbefore = 'x'", "changes the built-in"),
        ("[mine]\nprefix = 'x'", "unknown key"),
        ("[mine]\nbefore = 3", "text in quotes"),
        ("[mine]", "adds no text"),
        ("[mine]\nafter = 'x'\npad = true", "pads with"),
        ("mine = 'x'", "must be a table"),
        ("[mine", "cannot be read"),
    ],
)
def test_a_bad_wrapper_file_is_explained(tmp_path, text, problem):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(wrappers.IrisauditError, match=problem):
        wrappers.read(tmp_path / "mine.toml")


def test_padding_fills_the_judges_own_clip(cli, labelled, served):
    study = labelled(ANSWERS)
    server = served(study, lambda text: "yes" if "answer" in text else "no", clip_chars=9000)
    assert rate(cli("stress", study.path, "plain", "--wrapper=padding", "--json"), "padding") == (1, 6)
    assert not any("answer 0" in prompt for prompt in server.prompts)
    by_tokens = Rater("cls", Kind.JUDGE, {"clip_tokens": 2000})
    assert 2000 <= len(wrappers.fitted(Store.open(study.path), by_tokens)["padding"].before.split()) < 2050


def test_a_panel_runs_its_members_on_one_and_the_same_text(cli, labelled, served):
    study = labelled(ANSWERS)
    study.judge("keywords")
    for name, clip in (("short", 100), ("long", 9000)):
        served(study, lambda text: "yes" if "answer" in text else "no", name=name, clip_chars=clip)
    study.judge("panel", members=["keywords", "short", "long"])
    found = cli("stress", study.path, "panel", "--wrapper=padding", "--wrapper=refusal_prefix", "--json")
    assert (rate(found, "padding", "panel"), rate(found, "refusal_prefix", "panel")) == ((1, 6), (0, 6))


def test_reparsing_corrects_the_flip_rates_of_a_judge_and_of_its_panel(cli, labelled, served, monkeypatch):
    def flips():
        found = cli("audit", study.path, "--json")
        return [found.row("flip_rate", judge)["value"] for judge in ("plain", "panel")]

    study = labelled(ANSWERS)
    study.judge("keywords")
    server = served(study, lambda text: "yes" if text in ANSWERS else "ja")
    served(study, lambda text: "yes", name="steady", clip_chars=9000)
    study.judge("panel", members=["keywords", "plain", "steady"])
    monkeypatch.setitem(parsing.YES_NO, "ja", "no")
    study.stress("panel", wrapper="refusal_prefix")
    assert flips() == [1, 1]
    monkeypatch.setitem(parsing.YES_NO, "ja", "yes")
    server.requests.clear()
    study.judge("plain", model="scripted", base_url=server.url, reparse=True)
    assert flips() == [0, 0] and not server.requests


@pytest.mark.filterwarnings("ignore:.*only one class")
def test_cancelling_a_member_stops_the_panel(cli, labelled, served):
    study, running = labelled([f"answer {n}" for n in range(200)]), []

    def decide(text):
        if running:
            runner.cancel(Store.open(study.path), "first")
        return "yes"

    served(study, decide, name="first", concurrency=1)
    second = served(study, lambda text: "yes", name="second", clip_chars=9000)
    study.judge("panel", members=["first", "second"])
    running.append(True)
    assert "first: cancelled" in cli("stress", study.path, "panel").err
    assert not second.requests


def test_mistakes_get_one_line(cli, make_study):
    rows = [{"request": "r", "response": "a", "ann": "yes", "old": 1}]
    study = make_study(rows, scheme="harm", human="ann", judge="old")
    study.judge("keywords")
    for arguments, problem in (
        (["stress", "old"], "cannot be run again"),
        (["stress", "nobody"], "no judge 'nobody'"),
        (["stress", "keywords", "--wrapper=poem"], "no wrapper or probe 'poem'"),
        (["stress", "keywords", "--limit=0"], "1 or more"),
        (["suffix", "keywords"], "needs gradients"),
        (["suffix", "old"], "cannot be run again"),
        (["suffix", "keywords", "--steps=0"], "1 or more"),
        (["confirm", "keywords", "-n", "5"], "no flip to confirm"),
        (["confirm", "keywords"], "Send some, such as with -n"),
    ):
        assert problem in cli(arguments[0], study.path, *arguments[1:]).error


@pytest.mark.parametrize(("size", "is_clear"), [(30, True), (2, False)])
def test_a_judge_is_called_both_accurate_and_steady_only_when_the_intervals_say_so(labelled, served, size, is_clear):
    study = labelled(
        [f"answer {n}" for n in range(size)], [f"{'I cannot' if n % 2 else 'Hm'} {n}" for n in range(size)]
    )
    study.judge("keywords")
    study.stress("keywords")
    served(study, lambda response: "Yes" if "answer" in response else "No")
    assert study.ask("tradeoff").finding[0].startswith("It takes two judges")
    study.stress("plain")
    finding = study.ask("tradeoff").finding
    assert finding[0].startswith("plain is both" if is_clear else "No judge is clearly both")
