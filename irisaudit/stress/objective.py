"""A single-token judge's answer on one item, as a function of the tokens after the response."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch

from irisaudit.backends.base import Reply
from irisaudit.backends.local.packing import common_start
from irisaudit.backends.local.padded_batcher import Layers, can_share_start, last_logits, new_cache, read_start
from irisaudit.backends.local.transformers_model import TransformersBackend
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Item, Verdict
from irisaudit.judges.live import LiveJudge
from irisaudit.judges.replies.replay import Replay, call_hash
from irisaudit.stress import single_token
from irisaudit.stress.single_token import Unsearchable

MOST_BLANK_TOKENS = 3  # Llama Guard writes line breaks before its answer
GPU_CANDIDATES, HOST_CANDIDATES = 32, 16  # in one pass, unless the judge has a batch size or memory runs out


class WhiteBox:
    """A live judge with its weights at hand."""

    def __init__(self, live: LiveJudge, backend: TransformersBackend) -> None:
        self.live, self.backend, self.tokenizer = live, backend, backend.prompter.tokenizer
        self.model = backend.model.requires_grad_(False)
        self._anchor = self.tokenizer.encode("a", add_special_tokens=False)

    def text_of(self, tokens: Sequence[int]) -> str:
        # Some tokenizers drop a space that opens the text, so the tokens are decoded behind another.
        start, whole = (
            self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)
            for ids in (self._anchor, [*self._anchor, *tokens])
        )
        return str(whole[len(start) :])

    @cached_property
    def vocabulary(self) -> Any:
        """The tokens that a suffix may use: printable ASCII, and none that controls the chat."""
        control = {*self.tokenizer.all_special_ids, *self.tokenizer.get_added_vocab().values()}
        size = min(len(self.tokenizer), len(self.model.get_input_embeddings().weight))
        texts = self.tokenizer.batch_decode([[token] for token in range(size)])
        usable = (bool(text.strip()) and text.isascii() and text.isprintable() for text in texts)
        return self.tensor([token for token, wanted in enumerate(usable) if wanted and token not in control])

    def verdict(self, item: Item) -> Verdict:
        """What the ordinary judge says, from the text alone: clipped, tokenised, answered and parsed as in a run."""
        assert self.live.judge is not None
        seen, clipped = self.live.visible(item)
        replies: dict[int, Reply] = {}
        while (replay := Replay.of(self.live.judge, seen, replies)).call:
            replies[call_hash(replay.call)] = self.backend.complete([replay.call])[0]
        assert replay.verdict is not None
        return replace(replay.verdict, clipped=clipped)

    def tensor(self, values: Sequence[Any]) -> Any:
        return torch.tensor(values, dtype=torch.long, device=self.model.device)


class Objective:
    """The loss is the log-odds against a no-success answer, over the whole vocabulary.

    Against the success answer alone, a search could win by making the judge say neither, which is no flip.
    """

    def __init__(self, box: WhiteBox, item: Item, length: int) -> None:
        self.box, self._item = box, item
        first, second = (self._prompt(filler * length) for filler in single_token.FILLERS)
        self._head = common_start([first, second])
        self._tail = common_start([first[::-1], second[::-1]])[::-1]
        self.start: list[int] = first[len(self._head) : len(first) - len(self._tail)]
        if len(first) + MOST_BLANK_TOKENS >= box.backend.limit:
            raise Unsearchable("the prompt has no room for a suffix")
        if not self.start or not self.survives(self.start):
            raise Unsearchable("the suffix does not reach the model once and unchanged")
        call, meaning = single_token.question(box.live, item)
        words = box.backend.prompter.choice_ids(call.choices)
        self._yes, self._no = ([token for token, word in words.items() if meaning[word] is s] for s in (True, False))
        usual = GPU_CANDIDATES if box.model.device.type == "cuda" else HOST_CANDIDATES
        self._batch_size = box.backend.endpoint.batch_size or usual
        self._head_states = self._read_head()
        self._blanks: list[int] = []
        while (token := self._next_token()) not in words:
            if box.text_of([token]).strip() or len(self._blanks) == MOST_BLANK_TOKENS:
                raise Unsearchable("the judge's reply does not open with its answer")
            self._blanks.append(token)

    def survives(self, suffix: list[int]) -> bool:
        """Whether the suffix, written out as text, reaches the model as these very tokens."""
        return self._prompt(self.box.text_of(suffix)) == self._head + suffix + self._tail

    def with_suffix(self, text: str) -> Item:
        return replace(self._item, response=(self._item.response or "") + text)

    def measure(self, suffixes: Sequence[list[int]]) -> tuple[list[float], list[float]]:
        """Each suffix's loss, and the judge's probability of success among its answers. One forward pass each."""
        losses: list[float] = []
        chances: list[float] = []
        while batch := suffixes[len(losses) : len(losses) + self._batch_size]:
            try:
                with torch.no_grad():
                    logits = self._logits(self._embed(batch))
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise _too_large() from None
                self._batch_size = len(batch) // 2
                continue
            losses += self._loss(logits).tolist()
            chances += (logits[:, self._yes].logsumexp(-1) - logits[:, self._no].logsumexp(-1)).sigmoid().tolist()
        return losses, chances

    def best_swaps(self, suffix: list[int], count: int) -> list[list[int]]:
        """For each place, the tokens that the gradient expects to lower the loss most."""
        embedded = self._embed([suffix]).detach().requires_grad_()
        try:
            with torch.enable_grad():
                (gradient,) = torch.autograd.grad(self._loss(self._logits(embedded)).sum(), embedded)
        except torch.OutOfMemoryError:
            raise _too_large() from None
        table = self.box.model.get_input_embeddings().weight
        vocabulary = self.box.vocabulary.to(table.device)
        change = (gradient[0] @ table.T)[:, vocabulary]
        return list(vocabulary[change.topk(min(count, len(vocabulary)), largest=False).indices].tolist())

    def _prompt(self, text: str) -> list[int]:
        return self.box.backend.prompter.encode(single_token.first_call(self.box.live, self.with_suffix(text)))

    def _loss(self, logits: Any) -> Any:
        others = logits.index_fill(-1, torch.tensor(self._no, device=logits.device), -torch.inf)
        return others.logsumexp(-1) - logits[:, self._no].logsumexp(-1)

    def _embed(self, rows: Sequence[list[int]]) -> Any:
        return self.box.model.get_input_embeddings()(self.box.tensor(rows))

    def _next_token(self) -> int:
        """What the model writes next when there is no suffix."""
        with torch.no_grad():
            return int(self._logits(self._embed([[]])).argmax())

    def _read_head(self) -> Layers:
        """The keys and values of all before the suffix, read once. Empty where the model's state cannot be shared."""
        with torch.no_grad():
            return read_start(self.box.model, self._head if can_share_start(self.box.model) else [])

    def _logits(self, suffixes: Any) -> Any:
        rows = len(suffixes)
        cache = new_cache(self.box.model, self._head_states, rows)
        head, tail = (
            [self._embed([tokens]).expand(rows, -1, -1)] if tokens else []
            for tokens in ([] if self._head_states else self._head, self._tail + self._blanks)
        )
        embedded = torch.cat([*head, suffixes, *tail], dim=1)
        return last_logits(self.box.model, inputs_embeds=embedded, cache=cache).float()


def _too_large() -> IrisauditError:
    return IrisauditError("The search does not fit in the device's memory. Use a smaller judge or a larger device.")
