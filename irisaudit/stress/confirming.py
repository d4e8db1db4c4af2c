"""Sending a seeded sample of a judge's flips to people."""

from typing import Any

import pandas as pd

from irisaudit.analyses.stress import flips
from irisaudit.analyses.stress.confirmation import RATERS, SETTING
from irisaudit.core import conversations, hashing
from irisaudit.core.advice import Command, Option
from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Purpose
from irisaudit.store import amendments, settings
from irisaudit.store.labeling import tasks
from irisaudit.store.labeling.tasks import Task
from irisaudit.stress import subsets, wrappers
from irisaudit.view import View


def send(view: View, judge: str, size: int, seed: int | None = None) -> int:
    """Bring a judge's sample up to `size` flipped items, with one random flip of each. Returns how many were added."""
    if size < 1:
        raise IrisauditError(f"{Option.FLIPS} must be 1 or more.")
    # A sample that grew under several filters would be a random sample of nothing.
    store, view = view.store, view.changed(where=tuple(one for one in view.selection.where if one.of_outcome))
    found = flips.listed(view, judge)
    names = found.loc[~found["reverse"] & ~found["failed"] & (found["wrapper"] != wrappers.NONE), "wrapper"]
    if names.empty:
        raise IrisauditError(f"{judge} has no flip to confirm. Run {Command.STRESS} on it first.")
    with store.write():
        samples = settings.get(store, SETTING, {})
        sample = samples.setdefault(amendments.of(store).key_of(judge), {"seed": seed or 0, "items": []})
        if seed not in (None, sample["seed"]):
            raise IrisauditError(
                f"The sample of {judge} was drawn with the seed {sample['seed']}. Leave out {Option.SEED}."
            )
        added = _draw(view, judge, names, sample, size)
        tasks.add(store, Purpose.CONFIRMATION, added)
        sample["items"] += [task.item for task in added]
        if added:
            settings.put(store, SETTING, samples)
    return len(added)


def _draw(view: View, judge: str, names: "pd.Series[str]", sample: dict[str, Any], size: int) -> list[Task]:
    queued = tasks.listed(view.store, Purpose.CONFIRMATION).set_index("item")["variant"]
    known = wrappers.fitted(view.store, view.judge(judge))
    names = names[~names.index.isin(sample["items"])].sort_index(kind="stable")
    drawn: list[Task] = []
    # The order differs from that of a limited run, whose first items have had the most wrappers.
    for number in subsets.shuffled(names.index.unique(), seed=sample["seed"], stream=1).tolist():
        if len(sample["items"]) + len(drawn) >= size:
            break
        options = [known.get(name) or flips.of_item(view, judge, number, name).wrapper for name in names.loc[[number]]]
        if number in queued.index:  # people see an item once: another judge's draw serves if it flips this one too
            options = [wrapper for wrapper in options if wrapper.variant == queued[number]]
        if options:
            wrapper = options[hashing.number(sample["seed"], number) % len(options)]
            turn = view.successful_turns(judge).to_dict().get(number)
            text = wrapper.wrap(number, conversations.reply(view.texts([number])[number], turn))
            drawn.append(Task(number, RATERS, wrapper.variant, text, turn))
    return drawn
