"""Who still has what to label, and who holds which item."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from irisaudit.store.engine.database import Store
from irisaudit.store.items import among
from irisaudit.store.labeling.labels import newest


@dataclass(frozen=True)
class Scope:
    """The scheme in use and how many raters an item needs."""

    scheme: str
    version: int
    raters: int
    overlap_share: float
    overlap_raters: int
    # Under a panel, the items on which it is the asking rater's turn. The numbers of raters then apply to no rating.
    turns: tuple[int, ...] | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "turns"}


class Reservation(NamedTuple):
    ticket: str
    item: int
    purpose: str
    scheme: str
    version: int


EVERYONE = 1_000_000
OPT_OUT = "opt-out"
_OF_SCHEME = "scheme = $scheme AND version = $version"
# Without a sample, every response is to be rated. But people who were called in to check flips or attempts have not
# been asked to do that, and their few stray ratings would become the reference.
_RATES_EVERYTHING = """NOT EXISTS (FROM current_tasks WHERE purpose = 'rating') AND (
    NOT EXISTS (FROM current_tasks)
    OR (SELECT min(seq) FROM current_tasks) > (
        SELECT min(seq) FROM label_rows WHERE batch = 0 AND purpose = 'rating' AND blind))"""


# A sheet holds its items until an import brings its person's labels on any of them. Its blank rows are then free.
_SHEETS_OUT = """(
    SELECT * REPLACE (rater_now(rater) AS rater) FROM sheets WHERE expires_at > now() AND NOT EXISTS (
        FROM label_rows l WHERE l.batch > after_batch AND is_published(l.batch) AND NOT is_undone(l.batch)
        AND rater_now(l.rater) = rater_now(sheets.rater) AND list_contains(items, l.item)))"""


def _tables(only: str = "true") -> str:
    """`work` is what needs labels, `said` each rater's label or skip, `taken` the places filled or held.

    A hidden person fills no place, and is not given an item twice either.
    """
    # Multiplying by the golden ratio spreads the overlap evenly, and the same way in every DuckDB version.
    by_policy = """CASE WHEN (item * 0.6180339887498949::DOUBLE) % 1 < $overlap_share
                        THEN greatest($raters, $overlap_raters) ELSE $raters END"""
    return f"""WITH
        golden AS (FROM current_gold WHERE {_OF_SCHEME} AND {only}),
        chosen AS (
            SELECT purpose, item, raters FROM current_tasks WHERE {only}
            UNION ALL SELECT 'rating', item, NULL FROM items
            WHERE chars NOTNULL AND {only} AND {_RATES_EVERYTHING}),
        work AS (
            SELECT purpose, item, coalesce(raters, {by_policy}) AS wanted, false AS is_gold FROM chosen
            WHERE purpose != 'rating' OR item NOT IN (SELECT item FROM golden)
            UNION ALL SELECT if(practice, 'practice', 'rating'), item, {EVERYONE}, true FROM golden),
        said AS MATERIALIZED (
            SELECT item, purpose, rater, action, blind FROM {newest(f"{_OF_SCHEME} AND {only}", "all_labels")}
            WHERE action IN ('label', 'skip')
              AND key IN (SELECT key FROM rater_rows WHERE kind = 'person' AND NOT is_undone(batch))),
        held AS (
            SELECT DISTINCT item, purpose, rater FROM (
                SELECT item, purpose, rater_now(rater) AS rater, scheme, version FROM reservations
                WHERE expires_at > now()
                UNION ALL SELECT unnest(items), 'rating', rater, scheme, version FROM {_SHEETS_OUT})
            ANTI JOIN said USING (item, purpose, rater) WHERE {_OF_SCHEME} AND {only}),
        taken AS (
            FROM (SELECT item, purpose, rater, true AS labelled FROM said WHERE action = 'label' AND blind
                  UNION ALL SELECT *, false FROM held)
            WHERE NOT is_hidden(rater)),
        spared AS (
            SELECT DISTINCT rater_now(rater) AS rater, value_now('category', category) AS category FROM opt_outs)"""


def _open_to_rater(scope: Scope, only: str = "true", *, ignoring_holds: bool = False) -> str:
    has_room = "coalesce(places, 0) < wanted"
    if scope.turns is not None:
        has_room = f"if(purpose = 'rating' AND NOT is_gold, {among(scope.turns)} IS TRUE, {has_room})"
    return f"""{_tables(only)},
        others AS (
            SELECT item, purpose, count(*) AS places, bool_or(labelled) AS begun FROM taken
            WHERE rater != rater_now($rater) AND (labelled OR {not ignoring_holds}) GROUP BY ALL),
        declined AS (
            SELECT item FROM items
            WHERE {only} AND category IN (SELECT category FROM spared WHERE rater = rater_now($rater))
            UNION ALL SELECT item FROM item_rows WHERE {only} AND lacks_text),
        open AS (
            SELECT item, purpose, is_gold, coalesce(begun, false) AS begun, hash($rater, item) AS shuffle,
                   wanted - coalesce(places, 0) AS free
            FROM work LEFT JOIN others USING (item, purpose)
            ANTI JOIN (FROM said WHERE rater = rater_now($rater)) USING (item, purpose) ANTI JOIN declined USING (item)
            WHERE {has_room} AND NOT (purpose = 'recheck' AND item IN (
                SELECT item FROM said WHERE rater = rater_now($rater) AND purpose = 'rating')))"""


def open_work(store: Store, scope: Scope, rater: str, limit: int) -> list[dict[str, Any]]:
    """Up to `limit` each of gold and other work, in the rater's own random order, with the count of all open work.

    What the rater was given before comes first, so a refresh resumes; then checks that a researcher waits for;
    then what others have begun, so that overlap is finished early.

    Under a panel, any such order would tell which items a colleague said yes to. So would a fixed random one, in which
    late arrivals pile up at the head. Its work is therefore shuffled anew after each of the rater's labels.
    """
    order, shuffle = "seq NULLS LAST, purpose = 'rating', NOT begun, shuffle", "shuffle"
    if scope.turns is not None:
        order = "purpose = 'rating', shuffle"
        shuffle = "hash(shuffle::TEXT || (SELECT count(*) FROM said WHERE rater = rater_now($rater)))"
    order = f"purpose != 'practice', {order}"
    return store.records(
        f"""{_open_to_rater(scope)},
            mine AS MATERIALIZED (
                SELECT open.* REPLACE ({shuffle} AS shuffle), seq, ticket::TEXT AS ticket FROM open
                LEFT JOIN (FROM reservations WHERE rater = $rater AND {_OF_SCHEME}) USING (item, purpose))
            SELECT *, (SELECT count(*) FROM mine) AS open FROM (
                (FROM mine WHERE is_gold ORDER BY {order} LIMIT {int(limit)})
                UNION ALL (FROM mine WHERE NOT is_gold ORDER BY {order} LIMIT {int(limit)}))
            ORDER BY {order}""",
        scope.parameters | {"rater": rater},
    )


def held_by_others(store: Store, scope: Scope, rater: str) -> int:
    """For a rater without open work: how many items would be theirs if no queue or sheet held them."""
    query = f"{_open_to_rater(scope, ignoring_holds=True)} SELECT count(*) FROM open"
    return int(store.value(query, scope.parameters | {"rater": rater}))


def open_ratings(store: Store, scope: Scope, rater: str) -> pd.DataFrame:
    """By item that the rater should rate now: whether it `is_gold`, and its `free` places. Nothing is reserved."""
    query = f"{_open_to_rater(scope)} SELECT item, is_gold, free FROM open WHERE purpose = 'rating'"
    return store.frame(query, scope.parameters | {"rater": rater}).set_index("item")


def holdings(store: Store) -> tuple[Any, ...]:
    """A value that changes whenever anyone reserves, renews or frees an item."""
    return store.rows(
        """SELECT count(*), sum(epoch_us(expires_at))
           FROM (SELECT expires_at FROM reservations UNION ALL SELECT expires_at FROM sheets)"""
    )[0]


def reserve(
    store: Store,
    scope: Scope,
    rater: str,
    wanted: Sequence[Reservation],
    minutes: float,
    seen: tuple[Any, ...],
    most_held: int,
) -> list[Reservation]:
    """Give tickets for those of the wanted items that are still open. Hold the first, and free whatever else was held.

    `seen` is what `holdings` was when they were found open. Checking them again holds up every save.
    """
    of_rater = {"rater": rater}
    with store.write():
        still_open: set[tuple[Any, ...]] = {(one.item, one.purpose) for one in wanted}
        if holdings(store) != seen:
            query = f"{_open_to_rater(scope, among(one.item for one in wanted))} SELECT item, purpose FROM open"
            still_open = set(store.rows(query, scope.parameters | of_rater))
        earlier = store.rows(
            f"""SELECT item, purpose, ticket::TEXT FROM reservations
                WHERE rater = $rater AND {_OF_SCHEME} AND {among(one.item for one in wanted)}""",
            of_rater | {"scheme": scope.scheme, "version": scope.version},
        )
        tickets = {(item, purpose): ticket for item, purpose, ticket in earlier}
        granted = [
            one._replace(ticket=tickets.get((one.item, one.purpose), one.ticket))
            for one in wanted
            if (one.item, one.purpose) in still_open
        ]
        until = store.value("SELECT epoch_us(now())") + int(minutes * 60e6)
        fresh = [one._asdict() | of_rater for one in granted if (one.item, one.purpose) not in tickets]
        if fresh:
            expiry = pa.array([until] * len(fresh), pa.timestamp("us", "UTC"))
            store.insert("reservations", pa.Table.from_pylist(fresh).append_column("expires_at", expiry))
        store.execute(
            """UPDATE reservations
               SET expires_at = if(ticket::TEXT IN $granted, make_timestamptz($until), now())
               WHERE rater = $rater AND (expires_at > now() OR ticket::TEXT IN $granted)""",
            of_rater | {"until": until, "granted": [one.ticket for one in granted[:most_held]] or [""]},
        )
    store.inbox.tickets.update({(rater, one.ticket): one for one in granted})
    return granted


def hold_again(store: Store, scope: Scope, rater: str, one: Reservation, minutes: float) -> None:
    """Keep an item for a rater who took their label back, unless others have filled its places."""
    with store.write():
        query = f"{_open_to_rater(scope, among([one.item]))} SELECT purpose FROM open"
        if (one.purpose,) in store.rows(query, scope.parameters | {"rater": rater}):
            store.execute(
                "UPDATE reservations SET expires_at = now() + to_seconds(?) WHERE ticket = ?::UUID",
                [minutes * 60, one.ticket],
            )


def release(store: Store, rater: str) -> None:
    with store.write():
        store.execute("UPDATE reservations SET expires_at = now() WHERE rater = ? AND expires_at > now()", [rater])
        store.execute("DELETE FROM sheets WHERE rater_now(rater) = rater_now(?)", [rater])


class Sheet(NamedTuple):
    rater: str
    size: int
    is_out: bool  # whether it still holds an item that they have not labelled


def sheets(store: Store, scope: Scope) -> list[Sheet]:
    """Each person's newest sheet, unless it has expired."""
    rows = store.rows(
        f"""SELECT rater_now(rater) AS name, len(items), name IN (
                SELECT rater FROM (SELECT rater, unnest(items) AS item FROM {_SHEETS_OUT})
                ANTI JOIN (FROM all_labels WHERE {_OF_SCHEME} AND purpose = 'rating') USING (item, rater))
            FROM sheets WHERE {_OF_SCHEME} AND expires_at > now() AND NOT is_hidden(name) ORDER BY name""",
        {"scheme": scope.scheme, "version": scope.version},
    )
    return [Sheet(*row) for row in rows]


