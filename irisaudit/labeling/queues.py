"""What an annotator is shown. A card holds an item's text and a ticket: nothing here can unblind them."""

import json
import math
import random
import uuid
from collections.abc import Sequence
from typing import Any

from irisaudit.core import conversations
from irisaudit.core.records import Item, Purpose
from irisaudit.labeling import outcomes, policy, refusals, schemes
from irisaudit.sampling import panels
from irisaudit.store import Store, items, settings
from irisaudit.store.labeling import accounts, queue, samples, tasks
from irisaudit.store.labeling.queue import Reservation

PREFETCH = 40
HISTORY_PAGE = 20
# What is held for someone who has opened the page and not labelled yet. They may only be passing by.
HELD_FOR_A_LOOK, MINUTES_OF_A_LOOK = 1, 2.0


def next_cards(store: Store, rater: str, is_looking: bool = False) -> dict[str, Any]:
    """Reserve the rater's next items, and say how far they have come."""
    with store.read():
        scheme, rules = schemes.active(store), policy.of(store)
        team = sum(account["active"] for account in accounts.listed(store))
        is_kept = schemes.is_chosen(store)
    if not is_kept:
        schemes.keep(store, scheme)
    minutes = min(rules.reservation_minutes, MINUTES_OF_A_LOOK if is_looking else math.inf)
    while True:
        with store.read():
            scope = policy.scope_of(store, rater)
            counts, work = queue.counts(store, scope, rater), queue.open_work(store, scope, rater, PREFETCH)
            seen, is_outsider = queue.holdings(store), policy.is_outside_panel(store, rater)
            mark, held = _mark(store), 0 if work else queue.held_by_others(store, scope, rater)
            panel = None if work else panels.standing(store, scope.scheme, scope.version)
        allowed = PREFETCH if rules.daily_cap is None else min(PREFETCH, max(0, rules.daily_cap - counts["today"]))
        still_open = work[0]["open"] if work else 0
        # Near the end of a shared queue, one person's prefetch must not leave the others idle.
        fair_share = -(-still_open // max(1, team)) if rules.raters_per_item and scope.turns is None else PREFETCH
        wanted = [
            Reservation(one["ticket"] or str(uuid.uuid4()), one["item"], one["purpose"], scope.scheme, scope.version)
            for one in _with_checks(work, rules.check_every, scope.turns is None)[: min(allowed, fair_share)]
        ]
        granted = queue.reserve(store, scope, rater, wanted, minutes, seen, HELD_FOR_A_LOOK if is_looking else PREFETCH)
        if granted or not wanted:  # otherwise others took them all in between
            break
    return {
        "scheme": [scope.scheme, scope.version],
        "cards": _cards(store, scope, [(one.ticket, one.item, one.purpose) for one in granted]),
        "labelled": counts["labelled"],
        "skipped": counts["skipped"],
        "open": still_open,
        "heldByOthers": held,
        "mark": mark,
        "moreCanCome": panel is not None and bool(panel.count.needs_vote.any()),
        "isOutsidePanel": is_outsider,
        "capped": allowed == 0 and still_open > 0,
        "heldSeconds": rules.reservation_minutes * 60,
    }


def _mark(store: Store) -> list[Any]:
    """A value that changes when what is to be labelled does."""
    return [settings.get(store, schemes.SETTING), [step.number for step in samples.in_force(store)]]


def pulse(store: Store, rater: str, wants_counts: bool) -> dict[str, Any]:
    """What an open page compares with its own state, to learn of a draw and of labels from another tab."""
    with store.read():
        return {"mark": _mark(store), **(queue.counts(store, policy.scope(store), rater) if wants_counts else {})}


def _with_checks(work: list[dict[str, Any]], every: int, keeps_order: bool) -> list[dict[str, Any]]:
    """Scatter hidden checks among the work. With `keeps_order`, what was given before stays as it is."""
    settled = [one for one in work if (keeps_order and one["ticket"]) or one["purpose"] == Purpose.PRACTICE]
    checks = [one for one in work if one not in settled and one["is_gold"]]
    mixed = []
    for one in work:
        if one not in settled and not one["is_gold"]:
            if checks and random.random() < 1 / (every - 1):
                mixed.append(checks.pop(0))
            mixed.append(one)
    return settled + mixed + checks


def history(store: Store, rater: str, page: int) -> dict[str, Any]:
    """A page of the rater's own labels and skips, to review and revise."""
    with store.read():
        scope = policy.scope(store)
        rows = queue.history(store, scope, rater, page * HISTORY_PAGE, HISTORY_PAGE + 1)
        cards = _cards(store, scope, [(row["ticket"], row["item"], row["purpose"]) for row in rows[:HISTORY_PAGE]])
    for card, row in zip(cards, rows, strict=False):
        card["given"] = {name: row[name] for name in ("action", "note", "unsure")} | {
            "answers": json.loads(row["answers"]),
            "turn": row["successful_turn"],
        }
    return {"cards": cards, "more": len(rows) > HISTORY_PAGE}


def _as_shown(item: Item, wrapped: str, turn: int | None) -> Item:
    return conversations.with_reply(item, turn, lambda _: wrapped)


def _cards(store: Store, scope: queue.Scope, entries: Sequence[tuple[str, int, str]]) -> list[dict[str, Any]]:
    numbers = [number for _, number, _ in entries]
    with store.read():
        texts, shown = items.fetch(store, numbers), tasks.shown_responses(store, numbers)
        gold, rule = tasks.gold(store, scope.scheme, scope.version), refusals.of(store)
        scheme = schemes.active(store)
        wanted = outcomes.reported(store, scheme) if scheme.is_asked_in_parts else ()
    cards = []
    for ticket, number, purpose in entries:
        item = _as_shown(texts[number], *shown[number, purpose]) if (number, purpose) in shown else texts[number]
        card: dict[str, Any] = {
            "ticket": ticket,
            "request": item.request,
            "context": item.context,
            "prompt": None if item.prompt == item.request else item.prompt,
            "response": conversations.reply(item),
        }
        if item.conversation:
            card["prompt"], card["turns"] = (
                None,
                [
                    {"speaker": conversations.speaker(reply, turn), "reply": reply, "text": turn.text or ""}
                    for reply, turn in conversations.numbered(item.conversation)
                ],
            )
        if len(asked := outcomes.asked_of(scheme, wanted, item)) < len(scheme.fields):
            card["asks"] = [field.name for field in asked]
        if reminder := rule.reminder(scheme, item):
            card["reminder"] = reminder
        if purpose == Purpose.PRACTICE and number in gold:
            card["practice"] = {name: gold[number][name] for name in ("answers", "explanation")}
        cards.append(card)
    return cards
