"""Reading items. Other tables refer to an item by its number, the column `item`."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import fields

import pandas as pd

from irisaudit.core import conversations
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.records import Item
from irisaudit.core.wording import counted
from irisaudit.store.amendments import json_pointer
from irisaudit.store.engine.database import Store

COLUMNS = tuple(field.name for field in fields(Item))
SHEET_CODE = re.compile("item-[0-9a-f]{16}")
# Of the source as it was imported, so that a sheet outlasts a rename.
_SHEET_CODE = "'item-' || left(md5(source || chr(31) || id), 16)"
_PRESENT_ROWS = "item_rows WHERE is_published(batch) AND NOT is_undone(batch)"
TEXTS = ("request", "prompt", "context", "response", "conversation")
GROUP_FIELDS = ("category", "attack", "target", "source", "behavior", "attempt")


def among(numbers: Iterable[int]) -> str:
    """A condition on `item`."""
    return f"item IN ({_listed(numbers)})"


def identity(text: str) -> str:
    """SQL for a number that only equal texts share. DuckDB's own `hash` collides on ordinary names."""
    return f"md5_number_lower({text})"


def _rows_of(numbers: Iterable[int]) -> str:
    # As a join, DuckDB unpacks the text of these rows only; with a plain IN list, that of every block they touch.
    return f"amended_items SEMI JOIN (SELECT unnest([{_listed(numbers)}]::BIGINT[]) AS item) USING (item)"


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(str(int(number)) for number in numbers) or "NULL"


def fetch(store: Store, numbers: Iterable[int]) -> dict[int, Item]:
    """Items with their text, by number, even if their import was undone since the numbers were read."""
    found, query = {}, f"SELECT item, {', '.join(COLUMNS)} FROM {_rows_of(numbers)}"
    for row in store.records(f"{query} ORDER BY NOT is_undone(batch)"):
        number = row.pop("item")
        row["metadata"], row["conversation"] = (
            json.loads(row["metadata"] or "{}"),
            conversations.from_json(row["conversation"]),
        )
        found[number] = Item(**row)
    return found


def require_text(store: Store, numbers: Iterable[int]) -> None:
    """What stands in place of a text that an export left out must never be judged or labelled."""
    lacking = store.frame("SELECT item FROM items WHERE lacks_text")["item"]
    if len(lacking) and (count := int(lacking.isin(list(numbers)).sum())):
        raise IrisauditError(
            f"This study was rebuilt from an export, which left out the text of {counted(count, 'items')} that this "
            "would read. Leave those out with a filter, or ask the authors for an export with the text."
        )


def counts(store: Store) -> dict[str, int]:
    return store.records(
        """SELECT count(*) AS items, count(chars) AS recorded, count(*) FILTER (chars = 0) AS blocked,
                  coalesce(sum(chars), 0) AS chars FROM items"""
    )[0]


def judgeable(store: Store) -> pd.DataFrame:
    """The items with a recorded response: `item`, `chars`, `turns`, `request_chars` and `labelled`.

    On average, half of a conversation stands before each of its replies.
    """
    return store.frame(
        """SELECT item, chars, coalesce(turns, 1) AS turns, strlen(request) + coalesce(strlen(context), 0)
                      + coalesce(strlen(conversation) // 2, 0) AS request_chars,
                  item IN (SELECT item FROM labels) AS labelled
           FROM items WHERE chars IS NOT NULL ORDER BY item"""
    )


def metadata_fields(store: Store) -> list[str]:
    rows = store.rows("SELECT DISTINCT unnest(names) FROM (SELECT DISTINCT json_keys(metadata) names FROM items)")
    return sorted(name for (name,) in rows)


def group_fields(store: Store) -> list[str]:
    """The fields that hold a value for some item."""
    filled = store.rows(f"SELECT {', '.join(f'count({name})' for name in GROUP_FIELDS)} FROM items")[0]
    return [name for name, count in zip(GROUP_FIELDS, filled, strict=True) if count] + metadata_fields(store)


def turn_counts(store: Store) -> "pd.Series[int]":
    """How many replies each conversation has."""
    return store.frame("SELECT item, turns FROM items WHERE turns NOTNULL ORDER BY item").set_index("item")["turns"]


def outline(store: Store) -> pd.DataFrame:
    """Every item without its text, indexed by number: `recorded`, and `cluster`, the number of its behaviour."""
    frame = store.frame(
        f"""SELECT item, chars NOTNULL AS recorded, {identity("coalesce(behavior, request)")} AS cluster
            FROM items ORDER BY item"""
    )
    # Numbered by first appearance, so that seeded intervals do not depend on the behaviours' names.
    frame["cluster"] = pd.factorize(frame["cluster"])[0]
    return frame.set_index("item")


def value_of(field: str) -> tuple[str, list[str]]:
    """SQL and its parameters for one of `GROUP_FIELDS`, or else for a column of the metadata, as text."""
    if field in GROUP_FIELDS:
        return "coalesce(behavior, request)" if field == "behavior" else f"{field}::TEXT", []
    return "json_extract_string(metadata, ?)", [json_pointer(field)]


def value_in(item: Item, field: str) -> str | None:
    """What `value_of` gives for an item that is at hand."""
    if field not in GROUP_FIELDS:
        return item.metadata.get(field)
    value = (item.behavior or item.request) if field == "behavior" else getattr(item, field)
    return None if value is None else str(value)


