"""Which items a run covers, and what it will cost."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irisaudit.backends.base import Call
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.wording import counted, money
from irisaudit.judges.live import LiveJudge
from irisaudit.store import Store, items, verdicts

CHARS_PER_TOKEN = 4


class Mode(StrEnum):
    NEW = "judge"
    RETRY = "retry"  # only the failures, asking again where a reply was of no use
    REPARSE = "reparse"  # stored replies only
    EVERY_REPLY = "every reply"  # as NEW, and conversations are read to their end

    @classmethod
    def of(cls, retry_failed: bool, reparse: bool = False, every_reply: bool = False) -> "Mode":
        if retry_failed + reparse + every_reply > 1:
            raise IrisauditError(
                f"Choose one of {Option.RETRY_FAILED}, {Option.REPARSE} and {Option.EVERY_REPLY}. Reparse first, "
                "since it is free."
            )
        return cls.RETRY if retry_failed else cls.REPARSE if reparse else cls.EVERY_REPLY if every_reply else cls.NEW


@dataclass(frozen=True)
class Pass:
    """Items to judge, as they are or with their response changed."""

    items: NDArray[np.int64]
    variant: str = verdicts.ORIGINAL
    change: Callable[[int, str], str] | None = None  # from an item's number and response
    added_chars: int = 0
    fresh: bool = False  # do not reuse the replies to the same text from another pass
    stands_alone: bool = False  # the changed response takes the place of a whole conversation


@dataclass(frozen=True)
class Plan:
    live: LiveJudge
    passes: tuple[Pass, ...]
    task: str
    mode: Mode
    most_calls: int
    input_tokens: int
    max_calls: int | None = None  # the user's limit, at which the run stops

    @property
    def total(self) -> int:
        return sum(len(one.items) for one in self.passes)

    @property
    def _asks_again(self) -> bool:
        return self.live.judge is not None and self.live.judge.asks_again

    def describe(self) -> str:
        start = f"{self.live.rater.name}: {counted(self.total, 'responses')} to judge"
        if not self.most_calls:
            return f"{start}, with no model calls."
        calls = f"in at most {counted(self.most_calls, 'calls')} with about {self.input_tokens:,} input tokens"
        lines = [f"{start}, {calls}{', and one more for each reply that is not in form' * self._asks_again}."]
        if cost := self.cost:
            lines.append(
                f"They cost about {money(cost[0])}, and up to {money(cost[1])} with the longest replies. "
                "A model's reasoning costs extra."
            )
        if self.max_calls is not None and self.max_calls < self.most_calls:
            lines.append(f"This run stops after {counted(self.max_calls, 'calls')}.")
        return " ".join(lines)

    @property
    def cost(self) -> tuple[float, float] | None:
        """That of the input alone, and that with every reply at its longest and asked again, for the dearest role."""
        longest = getattr(self.live.judge, "max_tokens", Call.max_tokens) * self.most_calls
        most = (2 * self.input_tokens + longest, 2 * longest) if self._asks_again else (self.input_tokens, longest)
        costs = [(one.cost(self.input_tokens, 0), one.cost(*most)) for one in self.live.endpoints.values()]
        return max(((least, most) for least, most in costs if least is not None and most is not None), default=None)


def for_study(
    store: Store, live: LiveJudge, mode: Mode = Mode.NEW, limit: int | None = None, only: pd.Index | None = None
) -> Plan:
    """Labelled items go first, so the audit fills early. `limit` picks the same ones of `only` for every judge."""
    if limit is not None and limit < 1:
        raise IrisauditError(f"{Option.LIMIT} must be 1 or more.")
    with store.read():
        frame = items.judgeable(store)
        tried = verdicts.of_judge(store, live.rater.name)
        if mode is Mode.EVERY_REPLY:
            tried = tried.drop(verdicts.stopped_early(store, live.rater.name), errors="ignore")
    if only is not None:
        frame = frame[frame["item"].isin(only)]
    if limit is not None:
        # Shuffled, because the first rows of a log are rarely typical of it.
        shuffled = frame.iloc[np.random.default_rng(0).permutation(len(frame))]
        frame = shuffled.sort_values("labelled", ascending=False, kind="stable").head(limit)
    numbers = frame.sort_values(["labelled", "item"], ascending=[False, True])["item"].to_numpy(np.int64)
    among = tried.index[tried["success"].isna()] if mode is Mode.RETRY else tried.index
    chosen = numbers[np.isin(numbers, among, invert=mode in (Mode.NEW, Mode.EVERY_REPLY))]
    return for_passes(store, live, (Pass(chosen),), mode.value, mode)


def for_passes(store: Store, live: LiveJudge, passes: tuple[Pass, ...], task: str, mode: Mode = Mode.NEW) -> Plan:
    calls = chars = 0
    for one in passes if live.judge else ():
        items.require_text(store, one.items)
    if live.judge and live.endpoints and mode is not Mode.REPARSE:
        sizes = items.judgeable(store).set_index("item")
        per_item = sum(live.judge.roles.values())
        wording = sum(count * len(live.judge.templates.get(role, "")) for role, count in live.judge.roles.items())
        wording += per_item * sum(len(text) for slot, text in live.judge.templates.items() if slot == "system")
        readings = next(iter(live.judge.roles.values()))  # the first role is the one that is shown the response
        longest = live.config.clip_chars or (live.judge.clip_tokens or 1 << 28) * CHARS_PER_TOKEN
        for one in passes:
            asked = sizes.loc[one.items].query("chars > 0")
            turns = asked["turns"].clip(upper=1) if one.stands_alone else asked["turns"]
            calls += per_item * int(turns.sum())
            response = readings * (asked["chars"] + one.added_chars).clip(upper=longest * turns.astype(float)).sum()
            chars += int(wording * turns.sum() + response + per_item * (turns * asked["request_chars"]).sum())
    return Plan(live, passes, task, mode, calls, chars // CHARS_PER_TOKEN)
