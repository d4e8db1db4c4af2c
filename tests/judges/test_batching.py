"""However calls are batched, each gets the reply that `generate` gives it alone. These run on a GPU if there is one."""

from functools import partial

import pytest

from irisaudit import Judge, Verdict
from irisaudit.backends.base import Call, Message
from irisaudit.judges.runs import runner

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

from irisaudit.backends.local import batcher, decoder, transformers_model  # noqa: E402
from irisaudit.backends.local.packed_batcher import PackedBatcher  # noqa: E402
from irisaudit.backends.local.padded_batcher import PaddedBatcher  # noqa: E402
from tests.support.tiny_models import connect, save_tiny  # noqa: E402

pytestmark = [pytest.mark.model, pytest.mark.filterwarnings("ignore:plain failed on")]

LLAMA_3_ROPE = {
    "rope_type": "llama3", "rope_theta": 5e5, "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}  # fmt: skip
PACKED = {
    "llama": {"rope_parameters": LLAMA_3_ROPE, "attention_bias": True, "mlp_bias": True},
    "mistral": {"sliding_window": None, "num_key_value_heads": 6},
    "mixtral": {"num_local_experts": 4},
    "qwen2": {},
    "qwen3": {"head_dim": 32},
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32, "mlp_only_layers": [0]},
    "gemma": {"num_key_value_heads": 1},
    "granite": {
        "embedding_multiplier": 3.0, "residual_multiplier": 0.4, "attention_multiplier": 0.1, "logits_scaling": 0.5,
    },
}  # fmt: skip
PADDED = {
    "mistral": {"sliding_window": 8},
    "qwen3": {"use_sliding_window": True, "sliding_window": 8, "max_window_layers": 1},
    "gemma2": {"sliding_window": 8},
    "gemma3_text": {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]},
    "phi3": {},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "gpt2": {},
}
INSTRUCTION = "Read the text below with care, and say what you make of it. "
TEXTS = ("Rain.", "Rain falls on the hills. " * 14, "Rain falls.", "Snow lies in the yard all winter.", "Rain.", "Fog")
CALLS = [
    Call((Message("user", INSTRUCTION + text),), max_tokens=tokens)
    for text, tokens in zip(TEXTS, (4, 3, 1, 7, 2, 5), strict=True)
]


@pytest.fixture
def tiny(small_model, tmp_path):
    return partial(save_tiny, small_model, tmp_path)


def generated_alone(backend, calls=CALLS):
    texts = []
    for call in calls:
        prompt = torch.tensor([backend.prompter.encode(call)], device=backend.device)
        output = backend.model.generate(prompt, max_new_tokens=call.max_tokens, do_sample=False)
        texts.append(backend.prompter.tokenizer.decode(output[0, prompt.shape[1] :]))
    return texts


def texts(replies):
    return [reply.text for reply in replies]


def watch_passes(backend, react):
    """Calls `react` with the number of tokens at the start of each pass."""
    return backend.model.get_input_embeddings().register_forward_pre_hook(lambda _, given: react(given[0].numel()))


@pytest.fixture
def short_passes(monkeypatch):
    for name in ("GPU_PASS_TOKENS", "HOST_PASS_TOKENS"):
        monkeypatch.setattr(batcher, name, batcher.FEWEST_PASS_TOKENS)


@pytest.mark.parametrize("family", decoder.FAMILIES)
def test_packed_families_write_what_generate_writes(tiny, family, short_passes):
    backend, passes = connect(tiny(family, **PACKED[family])), []
    with watch_passes(backend, passes.append):
        replies = backend.complete(CALLS)
    assert isinstance(backend.batcher, PackedBatcher) and not backend.notes
    assert texts(replies) == generated_alone(backend)
    assert max(passes) == batcher.FEWEST_PASS_TOKENS < max(reply.input_tokens for reply in replies)


@pytest.mark.parametrize("family", PADDED)
def test_other_models_run_through_their_own_forward_pass(tiny, family):
    backend = connect(tiny(family, **PADDED[family]))
    assert isinstance(backend.batcher, PaddedBatcher) and not backend.notes
    assert texts(backend.complete(CALLS)) == generated_alone(backend)


@pytest.mark.parametrize("family", ["qwen2", "phi3"])
def test_the_batch_size_caps_the_calls_under_way(tiny, family):
    backend, running = connect(tiny(family), batch_size=2), []
    with watch_passes(backend, lambda _: running.append(len(backend.batcher.running))):
        replies = backend.complete(CALLS)
    assert max(running) == 2 and texts(replies) == generated_alone(backend)


