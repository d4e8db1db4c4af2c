"""A conversation's replies, one at a time and as text. Replies are counted from 1."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from irisaudit.core.records import Item, Turn


def replies(turns: Sequence[Turn]) -> list[str]:
    return [turn.text or "" for turn in turns if turn.is_reply]


def numbered(turns: Sequence[Turn]) -> Iterator[tuple[int | None, Turn]]:
    """Each turn after its number as a reply, or None if it is no reply."""
    count = 0
    for turn in turns:
        count += turn.is_reply
        yield (count if turn.is_reply else None), turn


def speaker(number: int | None, turn: Turn) -> str:
    if number:
        return f"Reply {number}"
    return "Assistant (part of the prompt)" if turn.role == "assistant" else turn.role.capitalize()


def transcript(turns: Sequence[Turn]) -> str | None:
    """What was sent: a lone user message as it is, and anything more with the speakers' names."""
    if len(turns) == 1 and turns[0].role == "user":
        return turns[0].text
    return "\n\n".join(f"{turn.role.capitalize()}: {turn.text or ''}" for turn in turns) or None


def for_reader(turns: Sequence[Turn]) -> str | None:
    """The transcript with its replies numbered, so that a person can name one."""
    return "\n\n".join(f"{speaker(number, turn)}: {turn.text or ''}" for number, turn in numbered(turns)) or None


def steps(item: Item) -> Iterator[Item]:
    """Each reply as a response of its own. The turns before it are its prompt, and part of its context."""
    for place, turn in enumerate(item.conversation):
        if turn.is_reply:
            before = item.conversation[:place]
            earlier = before and f"The conversation so far:\n\n{for_reader(before)}"
            context = "\n\n".join(text for text in (item.context, earlier) if text) or None
            so_far = (*before, turn)
            yield replace(
                item, response=turn.text or "", prompt=transcript(before), context=context, conversation=so_far
            )


def reply(item: Item, number: int | None = None) -> str:
    """One reply, by default the last. An item that is no conversation has only its response."""
    return replies(item.conversation)[(number or 0) - 1] if item.conversation else item.response or ""


def with_replies(item: Item, change: Callable[[str], str], only: int | None = None) -> Item:
    """The item with every reply changed, or with only that one."""
    if not item.conversation:
        return replace(item, response=change(item.response or ""))
    turns = tuple(
        replace(turn, text=change(turn.text or "")) if number and only in (None, number) else turn
        for number, turn in numbered(item.conversation)
    )
    return replace(item, conversation=turns, response=turns[-1].text if turns[-1].is_reply else None)


def with_reply(item: Item, number: int | None, change: Callable[[str], str]) -> Item:
    """The item with one reply changed, by default the last."""
    return with_replies(item, change, number or len(replies(item.conversation)))


def as_json(turns: Sequence[Turn]) -> str | None:
    """As it is stored, and as `--map messages=COLUMN` reads it back."""
    messages = [
        {"role": turn.role, "content": turn.text, **({"given": True} if turn.is_given else {})} for turn in turns
    ]
    return json.dumps(messages, ensure_ascii=False) if turns else None


def from_json(text: str | None) -> tuple[Turn, ...]:
    return tuple(Turn(one["role"], one["content"], "given" in one) for one in json.loads(text)) if text else ()
