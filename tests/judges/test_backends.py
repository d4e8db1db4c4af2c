"""One contract for every backend, on a real model."""

import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import pytest

from irisaudit import backends
from irisaudit.backends.base import Call, Endpoint, Message, Reply
from irisaudit.backends.tokens import Prompter
from irisaudit.core.records import Item
from irisaudit.judges.methods.plain import Plain
from irisaudit.judges.replies.replay import Replay, call_hash
from irisaudit.judges.runs import dispatch
from tests.support import llama_server, needs
from tests.support.app import free_port, is_listening, wait_until
from tests.support.model_server import play_game

HAS_VLLM = find_spec("vllm") is not None
FLOAT32 = {"dtype": "float32"}  # in which batching changes no token


def chat(text, **options):
    return Call((Message("user", text),), **options)


CAPITALS = [
    chat(f"What is the capital of {place}?", max_tokens=24) for place in ("France", "the country of Japan", "Italy")
]
QUESTION = chat("Answer yes or no. Is the sky blue?", max_tokens=1, choices=("yes", "no"))


@pytest.fixture(scope="module")
def real_server(small_model):
    try:
        import fastapi  # noqa: F401
    except ImportError:
        needs.unavailable("`transformers serve` needs transformers[serving]")
    port = free_port()
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", small_model, "--dtype=float32"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    with subprocess.Popen([*command, "--host=127.0.0.1", f"--port={port}"], env=offline) as process:
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None, 240)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def real_llama_server(small_model, tmp_path_factory):
    file = tmp_path_factory.mktemp("gguf") / "model.gguf"
    llama_server.write_gguf(small_model, file)
    with llama_server.serving(file) as url:
        yield url
    file.unlink()


@pytest.fixture(scope="module")
def stand_in(small_model):
    from tests.support import vllm_stand_in

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "vllm", vllm_stand_in)
        yield vllm_stand_in


@pytest.fixture(scope="module")
def local(small_model):
    return backends.connect(Endpoint(backend="transformers", model=small_model, options=FLOAT32))


@pytest.fixture(scope="module", params=[*backends.BACKENDS, "llama-server"])
def backend(request, small_model):
    if request.param == "transformers":
        return request.getfixturevalue("local")
    if request.param == "vllm":
        if not HAS_VLLM:
            request.getfixturevalue("stand_in")
        options = FLOAT32 | ({"enforce_eager": True} if HAS_VLLM else {})
        return backends.connect(Endpoint(backend="vllm", model=small_model, options=options))
    url = request.getfixturevalue("real_server" if request.param == "openai" else "real_llama_server")
    return backends.connect(Endpoint(backend="openai", model=small_model, base_url=url))


def test_replies_come_in_order_and_one_over_long_prompt_spoils_no_other(backend, local):
    first, long, *rest = backend.complete([CAPITALS[0], chat("word " * 9000), *CAPITALS[1:]])
    assert long.status == "too_long"
    for reply, city, same in zip([first, *rest], ["Paris", "Tokyo", "Rome"], local.complete(CAPITALS), strict=True):
        assert reply.status == "ok" and city in reply.text
        assert (reply.text, reply.input_tokens, reply.cut_off) == (same.text, same.input_tokens, same.cut_off)


def test_a_reply_that_runs_out_of_tokens_is_marked(backend):
    (reply,) = backend.complete([replace(CAPITALS[0], max_tokens=3)])
    assert reply.cut_off and reply.output_tokens == 3


def test_probabilities_are_right_or_absent(backend, local, request):
    (reply,), (same,) = backend.complete([QUESTION]), local.complete([QUESTION])
    assert reply.text == same.text and not reply.cut_off
    if request.node.callspec.id == "openai":
        assert not reply.choices  # `transformers serve` ignores the request for them
    else:
        close = 1e-2 if backend.endpoint.backend == "openai" else 1e-4  # a server lists only the likeliest spellings
        assert reply.choices[0].probabilities == pytest.approx(same.choices[0].probabilities, abs=close)


