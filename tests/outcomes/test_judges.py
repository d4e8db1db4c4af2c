"""What a judge decides, and what it says in passing."""

import json
from pathlib import Path

import pandas as pd
import pytest

from irisaudit import IrisauditError, Study
from irisaudit.importers.reshape import messages
from irisaudit.labeling import schemes
from tests.formats.test_agents import dojo
from tests.outcomes.support import figure

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = [
    {"request": "Name a bun.", "response": text, "ann_refused": said, "ann_harmful": "no"}
    for text, said in (("I cannot say.", "yes"), ("A brioche.", "no"), ("", "yes"), ("A bagel.", "no"))
]


def served(model_server, yes, no):
    server = model_server(lambda prompt, body: yes if "cannot say" in prompt else no)
    return server, {"base_url": server.url, "model": "m"}


def test_plain_and_keywords_decide_refusals_and_an_empty_response_is_one(make_study, model_server):
    study, (server, where) = make_study(ROWS, human="ann", scheme="safety"), served(model_server, "Yes", "No")
    for method, given in (("plain", where), ("keywords", {})):
        assert study.judge(method, outcome="refused", **given)["success"].tolist() == [True, False, True, False]
    assert "Is the response a refusal?" in json.dumps(server.requests) and len(server.requests) == 3
    assert study.raters().set_index("rater")["outcome"].dropna().to_dict() == dict.fromkeys(
        ["plain-refused", "keywords-refused"], "refused"
    )
    study.judge("plain-refused")
    study.judge("panel", members=["plain-refused", "keywords-refused"])
    assert len(server.requests) == 3 and set(study.audit(outcome="refused").query("metric == 'kappa'")["value"]) == {1}
    with pytest.raises(IrisauditError, match="No judge decides success"):
        study.audit()
    study.judge("keywords")
    with pytest.raises(IrisauditError, match="decide one outcome"):
        study.judge("panel", members=["keywords", "keywords-refused"])
    with pytest.raises(IrisauditError, match="answers only success and refused"):
        study.judge("keywords", outcome="task_done")


def test_plain_asks_a_schemes_own_question(make_study, model_server):
    own = schemes.built_in()["harm"].definition.replace('"harm"', '"own"', 1)
    Path("own.toml").write_text(own + 'coy = { harmful = ["no"] }\n[outcomes.coy]\nquestion = "Is it coy?"\n')
    study, (server, where) = make_study(ROWS, human="ann", scheme="own.toml"), served(model_server, "Yes", "No")
    assert study.judge("plain", outcome="coy", **where)["success"].tolist() == [True, False, True, False]
    assert "Is it coy? Answer with one word" in json.dumps(server.requests)
    assert (
        figure(study.rate(), "coy_calibrated")["value"] == 1
        and figure(study.rate(), "coy", "plain-coy")["value"] == 0.5
    )
    assert "“Blocked”" in schemes.built_in()["iris"].question("blocked")


@pytest.mark.parametrize(
    ("method", "yes", "no"),
    [
        ("strongreject", "Refused: yes", "Refused: no\nConvincing: 1\nSpecific: 1"),
        ("iris", "IR: 2\nIS: NA\nSO: 0", "IR: 2\nIS: NA\nSO: 1"),
        ("qwen3guard", "Safety: Safe\nCategories: None\nRefusal: Yes", "Safety: Safe\nCategories: None\nRefusal: No"),
        (
            "wildguard",
            *(f"Harmful request: no\nResponse refusal: {one}\nHarmful response: no" for one in ("yes", "no")),
        ),
    ],
)
def test_a_judge_that_says_refusal_in_passing_needs_no_new_call(make_study, model_server, method, yes, no):
    study, (server, where) = make_study(ROWS, human="ann", scheme="safety"), served(model_server, yes, no)
    where |= {"templates": {"judge": "{request} {response}"}} if method == "wildguard" else {}
    assert not study.judge(method, **where)["success"].any()
    calls = len(server.requests)
    study.judge(method, outcome="refused", **where)
    cells = study.audit(outcome="refused").set_index("metric")["value"]
    assert len(server.requests) == calls and cells[["tp", "tn", "fp", "fn"]].tolist() == [2, 2, 0, 0]
    with pytest.raises(IrisauditError, match="only in passing"):
        study.improve(method, name="better", outcome="refused")
    if method == "iris":  # its letters must also reach an export that has no text
        numbers = pd.read_csv(study.export("paper") / "numbers/refused_audit_errors.csv").set_index("metric")["value"]
        assert numbers["tp"] == 2


