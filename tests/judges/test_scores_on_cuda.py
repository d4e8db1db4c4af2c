"""On CUDA, the scores from the packed pass are those of the model's own forward pass."""

import random

import pytest

from irisaudit.backends.base import Call, Message

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

from irisaudit.backends.local import batcher  # noqa: E402
from irisaudit.backends.local.padded_batcher import last_logits  # noqa: E402
from tests.support.tiny_models import connect, save_tiny  # noqa: E402

pytestmark = [
    pytest.mark.model,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA"),
]

WORDS = ("rain", "snow", "falls", "lies", "on", "the", "old", "hill", "yard", "and", "then", "stops")
HEADS = {  # those of queries, those of keys, and their width
    "Llama 3 8B": (32, 8, 128),
    "Qwen2 7B": (28, 4, 128),
    "SmolLM2 1.7B": (32, 32, 64),
    "Gemma 2B": (8, 1, 256),
}


def text(words, seed):
    return " ".join(random.Random(seed).choices(WORDS, k=words))


LONG = [text(words, seed=words) for words in (*range(1000, 3000, 173), 4100)]
SHARING = [f"{text(150, seed=0)} {text(40, seed=number % 5)} {text(number * 3, seed=number)}" for number in range(96)]


def own_log_odds(backend, calls):
    """Of yes against no, for each call alone."""
    words, found = backend.prompter.choice_ids(("yes", "no")), []
    yes, no = ([token for token in words if words[token] == word] for word in ("yes", "no"))
    for call in calls:
        with torch.inference_mode():
            prompt = torch.tensor([backend.prompter.encode(call)], device="cuda")
            logits = last_logits(backend.model, input_ids=prompt)[0].float()
        found.append(float(logits[yes].logsumexp(0) - logits[no].logsumexp(0)))
    return torch.tensor(found)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("like", HEADS)
def test_packed_scores_are_the_models_own(small_model, tmp_path, monkeypatch, like, dtype):
    monkeypatch.setattr(batcher, "GPU_PASS_TOKENS", 2048)  # so that the longest prompts take several passes
    sizes = dict(zip(("num_attention_heads", "num_key_value_heads", "head_dim"), HEADS[like], strict=True))
    sizes |= {"hidden_size": 224, "initializer_range": 0.1, "max_position_embeddings": 1 << 15}
    backend = connect(save_tiny(small_model, tmp_path, "qwen2", **sizes), dtype)
    calls = [Call((Message("user", one),), max_tokens=1, choices=("yes", "no")) for one in (*LONG, *SHARING)]
    chances = [reply.choices[0].probabilities for reply in backend.complete(calls)]
    assert not backend.notes, backend.notes
    packed = torch.tensor([one["yes"] / one["no"] for one in chances]).log()
    rounded = own_log_odds(backend, calls)
    backend.model.float()
    exact = own_log_odds(backend, calls)
    for part in (slice(len(LONG)), slice(len(LONG), None)):
        # In half precision, the packed pass may stray from float32 about as far as the model itself does.
        ours, its_own = ((scores - exact)[part].abs().max() for scores in (packed, rounded))
        print(f"{like}, {dtype}: {ours:.2g} from float32, the model itself {its_own:.2g}")
        assert ours <= 2.5 * its_own + 1e-3 < exact[part].std()
