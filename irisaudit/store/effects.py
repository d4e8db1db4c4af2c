"""Counts that tell what a mend does, and the states that it must not leave a study in."""

from typing import NamedTuple

from irisaudit.store.engine.database import Store
from irisaudit.store.labeling.labels import newest


class Holdings(NamedTuple):
    items: int
    labels: int
    verdicts: int
    waiting_labels: int  # those on items whose import is undone


def holdings(store: Store) -> Holdings:
    def count(view: str, condition: str) -> str:
        return f"(SELECT count(*) FROM {newest(condition, view)} WHERE action = 'label')"

    waiting = count("kept_labels", "is_published(batch) AND item IN (FROM gone_items)")
    return Holdings(
        *store.rows(
            f"""SELECT (SELECT count(*) FROM items), {count("labels", "true")},
                       (SELECT count(*) FROM verdicts WHERE NOT is_hidden(rater)), {waiting}"""
        )[0]
    )


def doubled_item(store: Store) -> tuple[str, str] | None:
    """The source and id of an item that two imports in force both hold."""
    rows = store.rows(
        """SELECT source, id FROM items GROUP BY ALL HAVING count(*) > 1
           UNION ALL SELECT min(source), min(id) FROM items GROUP BY item HAVING count(*) > 1 LIMIT 1"""
    )
    return (rows[0][0], rows[0][1]) if rows else None


def doubled_verdict(store: Store) -> str | None:
    """A judge with two verdicts on one item. Only imports and merges can cause that."""
    judge: str | None = store.value(
        """SELECT rater FROM kept_verdicts WHERE is_published(batch)
           AND rater IN (SELECT rater_now(key) FROM rater_rows WHERE spec ISNULL GROUP BY 1 HAVING count(*) > 1)
           GROUP BY item, rater, variant HAVING count(*) > 1 LIMIT 1"""
    )
    return judge


class Overlap(NamedTuple):
    """Of two raters' labels in one scheme: on how many items both gave one, and how many of those are the same."""

    rater: str
    other: str
    shared: int
    same: int
    classes: int  # how many of success and no success occur among them


def overlaps(store: Store, names: list[str]) -> list[Overlap]:
    """For each of the named raters, with everyone else."""
    rows = store.rows(
        f"""WITH given AS MATERIALIZED (
                SELECT item, rater, scheme, version, answers::TEXT AS answers, success
                FROM {newest("purpose = 'rating' AND blind", "all_labels")} WHERE action = 'label')
            SELECT a.rater, b.rater, count(*), count(*) FILTER (a.answers = b.answers), count(DISTINCT a.success)
            FROM (FROM given WHERE rater IN ?) a JOIN given b USING (item, scheme, version)
            WHERE a.rater != b.rater GROUP BY 1, 2 ORDER BY 1, 2""",
        [names],
    )
    return [Overlap(*row) for row in rows]