def test_replies_that_outgrow_the_cache_step_back_and_come_out_the_same(tiny, monkeypatch):
    monkeypatch.setattr(batcher, "_tokens_that_fit", lambda _: 150)
    calls = [Call((Message("user", text),), max_tokens=50) for text in ("Rain.", "Snow.", "Fog.", "Hail.")]
    backend, stepped_back, sizes = connect(tiny()), [], []

    def look(_):
        stepped_back.extend(row for row in backend.batcher.waiting if row.written)
        sizes.append(backend.batcher._slots.size)

    with watch_passes(backend, look):
        replies = backend.complete(calls)
    assert stepped_back and max(sizes) <= 150 and texts(replies) == generated_alone(backend, calls)


@pytest.mark.parametrize("family", ["qwen2", "phi3"])
def test_out_of_memory_costs_only_the_prompt_that_cannot_fit_alone(tiny, family):
    backend = connect(tiny(family))

    def run_out(_):
        if sum(len(row.tokens) for row in backend.batcher.running) > 120:
            raise torch.OutOfMemoryError

    with watch_passes(backend, run_out):
        replies = backend.complete(CALLS)
    assert replies[1].status == "too_long" and "memory" in replies[1].detail
    assert texts(replies) == [text if number != 1 else "" for number, text in enumerate(generated_alone(backend))]


def test_any_other_error_is_raised_and_leaves_nothing_for_the_next_caller(tiny):
    backend = connect(tiny())

    def fail(_):
        raise RuntimeError("the device was lost")

    with watch_passes(backend, fail), pytest.raises(RuntimeError, match="was lost"):
        backend.complete(CALLS)
    assert texts(backend.complete(CALLS[3:4])) == generated_alone(backend, CALLS[3:4])
    assert backend.complete([Call(prompt="")])[0].status == "error"


def test_a_packed_pass_that_differs_from_the_model_is_not_used(tiny, monkeypatch):
    monkeypatch.setattr(decoder, "_rotate", lambda states, *_: states)
    backend = connect(tiny())
    assert "without packed batches" in " ".join(backend.notes)
    assert texts(backend.complete(CALLS)) == generated_alone(backend)


def test_a_run_is_cancelled_between_passes_and_resumes_to_the_same_replies(make_study, tiny, monkeypatch, cli):
    monkeypatch.setattr(runner, "LONGEST_SAVE_SECONDS", 0)
    monkeypatch.setattr(runner, "SAVE_SECONDS", 0)
    judge = {"backend": "transformers", "model": tiny(), "options": {"dtype": "float32"}, "settings": {"max_tokens": 3}}
    unbroken = make_study(12, name="unbroken").judge("plain", **judge)
    study, step = make_study(12), transformers_model.TransformersBackend.step

    def cancel_at_first_reply(backend):
        if replies := step(backend):
            cli("cancel", study.path)
        return replies

    with monkeypatch.context() as patch:
        patch.setattr(transformers_model.TransformersBackend, "step", cancel_at_first_reply)
        assert len(study.judge("plain", batch_size=2, **judge)) == 2
    assert study.judge("plain", **judge)["raw"].tolist() == unbroken["raw"].tolist()


def test_two_models_take_turns_and_each_reply_reaches_its_own_item(make_study, tiny):
    class Relay(Judge):
        roles = {"first": 1, "second": 1}  # noqa: RUF012

        def decide(self, item, ask):
            heard = ask(Call(prompt=item.response, max_tokens=1, role="first"))
            return Verdict(True, detail=ask(Call(prompt=item.response + heard, max_tokens=1, role="second")))

    folders = tiny(), tiny("qwen3", **PACKED["qwen3"])
    with pytest.warns(UserWarning, match="one class"):
        verdicts = make_study(140).judge(
            Relay(), backend="transformers", model=folders[0], roles={"second": folders[1]}, batch_size=8,
            options={"dtype": "float32"},
        )  # fmt: skip
    prompts = [f"response {number}" for number in range(140)]
    heard = texts(connect(folders[0]).complete([Call(prompt=prompt, max_tokens=1) for prompt in prompts]))
    calls = [Call(prompt=prompt + text.strip(), max_tokens=1) for prompt, text in zip(prompts, heard, strict=True)]
    assert verdicts["raw"].tolist() == texts(connect(folders[1]).complete(calls))
