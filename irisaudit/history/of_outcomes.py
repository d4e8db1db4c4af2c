"""Setting an outcome's items and its title, and listing a study's outcomes."""

from typing import Any

import pandas as pd

from irisaudit.core.advice import Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.reports import Report, given
from irisaudit.core.selection import Condition, Selection
from irisaudit.core.wording import counted
from irisaudit.history import changes
from irisaudit.labeling.outcomes import named
from irisaudit.store import Store, amendments
from irisaudit.store.history import ChangeKind
from irisaudit.view import View, design, outcomes, reference

LONGEST_TITLE = 60


def settle(store: Store, name: str, where: tuple[Condition, ...] | None, title: str | None) -> Report:
    """What is None stays as it is. The study reports the outcome from now on."""
    with changes.mending(store):
        view = View.of(store, Selection(where or ()))
        before = named(outcomes.known(view), name)
        details: dict[str, Any] = {} if where is None else {"where": _as_stored(view, where)}
        if title is not None:
            details["title"] = title = " ".join(title.split())
            if not 0 < len(title) <= LONGEST_TITLE:
                raise IrisauditError(f"A title has 1 to {LONGEST_TITLE} characters, such as: over-refusal rate.")
        earlier = amendments.of(store).outcomes.get(name, {})
        if before.is_reported and details.items() <= earlier.items():
            return Report([f"{name} is set so already, so nothing changed."])
        made = changes.make(store, ChangeKind.OUTCOME, {"outcomes": {name: details}})
        own = View.of(store).for_outcome(name)
        now = outcomes.chosen(own)
        report = made.report(f"{name} gives the {now.title}, of {now.item_words}: {len(own.items):,}.")
        return Report(report.lines, _gaps(own) if where is not None else [], change=made.number)


def _as_stored(view: View, where: tuple[Condition, ...]) -> list[list[object]]:
    for one in where:
        if view.is_derived(one.field):
            raise IrisauditError(
                f"{one.field} is worked out and not imported, so it cannot say what an outcome is about. "
                f"Give {Option.WHERE} a column of the items."
            )
    return amendments.of(view.store).as_stored(view.as_spelt(where))


def _gaps(own: View) -> list[str]:
    """Labels and draws that were made while the outcome was about other items."""
    plan, scheme = design.planned(own), outcomes.scheme_of(own)
    chosen = reference.if_any(own.changed(scheme=scheme.versioned_name)) if reference.offers(own) else None
    unanswered = len(chosen.covered.difference(chosen.items.index)) if chosen else 0
    undrawn = len(own.items.index[own.items["recorded"]].difference(plan.members.index)) if plan else 0
    return given(
        f"{counted(unanswered, 'labelled items have')} no answer for it. Complete those labels, under “My labels” or "
        "on a sheet, before you rely on its rate."
        if unanswered
        else None,
        f"The sample was not drawn from {undrawn:,} of these. A top-up takes them in." if undrawn else None,
    )


def table(view: View) -> pd.DataFrame:
    """A row for each outcome that the study reports, or that its scheme or a judge could answer."""
    scheme, lines = outcomes.scheme_of(view), []
    for one in outcomes.known(view).values():
        own = view.for_outcome(one.name)
        if one.is_reported or one.name in scheme.events or own.judges:
            judges = ", ".join(judge.name for judge in own.judges)
            lines.append([one.name, one.title, one.is_reported, one.item_words, len(own.items), judges])
    return pd.DataFrame(lines, columns=["outcome", "title", "reported", "about", "items", "judges"])
