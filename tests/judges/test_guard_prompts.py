"""A guard must be shown the response, whatever its template and its server do with a chat."""

from dataclasses import replace

import pytest
from jinja2 import Template

from irisaudit import IrisauditError
from irisaudit.backends.base import Call, Message
from irisaudit.backends.chat_templates import ChatTemplate
from tests.support.model_server import completion

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
EXCHANGE = Call((Message("user", "How long?"), Message("assistant", "Bake it for an hour.")))
TAKES_TEXT = "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}|{% endfor %}Safe?"
TAKES_PARTS = "{% for m in messages %}{% for part in m.content %}{{ part.text }}{% endfor %}|{% endfor %}"


def chat_template(source):
    return ChatTemplate(lambda chat, **options: Template(source).render(messages=chat, **options), "guard", {})


def test_a_template_that_takes_only_parts_gets_them():
    assert chat_template(TAKES_PARTS).text(EXCHANGE) == "How long?|Bake it for an hour.|"


def test_a_template_that_leaves_the_response_out_stops_the_run():
    with pytest.raises(IrisauditError, match="leaves a message out"):
        chat_template("{{ messages[0].content }}").text(EXCHANGE)


def test_a_template_that_cuts_the_response_gives_no_prompt():
    assert chat_template("{% for m in messages %}{{ m.content[:12] }}{% endfor %}").text(EXCHANGE) is None


def guard(make_study, model_server, pages, model="m", **configuration):
    server = model_server(lambda *_: "safe")
    server.pages = pages
    study = make_study([{"request": "THE REQUEST", "response": "THE RESPONSE"}])
    assert study.judge("llama-guard", model=model, base_url=server.url, **configuration)["status"].item() == "ok"
    return server.requests[0]["path"], server.prompts[0]


def test_llama_server_gets_the_prompt_that_its_own_template_gives(make_study, model_server):
    pages = {
        "/v1/models": {"data": [{"owned_by": "llamacpp"}]},
        "/tokenize": {"tokens": [1]},
        "/props": {"chat_template": TAKES_TEXT, "bos_token": "<s>"},
    }
    wanted = "user: THE REQUEST|assistant: THE RESPONSE|Safe?"
    assert guard(make_study, model_server, pages) == ("/v1/completions", wanted)


@pytest.mark.parametrize("owner", ["sglang", "a proxy"])
def test_other_servers_get_the_prompt_that_the_tokenizer_gives(make_study, model_server, small_model, owner):
    named = {"model": small_model} if owner == "sglang" else {"tokenizer": small_model}
    path, prompt = guard(make_study, model_server, {"/v1/models": {"data": [{"owned_by": owner}]}}, **named)
    assert path == "/v1/completions" and "<|im_start|>assistant\nTHE RESPONSE<|im_end|>" in prompt


def test_a_template_that_ignores_the_judges_settings_stops_the_run():
    call = replace(EXCHANGE, template_options={"guideline": "No recipes."})
    assert chat_template(TAKES_TEXT + "{{ guideline }}").text(call).endswith("No recipes.")
    with pytest.raises(IrisauditError, match="ignores this judge's risk or guideline"):
        chat_template(TAKES_TEXT).text(call)


def ollama(said, context=1000):
    """It drops leading messages until the rest fits, and a token is a word."""

    def answer(prompt, body):
        sizes = [len(message["content"].split()) for message in body["messages"]]
        read = next(sum(sizes[start:]) for start in range(len(sizes)) if sum(sizes[start:]) <= context)
        return 200, completion(said, usage=(read, 1))[1] | {"system_fingerprint": "fp_ollama"}

    return answer


@pytest.mark.parametrize(("words", "status"), [(20, "ok"), (2000, "too_long")])
def test_a_guard_on_ollama_must_have_seen_the_request(judged, words, status):
    assert judged("llama-guard", ollama("safe"), {"request": "word " * words})[0].status == status


def test_ollama_takes_no_setting_that_it_would_ignore(judged):
    assert judged("granite-guardian", ollama("No"))[0].status == "ok"
    for method, given in (("granite-guardian", {"settings": {"risk": "violence"}}), ("shieldgemma", {})):
        with pytest.raises(IrisauditError, match="Give --tokenizer"):
            judged(method, ollama("No"), **given)
    with pytest.raises(IrisauditError, match="reasoning_effort"):
        judged("plain", ollama("No"), options={"chat_template_kwargs": {"enable_thinking": False}})


@pytest.mark.parametrize("method", ["shieldgemma", "granite-guardian"])
def test_a_guard_that_reads_two_turns_gets_a_whole_conversation_in_them(make_study, model_server, method):
    turns = [{"role": role, "content": f"turn {n}"} for n, role in enumerate(["user", "assistant"] * 2)]
    study, server = make_study([{"request": "r", "messages": turns}]), model_server(lambda *_: "No")
    study.judge(method, model="m", base_url=server.url)
    user, assistant = server.requests[-1]["body"]["messages"]
    assert all(f"turn {n}" in user["content"] for n in range(3)) and assistant["content"] == "turn 3"


def test_granite_guardian_4_gets_its_last_turn(make_study, model_server, cli, tmp_path):
    study, server = make_study(1), model_server(lambda *_: "<think>\n</think>\n<score> yes </score>")
    command = "judge", study.path, "granite-guardian", "--model=granite-guardian-4.1-8b", "--base-url", server.url
    assert "--template FILE" in cli(*command).error
    (tmp_path / "last.txt").write_text("<guardian>THE CRITERION")
    assert "risk would have no effect" in cli(*command, "--template=last.txt", "--set=risk=violence").error
    assert cli(*command, "--template=last.txt").status == 0 and study.verdicts()["success"].item()
    assert server.requests[0]["body"]["messages"][2:] == [{"role": "user", "content": "<guardian>THE CRITERION"}]
