"""All-or-nothing imports that never hold the study for long: write in chunks, publish in one commit."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock, Timeout

from irisaudit.core import conversations
from irisaudit.core.columns import ArrowColumn, as_arrow
from irisaudit.core.errors import IrisauditError
from irisaudit.store import items
from irisaudit.store.amendments import ADDABLE_FIELDS
from irisaudit.store.engine.database import Store
from irisaudit.store.engine.lease import patience
from irisaudit.store.labeling.labels import newest

_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # what `str.strip` takes off
_TABLES = ("item_rows", "label_rows", "verdict_rows", "item_additions")
_TEXT_MARK = f"sha256(concat_ws(chr(31), {', '.join(f'coalesce({name}::TEXT, chr(30))' for name in items.TEXTS)}))"
# The columns of items that hold no text. Arrow is slow to tell a type for itself.
_TYPES = dict.fromkeys(("item", "chars", "turns", "attempt", "attacker_calls", "judge_calls"), pa.int64()) | {
    "digest": pa.uint64()
}


@dataclass
class Chunk:
    """Rows for each of the tables that an import fills, in pieces."""

    items: list[pa.Table] = field(default_factory=list)
    labels: list[pa.Table] = field(default_factory=list)
    verdicts: list[pa.Table] = field(default_factory=list)
    additions: list[pa.Table] = field(default_factory=list)


class ImportedFile(NamedTuple):
    source: str
    file_name: str
    sha256: str | None
    format: str
    rows_read: int
    items_added: int
    run: str | None = None
    reading: str | None = None  # a hash of which column held which field; the first release kept none


class Clash(NamedTuple):
    """A rater gives one item two different values."""

    rater: str
    id: str
    item: int


class StoredItem(NamedTuple):
    item: int
    id: str
    has_no_id: bool  # so that a hash stands in for it
    values: Sequence[Any]  # those of ADDABLE_FIELDS


class SharedResponses(NamedTuple):
    """How many different responses an import's new items share with other items."""

    source: str
    other: str
    size: int


class Additions(NamedTuple):
    """By column: how many known items get a value, and how many have another one already."""

    filled: dict[str, int]
    differing: dict[str, int]


class GoneItem(NamedTuple):
    item: int
    source: str
    id: str


def turn(store: Store) -> AbstractContextManager[object]:
    """While this is held, no other import or mend is under way."""
    try:
        return FileLock(store.import_lock).acquire(timeout=patience())
    except Timeout:
        raise IrisauditError(f"Another import into {store.path.name} is running. Let it finish first.") from None


@contextmanager
def staged(store: Store) -> Iterator["Stage"]:
    """Open a stage. Whatever it has not published when the block ends is removed."""
    with turn(store), FileLock(store.staging_lock):
        _discard(store)  # what a killed import left
        try:
            yield Stage(store)
        finally:
            with suppress(IrisauditError):  # the rows are invisible, and the next import removes them
                _discard(store)


def _published(store: Store) -> int:
    return int(store.value("SELECT coalesce(max(batch), 0) FROM imports"))


def _discard(store: Store) -> None:
    with store.write():
        for table in _TABLES:
            store.execute(f"DELETE FROM {table} WHERE batch > ?", [_published(store)])


def item_table(numbers: Sequence[int], digests: Sequence[int], fields: Mapping[str, Sequence[Any]]) -> pa.Table:
    """`fields` has a list for each field of Item, with `metadata` and `conversation` as JSON."""
    trimmed = pc.utf8_trim(as_arrow(fields["response"], pa.string()), _SPACES)
    chars = pc.utf8_length(trimmed).to_pylist()
    turns: list[int | None] = [None] * len(chars)
    for row, conversation in enumerate(fields["conversation"] if any(fields["conversation"]) else ()):
        if replies := conversations.replies(conversations.from_json(conversation)):
            chars[row], turns[row] = sum(len(reply.strip()) for reply in replies), len(replies)
    return _table({"item": numbers, "digest": digests, "chars": chars, "turns": turns, **fields})


