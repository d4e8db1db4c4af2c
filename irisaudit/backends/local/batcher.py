"""The queue before a model in this process: how much goes into a pass, and what happens when memory runs out."""

from abc import ABC, abstractmethod
from collections import deque
from typing import Any

import psutil
import torch

from irisaudit.backends.base import Call, Reply
from irisaudit.backends.chat_templates import TEXT_LOST
from irisaudit.backends.local.rows import GreedyWriter, Row
from irisaudit.backends.tokens import too_long
from irisaudit.core.records import Status

# A pass has enough tokens to fill the device. More would only make progress and cancelling slower.
GPU_PASS_TOKENS, HOST_PASS_TOKENS = 8192, 512
FEWEST_PASS_TOKENS = 64
PASSES_TOKENISED = 4  # ahead of the device; a pass takes in several times its tokens where prompts start alike
# Of the free memory, for cached keys and values. The host's is shared with every other program.
GPU_CACHE_SHARE, HOST_CACHE_SHARE = 0.9, 0.4
PASS_BYTES = 2 << 30  # set aside on a GPU for what a pass computes
REPLIES_TO_RECOVER = 256  # after memory ran out, the batches double again once this many calls have gone well


class Batcher(ABC):
    """Runs one pass of the model at each step.

    A GPU works on by itself once a pass is launched. So a step launches the next pass before it hands back the
    replies of the last, and the caller stores them, as the batcher tokenises, while the device is busy.
    """

    def __init__(self, model: Any, writer: GreedyWriter, most_rows: int) -> None:
        self.model, self.most_rows = model, most_rows
        self.running: list[Row] = []
        self.waiting: deque[Row] = deque()
        self.capacity = 0  # how many tokens the cache may hold
        self._writer = writer
        self._arrived: list[tuple[int, Call]] = []
        self._sorted: deque[tuple[int, Call]] = deque()
        self._replies: list[tuple[int, Reply]] = []
        self._launched: tuple[list[Row], Any] | None = None
        self._halvings = self._gone_well = 0

    @abstractmethod
    def order(self, call: Call) -> tuple[int, str]:
        """Calls that sort next to each other are cheapest together."""

    @abstractmethod
    def launch(self) -> tuple[list[Row], Any]:
        """Move waiting rows to `running` as they fit, and start a pass. Returns rows and their next token's logits."""

    @abstractmethod
    def release(self, ended: list[Row]) -> None:
        """Take these rows out of `running`, and free their part of the cache."""

    @abstractmethod
    def drop_cache(self) -> None:
        """Free the whole cache."""

    @property
    def busy(self) -> bool:
        return bool(self.running or self.waiting or self._sorted or self._arrived)

    @property
    def pass_tokens(self) -> int:
        usual = GPU_PASS_TOKENS if self.model.device.type == "cuda" else HOST_PASS_TOKENS
        return max(FEWEST_PASS_TOKENS, usual >> self._halvings)

    @property
    def pass_rows(self) -> int:
        return max(1, self.most_rows >> self._halvings)

    def add(self, number: int, call: Call) -> None:
        self._arrived.append((number, call))

    def step(self) -> list[tuple[int, Reply]]:
        try:
            with torch.inference_mode():
                self._finish_pass()
                if self.running or self.next_waiting():
                    self.capacity = self.capacity or _tokens_that_fit(self.model)
                    self._launched = self.launch()
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            self._start_again_smaller()
        if not self.busy:
            self._free_memory()  # another role's model, or the suffix search, may need it
        replies, self._replies = self._replies, []
        return replies

    def clear(self) -> None:
        """Forget every call."""
        for queue in (self.running, self.waiting, self._sorted, self._arrived, self._replies):
            queue.clear()
        self._free_memory()

    def next_waiting(self) -> Row | None:
        return self.waiting[0] if self.waiting or self._tokenise() else None

    def prompts(self, count: int) -> list[list[int]]:
        """The tokens of that many calls, if there are as many, from those under way or next in turn."""
        while len(self.running) + len(self.waiting) < count and self._tokenise():
            pass
        return [row.tokens for row in [*self.running, *self.waiting][:count]]

    def _tokenise(self) -> bool:
        """Add one more row to `waiting`, if there is one. Later calls never overtake those that are sorted."""
        while self._sorted or self._arrived:
            if not self._sorted:
                self._sorted.extend(sorted(self._arrived, key=lambda numbered: self.order(numbered[1])))
                self._arrived.clear()
            row = self._writer.start(*self._sorted.popleft())
            if not row.tokens:
                self._replies.append((row.number, TEXT_LOST))
            elif row.prompt_length >= self._writer.limit:
                self._replies.append((row.number, too_long(row.prompt_length, self._writer.limit)))
            else:
                self.waiting.append(row)
                return True
        return False

    def _finish_pass(self) -> None:
        """Use the time that the device still needs to tokenise, and then write its tokens."""
        if self._launched is None:
            return
        ahead = sum(len(row.tokens) for row in self.waiting)
        while ahead < PASSES_TOKENISED * self.pass_tokens and self._tokenise():
            ahead += len(self.waiting[-1].tokens)
        ended = self._writer.write(*self._launched)
        self._launched = None
        self._replies += [(row.number, self._writer.reply(row)) for row in ended]
        self.release(ended)
        self._gone_well += len(ended)
        if self._halvings and self._gone_well >= REPLIES_TO_RECOVER:
            self._halvings, self._gone_well = self._halvings - 1, 0

    def _start_again_smaller(self) -> None:
        """The rows keep what they have written, and are read again. Only a row that fails alone is given up."""
        self._free_memory()
        self.waiting.extendleft(reversed(self.running))
        self.running.clear()
        if self.pass_rows == 1 and self.pass_tokens == FEWEST_PASS_TOKENS and self.waiting:
            reply = Reply(status=Status.TOO_LONG, detail="the prompt does not fit in the device's memory")
            self._replies.append((self.waiting.popleft().number, reply))
            self._halvings = 0
        else:
            self._halvings, self._gone_well = self._halvings + 1, 0

    def _free_memory(self) -> None:
        self._launched, self.capacity = None, 0
        self.drop_cache()


def is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA's allocator has an error class for it. cuBLAS, MPS and the CPU say so in words."""
    signs = ("out of memory", "ALLOC_FAILED", "can't allocate memory")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


def _tokens_that_fit(model: Any) -> int:
    config, device = model.config.get_text_config(), model.device
    heads = getattr(config, "num_attention_heads", 1)
    width = getattr(config, "head_dim", None) or config.hidden_size // heads
    shared_heads = getattr(config, "num_key_value_heads", None) or heads
    token_bytes = 2 * config.num_hidden_layers * shared_heads * width * model.dtype.itemsize
    if device.type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        free = torch.cuda.mem_get_info(device)[0] + unused
        free = GPU_CACHE_SHARE * max(free - PASS_BYTES, free / 2)
    else:
        free = HOST_CACHE_SHARE * psutil.virtual_memory().available
    return max(1, int(free // token_bytes))
