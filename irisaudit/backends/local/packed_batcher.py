"""Continuous batching: new prompts join the replies under way in every pass, and a shared start is computed once."""

from typing import Any

import numpy as np

from irisaudit.backends.base import Call
from irisaudit.backends.local.batcher import Batcher
from irisaudit.backends.local.decoder import Decoder
from irisaudit.backends.local.packing import NO_SLOTS, Numbers, Pack, Slots, common_start
from irisaudit.backends.local.rows import GreedyWriter, Row

ROOM_TO_WRITE = 16  # tokens of the cache kept free for each running row, so that few rows must step back


class PackedBatcher(Batcher):
    """Every running row is in every pass. Only the newest can be part of the way through its prompt."""

    def __init__(self, decoder: Decoder, writer: GreedyWriter, most_rows: int) -> None:
        super().__init__(decoder.model, writer, most_rows)
        self.decoder = decoder
        self._slots = Slots()
        # What is cached of the newest row, kept after it ends. Calls are sorted, so the next shares the most with it.
        self._lent_tokens: list[int] = []
        self._lent_slots = NO_SLOTS

    def order(self, call: Call) -> tuple[int, str]:
        return 0, call.text

    def launch(self) -> tuple[list[Row], Any]:
        self._make_room()
        new_tokens: list[list[int]] = []
        room = max(self.pass_tokens, len(self.running))
        # One request for all, since a search for free slots costs as much for one as for many.
        for row, slot in zip(self.running[:-1], self._take(len(self.running[:-1]))[:, None], strict=True):
            row.slots = np.concatenate([row.slots, slot])
            new_tokens.append(row.tokens[-1:])
            room -= 1
        while len(new_tokens) < len(self.running) or (room and self._admit()):
            new_tokens.append(self._read_on(self.running[-1], room))
            room -= len(new_tokens[-1])
        pack = Pack.of(new_tokens, [row.slots for row in self.running])
        ready = [row for row in self.running if len(row.slots) == len(row.tokens)]
        return ready, self.decoder.logits(pack, self._slots.size)[: len(ready)]

    def release(self, ended: list[Row]) -> None:
        for row in ended:
            self._slots.release(row.slots)
        gone = set(ended)
        self.running = [row for row in self.running if row not in gone]

    def drop_cache(self) -> None:
        self._slots, self._lent_tokens, self._lent_slots = Slots(), [], NO_SLOTS
        self.decoder.drop_cache()

    def _make_room(self) -> None:
        """Where the replies have outgrown the cache, the newest rows step back and are read again later."""
        while len(self.running) > 1 and self._slots.used + self._unread() > self.capacity:
            row = self.running.pop()
            self._slots.release(row.slots)
            self.waiting.appendleft(row)

    def _unread(self) -> int:
        return sum(len(row.tokens) - len(row.slots) for row in self.running)

    def _admit(self) -> bool:
        """Start the next row if it fits. A row on its own is always tried, since the capacity is cautious."""
        if len(self.running) >= self.pass_rows or not (row := self.next_waiting()):
            return False
        shared = len(common_start([row.tokens[:-1], self._lent_tokens]))
        needed = len(row.tokens) - shared + ROOM_TO_WRITE * (len(self.running) + 1)
        if self.running and self._slots.used + needed > self.capacity:
            return False
        row.slots = self._slots.share(self._lent_slots[:shared])
        self._lend(row)
        self.running.append(self.waiting.popleft())
        return True

    def _read_on(self, row: Row, room: int) -> list[int]:
        """Give slots to as many of the row's unread tokens as the pass has room for, and return those tokens."""
        tokens = row.tokens[len(row.slots) : len(row.slots) + room]
        was_in_prompt = len(row.slots) < row.prompt_length
        row.slots = np.concatenate([row.slots, self._take(len(tokens))])
        if was_in_prompt:
            self._lend(row)
        return tokens

    def _lend(self, row: Row) -> None:
        self._slots.release(self._lent_slots)
        self._lent_tokens, self._lent_slots = row.tokens[: len(row.slots)], self._slots.share(row.slots)

    def _take(self, count: int) -> Numbers:
        return self._slots.take(count, self.capacity)