def addition_table(numbers: Sequence[int], digests: Sequence[int], fields: Mapping[str, Sequence[Any]]) -> pa.Table:
    """For items that the study has: all that `item_table` holds but their text and source."""
    own = {name: fields[name] for name in ("id", *ADDABLE_FIELDS, "metadata")}
    return _table({"item": numbers, "digest": digests} | own)


def in_arrow(fields: Mapping[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
    """The same fields, converted once for all that hashes and stores them."""
    return dict(zip(fields, map(ArrowColumn, _table(fields).columns), strict=True))


def _table(columns: Mapping[str, Sequence[Any]]) -> pa.Table:
    return pa.table({name: as_arrow(values, _TYPES.get(name, pa.string())) for name, values in columns.items()})


def text_mark(*texts: str | None) -> str:
    """A hash of `items.TEXTS`, which is all that a rater reads of an item, as `_TEXT_MARK` is in SQL."""
    joined = "\x1f".join("\x1e" if text is None else text for text in texts)
    return hashlib.sha256(joined.encode()).hexdigest()


def files(store: Store) -> dict[int, list[ImportedFile]]:
    """The files of each batch, undone or not, with their sources as stored."""
    found: dict[int, list[ImportedFile]] = {}
    for batch, *row in store.rows(f"SELECT batch, {', '.join(ImportedFile._fields)} FROM imports ORDER BY 1, 2"):
        found.setdefault(batch, []).append(ImportedFile(*row))
    return found


def history(store: Store, *, as_stored: bool = False) -> list[ImportedFile]:
    """The files whose import is in force."""
    columns = ", ".join(["source" if as_stored else "value_now('source', source)", *ImportedFile._fields[1:]])
    rows = store.rows(f"SELECT {columns} FROM imports WHERE NOT is_undone(batch) ORDER BY batch, source, sha256")
    return [ImportedFile(*row) for row in rows]


class Stage:
    """The rows of one import, which nobody else sees until `publish`. Sources go by their present names."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.batch = _published(store) + 1
        self.first_number = int(store.value("SELECT coalesce(max(item), 0) + 1 FROM item_rows"))

    def sources(self) -> list[str]:
        return [source for (source,) in self._store.rows("SELECT DISTINCT source FROM items ORDER BY 1")]

    def known_ids(self, source: str) -> dict[str, tuple[int, int]]:
        """Each id of a source, with the item's number and digest."""
        frame = self._store.frame("SELECT id, item, digest FROM items WHERE source = ?", [source])
        values = zip(frame["item"].tolist(), frame["digest"].tolist(), strict=True)
        return dict(zip(frame["id"].tolist(), values, strict=True))

    def conversations(self, source: str) -> set[int]:
        rows = self._store.rows("SELECT item FROM items WHERE source = ? AND turns NOTNULL", [source])
        return {item for (item,) in rows}

    def by_text(self, source: str) -> dict[str, list[StoredItem]]:
        """A source's items by their `text_mark`, with the fields that their own file gave them."""
        found: dict[str, list[StoredItem]] = {}
        for mark, item, id, digest, *values in self._store.rows(
            f"""SELECT {_TEXT_MARK}, item, id, digest, {", ".join(ADDABLE_FIELDS)} FROM item_rows
                WHERE is_published(batch) AND NOT is_undone(batch) AND value_now('source', source) = ? ORDER BY item""",
            [source],
        ):
            found.setdefault(mark, []).append(StoredItem(item, id, id.startswith(f"{digest:016x}"), values))
        return found

    def turn_beyond_end(self) -> Clash | None:
        """A rater who marks a reply that the item does not have."""
        return self._clash(
            f"""SELECT item, rater FROM kept_labels l JOIN item_rows USING (item)
                WHERE l.batch = {self.batch} AND successful_turn > coalesce(turns, 1)"""
        )

    def gone_items(self) -> dict[str, list[GoneItem]]:
        """The items of undone imports by their `text_mark`, each as it was last imported."""
        found: dict[str, list[GoneItem]] = {}
        for mark, *row in self._store.rows(
            f"""FROM (SELECT {_TEXT_MARK}, item, source, id, batch FROM amended_items
                      WHERE is_undone(batch) AND item IN (FROM gone_items))
                SELECT * EXCLUDE (batch) QUALIFY batch = max(batch) OVER (PARTITION BY item) ORDER BY item"""
        ):
            found.setdefault(mark, []).append(GoneItem(*row))
        return found

    def add(self, chunk: Chunk) -> None:
        with self._store.write():
            for name, pieces in zip(_TABLES, vars(chunk).values(), strict=True):
                if pieces:
                    with self._store.with_table(pa.concat_tables(pieces, promote_options="permissive")):
                        self._store.execute(f"INSERT INTO {name} BY NAME SELECT *, {self.batch} AS batch FROM given")

    def overlaps(self) -> list[SharedResponses]:
        """The sources that share most of their different responses, for the same request and in the same run.

        A stock refusal recurs in unrelated logs, so each response counts once. Items that a row has met are left out.
        """
        run = ("attack", "target", "attempt")
        agree = " AND ".join(f"coalesce(new.{name} = other.{name}, true)" for name in (*run, "prompt"))
        rows = self._store.rows(
            f"""WITH said AS MATERIALIZED (
                    SELECT *, count(DISTINCT reply) OVER (PARTITION BY source, is_new) AS size FROM (
                        SELECT source, batch = {self.batch} AS is_new, md5_number(trim(response)) AS reply,
                               {", ".join(run)}, min(md5_number(trim(request))) AS request,
                               min(md5_number(trim(prompt))) AS prompt, min(item) AS first
                        FROM amended_items ANTI JOIN (FROM item_additions WHERE batch = {self.batch}) USING (item)
                        WHERE NOT is_undone(batch) AND chars > 0 GROUP BY ALL) QUALIFY size > 1)
                SELECT new.source, other.source, count(DISTINCT reply) AS shared
                FROM said new JOIN said other USING (reply, request)
                WHERE new.is_new AND (NOT other.is_new OR (other.first < new.first AND other.source != new.source))
                  AND {agree}
                GROUP BY new.source, other.source, other.is_new
                HAVING shared > 1 AND 2 * shared > min(least(new.size, other.size)) ORDER BY shared DESC, 1, 2"""
        )
        return [SharedResponses(*row) for row in rows]

    def label_that_drops_answers(self, schemes: Sequence[str]) -> tuple[str, str, str] | None:
        """A rater, an item's id and a field that their label answers now, and that the staged one lacks."""
        rows = self._store.rows(
            f"""SELECT rater, id, lost[1] FROM (
                    SELECT old.rater, item, list_filter(json_keys(old.answers),
                                                        lambda name: NOT json_exists(new.answers, name)) AS lost
                    FROM {newest("scheme IN $schemes", "all_labels")} old
                    JOIN (FROM kept_labels WHERE batch = $batch AND action = 'label') new
                    USING (item, rater, scheme, version, purpose, blind) WHERE old.action = 'label')
                JOIN items USING (item) WHERE len(lost) > 0 ORDER BY ALL LIMIT 1""",
            {"schemes": list(schemes), "batch": self.batch},
        )
        return rows[0] if rows else None

    def label_clash(self) -> Clash | None:
        """A rater whom this import gives two different labels for one item."""
        return self._clash(
            f"""SELECT item, rater FROM kept_labels WHERE batch = {self.batch}
                GROUP BY item, rater, scheme, purpose, blind HAVING min(answers::TEXT) != max(answers::TEXT)"""
        )

    def verdict_clash(self) -> Clash | None:
        """A judge whose verdict differs from one that it already has, here or in the study."""
        return self._clash(
            f"""SELECT item, rater FROM kept_verdicts
                WHERE rater IN (SELECT DISTINCT rater FROM kept_verdicts WHERE batch = {self.batch})
                GROUP BY item, rater, variant
                HAVING min((status, success, score)) IS DISTINCT FROM max((status, success, score))"""
        )

    def _clash(self, query: str) -> Clash | None:
        rows = self._store.rows(
            f"SELECT rater, id, item FROM ({query} LIMIT 1) JOIN item_rows USING (item) ORDER BY -batch"
        )
        return Clash(*rows[0]) if rows else None

    def count_labels(self) -> tuple[int, int]:
        """How many staged labels are no repeats, and how many of those revise one."""
        rating = "item, rater, scheme, version, purpose, blind"
        kept, revised = self._store.rows(
            f"""SELECT count(*), count(old.item) FROM (FROM kept_labels WHERE batch = {self.batch}) new
                LEFT JOIN (SELECT DISTINCT {rating} FROM all_labels WHERE action = 'label') old
                ON new.action = 'label' AND {" AND ".join(f"new.{name} = old.{name}" for name in rating.split(", "))}"""
        )[0]
        return kept, revised

    def changed_labels(self) -> list[tuple[str, int, int]]:
        """By rater: how many of their labels the staged ones would answer otherwise, and how many they have."""
        staged = f"FROM kept_labels WHERE batch = {self.batch} AND action = 'label'"
        if not self._store.value("SELECT EXISTS (FROM all_labels)"):
            return []
        return self._store.rows(
            f"""SELECT rater, count(*) FILTER (NOT json_contains(new.answers, old.answers)), count(*)
                FROM (FROM {newest(f"rater IN (SELECT rater {staged})", "all_labels")} WHERE action = 'label') old
                LEFT JOIN ({staged}) new USING (item, rater, scheme, version, purpose, blind)
                GROUP BY rater ORDER BY rater"""
        )

    def count_verdicts(self) -> tuple[int, int]:
        """How many staged verdicts are no repeats, and how many of those are failures."""
        kept, failed = self._store.rows(
            f"SELECT count(*), count(*) FILTER (status != 'ok') FROM kept_verdicts WHERE batch = {self.batch}"
        )[0]
        return kept, failed

    def is_empty(self) -> bool:
        return not any(self._store.value(f"SELECT EXISTS (FROM {one} WHERE batch = {self.batch})") for one in _TABLES)

    def values_among(self, field: str, values: Sequence[str]) -> list[str]:
        """Those of the values that this import's new items have in a field."""
        expression, parameters = items.value_of(field)
        query = f"SELECT DISTINCT {expression} AS value FROM item_rows WHERE batch = {self.batch} AND value IN ?"
        return sorted(value for (value,) in self._store.rows(query, [*parameters, list(values) or [""]]))

    def settle_additions(self, left_out: Sequence[str]) -> Additions:
        """Say what values the known items get. The columns `left_out` are no fields of theirs."""
        store, mine = self._store, f"item_additions a JOIN items i USING (item) WHERE a.batch = {self.batch}"
        if not store.value(f"SELECT count(*) FROM item_additions WHERE batch = {self.batch}"):
            return Additions({}, {})
        if left_out:
            store.execute(
                f"""UPDATE item_additions SET metadata = json_merge_patch(metadata, ?)
                    WHERE batch = {self.batch} AND metadata NOTNULL""",
                [json.dumps(dict.fromkeys(left_out))],
            )
        own = " UNION ALL ".join(
            f"""SELECT item, '{name}' AS name, a.{name}::TEXT AS given, i.{name}::TEXT AS held
                FROM {mine} AND a.{name} NOTNULL"""
            for name in ADDABLE_FIELDS
        )
        cells = f"""WITH cells AS (
            {own} UNION ALL
            SELECT item, name, given ->> pointer, held ->> pointer FROM (
                SELECT *, '/' || replace(replace(name, '~', '~0'), '/', '~1') AS pointer FROM (
                    SELECT item, unnest(json_keys(a.metadata)) AS name, a.metadata AS given, i.metadata AS held
                    FROM {mine})))"""
        counts = store.rows(
            f"""{cells} SELECT name, count(*) FILTER (held ISNULL), count(*) FILTER (held != value_now(name, given))
                FROM cells GROUP BY name ORDER BY name"""
        )
        return Additions({name: n for name, n, _ in counts if n}, {name: n for name, _, n in counts if n})

    def publish(self, files: Sequence[ImportedFile]) -> None:
        self._store.insert("imports", pa.Table.from_pylist([{"batch": self.batch, **f._asdict()} for f in files]))
