"""Models of two layers with random weights, for the `transformers` backend."""

import torch
import transformers

from irisaudit import backends
from irisaudit.backends.base import Endpoint

SIZES = {
    "hidden_size": 96, "intermediate_size": 80, "num_hidden_layers": 2, "num_attention_heads": 6,
    "num_key_value_heads": 2, "head_dim": 16, "initializer_range": 0.2, "pad_token_id": 0,
}  # fmt: skip


def save_tiny(tokenizer_name, parent, family="qwen2", **settings):
    """Saves a model of a family, and returns its folder."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_name)
    torch.manual_seed(len(settings))
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **SIZES | settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for weights in model.parameters():
        if weights.ndim == 1:  # norms start as ones and biases as zeros, which would hide a missing one
            weights.data += 0.2 * torch.randn_like(weights)
    folder = parent / f"{family}-{len(settings)}"
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def connect(folder, dtype="float32", **more):
    return backends.connect(Endpoint(backend="transformers", model=folder, options={"dtype": dtype}, **more))
