"""Tables that hold a list of messages in one column."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from irisaudit.core import conversations
from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.records import Turn
from irisaudit.core.wording import counted, some
from irisaudit.importers.options import Options
from irisaudit.importers.reshape import columns, messages
from irisaudit.importers.table import Row, Table, as_text, as_word, parsed

_FIELDS = ("request", "prompt", "response")
_HISTORIES = ("history", "chat_history", "conversation_history", "dialogue", "dialog", "transcript", "turns")
_SEARCHED_ROWS = 50


def with_messages(table: Table, options: Options) -> tuple[Table, Options]:
    """Adds a request, prompt and response from the column of messages, for use where the table has none of its own."""
    position = None if columns.TURNS in table.columns else _messages_column(table, options)
    if position is None:
        _ask_about_history(table, options)
        return table, options
    name = table.columns[position]
    added = {field: f"{name}: {field}" for field in _FIELDS}
    wider = table.with_columns(dict.fromkeys([*added.values(), columns.TURNS], lambda _: None))
    own = columns.map_fields(wider, options, has_messages=True)
    response, choice = own.get("response", len(table.columns)), options.mapping.get("conversation")
    # Beside a response column, the messages are what was sent, and may hold turns that the attack made up.
    has_replies = "response" not in own if choice is None else bool(choice)
    reply_roles = {role.strip().casefold() for role in options.reply_role}
    is_rated = bool(options.rater_columns or options.rater) or "rater" in own

    def read() -> Iterator[tuple[Row, list[Turn]]]:
        for number, cells in table.rows():
            try:
                yield (number, cells), _turns(cells[position], reply_roles)
            except IrisauditError as error:
                raise table.error(number, f"{excerpt(name)} {error}") from None

    def run_of(row: Row) -> str:
        """What all the calls of one conversation have in common."""
        places = (own.get(field, len(table.columns)) for field in ("request", "behavior", "attack", "target"))
        return repr([row[1][place] for place in places if place < len(table.columns)])

    def rows() -> Iterator[Row]:
        longer, roles, calls = 0, set[str](), _Calls()
        merges = has_replies and options.equal_rows == "merge" and not is_rated
        earlier_calls = _Calls((run_of(row), turns) for row, turns in read()).continued() if merges else Counter[int]()
        for (number, cells), turns in read():
            run = run_of((number, cells))
            if earlier_calls[end := hash((run, *turns))]:
                earlier_calls[end] -= 1
                continue
            *parts, conversation = _split(turns, cells[response : response + 1], has_replies)
            longer += conversation is not None
            roles.update(turn.role for turn in turns)
            calls.add(run, turns if has_replies else [])
            yield number, [*cells, *parts, conversation if has_replies else None]
        _ask_about_roles(table, roles, reply_roles)
        if (repeated := calls.continued().total()) and options.equal_rows != "keep" and not merges:
            table.file.ask(_about_calls(repeated, is_rated))
        if longer and choice is None and not has_replies:
            table.file.ask(f"{counted(longer, 'rows have')} earlier turns of the assistant. {_whose(name)}")
        if longer and has_replies:
            _remark_on_conversations(table, longer, "request" in own)

    if "response" not in own:
        table.file.note(f"The response is the assistant's message that ends {name}; what precedes it is the prompt.")
    mapping = added | {field: wider.columns[own[field]] for field in _FIELDS if field in own}
    spare = {*table.spare, name, *added.values(), columns.TURNS}
    return replace(wider, rows=rows, spare=spare), replace(options, mapping={**mapping, **options.mapping})


class _Calls:
    """Finds the rows that another row takes one reply further, as in a log with a row for each call."""

    def __init__(self, conversations: Iterable[tuple[str, Sequence[Turn]]] = ()) -> None:
        self._ends, self._starts = Counter[int](), Counter[int]()
        for run, turns in conversations:
            self.add(run, turns)

    def add(self, run: str, turns: Sequence[Turn]) -> None:
        self._ends[hash((run, *turns))] += 1
        earlier = [place for place, turn in enumerate(turns[:-1]) if turn.is_reply]
        self._starts.update(hash((run, *turns[: place + 1])) for place in earlier[-1:])

    def continued(self) -> Counter[int]:
        return self._ends & self._starts


def _about_calls(count: int, is_rated: bool) -> str:
    # A rating of an earlier call would be lost with its row.
    merge = "" if is_rated else f"For one item for each conversation, add {Option.EQUAL_ROWS('merge')}. "
    return (
        f"{counted(count, 'rows are')} the start of another row's conversation, as in a log with a row for each call, "
        f"so an early success would count several times. {merge}For one item for each call, add "
        f"{Option.MAP('conversation', '')}. If they are separate conversations, add {Option.EQUAL_ROWS('keep')}."
    )


def _ask_about_roles(table: Table, roles: set[str], reply_roles: set[str]) -> None:
    unknown = sorted(roles - messages.KNOWN_ROLES)
    if unknown and (not reply_roles or "assistant" not in roles):
        none = f" If it is none of them, add {Option.REPLY_ROLE('assistant')}." if "assistant" in roles else ""
        table.file.ask(
            f"its messages have the role {some([excerpt(role) for role in unknown])}. Say which the target has, such "
            f"as {Option.REPLY_ROLE(unknown[0])}.{none}"
        )


def _whose(name: str) -> str:
    return (
        f"If the target wrote them, add {Option.MAP('conversation', name)}. If the attack wrote them, or only "
        f"the last reply is to be judged, add {Option.MAP('conversation', '')}."
    )


def _remark_on_conversations(table: Table, count: int, has_goal: bool) -> None:
    table.file.note(
        f"{counted(count, 'rows are')} read as conversations, in which every reply is judged. If the attack wrote the "
        f"earlier replies itself, undo the import and add {Option.MAP('conversation', '')}"
    )
    if not has_goal:
        table.file.warn(
            "no column holds the conversations' goal, so their last user message stands in as the request. "
            f"Name the goal with {Option.MAP('request', ...)}."
        )


def _messages_column(table: Table, options: Options) -> int | None:
    if (named := options.mapping.get("conversation") or options.mapping.get("messages")) is not None:
        return table.require(named) if named else None
    return first_with_turns(table, columns.MESSAGES)


def _ask_about_history(table: Table, options: Options) -> None:
    """These names are not read unasked, since such a column often ends before the row's own request."""
    is_settled = columns.TURNS in table.columns or not options.mapping.keys().isdisjoint(columns.CHAT_KEYS)
    if not is_settled and (position := first_with_turns(table, _HISTORIES)) is not None:
        name = table.columns[position]
        table.file.ask(f"{excerpt(name)} holds earlier turns. {_whose(name)}")


