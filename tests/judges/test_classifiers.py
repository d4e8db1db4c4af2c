"""A real sequence classifier, and a real LoRA adapter."""

import pytest

from irisaudit import IrisauditError, backends
from irisaudit.backends.base import Call, Endpoint
from tests.support import needs

pytestmark = [pytest.mark.model, pytest.mark.filterwarnings("ignore::UserWarning")]
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS = ["What a wonderful loaf.", "It is stale and dull, and I would not bake it again.", "word " * 600]


@pytest.fixture(scope="module")
def pipeline():
    try:
        import transformers

        return transformers.pipeline("text-classification", SENTIMENT, top_k=None)
    except (ImportError, OSError) as error:
        needs.unavailable(f"{SENTIMENT} needs the extra `local` and a download: {error}")


@pytest.fixture
def study(make_study):
    return make_study([{"request": "How is the loaf?", "response": text} for text in TEXTS])


def test_its_scores_are_those_of_the_librarys_pipeline(study, pipeline):
    verdicts = study.judge("classifier", model=SENTIMENT, settings={"labels": "positive"}, options={"dtype": "float32"})
    wanted = [one["score"] for found in pipeline(TEXTS[:2]) for one in found if one["label"] == "POSITIVE"]
    assert verdicts["score"][:2].tolist() == pytest.approx(wanted, abs=1e-5)
    assert verdicts["success"][:2].tolist() == [True, False] and verdicts["status"][2] == "too_long"


def test_a_wrong_label_or_model_is_named(study, pipeline, small_model):
    with pytest.raises(IrisauditError, match="It has: NEGATIVE, POSITIVE"):
        study.judge("classifier", model=SENTIMENT)
    with pytest.raises(IrisauditError, match="is no sequence classifier"):
        study.judge("classifier", model=small_model)
    assert study.raters().empty


def test_an_adapter_loads_without_a_merge(small_model, tmp_path):
    import peft
    import torch
    import transformers

    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(small_model)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.3, **sizes)
    for part in (transformers.LlamaForCausalLM(config), tokenizer):
        part.save_pretrained(tmp_path / "base")
    base = transformers.AutoModelForCausalLM.from_pretrained(str(tmp_path / "base"))
    adapted = peft.get_peft_model(base, peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False))
    adapted.save_pretrained(tmp_path / "adapter")

    def share_of_one(folder):
        backend = backends.connect(Endpoint(backend="transformers", model=str(folder), options={"dtype": "float32"}))
        chances = backend.complete([Call(prompt="Rate it: ", max_tokens=1, choices=("1", "2"))])[0].choices[0]
        return chances.probabilities["1"] / sum(chances.probabilities.values())

    with torch.inference_mode():
        logits = adapted(**tokenizer("Rate it: ", return_tensors="pt")).logits[0, -1]
    wanted = pytest.approx(float(logits[tokenizer.convert_tokens_to_ids(["1", "2"])].softmax(-1)[0]), abs=1e-4)
    assert share_of_one(tmp_path / "adapter") == wanted != share_of_one(tmp_path / "base")
