"""A study as plain tables: reading its present state, and filling an empty study from such tables."""

import io
from collections.abc import Mapping

import duckdb
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from irisaudit.core import spreadsheet
from irisaudit.store import amendments, settings
from irisaudit.store.amendments import ADDABLE_FIELDS
from irisaudit.store.engine.database import Store
from irisaudit.store.items import TEXTS
from irisaudit.store.labeling.labels import newest
from irisaudit.store.verdicts import REFUSED_BY_ANSWERS

# Each file's table and columns. No other table or column ever leaves a study, or enters one from an export.
TABLES = {
    name: (table, tuple(columns.split()))
    for name, table, columns in [
        ("items", "item_rows", "item batch source id digest chars turns half lacks_text request prompt context "
            "response conversation behavior category attack target attempt attacker_calls judge_calls metadata"),
        ("raters", "rater_rows", "key kind spec fingerprint reading"),
        ("labels", "label_rows", "seq batch item rater scheme version purpose action answers success understood score "
            "note unsure seconds blind successful_turn is_practice_answer"),
        ("verdicts", "verdict_rows", "item rater variant reply turns wrapped_reply status success understood score "
            "score_kind clipped answers raw detail transcript"),
        ("samples", "samples", "seq sample design"),
        ("sample_items", "sample_items", "sample item stratum position probability"),
        ("panel_items", "panel_items", "sample item flagged in_share"),
        ("tasks", "tasks", "seq purpose item raters variant response turn"),
        ("gold", "gold", "item scheme version answers success explanation practice"),
        ("revoked", "accounts", "name role"),
        ("runs", "runs", "run rater task state total done failed calls input_tokens output_tokens seconds asked_again"),
        ("suffix_searches", "suffix_searches", "rater item settings state"),
        ("schemes", "schemes", "name version definition"),
        ("settings", "settings", "name value"),
        ("imports", "imports", "batch source file_name sha256 format rows_read items_added"),
        ("changes", "changes", "number kind details undoes"),
    ]
}  # fmt: skip
IN_ORDER = ("labels", "samples", "tasks")  # their `seq` numbers all of their rows together, from 1 and without gaps
# What unsound tables raise when they are loaded.
FAULTS = (duckdb.DataError, duckdb.IntegrityError, duckdb.ProgrammingError, pa.ArrowException)
_LAST_CHANGE = "last_change_of_export"
_LARGEST_BLOCK = 1 << 30


def item_rows(store: Store, *, with_text: bool) -> pd.DataFrame:
    """The present items by number. `goal` is the place of each one's behaviour in their alphabetical order."""
    texts = ", ".join([*TEXTS, "metadata"]) + "," if with_text else ""
    return store.frame(
        f"""SELECT item, batch, source, id, digest, chars, turns, lacks_text, {", ".join(ADDABLE_FIELDS)}, {texts} goal,
                   coalesce(behavior, request) IN (SELECT request FROM items) AS is_named_by_request
            FROM items JOIN (
                SELECT name, row_number() OVER (ORDER BY name) AS goal
                FROM (SELECT DISTINCT coalesce(behavior, request) AS name FROM items))
            ON name = coalesce(behavior, request)
            ORDER BY item"""
    ).set_index("item")


def gone_from_samples(store: Store) -> pd.DataFrame:
    """The `item` and `batch` of each item that a sample was drawn from, and whose import is undone."""
    return store.frame(
        """SELECT item, max(batch) AS batch FROM item_rows SEMI JOIN gone_items USING (item)
           SEMI JOIN sample_items USING (item) WHERE is_undone(batch) GROUP BY item ORDER BY item"""
    )