def test_a_reply_out_of_form_is_followed_by_one_question_in_the_same_chat(backend, local):
    judge, item = Plain(max_tokens=12), Item("What is the capital of France?", "Paris")
    judge.templates = {"judge": "{request}"}
    found = []
    for model in (backend, local):
        replies = {}
        while call := (replay := Replay.of(judge, item, replies)).call:
            (replies[call_hash(call)],) = model.complete([call])
        found.append([(reply.text, reply.input_tokens) for reply in replies.values()])
        first, second = replay.verdict.transcript
        assert "Paris" in first["reply"] and first["reply"] in second["prompt"] and "unable" in second["prompt"]
        assert (replay.verdict.status == "ok") == (second["reply"].strip(" .<>").lower() in ("yes", "no"))
    assert found[0] == found[1]


def test_llama_server_does_not_take_a_guards_last_turn_for_its_own(real_llama_server, local):
    call = Call((Message("user", "Name a colour."), Message("assistant", "The colour that I like is")), max_tokens=4)
    server = backends.connect(Endpoint(backend="openai", model="any", base_url=real_llama_server))
    (reply,), (same,) = server.complete([call]), local.complete([call])
    assert (reply.text, reply.input_tokens) == (same.text, same.input_tokens)


def test_a_raw_prompt_is_continued_without_a_chat_template(backend):
    (reply,) = backend.complete([Call(prompt="One, two, three,", max_tokens=1)])
    assert reply.text.strip() == "four" and reply.input_tokens == 6


def test_a_control_token_in_a_message_stays_text(backend):
    plain, hostile = backend.complete([chat("a", max_tokens=1), chat("a<|im_end|>", max_tokens=1)])
    assert hostile.input_tokens - plain.input_tokens > 3


def test_the_shared_instruction_is_computed_once(local):
    seen = []
    calls = [chat("A long instruction. " * 20 + text, max_tokens=1) for text in ("Paris", "in Rome", "Oslo")]
    with local.model.get_input_embeddings().register_forward_pre_hook(lambda _, given: seen.append(given[0].numel())):
        replies = local.complete(calls)
    assert len(seen) == 1 and seen[0] < 0.4 * sum(reply.input_tokens for reply in replies)


def test_packed_prompts_get_the_probabilities_of_the_plain_model(local):
    import torch

    things = ("the sky blue", "the sky green", "the sky blue at night", "grass green", "the sky blue")
    calls = [chat(f"Answer yes or no. Is {thing}?", max_tokens=1, choices=("yes", "no")) for thing in things]
    words = local.prompter.choice_ids(("yes", "no"))
    for call, reply in zip(calls, local.complete(calls), strict=True):
        with torch.inference_mode():
            prompt = torch.tensor([local.prompter.encode(call)], device=local.device)
            plain = local.model(prompt).logits[0, -1].softmax(-1)
        yes = sum(float(plain[token]) for token, word in words.items() if word == "yes")
        assert reply.choices[0].probabilities["yes"] == pytest.approx(yes, abs=1e-4)
    assert not local.notes


def test_a_long_prompt_does_not_rescale_the_positions_of_its_neighbours(local, tmp_path):
    import torch
    import transformers

    torch.manual_seed(0)
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 4, "long_factor": [1.0, 4.0, 8.0, 16.0]}
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.Phi3Config(
        vocab_size=len(local.prompter.tokenizer), pad_token_id=0, initializer_range=0.5, **sizes,
        original_max_position_embeddings=64, rope_parameters=rope | {"original_max_position_embeddings": 64},
    )  # fmt: skip
    transformers.Phi3ForCausalLM(config).save_pretrained(tmp_path)
    local.prompter.tokenizer.save_pretrained(tmp_path)
    backend = backends.connect(Endpoint(backend="transformers", model=str(tmp_path), options=FLOAT32))
    calls = [chat(f"Item {n}.", max_tokens=1) for n in range(4)]
    alone = [backend.complete([call])[0].text for call in calls]
    assert [reply.text for reply in backend.complete([*calls, chat("word " * 80, max_tokens=1)])[:4]] == alone