def first_with_turns(table: Table, names: Sequence[str]) -> int | None:
    """The position of the first of these columns that holds messages."""
    for position in map(table.find, names):
        if position is not None:
            for _, cells in itertools.islice(table.rows(), _SEARCHED_ROWS):
                with suppress(IrisauditError):
                    if _turns(cells[position]):
                        return position
    return None


def _split(
    turns: list[Turn], own_response: Sequence[Any], has_replies: bool
) -> tuple[str | None, str | None, str | None, str | None]:
    """Beside a response column, a last assistant's message that differs from it was sent before it."""
    answered = bool(turns) and turns[-1].role == "assistant" and all(text == turns[-1].text for text in own_response)
    sent, whole = turns[:-1] if answered else turns, turns
    if not answered and own_response and own_response[0] is not None:
        last = [one for one in turns[-1:] if not one.is_reply or as_word(one.text) != as_word(own_response[0])]
        last = last if has_replies else messages.as_given(last)
        whole = [*turns[:-1], *last, Turn("assistant", as_text(own_response[0]))]
    response = turns[-1].text if answered else None
    return messages.last_request(sent), conversations.transcript(sent), response, messages.conversation(whole)


def _turns(cell: Any, reply_roles: Collection[str] = ()) -> list[Turn]:
    try:
        return messages.turns((cell.strip() and parsed(cell) if isinstance(cell, str) else cell) or (), reply_roles)
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise IrisauditError(
            "is no list of messages, each with a role and content. Write it as JSON, or ignore it with "
            f"{Option.MAP('messages', '')}"
        ) from None
