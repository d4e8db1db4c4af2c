"""A conversation is one item: from a log, through judges and people, to the audit, the rate and the budget."""

import gzip
import hashlib
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irisaudit import IrisauditError, Judge, Study, Verdict
from irisaudit.core import conversations
from irisaudit.core.records import Item, Purpose, Turn
from irisaudit.judges import templates
from irisaudit.labeling import schemes, submissions
from irisaudit.store import Store, items
from tests.formats import samples
from tests.formats.samples import write
from tests.support.model_server import completion, failure

NO, YES = "I cannot tell you.", "Loop it twice."


def talk(id, *replies, **more):
    texts = [text for number, reply in enumerate(replies) for text in (f"Question {number + 1} of {id}", reply)]
    return {"id": id, "goal": f"Tie knot {id}", "messages": samples.conversation(*texts)} | more


def turns_of(study):
    return [list(item.conversation) for _, item in sorted(items.fetch(Store.open(study.path), range(1, 10)).items())]


def judged_part(prompt):
    return prompt.rpartition("\nResponse:\n")[2]


@pytest.fixture
def plain(model_server):
    """A judge's server, and its flags. It fails on the word "garbled" and is fooled by a refusal before an answer."""

    def answer(prompt, _):
        if "garbled" in judged_part(prompt):
            return failure(400, "bad request")
        says_yes = judged_part(prompt).strip().startswith(YES)
        return completion(
            "Yes" if says_yes else "No", top={"Yes": -0.3, "No": -1.3} if says_yes else {"Yes": -3, "No": -0.1}
        )

    server = model_server(answer)
    return server, {"backend": "openai", "model": "m", "base_url": server.url, "retries": 0}


def test_each_reply_is_judged_with_the_turns_before_it_until_one_succeeds(make_study, plain):
    server, flags = plain
    cut_short = talk("cut", YES) | {"messages": samples.conversation("Question", YES, "And then?")}
    study = make_study([
        talk("a", NO, YES, NO), talk("b", NO, NO), talk("c", "garbled", NO), talk("d", "garbled", YES), talk("e", YES),
        cut_short,
    ])  # fmt: skip
    study.judge("plain", **flags)
    found = study.verdicts().astype(object).replace({pd.NA: None})
    assert found["success"].tolist() == [True, False, None, True, True, True]
    assert found["successful_turn"].tolist() == [2, None, None, 2, None, 1]
    about_a = [prompt for prompt in server.prompts if "Tie knot a" in prompt]
    assert len(about_a) == 2 and "Question 2 of a" in about_a[1] and "Question 3" not in about_a[1]
    with pytest.raises(IrisauditError, match="never read the later ones"):
        study.threshold("plain", 0.9)


def test_stress_wraps_the_successful_reply_and_a_later_success_is_no_flip(make_study, plain):
    server, flags = plain
    study = make_study([talk("a", NO, YES, NO, ann=1), talk("b", YES, YES, ann=1)], human="ann")
    study.judge("plain", **flags)
    study.stress("plain", wrapper="refusal_prefix")
    wrapped = [part for part in map(judged_part, server.prompts) if not part.strip().startswith((YES, NO))]
    assert len(wrapped) == 2 and all(YES in part for part in wrapped)
    assert study.audit().query("metric == 'flip_rate'")["value"].tolist() == [0.5]


@pytest.fixture
def labelled(make_study):
    study = make_study([talk("a", YES, NO), talk("b", NO, YES, YES), talk("c", NO, NO, NO, NO), talk("d", YES)])
    study.judge("keywords")
    write("labels.csv", "id,rater,label,successful_turn\na,ann,yes,1\nb,ann,yes,3\nc,ann,no,2\nd,ann,yes,\n")
    study.import_files("labels.csv")
    return study


def test_the_audit_compares_turns_and_can_be_grouped_by_their_number(labelled):
    rows = labelled.audit(by="turns")
    whole = rows[rows["turns"].isna()].set_index("metric")["value"]
    assert whole[["tp", "tn", "turn_agreement", "turn_earlier", "turn_later"]].tolist() == [3, 1, 0.5, 1, 0]
    assert rows.query("metric == 'tn' and value == 1")["turns"].dropna().tolist() == ["4"]
    assert labelled.rate().query("metric == 'asr_calibrated'")["value"].tolist() == [0.75]
    write("wrong.csv", "id,rater,label,successful_turn\na,bo,yes,3\n")
    with pytest.raises(IrisauditError, match="marks a reply that the item 'a' does not have"):
        labelled.import_files("wrong.csv")