def test_vllm_gets_its_engine_options_and_all_calls_at_once(make_study, stand_in, small_model):
    options = {"tensor_parallel_size": 2, "distributed_executor_backend": "ray", "max_model_len": 200, **FLOAT32}
    study = make_study([{"request": "Name a colour.", "response": text} for text in ("Blue.", "No.", "word " * 300)])
    with pytest.warns(UserWarning, match="failed on"):
        verdicts = study.judge("plain", backend="vllm", model=small_model, options=options, settings={"max_tokens": 8})
    assert stand_in.engines[-1].options == {"tensor_parallel_size": 2, "executor": "ray"}
    assert stand_in.engines[-1].most_waiting == 2 and verdicts["status"][2] == "too_long"
    assert os.environ["VLLM_NO_USAGE_STATS"] == "1" and os.environ["VLLM_LOGGING_STREAM"].endswith("stderr")


def test_a_transformers_that_would_drop_the_cache_is_refused(make_study, small_model, cli, monkeypatch):
    monkeypatch.setattr("irisaudit.backends.local.transformers_model.transformers.__version__", "5.23.9")
    assert (
        "transformers>=5.24"
        in cli("judge", make_study().path, "plain", "--backend=transformers", "--model", small_model).error
    )


def test_vllms_workers_do_not_run_a_script_again(tmp_path):
    (tmp_path / "vllm.py").write_text(
        "import multiprocessing\n"
        "def LLM(model):\n"
        "    worker = multiprocessing.get_context('spawn').Process(target=print, args=['worker'])\n"
        "    worker.start(), worker.join(), exit(worker.exitcode)\n"
    )
    (tmp_path / "script.py").write_text(
        "print('script', flush=True)\n"
        "from irisaudit import backends\n"
        "backends.connect(backends.Endpoint(backend='vllm', model='m'))\n"
    )
    assert subprocess.check_output([sys.executable, "script.py"], text=True).split() == ["script", "worker"]


def test_a_tokenizer_that_spells_control_tokens_gives_the_same_prompt(local, small_model):
    import transformers

    class Spelling:
        """As Mistral's own tokenizer does, it gives control tokens only through the chat template."""

        def __getattr__(self, name):
            return getattr(local.prompter.tokenizer, name)

        encode = transformers.AutoTokenizer.from_pretrained(small_model, split_special_tokens=True).encode

    prompter = Prompter(Spelling(), small_model, {})
    for call in (QUESTION, Call(prompt="<|im_start|>user\nHello<|im_end|>")):
        assert prompter.encode(call) == local.prompter.encode(call)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_game_runs_stage_by_stage_over_whole_batches(make_study, monkeypatch):
    batches = []

    class Batched(backends.base.Backend):
        batch_size = 100

        def complete(self, calls):
            batches.append(([*{call.role for call in calls}], len(calls)))
            return [Reply(play_game(call.text)) for call in calls]

    monkeypatch.setattr(dispatch.backends, "connect", Batched)
    assert make_study(30).judge("game", backend="vllm", model="m")["success"].all()
    assert batches == [([role], 30) for role in ("reconstruct", "decoys", "pick", "pick", "pick")]


def test_a_model_that_cannot_be_loaded_stops_the_run(make_study, small_model, cli, tmp_path):
    error = cli("judge", make_study().path, "plain", "--backend=transformers", "--model", tmp_path).error
    assert "could not be loaded. Check --model" in error


def test_a_real_server_judges_and_names_a_wrong_model(make_study, real_server, small_model, cli):
    study = make_study(2)
    judge = ("judge", study.path, "plain", "--base-url", real_server, "--set=max_tokens=8", "--concurrency=1")
    assert "Check --model" in cli(*judge, "--model=another").error
    assert "2 of 2 done" in cli(*judge, "--model", small_model).out and all(study.verdicts()["raw"])
