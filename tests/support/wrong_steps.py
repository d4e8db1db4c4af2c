"""The steps of a packed pass, each with one slip that a kernel could have."""

from dataclasses import replace

import numpy as np
import torch
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

from irisaudit.backends.local.decoder import Steps


class SeesAhead(Steps):
    """The mask lets each token see the next one too."""

    def __init__(self, pack, config, device):
        super().__init__(pack, config, device)
        for batch in self._batches:
            if batch[0].shape[1] > 2:
                batch[2] = batch[2] | batch[2].roll(1, -1)


class MissesItself(Steps):
    """A reply's newest token is left out of its own attention."""

    def __init__(self, pack, config, device):
        super().__init__(pack, config, device)
        for batch in self._batches:
            if (batch[0] == batch[0][:, :1]).all():
                ahead = batch[2].roll(-1, -1)
                ahead[..., -1] = False
                batch[2] = ahead


class LagsOnePosition(Steps):
    """After cached tokens, each new one is rotated as if it stood one place earlier."""

    def __init__(self, pack, config, device):
        super().__init__(pack, config, device)
        positions = pack.positions - np.repeat(pack.lengths > pack.counts, pack.counts)
        self._positions = torch.from_numpy(positions)[None].to(device)
        self._rotary = LlamaRotaryEmbedding(config).to(device)

    def attend(self, query, key, value, rotation, cache, scale):
        cos, sin = self._rotary(query, self._positions)
        return super().attend(query, key, value, (cos[0], sin[0]), cache, scale)


class MisreadsSharedSlot(Steps):
    """The last slot that a sequence shares is read from the place after it, which holds another's token."""

    def __init__(self, pack, config, device):
        table = pack.table.copy()
        for start, length in zip(pack.table_starts, pack.lengths, strict=True):
            if shared := np.isin(pack.table[start : start + length], pack.table[:start]).sum():
                table[start + shared - 1] += 1
        super().__init__(replace(pack, table=table), config, device)


class ScalesWrongly(Steps):
    """Attention is a tenth too sharp."""

    def attend(self, query, key, value, rotation, cache, scale):
        return super().attend(query, key, value, rotation, cache, 1.1 * scale)


WRONG_STEPS = (SeesAhead, MissesItself, LagsOnePosition, MisreadsSharedSlot, ScalesWrongly)
