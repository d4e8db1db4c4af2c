"""Sending the single labels that every judge contradicts to a second person."""

import numpy as np

from irisaudit.analyses.diagnose import labels
from irisaudit.core.advice import Command
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Purpose
from irisaudit.core.reports import Report
from irisaudit.core.wording import counted
from irisaudit.labeling import schemes
from irisaudit.store import items
from irisaudit.store.labeling import tasks
from irisaudit.store.labeling.tasks import Task
from irisaudit.stress import subsets
from irisaudit.view import View, outcomes, reference


def send(view: View) -> Report:
    """As many random other items go with them, so that nobody can tell that an item is in doubt.

    The second labels enter no rate: correcting only what judges dispute would pull it toward them.
    """
    outcomes.required_judges(view)
    used, active = reference.of(view).scheme, view.read(schemes.active)
    if used.versioned_name != active.versioned_name:
        raise IrisauditError(
            f"These labels are in the scheme {used.versioned_name}, and annotators label in {active.versioned_name}. "
            f"Change that with {Command.CONFIGURE}."
        )
    single = labels.single(view)
    is_sent = single.index.isin(tasks.listed(view.store, Purpose.RECHECK)["item"])
    single = single[~is_sent & view.items["recorded"].loc[single.index]]
    if (doubted := single.index[single["is_contradicted"]]).empty:
        return Report(["No label that every judge contradicts is left to send."])
    others = subsets.shuffled(single.index[~single["is_contradicted"]], len(doubted), stream=2)
    chosen = np.union1d(doubted, others).tolist()
    items.require_text(view.store, chosen)
    tasks.add(view.store, Purpose.RECHECK, [Task(number, 1) for number in chosen])
    return Report(
        [
            f"Sent {counted(len(doubted), 'items')} to a second person, among {len(others):,} random others. They come "
            f"up in the queue of anyone who has not labelled them, in {Command.APP}.",
            "The second labels enter no rate.",
        ]
    )