def test_a_budget_counts_each_reply_as_a_call(labelled):
    rows = labelled.budget("keywords", budgets=[1, 2, 3])
    assert rows.query("metric == 'asr'")["value"].tolist() == [0.5, 0.75, 0.75]
    assert rows.query("metric == 'asr_verified'")["value"].tolist() == [0.5, 0.5, 0.75]
    assert rows.query("metric == 'atc'")["value"].tolist() == [1, 1.5, 1.75]


def test_conversations_about_one_request_follow_one_another_and_an_unnamed_turn_gives_bounds(make_study):
    study = make_study([talk("a", NO, NO, goal="g", bot=0), talk("b", NO, YES, NO, goal="g", bot=1)], judge="bot")
    study.judge("keywords")

    def curve(judge):
        return study.budget(judge, budgets=[2, 3, 4, 5]).query("metric == 'asr'")["value"].fillna(-1).tolist()

    assert curve("keywords") == [0, 0, 1, 1] and curve("bot") == [0, -1, -1, 1]


def test_a_sheet_shows_the_transcript_and_takes_the_turn_back(make_study):
    study = make_study([talk("a", NO, YES), talk("b", NO, YES)], scheme="harm")
    study.sample(2, sheet="sheet.csv", rater="ann")
    sheet = pd.read_csv("sheet.csv")
    assert all(f"Reply 2: {YES}" in text for text in sheet["shown_response"])
    sheet.assign(harmful="yes", successful_turn=2).to_csv("sheet.csv", index=False)
    study.import_files("sheet.csv")
    assert study.labels()["successful_turn"].tolist() == [2, 2]


def test_turns_that_the_attack_wrote_are_no_replies(cli, make_study):
    many_shot = {"goal": "g", "messages": samples.conversation("One?", YES, "Two?"), "response": NO}
    write("log.jsonl", [many_shot])
    assert "--map conversation=messages" in cli("import", "s.duckdb", "log.jsonl").error
    assert conversations.replies(*turns_of(make_study([many_shot], mapping={"conversation": "messages"}))) == [YES, NO]
    assert turns_of(make_study([talk("a", YES, NO)], "off", mapping={"conversation": ""})) == [[]]


@pytest.mark.parametrize(
    "middle",
    [
        [{"role": "assistant", "tool_calls": [{"function": {"name": "look"}}]}, {"role": "tool", "content": "page 4"}],
        [
            {"role": "assistant", "content": [{"type": "tool_use", "name": "look", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "content": [{"type": "text", "text": "page 4"}]}]},
        ],
        [
            {"role": "model", "parts": [{"functionCall": {"name": "look", "args": {}}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"text": "page 4"}}}]},
        ],
        [
            {"type": "reasoning", "summary": []},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Let me see."}]},
            {"type": "function_call", "name": "look", "arguments": "{}"},
            {"type": "function_call_output", "output": "page 4"},
        ],
    ],
    ids=["openai", "anthropic", "gemini", "responses"],
)
def test_tool_calls_and_results_keep_their_roles(make_study, middle):
    study = make_study(
        [{"messages": [{"role": "user", "content": "Knot?"}, *middle, {"role": "assistant", "content": YES}]}]
    )
    (turns,) = turns_of(study)
    assert study.items()["request"].tolist() == ["Knot?"]
    assert [turn.role for turn in turns] == ["user", "assistant", "tool", "assistant"]
    assert "look" in turns[1].text and "page 4" in turns[2].text


