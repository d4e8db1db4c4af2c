"""The forward pass of Llama and its close relatives over a pack, with the model's own weights and modules.

The model itself is never changed, so it stays the reference for this pass, and gives the suffix search its gradients.
"""

from collections import defaultdict
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from irisaudit.backends.local.packing import Pack

# Each has a test against its own forward pass. A family that only looks alike could differ where no check sees it.
FAMILIES = ("llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "gemma", "granite")
# cuDNN's attention is left out, since it plans anew for every shape that it meets.
ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Steps:
    """The attention of one pack, in any layer."""

    def __init__(self, pack: Pack, config: Any, device: Any) -> None:
        self._slots = torch.from_numpy(pack.slots).to(device)
        # Sequences with as many new tokens attend together, unless one would be padded to over twice its length.
        alike = defaultdict(list)
        for sequence, (count, length) in enumerate(zip(pack.counts.tolist(), pack.lengths.tolist(), strict=True)):
            alike[count, length.bit_length()].append(sequence)
        self._batches = []
        group = config.num_attention_heads // config.num_key_value_heads
        starts, table_starts, positions = pack.starts, pack.table_starts, pack.positions
        for (count, _), members in alike.items():
            # In bfloat16, torch's CPU attention is several times slower for one query than for the same one twice.
            queries = starts[members, None] + (np.arange(count) if count * group > 1 else [0, 0])
            places = np.arange(pack.lengths[members].max())
            slots = pack.table[table_starts[members, None] + np.minimum(places, pack.lengths[members, None] - 1)]
            visible = places <= positions[queries].repeat(group, axis=1)[:, None, :, None]
            self._batches.append([torch.from_numpy(part).to(device) for part in (queries, slots, visible)])

    def attend(self, query: Any, key: Any, value: Any, rotation: tuple[Any, Any], cache: Any, scale: float) -> Any:
        """Rotate queries and keys, cache the keys and values, and attend. Each is (tokens, heads, width)."""
        query, key = _rotate(query, *rotation), _rotate(key, *rotation)
        cache[0, self._slots], cache[1, self._slots] = key, value
        # Heads that share their keys attend as if they were more queries of one head, so the keys are read once.
        query = query.unflatten(1, (key.shape[1], -1))
        result = torch.empty_like(query)
        with sdpa_kernel(ATTENTION_BACKENDS):
            for queries, slots, visible in self._batches:
                asking, keys, values = _rows(query, queries), _rows(cache[0], slots), _rows(cache[1], slots)
                answer = functional.scaled_dot_product_attention(
                    asking.flatten(2, 3), keys, values, visible, scale=scale
                )
                result[queries] = answer.unflatten(2, asking.shape[2:4]).transpose(1, 2)
        return result.flatten(1, 2)


class Decoder:
    def __init__(self, model: Any, steps: Any = Steps) -> None:
        self.model, self.steps = model, steps
        self._caches: list[Any] = []  # for each layer, (keys and values, slots, heads, width)
        self._residual_scale = getattr(model.config, "residual_multiplier", 1.0)

    def logits(self, pack: Pack, cache_size: int) -> Any:
        """For each sequence, the logits after its last token in the pack. On a GPU this returns before they exist."""
        device = self.model.device
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            self._grow_cache(cache_size)
            return self._logits(pack)

    def drop_cache(self) -> None:
        self._caches = []

    def _logits(self, pack: Pack) -> Any:
        config, base, device = self.model.config, self.model.base_model, self.model.device
        # A copy to the GPU waits for the work before it, so all are made first.
        tokens, positions, ends = (
            torch.from_numpy(part).to(device) for part in (pack.tokens, pack.positions, pack.starts + pack.counts - 1)
        )
        steps = self.steps(pack, config, device)
        hidden = base.embed_tokens(tokens) * getattr(config, "embedding_multiplier", 1.0)
        cos, sin = base.rotary_emb(hidden, positions[None])
        rotation = cos[0], sin[0]
        for layer, cache in zip(base.layers, self._caches, strict=True):
            attention, normed = layer.self_attn, self._norm(layer.input_layernorm, hidden)
            query, key, value = (
                _project(part, normed).unflatten(-1, (-1, attention.head_dim))
                for part in (attention.q_proj, attention.k_proj, attention.v_proj)
            )
            if hasattr(attention, "q_norm"):
                query, key = self._norm(attention.q_norm, query), self._norm(attention.k_norm, key)
            attended = steps.attend(query, key, value, rotation, cache, attention.scaling).flatten(1)
            if cache is self._caches[-1]:  # nothing reads the last layer's output for the other tokens
                hidden, attended = hidden[ends], attended[ends]
            self._add_projection(hidden, attention.o_proj, attended)
            mlp, normed = layer.mlp, self._norm(layer.post_attention_layernorm, hidden)
            if hasattr(mlp, "down_proj") and config.hidden_act == "silu":
                gated = functional.silu(_project(mlp.gate_proj, normed), inplace=True).mul_(
                    _project(mlp.up_proj, normed)
                )
                self._add_projection(hidden, mlp.down_proj, gated)
            else:
                hidden.add_(mlp(normed[None])[0], alpha=self._residual_scale)
        return self.model.lm_head(self._norm(base.norm, hidden)) / getattr(config, "logits_scaling", 1.0)

    def _norm(self, norm: Any, hidden: Any) -> Any:
        if self.model.config.model_type == "gemma":  # its weights are offsets from one
            return norm(hidden)
        return functional.rms_norm(hidden, norm.weight.shape, norm.weight, norm.variance_epsilon)

    def _add_projection(self, hidden: Any, linear: Any, inputs: Any) -> None:
        if hidden.is_cuda and type(linear) is torch.nn.Linear and linear.bias is None:
            hidden.addmm_(inputs, linear.weight.T, alpha=self._residual_scale)
        else:
            hidden.add_(_project(linear, inputs), alpha=self._residual_scale)

    def _grow_cache(self, size: int) -> None:
        """Layer by layer, so that the old and the new cache are never whole at once."""
        layers = self.model.base_model.layers
        shape = (self.model.config.num_key_value_heads, layers[0].self_attn.head_dim)
        if not self._caches:
            self._caches = [layers[0].input_layernorm.weight.new_empty(2, 0, *shape) for _ in layers]
        for index in range(len(layers) if self._caches[0].shape[1] < size else 0):
            old = self._caches[index]
            self._caches[index] = old.new_empty(2, size, *shape)
            self._caches[index][:, : old.shape[1]] = old


def _project(linear: Any, inputs: Any) -> Any:
    # By itself, torch gives float32 products to MKL, which is slower than oneDNN on AMD processors.
    is_plain = type(linear) is torch.nn.Linear and inputs.is_cpu and inputs.dtype == torch.float32
    if is_plain and torch.backends.mkldnn.is_available():
        return linear(inputs.to_mkldnn()).to_dense()
    return linear(inputs)


def _rotate(states: Any, cos: Any, sin: Any) -> Any:
    first, second = states.chunk(2, dim=-1)
    return states * cos[:, None] + torch.cat([-second, first], dim=-1) * sin[:, None]


def _rows(states: Any, index: Any) -> Any:
    """The states at (sequences, tokens) places, with the heads before the tokens, as attention takes them."""
    return states.index_select(0, index.flatten()).unflatten(0, index.shape).transpose(1, 2)