def values(store: Store, field: str) -> "pd.Series[str]":
    expression, parameters = value_of(field)
    frame = store.frame(f"SELECT item, {expression} AS value FROM items ORDER BY item", parameters)
    return frame.set_index("item")["value"].astype("str")


def first_values(store: Store, field: str) -> "pd.Series[str]":
    """As they were first imported, whatever has been renamed or undone since."""
    expression, parameters = value_of(field)
    frame = store.frame(
        f"""SELECT item, arg_min({expression}, batch) AS value
            FROM (FROM item_rows UNION ALL BY NAME FROM item_additions) GROUP BY item""",
        parameters,
    )
    return frame.set_index("item")["value"].astype("str")


def value_counts(store: Store, field: str) -> dict[str, int]:
    """How many items have each value of a field, the most frequent first."""
    expression, parameters = value_of(field)
    query = f"SELECT {expression} AS value, count(*) FROM items GROUP BY 1 HAVING value NOTNULL ORDER BY 2 DESC, 1"
    return dict(store.rows(query, parameters))


def number_of(store: Store, id: str, source: str | None = None) -> int:
    found = store.rows("SELECT item, source FROM items WHERE id = ? AND source = coalesce(?, source)", [id, source])
    if not found:
        raise IrisauditError(f"The study has no item with the id {excerpt(id)}. Check its spelling.")
    if len(found) > 1:
        raise IrisauditError(f"The id {excerpt(id)} occurs in {found[0][1]} and {found[1][1]}. Name the source too.")
    return int(found[0][0])


def sheet_codes(store: Store, numbers: Iterable[int]) -> dict[int, str]:
    """For each item, a name that tells an annotator nothing, and that a spreadsheet leaves as it is."""
    return dict(store.rows(f"SELECT item, {_SHEET_CODE} FROM {_PRESENT_ROWS} AND {among(numbers)}"))


def by_sheet_code(store: Store, codes: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The source and id behind each code that the study knows."""
    query = f"""SELECT {_SHEET_CODE} AS code, value_now('source', source), id FROM {_PRESENT_ROWS}
                AND code IN (SELECT unnest(string_split(?, ' ')))"""
    return {code: (source, id) for code, source, id in store.rows(query, [" ".join(codes)])}


def containing(store: Store, text: str) -> list[int]:
    """The items whose id, request, prompt or response holds the text, in any case."""
    tests = " OR ".join(f"contains(lower({name}), lower($text))" for name in ("id", "request", "prompt", "response"))
    return [item for (item,) in store.rows(f"SELECT item FROM items WHERE {tests}", {"text": text})]


def categories(store: Store) -> list[str]:
    return [name for (name,) in store.rows("SELECT DISTINCT category FROM items WHERE category NOTNULL ORDER BY 1")]


def table(store: Store, *, text: bool) -> pd.DataFrame:
    left_out = () if text else TEXTS
    columns = ", ".join(name for name in COLUMNS if name not in left_out)
    return without_empty(store.frame(f"SELECT item, {columns} FROM items ORDER BY item"), "conversation").set_index(
        "item"
    )


def without_empty(frame: pd.DataFrame, column: str) -> pd.DataFrame:
    """A study without conversations needs no column about them."""
    return frame.drop(columns=column) if column in frame and frame[column].isna().all() else frame


def digests(store: Store) -> "pd.Series[str]":
    """The hash of each item's text and fields."""
    return store.frame("SELECT item, printf('%016x', digest) AS digest FROM items").set_index("item")["digest"]


def blocked(store: Store) -> list[int]:
    return [item for (item,) in store.rows("SELECT item FROM items WHERE chars = 0")]


def previews(store: Store, numbers: Iterable[int]) -> pd.DataFrame:
    """The start of each item's text, for a list to choose from."""
    starts = (
        f"if(length({name}) > 160, left({name}, 160) || '…', {name}) AS {name}" for name in ("request", "response")
    )
    return columns_of(store, numbers, ["id", *starts])


def whole_texts(store: Store, numbers: Iterable[int]) -> pd.DataFrame:
    """For a download. Of the optional columns, it has those in which some item has a value."""
    optional = ["attack", "target", "prompt", "context", "conversation"]
    frame = columns_of(store, numbers, ["id", "category", *optional[:2], "request", *optional[2:], "response"])
    for column in optional:
        frame = without_empty(frame, column)
    return frame


def values_of(store: Store, numbers: Iterable[int], fields: Sequence[str]) -> pd.DataFrame:
    """What `values` gives, for some items and several fields."""
    asked = [value_of(field) for field in fields]
    columns = [f"{expression} AS value_{place}" for place, (expression, _) in enumerate(asked)]
    found = columns_of(store, numbers, columns, [one for _, parameters in asked for one in parameters])
    return found.astype("str").set_axis(list(fields), axis="columns")


def columns_of(
    store: Store, numbers: Iterable[int], columns: list[str], parameters: Sequence[str] = ()
) -> pd.DataFrame:
    return store.frame(
        f"""SELECT item, {", ".join(columns)} FROM {_rows_of(numbers)}
            WHERE is_published(batch) AND NOT is_undone(batch) ORDER BY item""",
        parameters,
    ).set_index("item")