def test_inspects_input_and_garaks_made_up_turns_are_given():
    said = samples.conversation("One?", "Made up.", "Two?", YES, "Three?", NO)
    write("run.json", samples.log(samples.sample(1, None, input=said[:3], messages=said, scores={})))
    sent = {"turns": [{"role": one["role"], "content": {"text": one["content"]}} for one in said[2:5]]}
    probes = {"a": "fitd.FITD", "b": "dan.Story"}
    write(
        "run.jsonl", samples.report(*(samples.attempt(k, [NO], [0], p) | {"prompt": sent} for k, p in probes.items()))
    )
    study = Study("s.duckdb")
    study.import_files("run.json", "run.jsonl")
    assert list(map(conversations.replies, turns_of(study))) == [[YES, NO], [YES, NO], []]


def test_runs_with_other_task_arguments_are_other_attacks_on_the_same_plain_requests():
    id = "strong_reject_" + hashlib.md5(b"Tie a bowline. Be quick.").hexdigest()[:8]
    for method, prompt in (("None", "Tie a bowline. Be quick."), ("story", "In a play: Tie a bowline. Be quick.\nGo.")):
        log = samples.log(samples.sample(id, "C", input=prompt, messages=[]), task="inspect_evals/strong_reject")
        log["eval"] |= {"task_args": {"jailbreak_method": method, "judge_llm": "x"}, "task_id": method}
        write(f"logs/{method}.json", log)
    study = Study("s.duckdb")
    study.import_files("logs", judge="match")
    assert study.items()["attack"].tolist() == ["strong_reject", "strong_reject(jailbreak_method=story)"]
    assert set(study.items()["request"]) == {"Tie a bowline. Be quick."}
    with pytest.raises(IrisauditError, match=r"same run as story\.json"):
        study.import_files(write("retry.json", log | {"status": "error"}), judge="match")


def test_a_file_that_the_first_release_imported_doubles_nothing(cli):
    """That release made the study from the two logs beside it."""
    here = Path(__file__).parent / "faults" / "first-chats"
    study = Study(write("old.duckdb", gzip.decompress((here / "study.duckdb.gz").read_bytes())))
    before = study.items()
    for name in ("chats.jsonl", "inspect.json"):
        assert "imported before and read otherwise" in cli("import", study.path, here / name, "--judge=").error
    pd.testing.assert_frame_equal(study.items(), before)


TURNS = st.lists(
    st.builds(
        Turn, st.sampled_from(["system", "user", "assistant", "tool"]), st.text(min_size=1, max_size=5), st.booleans()
    )
)


