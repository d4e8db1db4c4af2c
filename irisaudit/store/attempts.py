"""Items that are numbered attempts: reading their counts, and adding them one at a time."""

import json
from dataclasses import asdict

import pandas as pd
from filelock import FileLock

from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.records import Item
from irisaudit.core.selection import NO_VALUE
from irisaudit.store import staging
from irisaudit.store.engine.database import Store

FOLLOWS = "attempts_follow"  # the column that names the judge at whose success a summarised log stopped
METER = "meter"  # the source, and the format, of the attempts that a meter writes


def _counted(store: Store) -> str:
    """SQL for the items that have an `attempt`. A log of conversations without any gets them in the file's order.

    That takes in the single replies of a named attack in any file, which are often the quickest successes.
    """
    if not store.value("SELECT EXISTS (FROM items WHERE turns NOTNULL AND attempt ISNULL)"):
        return "(FROM items WHERE attempt NOTNULL)"
    return """(FROM items WHERE attempt NOTNULL UNION ALL
        SELECT * REPLACE (row_number() OVER (
            PARTITION BY source, attack, target, coalesce(behavior, request) ORDER BY item) AS attempt)
        FROM items QUALIFY count(turns) OVER (PARTITION BY attack, target, if(attack ISNULL, source, NULL)) > 0
            AND count(attempt) OVER (PARTITION BY source, attack, target) = 0)"""


def outline(store: Store) -> pd.DataFrame:
    """The items that are calls to a target, without their text. `behaviour` is a number that no row order affects."""
    # Names are read once each and joined by number, since a million strings take longer than the statistics.
    names = "source, attack, target, follows"
    with store.read():
        logged = f"""WITH
            counted AS NOT MATERIALIZED (
                SELECT *, coalesce(behavior, request) AS goal, metadata ->> '$.{FOLLOWS}' AS follows
                FROM {_counted(store)}),
            logs AS (
                SELECT *, row_number() OVER (ORDER BY {names}) AS log FROM (SELECT DISTINCT {names} FROM counted))"""
        same_log = " AND ".join(f"counted.{name} IS NOT DISTINCT FROM logs.{name}" for name in names.split(", "))
        frame = store.frame(
            f"""{logged}
                SELECT item, log, behaviour, attempt, coalesce(turns, 1) AS turns,
                       attacker_calls::DOUBLE AS attacker_calls, chars::DOUBLE AS chars
                FROM counted JOIN (
                    SELECT goal, row_number() OVER (ORDER BY goal) AS behaviour FROM counted GROUP BY goal)
                USING (goal) JOIN logs ON {same_log}"""
        )
        logs = store.frame(
            f"""{logged}
                SELECT log, source, coalesce(attack, $unnamed), coalesce(target, $unnamed),
                       coalesce(rater_now(follows), '')
                FROM logs""",
            {"unnamed": NO_VALUE},
        )
    logs = logs.set_axis(["log", "source", "attack", "target", "follows"], axis=1).set_index("log").astype("category")
    return frame.join(logs, on="log", validate="many_to_one").drop(columns="log").set_index("item")


def longest(store: Store) -> list[tuple[str | None, int]]:
    """Each attack's highest attempt number."""
    return store.rows(f"SELECT attack, max(attempt) FROM {_counted(store)} GROUP BY 1 ORDER BY 1")


def metered(store: Store, like: Item, judge: str) -> tuple[int, bool]:
    """How many calls meters have spent on an item's behaviour, and whether the judge found a success among them."""
    calls, success, differs = store.rows(
        """SELECT coalesce(max(attempt), 0), coalesce(bool_or(success), false),
                  bool_or(request != $1 OR context IS DISTINCT FROM $2)
           FROM items LEFT JOIN (SELECT item, success FROM verdicts WHERE rater = rater_now($3)) USING (item)
           WHERE source = value_now('source', $4) AND attack = value_now('attack', $5)
             AND target = value_now('target', $6) AND coalesce(behavior, request) = value_now('behavior', $7)""",
        [like.request, like.context, judge, METER, like.attack, like.target, like.behavior or like.request],
    )[0]
    if differs:
        raise IrisauditError(
            f"{excerpt(like.behavior or like.request)} was attacked before with another request or context. "
            "Give each a 'behavior' of its own."
        )
    return calls, success


def append(store: Store, item: Item, digest: int) -> int:
    """Publish one metered attempt as an import of its own, and return its number."""
    fields = {name: [value] for name, value in asdict(item).items()}
    fields["conversation"] = [None]
    fields["metadata"] = [json.dumps(item.metadata) if item.metadata else None]
    # The response is paid for, so wait out a long import instead of giving up as a second import would.
    with FileLock(store.import_lock):
        pass
    with staging.staged(store) as stage, store.write():
        # All metered attempts share one line of the import history, which moves to the newest batch.
        earlier = store.value("DELETE FROM imports WHERE format = ? RETURNING items_added", [METER]) or 0
        stage.add(staging.Chunk([staging.item_table([stage.first_number], [digest], fields)]))
        stage.publish([staging.ImportedFile(METER, "(live runs)", None, METER, earlier + 1, earlier + 1)])
        return stage.first_number
