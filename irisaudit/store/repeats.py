"""Rows that several imports hold. Each import keeps its own, so that undoing one takes nothing from another."""

from typing import NamedTuple

from irisaudit.store.amendments import ADDABLE_FIELDS
from irisaudit.store.engine.database import Store

_RATING = "item, rater, scheme, version, purpose, blind, is_skip"
_LABELS = """(
    SELECT * REPLACE (rater_now(rater) AS rater), action IN ('skip', 'unskip') AS is_skip,
           json_array(action, answers, unsure, successful_turn, note)::TEXT AS said
    FROM label_rows WHERE NOT is_undone(batch) AND NOT is_practice_answer)"""


class OldLabels(NamedTuple):
    """An import's labels that say again what an earlier import said, and a later one corrected."""

    rater: str
    id: str  # of one of their items
    size: int
    is_old_copy: bool  # whether all of that earlier import's labels by this rater came again


def settle(store: Store) -> None:
    """Work out again which rows are read, after a change of the imports in force or of the raters' names."""
    with store.write():
        _inherit_items(store)
        store.execute(
            """UPDATE label_rows SET is_repeat = NOT is_repeat FROM (
                   SELECT seq, batch FROM label_rows WHERE NOT is_undone(batch)
                   QUALIFY is_repeat != (batch > min(batch) OVER (PARTITION BY seq, rater_now(rater)))) changed
               WHERE label_rows.seq = changed.seq AND label_rows.batch = changed.batch"""
        )
        _mark_verdicts(
            store,
            """SELECT rater_now(key) FROM rater_rows WHERE spec ISNULL GROUP BY 1 HAVING count(*) > 1
               UNION SELECT rater_now(rater) FROM verdict_rows WHERE is_repeat""",
        )


def _inherit_items(store: Store) -> None:
    """An item whose import is undone goes to the first import in force that holds it too, with that one's fields."""
    store.execute("DELETE FROM item_rows WHERE is_inherited")
    heirs = """FROM item_additions WHERE id NOTNULL AND is_published(batch) AND NOT is_undone(batch)
               AND item IN (FROM gone_items) QUALIFY batch = min(batch) OVER (PARTITION BY item)"""
    fields = ", ".join(f"heirs.{name} AS {name}" for name in ("batch", "id", "digest", *ADDABLE_FIELDS, "metadata"))
    store.execute(
        f"""INSERT INTO item_rows BY NAME WITH heirs AS MATERIALIZED (
                SELECT heir.*, (SELECT max(batch) FROM item_rows WHERE item = heir.item AND batch < heir.batch) AS owner
                FROM ({heirs}) heir)
            SELECT own.* REPLACE ({fields}, true AS is_inherited)
            FROM item_rows own JOIN heirs ON own.item = heirs.item AND own.batch = heirs.owner"""
    )


def mark_verdicts(store: Store, batch: int) -> None:
    """Mark the staged verdicts that the study has."""
    _mark_verdicts(store, f"SELECT rater_now(rater) FROM verdict_rows WHERE batch = {batch}")


def _mark_verdicts(store: Store, judges: str) -> None:
    store.execute(
        f"""UPDATE verdict_rows SET is_repeat = NOT is_repeat WHERE seq IN (
                SELECT seq FROM verdict_rows
                WHERE NOT is_undone(batch) AND NOT is_undone_judge(rater) AND rater_now(rater) IN ({judges})
                QUALIFY is_repeat != (
                    seq > min(seq) OVER (PARTITION BY item, rater_now(rater), variant, status, success, score)))"""
    )


def _compared(batch: int) -> str:
    """SQL for `twins`: each staged label that was given before, with the `twin`, the seq of the newest such one.

    It `stands` if that is still its rater's last word, and `was_corrected` if another import came after it. A label
    that was only ever given in the app, and revised there, is no twin: no file can be an old copy of it.
    """
    return f"""WITH
        staged AS MATERIALIZED (FROM {_LABELS} WHERE batch = {batch}),
        earlier AS MATERIALIZED (FROM {_LABELS} WHERE batch < {batch} AND rater IN (SELECT rater FROM staged)),
        twins AS (
            SELECT staged.seq, item, rater, max(earlier.seq) FILTER (earlier.said = staged.said) AS twin,
                   twin = max(earlier.seq) AS stands,
                   list(earlier.batch) FILTER (earlier.said = staged.said AND earlier.batch > 0) AS batches,
                   NOT is_skip AND max(earlier.seq) FILTER (earlier.batch > 0) > twin AS was_corrected
            FROM staged JOIN earlier USING ({_RATING}) GROUP BY staged.seq, item, rater, is_skip
            HAVING stands OR batches NOTNULL)"""


def old_labels(store: Store, batch: int) -> list[OldLabels]:
    """By rater, among the staged labels."""
    rows = store.rows(
        f"""{_compared(batch)},
            copied AS (
                SELECT rater, list(batch) AS whole FROM (
                    SELECT rater, earlier.batch FROM earlier LEFT JOIN staged USING ({_RATING}, said)
                    WHERE NOT is_skip GROUP BY ALL HAVING count(staged.seq) = count(*)) GROUP BY rater),
            old AS (
                SELECT rater, min(item) AS item, count(*) AS size,
                       bool_and(list_has_any(batches, coalesce(whole, []))) AS is_old_copy
                FROM twins LEFT JOIN copied USING (rater) WHERE was_corrected GROUP BY rater)
            SELECT rater, (SELECT arg_max(id, batch) FROM item_rows WHERE item = old.item), size, is_old_copy
            FROM old ORDER BY rater"""
    )
    return [OldLabels(*row) for row in rows]


def mark_labels(store: Store, batch: int, *, restore: bool) -> None:
    """Give the staged labels that were given before their first place in time, so that they revise nothing.

    With `restore`, one that has been revised since is given anew.
    """
    with store.write():
        store.execute(
            f"""DELETE FROM label_rows WHERE batch = {batch} AND seq IN (
                    SELECT seq FROM {_LABELS} WHERE batch = {batch}
                    QUALIFY seq > min(seq) OVER (PARTITION BY {_RATING}, said))"""
        )
        store.execute(
            f"""UPDATE label_rows SET seq = twin, is_repeat = true
                FROM ({_compared(batch)} SELECT seq, twin FROM twins WHERE stands OR NOT ?) repeated
                WHERE batch = {batch} AND label_rows.seq = repeated.seq""",
            [restore],
        )