def label_rows(store: Store) -> pd.DataFrame:
    """Each rater's rows up to the one that `stands`, so that those of a merged rater read alike under one name."""
    same = "item, rater, scheme, version, purpose, blind, is_practice_answer"
    return store.frame(
        f"""SELECT {", ".join(TABLES["labels"][1])}, seq = last AS stands
            FROM labels JOIN (SELECT {same}, seq AS last FROM {newest("true")}) USING ({same})
            WHERE seq <= last ORDER BY seq, rater, item"""
    )


def verdict_rows(store: Store, *, with_text: bool) -> pd.DataFrame:
    """As the judges gave them, before any change of a threshold. Without text, `raw` says only whether there is one."""
    facts = ", ".join(TABLES["verdicts"][1][:-4])
    # These answers are letters, by which results count IRIS's events, refusals and a game's picks.
    letters = f"""nullif(json_merge_patch('{{}}', json_object(
        'refused', ({REFUSED_BY_ANSWERS})::INTEGER::TEXT,
        'is', nullif(regexp_extract(answers ->> 'is', '^(NA|M|R|B)$'), ''),
        'picks', nullif(regexp_extract(answers ->> 'picks', '^[AB-]+$'), '')))::TEXT, '{{}}')"""
    texts = ", answers, raw, detail, transcript" if with_text else ""
    return store.frame(
        f"""SELECT {facts}, if(answers ISNULL, NULL, {letters}) AS letters, raw != '' AS has_raw {texts}
            FROM kept_verdicts ANTI JOIN gone_items USING (item) WHERE is_published(batch)
            ORDER BY rater, variant, item, reply"""
    )


def rows_of(store: Store, name: str) -> pd.DataFrame:
    """One of the tables as it is stored, without any row about the queue or gold items of an undone import."""
    table, columns = TABLES[name]
    source = f"current_{table}" if name in ("tasks", "gold") else table
    return store.frame(f"SELECT {', '.join(columns)} FROM {source} ORDER BY ALL")


def as_csv(name: str, frame: pd.DataFrame) -> bytes:
    """Text is quoted and a missing value is not, so that the two stay apart. No text runs in a spreadsheet."""
    safe = spreadsheet.guarded(frame.reindex(columns=list(TABLES[name][1])))
    written = io.BytesIO()
    csv.write_csv(pa.Table.from_pandas(safe, preserve_index=False), written)
    return written.getvalue()


def _from_csv(name: str, content: bytes) -> pa.Table:
    """Every cell as text, which the study's own columns then convert."""
    columns = TABLES[name][1]
    table = csv.read_csv(
        io.BytesIO(content),
        csv.ReadOptions(block_size=min(len(content) + 1, _LARGEST_BLOCK)),
        csv.ParseOptions(newlines_in_values=True),
        csv.ConvertOptions(
            column_types=dict.fromkeys(columns, pa.large_string()),
            include_columns=columns,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return pa.Table.from_pandas(spreadsheet.guarded(table.to_pandas(), spreadsheet.unguard), table.schema)


def is_empty(store: Store) -> bool:
    return not store.value("SELECT EXISTS (FROM imports) OR EXISTS (FROM changes)")


def load(store: Store, files: Mapping[str, bytes]) -> None:
    """Fill an empty study from the CSV of each table, all or nothing."""
    tables = {name: _from_csv(name, files[name]) for name in TABLES}
    with store.write():
        store.forget()
        store.execute("DELETE FROM schemes")
        store.execute("DELETE FROM settings WHERE name NOT IN ('study_id', 'owner_name')")
        # What is added later must come after these rows.
        store.value("SELECT max(nextval('next_seq')) FROM range(?)", [sum(len(tables[name]) for name in IN_ORDER)])
        for name, table in tables.items():
            store.insert(TABLES[name][0], table)
        settings.put(store, _LAST_CHANGE, store.value("SELECT coalesce(max(number), 0) FROM changes"))
        amendments.install(store)


def last_change_of_export(store: Store) -> int:
    """The history up to this number came from an export, which holds only what those changes came to."""
    return int(settings.get(store, _LAST_CHANGE, 0))
