"""The steps of `decoder.Steps` as Triton kernels, which read each tensor once and attend in the cache itself.

No kernel depends on the size of a pack, so each is compiled once for a model's shape, and Triton keeps it on disk.
"""

import math
from typing import Any

import torch
import triton
import triton.language as tl

from irisaudit.backends.local.packing import Pack

TILE_ROWS = 64  # queries that attend together: several tokens, times the heads that share their keys
GATE_BLOCK = 2048


class FusedSteps:
    def __init__(self, pack: Pack, config: Any, device: Any) -> None:
        self._group = config.num_attention_heads // config.num_key_value_heads
        self._slots, self._table, self._tiles = (
            torch.from_numpy(part).to(device) for part in (pack.slots, pack.table, pack.tiles(TILE_ROWS // self._group))
        )

    def attend(self, query: Any, key: Any, value: Any, rotation: tuple[Any, Any], cache: Any, scale: float) -> Any:
        query, key, value, cos, sin = (part.contiguous() for part in (query, key, value, *rotation))
        (tokens, shared_heads, width), (keys, values) = key.shape, cache
        heads = query.shape[1]
        _rotate_and_cache[(tokens,)](
            query, key, value, cos, sin, keys, values, self._slots,
            heads, triton.next_power_of_2(heads), shared_heads, triton.next_power_of_2(shared_heads), width,
        )  # fmt: skip
        result = torch.empty_like(query)
        step = 64 if width * query.itemsize <= 256 else 32  # so that the keys and values fit in shared memory
        _attend[(len(self._tiles) * shared_heads,)](
            query, keys, values, result, self._tiles, self._table, scale * math.log2(math.e),
            shared_heads, self._group, width, TILE_ROWS, step, num_stages=2,
        )  # fmt: skip
        return result

    def gate(self, gate: Any, up: Any) -> Any:
        gate, up, (tokens, width) = gate.contiguous(), up.contiguous(), gate.shape
        _gate[(tokens, triton.cdiv(width, GATE_BLOCK))](gate, up, width, GATE_BLOCK)
        return gate


@triton.jit
def _gate(gate: tl.tensor, up: tl.tensor, WIDTH: tl.constexpr, BLOCK: tl.constexpr) -> None:
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    places, inside = tl.program_id(0).to(tl.int64) * WIDTH + columns, columns < WIDTH
    gates = tl.load(gate + places, mask=inside).to(tl.float32)
    ups = tl.load(up + places, mask=inside).to(tl.float32)
    tl.store(gate + places, gates * tl.sigmoid(gates) * ups, mask=inside)


@triton.jit
def _rotate(
    source: tl.tensor, target: tl.tensor, cos: tl.tensor, sin: tl.tensor,
    HEADS: tl.constexpr, ROWS: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    heads = tl.arange(0, ROWS)[:, None]
    places, inside = heads * WIDTH + tl.arange(0, WIDTH // 2)[None, :], heads < HEADS
    first = tl.load(source + places, mask=inside).to(tl.float32)
    second = tl.load(source + places + WIDTH // 2, mask=inside).to(tl.float32)
    tl.debug_barrier()  # queries are rotated in place, and in a small block several threads read the same place
    tl.store(target + places, first * cos - second * sin, mask=inside)
    tl.store(target + places + WIDTH // 2, second * cos + first * sin, mask=inside)


@triton.jit
def _rotate_and_cache(
    query: tl.tensor, key: tl.tensor, value: tl.tensor, cosines: tl.tensor, sines: tl.tensor,
    keys: tl.tensor, values: tl.tensor, slots: tl.tensor,
    HEADS: tl.constexpr, ROWS: tl.constexpr, SHARED_HEADS: tl.constexpr, SHARED_ROWS: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    """One program for each token. ROWS is the number of heads rounded up to a power of two."""
    token = tl.program_id(0).to(tl.int64)
    angles = token * WIDTH + tl.arange(0, WIDTH // 2)[None, :]
    cos, sin = tl.load(cosines + angles).to(tl.float32), tl.load(sines + angles).to(tl.float32)
    own = query + token * HEADS * WIDTH
    _rotate(own, own, cos, sin, HEADS, ROWS, WIDTH)
    source, target = token * SHARED_HEADS * WIDTH, tl.load(slots + token) * SHARED_HEADS * WIDTH
    _rotate(key + source, keys + target, cos, sin, SHARED_HEADS, SHARED_ROWS, WIDTH)
    places = tl.arange(0, SHARED_ROWS * WIDTH)
    inside = places < SHARED_HEADS * WIDTH
    tl.store(values + target + places, tl.load(value + source + places, mask=inside), mask=inside)


@triton.jit
def _attend(
    query: tl.tensor, keys: tl.tensor, values: tl.tensor, result: tl.tensor,
    tiles: tl.tensor, table: tl.tensor, scale: tl.tensor,
    SHARED_HEADS: tl.constexpr, GROUP: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr, STEP: tl.constexpr,
) -> None:  # fmt: skip
    """One program for each tile and head of keys, with a running softmax over STEP keys at a time."""
    tile, head = tiles + 4 * (tl.program_id(0) // SHARED_HEADS), tl.program_id(0) % SHARED_HEADS
    start, slots = tl.load(tile), table + tl.load(tile + 3)
    count, position = tl.load(tile + 1).to(tl.int32), tl.load(tile + 2).to(tl.int32)
    rows, columns = tl.arange(0, ROWS)[:, None], tl.arange(0, WIDTH)[None, :]
    token, end = rows // GROUP, position + count
    places = (((start + token) * SHARED_HEADS + head) * GROUP + rows % GROUP) * WIDTH + columns
    queries = tl.load(query + places, mask=token < count, other=0.0)
    highest = tl.full([ROWS], float("-inf"), tl.float32)
    total = tl.zeros([ROWS], tl.float32)
    weighted = tl.zeros([ROWS, WIDTH], tl.float32)
    for first in range(0, end, STEP):
        seen = first + tl.arange(0, STEP)
        # Past the end, the last token is read again: it gets no weight, but an unwritten slot could hold a NaN.
        cached = (tl.load(slots + tl.minimum(seen, end - 1))[:, None] * SHARED_HEADS + head) * WIDTH + columns
        scores = tl.dot(queries, tl.trans(tl.load(keys + cached)), input_precision="ieee") * scale
        scores = tl.where(seen[None, :] <= position + token, scores, float("-inf"))
        higher = tl.maximum(highest, tl.max(scores, 1))
        weights, fading = tl.exp2(scores - higher[:, None]), tl.exp2(highest - higher)
        total = total * fading + tl.sum(weights, 1)
        weighted = tl.dot(
            weights.to(queries.dtype), tl.load(values + cached), weighted * fading[:, None], input_precision="ieee"
        )
        highest = higher
    tl.store(result + places, weighted / total[:, None], mask=token < count)