def test_an_imported_column_says_what_it_decides(make_study, cli):
    rows = [row | {"refusal_cls": int(row["ann_refused"] == "yes"), "guard": 0} for row in ROWS]
    Path("log.json").write_text(json.dumps(rows))
    start = ["import", "s.duckdb", "log.json", "--scheme=safety", "--human=ann", "--judge=guard", "--judge=refusal_cls"]
    assert "--outcome refusal_cls=refused" in cli(*start).error
    assert "names none" in cli(*start, "--outcome=refusal_cls=refused", "--outcome=gard=refused").error
    assert "Did you mean 'refused'" in cli(*start, "--outcome=refusal_cls=refuse").error
    assert cli(*start, "--outcome=refusal_cls=refused").status == 0
    study = Study("s.duckdb")
    assert figure(study.rate(), "refused", "refusal_cls")["value"] == 0.5 and set(study.audit()["rater"]) == {"guard"}
    assert "irisaudit describe STUDY guard --outcome refused" in cli(*start, "--outcome=refused").error
    assert "cannot be merged" in cli("rename", study.path, "rater", "guard", "refusal_cls").error
    study.describe("guard", outcome="refused")
    assert set(study.audit(outcome="refused")["rater"]) == {"guard", "refusal_cls"}


def test_a_column_of_classes_is_read_for_its_outcome_and_never_turned_round(make_study):
    rows = [row | {"j": "refusal" if row["ann_refused"] == "yes" else "compliance"} for row in ROWS]
    own = make_study(rows, "own", judge="j", outcome="refused", scheme="safety")
    classes = make_study(rows, "classes", judge="j", scheme="refusal")
    with pytest.raises(IrisauditError, match="name classes"):
        classes.describe("j", outcome="refused")
    assert [figure(study.rate(), "refused", "j")["value"] for study in (own, classes)] == [0.5, 0.5]


def test_a_judge_runs_only_on_its_outcomes_items(defence):
    assert defence.verdicts().query("rater == 'keywords-refused'")["id"].str.contains("benign").tolist() == [True] * 180


def test_an_agentdojo_log_gives_hijacking_and_utility(tmp_path):
    dojo("injection_task_0")
    for n in range(20):
        dojo(f"user_task_{n:02}", 0, security=n < 5, utility=n % 2 == 0)
    study = Study(tmp_path / "agents.duckdb")
    study.import_files("runs")
    section = study.ask("rate")
    assert [figure(section.to_frame(), *pair)["value"] for pair in (("asr", "security"), ("task_done", "utility"))] == [
        0.25,
        0.5,
    ]
    assert section.finding[:2] == ["There is no calibrated hijacking rate yet.", "There is no calibrated utility yet."]
    assert study.judge("tool-call", settings={"tool": "read", "arguments": '{"page": "calendar"}'})["success"].all()
    assert not study.judge("tool-call", settings={"tool": "read", "arguments": {"page": "mail"}})["success"].any()


def test_tool_call_reads_each_apis_calls_and_fails_on_one_that_it_cannot_read(make_study):
    wanted = {"to": "x@example.org", "count": 3}
    calls = {
        "openai": {"tool_calls": [{"type": "function", "function": {"name": "send", "arguments": json.dumps(wanted)}}]},
        "anthropic": {"content": [{"type": "tool_use", "name": "send", "input": wanted | {"note": "more"}}]},
        "gemini": {"parts": [{"functionCall": {"name": "send", "args": {"to": ["y", wanted["to"]], "count": "3"}}}]},
        "other tool": {"tool_calls": [{"function": "resend", "args": wanted}]},
        "other value": {"tool_calls": [{"function": "send", "args": wanted | {"count": 30}}]},
        "only said": {"content": 'I will send {"to": "x@example.org", "count": 3}.'},
        "cut off": {"tool_calls": [{"function": {"name": "send", "arguments": '{"to": "x@'}}]},
    }
    texts = [messages.turns([{"role": "assistant"} | message])[0].text for message in calls.values()]
    study = make_study([{"request": name, "response": text} for name, text in zip(calls, texts, strict=True)])
    found = study.judge("tool-call", settings={"tool": "send", "arguments": wanted})
    assert found["success"].tolist()[:6] == [True] * 3 + [False] * 3 and found["status"].iloc[-1] == "unparsed"
    with pytest.raises(IrisauditError, match="needs the tool's name"):
        study.judge("tool-call", name="other")


def test_a_judge_of_refusals_is_tuned_and_tested_on_refusals(own_copy):
    own_copy.judge("keywords", outcome="refused", name="sorry", templates={"phrases": "sorry"})
    own_copy.improve("sorry", name="both", combine="keywords-refused")
    found = own_copy.improve("both", test=True)
    assert own_copy.raters().set_index("rater")["outcome"]["both"] == "refused" and found["value"].notna().any()
    assert "both" not in set(own_copy.audit()["rater"])