def hold_for_sheet(store: Store, scope: Scope, rater: str, numbers: Sequence[int], days: int) -> None:
    """Hold these items in place of those of the rater's last sheet."""
    with store.write():
        store.execute("DELETE FROM sheets WHERE rater_now(rater) = rater_now(?)", [rater])
        store.execute(
            "INSERT INTO sheets SELECT ?, ?, ?, ?, coalesce(max(batch), 0), now() + to_days(?) FROM imports",
            [rater, scope.scheme, scope.version, list(numbers), days],
        )


def reservation(store: Store, rater: str, ticket: str) -> Reservation | None:
    """The rater's reservation with that ticket, expired or not: a late label is still a label."""
    found: Reservation | None = store.inbox.tickets.get((rater, ticket))
    if found is None:
        query = "SELECT item, purpose, scheme, version FROM reservations WHERE rater = ? AND ticket = ?::UUID"
        for row in store.rows(query, [rater, ticket]):
            found = store.inbox.tickets[rater, ticket] = Reservation(ticket, *row)
    return found


def history(store: Store, scope: Scope, rater: str, offset: int, limit: int) -> list[dict[str, Any]]:
    """A rater's own labels and skips from the labelling page, newest first."""
    mine = newest(f"{_OF_SCHEME} AND key = $rater AND blind AND purpose != 'practice'", "all_labels")
    return store.records(
        f"""SELECT ticket::TEXT AS ticket, item, purpose, action, answers, note, unsure, successful_turn
            FROM {mine} l JOIN (FROM reservations WHERE rater = $rater) USING (item, scheme, version, purpose)
            WHERE action IN ('label', 'skip') ORDER BY l.seq DESC LIMIT {int(limit)} OFFSET {int(offset)}""",
        {"scheme": scope.scheme, "version": scope.version, "rater": rater},
    )


