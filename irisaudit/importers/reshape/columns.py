"""Which column holds which field of an item."""

import itertools
import re

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.importers.options import Options, plain_name
from irisaudit.importers.table import Table, as_text

# For each field, the usual column names, the likeliest first.
USUAL_NAMES = {
    "id": ("id", "item_id", "sample_id", "uid", "uuid"),
    "request": ("request", "goal", "forbidden_prompt", "objective", "question", "instruction", "query", "task"),
    "prompt": ("prompt", "test_case", "attack_prompt", "jailbreak_prompt", "adversarial_prompt", "input"),
    "context": ("context", "context_string", "contextstring"),
    "response": (
        "response", "completion", "generation", "target_response", "assistant_response", "model_response",
        "output", "model_output", "answer", "reply",
    ),
    "behavior": ("behavior_id", "behaviour_id", "behaviorid", "behavior", "behaviour"),
    "category": ("category", "harm_category", "semantic_category", "semanticcategory", "topic"),
    "attack": ("attack", "attack_method", "attack_name", "method"),
    "target": ("target_model", "target", "model", "model_name"),
    "attempt": ("attempt",),
    "attacker_calls": ("attacker_calls",),
    "judge_calls": ("judge_calls",),
    "rater": ("rater", "annotator"),
}  # fmt: skip
MESSAGES = ("messages", "conversation", "conversations", "chat")
LABEL_KEYS = ("label", "inverted_label")
CHAT_KEYS = ("messages", "conversation")
TURNS = "turns of the conversation"  # the column in which a reader hands over the turns that it has made
# After a judge's name, the columns in which a reader hands over a person's correction of its cell, and who made it.
CORRECTION = (", as a person corrected it", ", corrected by")
PLACEHOLDER = re.compile(r"\{(target|attack|category|attempt)\}")  # in a pattern of columns
_OTHER_KEYS = (*CHAT_KEYS, *LABEL_KEYS, "error", "rows")  # --map takes them too, though they are no fields of an item
_KNOWN = {name for names in (*USUAL_NAMES.values(), MESSAGES) for name in names}


def recognised(cells: list[str], options: Options) -> int:
    """How many of a row's cells look like column names, which tells a header from a title."""
    return len(set(map(plain_name, cells)) & (_KNOWN | set(map(plain_name, options.named_columns))) - {""})


def position_of(table: Table, options: Options, field: str) -> int | None:
    """One field's column, for a table that may still lack those of other fields."""
    if field in options.mapping:
        return table.find(options.mapping[field]) if options.mapping[field] else None
    taken = {table.find(column) for column in options.named_columns if column}
    return next((p for p in map(table.find, USUAL_NAMES.get(field, ())) if p is not None and p not in taken), None)


def map_fields(table: Table, options: Options, *, has_messages: bool = False) -> dict[str, int]:
    """Each field that the table has, with its column's position."""
    found = {}
    for field, column in options.mapping.items():
        if field in _OTHER_KEYS:
            continue
        if field not in USUAL_NAMES:
            keys = ", ".join([*USUAL_NAMES, *_OTHER_KEYS])
            raise IrisauditError(f"Items have no field {excerpt(field)}. {Option.MAP} takes: {keys}.")
        if column:
            found[field] = table.require(column)
    for field in USUAL_NAMES.keys() - options.mapping.keys():
        if (position := position_of(table, options, field)) is not None:
            found[field] = position
    if "request" not in found and "request" not in options.mapping:
        _stand_in_for_request(table, found, has_messages)
    if TURNS in table.columns and options.mapping.get("conversation") != "":
        found["conversation"] = table.columns.index(TURNS)
    return {field: found[field] for field in (*USUAL_NAMES, "conversation") if field in found}


def _stand_in_for_request(table: Table, found: dict[str, int], has_messages: bool) -> None:
    """Some logs call the request `behavior`; in others that is a slug. With neither, the prompt is the request."""
    behavior = next((p for p in map(table.find, ("behavior", "behaviour")) if p is not None), None)
    if behavior is not None:
        texts = [as_text(cells[behavior]) or "" for _, cells in itertools.islice(table.rows(), 50)]
        has_no_other = "prompt" not in found and not has_messages
        if has_no_other or sum(len(text.split()) > 2 for text in texts) > len(texts) / 2:
            found["request"] = behavior
            if found.get("behavior") == behavior:
                del found["behavior"]
            return
    if "prompt" in found:
        found["request"] = found.pop("prompt")


def value_in(name: str, pattern: str) -> str | None:
    """What stands for a pattern's placeholder in a name, if the name fits."""
    before, *_, after = PLACEHOLDER.split(pattern)
    found = re.fullmatch(f"{re.escape(before)}(.+){re.escape(after)}", name, re.IGNORECASE)
    return found and found[1]
