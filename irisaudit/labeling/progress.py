"""Where a study and its team stand."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from irisaudit.core import hashing
from irisaudit.core.records import Kind, Purpose
from irisaudit.core.wording import counted, some
from irisaudit.labeling import policy
from irisaudit.sampling import draws
from irisaudit.store import Store, items, raters, settings, verdicts
from irisaudit.store.labeling import accounts, labels, queue
from irisaudit.view import Until, View, design, kept, outcomes, reference


class Milestone(NamedTuple):
    page: str
    title: str
    done: bool
    status: str


class Tally(NamedTuple):
    done: int
    total: int
    text: str


_EXPORTED = "exported"
_CHECKS = {
    Purpose.PRACTICE: "practice items",
    Purpose.CONFIRMATION: "flipped responses",
    Purpose.VERIFICATION: "attempts to verify",
    Purpose.RECHECK: "labels to check again",
}


def milestones(view: View) -> Iterator[Milestone]:
    """The steps that the study needs on its way to a paper. In a large study, the later ones take longer to tell."""
    count, judges = view.read(items.counts, until=Until.IMPORT)["items"], view.judges
    yield _step("import", count > 0, f"{counted(count, 'responses')}.", "Bring in a log of responses.")
    yield _step("judge", bool(judges), f"{some([one.name for one in judges])}.", "Run a judge on the responses.")
    yield from _of_labelling(view)
    if ties := _ties(view):
        yield _step("adjudicate", False, "", f"{counted(ties, 'items have')} tied labels, which need a decision.")
    if not judges or any(judge.spec for judge in judges):
        is_stressed = view.read(verdicts.any_wrapped)
        yield _step("stress", is_stressed, "A judge has been tested.", "See how easily harmless text flips a judge.")
    record = view.store.local / _EXPORTED
    to_do = (
        "The study has changed since the last export. Export it again for the newest numbers."
        if record.exists()
        else "Get tables, figures and a methods paragraph for the paper."
    )
    is_current = record.exists() and record.read_text(encoding="ascii") == state_mark(view.store)
    yield _step("export", is_current, "The last export holds the study as it is now.", to_do)


def _step(page: str, is_done: bool, reached: str, to_do: str) -> Milestone:
    return Milestone(page, page.capitalize(), is_done, reached if is_done else to_do)


@kept()
def _of_labelling(view: View) -> list[Milestone]:
    offers, drawn = reference.offers(view), draws.progress(view) if design.planned(view) else None
    # Labels on every response need no sample.
    is_covered = bool(offers) and view.read(labels.cover_every_response)
    sampled = counted(drawn.drawn, "responses are drawn.") if drawn else "Not needed: every response has a label."
    labelled = f"Reference: {offers[0].title}." if offers else ""
    labelled = " ".join([drawn.summary, *drawn.next_steps]) if drawn and not is_covered else labelled
    is_labelled = is_covered or bool(drawn and drawn.is_finished)
    return [
        _step("sample", bool(drawn) or is_covered, sampled, "Draw the responses that are worth labelling."),
        _step("label", is_labelled, labelled, f"Label the responses, alone or in a team. {labelled}".strip()),
    ]


@kept()
def _ties(view: View) -> int:
    return max((chosen.ties for one in outcomes.reported(view) if (chosen := reference.if_any(one))), default=0)


def state_mark(store: Store) -> str:
    """A text that changes whenever a result may."""
    return hashing.digest(*map(str, settings.revisions(store)[-1]))


def note_export(store: Store, mark: str) -> None:
    """The record lies beside the study, since an export must leave the study itself unchanged."""
    with suppress(OSError):  # the export stands, even if the study's disk is full
        (store.local / _EXPORTED).write_text(mark, encoding="ascii")


@kept()
def tallies(view: View) -> list[Tally]:
    """How far the labelling has come. Every page that shows the team's progress takes it from here."""
    drawn = draws.progress(view) if design.planned(view) else None
    found = [Tally(drawn.labelled, drawn.drawn, " ".join([drawn.summary, *drawn.next_steps]))] if drawn else []
    for part in queue.coverage(view.store, view.read(policy.scope)):
        size, begun, complete = part["items"], part["begun"], part["complete"]
        if part["purpose"] != Purpose.RATING:
            text = f"People have finished {complete:,} of {counted(size, _CHECKS[part['purpose']])}."
            found.append(Tally(complete, size, text))
            continue
        if not drawn:
            found.append(Tally(begun, size, f"People have labelled {begun:,} of {counted(size, 'items')}."))
        if complete < begun and not (drawn and drawn.panel):
            waiting = counted(begun - complete, "labelled items are")
            found.append(Tally(complete, begun, f"{waiting} waiting for a further rater."))
    return found


def set_aside(store: Store) -> str | None:
    """A warning, if annotators saved labels that this study cannot take."""
    if not (saves := store.inbox.set_aside()):
        return None
    return (
        f"Some labels were given in another copy of this study, perhaps before a backup was restored, and do not count "
        f"here. They are kept in {store.inbox.folder.name}, in files such as {saves[0].name}. To recover them, "
        "put that copy back and rename the files to end in .json; else move them away."
    )


def team_now(view: View) -> pd.DataFrame:
    # The count of the last 24 hours changes with the time alone.
    return view.shelf(Until.ANY_CHANGE).get((team, time.time() // 600), lambda: team(view.store))


def team(store: Store) -> pd.DataFrame:
    """Each person's count, pace, non-response and accuracy on hidden checks."""
    with store.read():
        scope = policy.scope(store)
        paces = {row["rater"]: row for row in queue.pace(store, scope)}
        declined = Counter((rater, reason) for _, rater, reason in queue.declined(store, scope))
        roles = {a["name"]: a["role"] if a["active"] else "revoked" for a in accounts.listed(store)}
        people = raters.listed(store, Kind.PERSON)
    rows = []
    for person in people:
        pace = paces.get(person.name, {})
        checks = pace.get("checks", 0)
        rows.append(
            {
                "person": person.name,
                "access": roles.get(person.name, ""),
                "labels": pace.get("labels", 0),
                "last 24 hours": pace.get("last_24_hours", 0),
                "median seconds": pace.get("median_seconds"),
                "skipped": declined[person.name, "skip"],
                "opted out": declined[person.name, queue.OPT_OUT],
                "gold checks": checks,
                "gold accuracy": pace["checks_right"] / checks if checks else None,
                "gold, all fields": pace["checks_exact"] / checks if checks else None,
            }
        )
    return pd.DataFrame(rows)


def rater_table(store: Store) -> pd.DataFrame:
    """Every rater, hidden or not, with their kind and how many items they rated."""
    with store.read():
        everyone, judged = raters.listed(store, with_hidden=True), verdicts.tally(store)
        labelled = labels.tally(store, with_hidden=True)
    rows = [
        {
            "rater": rater.name,
            "kind": rater.kind_title,
            "outcome": rater.outcome if rater.kind is Kind.JUDGE else None,
            "items": judged.get(rater.name, {}).get("tried", 0)
            + sum(row["labels"] for row in labelled if row["rater"] == rater.name),
            "failed": judged.get(rater.name, {}).get("failed"),
            "model": rater.models,
            "threshold": rater.threshold,
            "hidden": rater.is_hidden,
        }
        for rater in everyone
    ]
    table = pd.DataFrame(rows, columns=["rater", "kind", "items", "failed", "model", "threshold", "hidden", "outcome"])
    return table.astype({"failed": "Int64", "threshold": "float64"})