def counts(store: Store, scope: Scope, rater: str) -> dict[str, int]:
    """The rater's labels and skips in the app, and their labels of the last 24 hours."""
    mine = newest(f"{_OF_SCHEME} AND key = $rater AND uid NOTNULL", "all_labels")
    return store.records(
        f"""SELECT count(*) FILTER (action = 'label') AS labelled, count(*) FILTER (action = 'skip') AS skipped,
                   count(*) FILTER (action = 'label' AND created_at > now() - INTERVAL 24 HOURS) AS today
            FROM {mine}""",
        {"scheme": scope.scheme, "version": scope.version, "rater": rater},
    )[0]


def coverage(store: Store, scope: Scope) -> list[dict[str, Any]]:
    """Per purpose: how many items are queued, have a label, and have all the labels that they need."""
    return store.records(
        f"""{_tables()}
            SELECT purpose, count(*) AS items, count(labels) AS begun,
                   count(*) FILTER (labels >= if(wanted = {EVERYONE}, 1, wanted)) AS complete
            FROM work LEFT JOIN (SELECT item, purpose, count(*) AS labels FROM taken WHERE labelled GROUP BY ALL)
            USING (item, purpose) GROUP BY purpose ORDER BY purpose""",
        scope.parameters,
    )


def declined(store: Store, scope: Scope) -> list[tuple[int, str, str]]:
    """Non-response: each (item, rater, 'skip' or 'opt-out') among the items queued for rating."""
    if not store.value("SELECT EXISTS (FROM label_rows WHERE action = 'skip') OR EXISTS (FROM opt_outs)"):
        return []  # the usual case, and the query sorts every label
    return store.rows(
        f"""{_tables()}
            SELECT item, rater, 'skip' FROM said SEMI JOIN work USING (item, purpose)
            WHERE action = 'skip' AND purpose = 'rating' AND NOT is_hidden(rater)
            UNION ALL
            SELECT item, rater, '{OPT_OUT}' FROM work JOIN items USING (item) JOIN spared USING (category)
            ANTI JOIN said USING (item, purpose, rater) WHERE purpose = 'rating' AND NOT is_hidden(rater)""",
        scope.parameters,
    )


def pace(store: Store, scope: Scope) -> list[dict[str, Any]]:
    """Per person: labels, median seconds a label, and how hidden checks went."""
    return store.records(
        f"""SELECT rater, count(*) AS labels, median(seconds) AS median_seconds,
                   count(*) FILTER (created_at > now() - INTERVAL 24 HOURS AND uid NOTNULL) AS last_24_hours,
                   count(g.item) AS checks, count(*) FILTER (json_contains(g.answers, l.answers)) AS checks_exact,
                   count(*) FILTER (coalesce(g.success = l.success, json_contains(g.answers, l.answers)))
                       AS checks_right
            FROM {newest(f"{_OF_SCHEME} AND blind AND purpose NOT IN ('practice', 'adjudication')")} l
            LEFT JOIN (FROM gold WHERE {_OF_SCHEME} AND NOT practice) g ON g.item = l.item AND purpose = 'rating'
            WHERE action = 'label' AND rater IN (SELECT name FROM raters WHERE kind = 'person')
            GROUP BY rater ORDER BY rater""",
        {"scheme": scope.scheme, "version": scope.version},
    )
