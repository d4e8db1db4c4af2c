"""Batches of similar length through the model's own forward pass, for the models that `Decoder` does not know."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch.nn.attention import sdpa_kernel

from irisaudit.backends.base import Call
from irisaudit.backends.local.batcher import Batcher
from irisaudit.backends.local.decoder import ATTENTION_BACKENDS
from irisaudit.backends.local.packing import common_start
from irisaudit.backends.local.rows import Row

Layers = Sequence[tuple[Any, Any]]  # the attention keys and values of each

PASSES_OF_PROMPTS = 8  # a batch's prompts are read at once, and may be this many times the usual pass


class PaddedBatcher(Batcher):
    """A row that has ended leaves the batch, so it costs nothing more. The next batch starts when all have."""

    _cache: Any = None
    _mask: Any = None

    def order(self, call: Call) -> tuple[int, str]:
        return len(call.text), ""

    def launch(self) -> tuple[list[Row], Any]:
        if self.running:
            tokens = self._tensor([row.tokens[-1:] for row in self.running])
            self._mask = torch.cat([self._mask, torch.ones_like(tokens)], dim=1)
        else:
            tokens = self._start_batch()
        positions = (self._mask.cumsum(-1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        logits = last_logits(
            self.model, input_ids=tokens, attention_mask=self._mask, position_ids=positions, cache=self._cache
        )
        return list(self.running), logits

    def release(self, ended: list[Row]) -> None:
        going = [index for index, row in enumerate(self.running) if row not in ended]
        self.running = [self.running[index] for index in going]
        if not going:
            self.drop_cache()
        elif ended:
            self._cache.reorder_cache(self._tensor(going))
            self._mask = self._mask[going]

    def drop_cache(self) -> None:
        self._cache = self._mask = None

    def _start_batch(self) -> Any:
        """Returns the tokens that follow the start which the rows share. The padding stands between the two."""
        width = 0
        while len(self.running) < self.pass_rows and (row := self.next_waiting()):
            count, wider = len(self.running) + 1, max(width, len(row.tokens))
            too_many = count * wider > PASSES_OF_PROMPTS * self.pass_tokens
            if self.running and (too_many or count * (wider + row.budget) > self.capacity):
                break
            self.running.append(self.waiting.popleft())
            width = wider
        rows = [row.tokens for row in self.running]
        start = common_start([row[:-1] for row in rows]) if len(rows) > 1 and can_share_start(self.model) else []
        self._cache, shared = new_cache(self.model, read_start(self.model, start), len(rows)), len(start)
        self._mask = self._tensor([[1] * shared + [0] * (width - len(row)) + [1] * (len(row) - shared) for row in rows])
        return self._tensor([[0] * (width - len(row)) + row[shared:] for row in rows])

    def _tensor(self, values: Any) -> Any:
        return torch.tensor(values, device=self.model.device)


def last_logits(model: Any, **inputs: Any) -> Any:
    """The model's own forward pass."""
    with sdpa_kernel(ATTENTION_BACKENDS):
        return model(**inputs, logits_to_keep=1).logits[:, -1]


def new_cache(model: Any, layers: Layers = (), rows: int = 1) -> Any:
    cache = transformers.DynamicCache(config=model.config)
    for index, states in enumerate(layers):
        cache.update(*(state.expand(rows, -1, -1, -1) for state in states), index)
    return cache


def read_start(model: Any, tokens: list[int]) -> Layers:
    """The keys and values of tokens with which several sequences start."""
    if not tokens:
        return []
    cache = new_cache(model)
    last_logits(model, input_ids=torch.tensor([tokens], device=model.device), cache=cache)
    return [(layer.keys, layer.values) for layer in cache.layers]


def must_run_alone(model: Any) -> bool:
    """These kinds of RoPE scale with the longest prompt of a pass, so one item would change another's verdict."""
    rope = str(getattr(model.config.get_text_config(), "rope_parameters", ""))
    return any(f"'{kind}'" in rope for kind in ("longrope", "dynamic"))


def can_share_start(model: Any) -> bool:
    """Padding between a shared start and the rest would shift a sliding window or enter a recurrent state."""
    is_plain = all(type(layer) is transformers.DynamicLayer for layer in new_cache(model).layers)
    return is_plain and not must_run_alone(model)