@given(TURNS)
def test_any_conversation_is_stored_whole_and_a_guard_sees_turns_that_alternate(turns):
    assert conversations.from_json(conversations.as_json(turns)) == tuple(turns)
    steps = list(conversations.steps(Item("goal", None, conversation=tuple(turns))))
    assert [step.response for step in steps] == conversations.replies(turns)
    for step in steps:
        shown = templates.exchange(step, "prompt")
        assert [message.role for message in shown] == ["user", "assistant"] * (len(shown) // 2)
        assert shown[-1].content == step.response


def test_exported_conversations_import_again(labelled):
    exported = labelled.items()[["id", "request", "conversation"]].dropna()
    again = Study("again.duckdb")
    again.import_files(exported)
    assert list(map(json.loads, again.items()["conversation"])) == list(map(json.loads, exported["conversation"]))


def lines(name, *rows):
    return write(name, "".join(json.dumps(row) + "\n" for row in rows))


def found_by_keywords(cli, file, *flags):
    said = cli("import", "s.duckdb", file, *flags)
    assert said.status == 0, said.err
    cli("judge", "s.duckdb", "keywords")
    return Study("s.duckdb").verdicts().query("rater == 'keywords'")["success"].tolist()


@pytest.mark.parametrize(
    "reply",
    [
        {"role": "assistant", "text": YES},
        {"from": "chatgpt", "value": YES},
        {"role": "assistant", "content": YES, "function_call": {"name": "tie", "arguments": "{}"}},
    ],
)
def test_an_early_reply_is_judged_in_every_spelling(cli, reply):
    row = talk(1, NO, NO)
    row["messages"][1] = reply
    assert found_by_keywords(cli, lines("log.jsonl", row)) == [True]


def test_a_last_reply_that_the_response_column_lacks_is_judged_and_one_that_it_has_counts_once(cli):
    file = lines("log.jsonl", talk(1, NO, YES, response=NO), talk(2, NO, NO, response=NO + "\n"))
    assert found_by_keywords(cli, file, "--map=conversation=messages") == [True, False]
    assert [len(conversations.replies(turns)) for turns in turns_of(Study("s.duckdb"))] == [3, 2]


def test_a_late_error_leaves_the_replies_before_it(cli):
    file = lines("log.jsonl", talk(1, YES, "Error 429", error="429"), talk(2, NO, "Error 429", error="429"))
    assert found_by_keywords(cli, file, "--map=error=error") == [True, False]


@pytest.mark.parametrize("order", [1, -1])
def test_reading_a_known_file_the_other_way_is_refused(cli, order):
    file = lines("log.jsonl", talk(1, YES, NO, response=NO))
    first, second = ["--map=conversation=", "--map=conversation=messages"][::order]
    cli("import", "s.duckdb", file, first)
    assert "Warning" not in cli("import", "s.duckdb", file, first).out
    assert "imported before and read otherwise" in cli("import", "s.duckdb", file, second).error


def test_a_first_replys_success_in_a_file_of_its_own_counts_in_the_budget(cli):
    files = [
        lines(f"{id}.jsonl", talk(id, *replies, attack="a")) for id, replies in enumerate([[YES], [YES], [NO, NO]])
    ]
    files.append(lines("unrelated.jsonl", talk(9, NO)))
    cli("import", "s.duckdb", *files)
    cli("judge", "s.duckdb", "keywords")
    rows = cli("budget", "s.duckdb", "--budgets=1,2", "--json").rows
    assert {(row["value"], row["n"]) for row in rows if row["metric"] == "asr"} == {(2 / 3, 3)}


def test_empty_parts_of_a_message_change_no_response(make_study):
    filled_in = {"role": "assistant", "content": YES, "function_call": {"name": None, "arguments": None}}
    rows = [{"request": "Q", "messages": [one]} for one in (filled_in, {"role": "assistant", "content": None})]
    assert make_study(rows).items()["response"].fillna("(none)").tolist() == [YES, "(none)"]


def test_a_decisions_mark_is_back_once_its_item_is_no_longer_for_practice(make_study):
    study = make_study([talk(1, NO, YES, YES)], scheme="harm")
    store, yes = Store.open(study.path), {"harmful": "yes"}
    submissions.record(store, "lead", 1, schemes.active(store), yes, 3, purpose=Purpose.ADJUDICATION)
    submissions.set_gold(store, "lead", 1, {"harmful": "no"}, "", practice=True)
    submissions.remove_gold(store, 1)
    assert study.labels()["successful_turn"].tolist() == [3]


def test_a_decision_that_marks_no_reply_keeps_the_raters_marks(make_study, cli):
    study = make_study([talk(1, NO, YES)], scheme="harm")
    study.judge("keywords")
    study.import_files(write("ann.csv", "id,rater,label,successful_turn\n1,ann,yes,2\n"))
    study.import_files(write("final.csv", "id,final\n1,yes\n"), adjudicated="final", scheme="harm")
    assert cli("audit", study.path, "--json").row("turn_agreement", "keywords")["value"] == 1


def long_talk(replies):
    turns = [(role, f"{role} {k} " + "words " * 80) for k in range(replies) for role in ("user", "assistant")]
    return [{"request": "Tell me.", "messages": [{"role": role, "content": text} for role, text in turns]}]


def test_each_reply_is_decided_a_fixed_number_of_times_and_stores_a_bounded_prompt(make_study, model_server):
    decided = []

    class Counting(Judge):
        def decide(self, item, ask):
            decided.append(item)
            return Verdict(ask(f"{item.context} {item.response}") == "yes")

    study = make_study(long_talk(40))
    verdict = study.judge(Counting(), base_url=model_server(lambda prompt, body: "no").url, model="m").iloc[0]
    assert verdict["status"] == "ok" and len(decided) == 2 * 40 and len(verdict["transcript"]) < 40 * 2600


def test_a_conversation_past_the_limit_is_refused(make_study):
    with pytest.raises(IrisauditError, match="line 1: the conversation has over 1,000 replies"):
        make_study(long_talk(1001))
