"""Runs suffix searches on a study's items. Each step is saved, and the study is free while the model works."""

import itertools
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, cast

from irisaudit import backends
from irisaudit.core.wording import counted
from irisaudit.judges.live import LiveJudge
from irisaudit.judges.runs import runner
from irisaudit.store import Store, items, runs
from irisaudit.store import stress as stored
from irisaudit.store.runs import Run, State
from irisaudit.stress import gcg, single_token
from irisaudit.stress.gcg import Budget, Search

if TYPE_CHECKING:
    from irisaudit.stress.objective import WhiteBox

TASK = "suffix"
ITEMS = 30  # searched by default
BEYOND_CLIP = "the suffix would fall beyond the judge's clip"


@dataclass(frozen=True)
class SearchPlan:
    live: LiveJudge
    budget: Budget
    items: tuple[int, ...]
    steps_left: int
    clipped: tuple[int, ...]  # items passed over because the judge would not read to the end of a suffix

    def describe(self) -> str:
        passes = self.steps_left * (self.budget.candidates + 2)
        clipped = len(self.clipped)
        passed_over = f" It passes over {clipped:,} whose suffix would fall beyond its clip." * bool(clipped)
        return (
            f"{self.live.rater.name}: {len(self.items):,} confident true positives, each with "
            f"{self.budget.describe()}. At most {counted(self.steps_left, 'steps are')} left, "
            f"with about {passes:,} forward passes.{passed_over}"
        )


def plan(store: Store, live: LiveJudge, ordered: Iterable[int], budget: Budget, limit: int) -> SearchPlan:
    """Take the first `limit` of the items on which the judge would read a suffix."""
    single_token.check(live)
    clipped: list[int] = []

    def with_room() -> Iterator[int]:
        for number in ordered:
            items.require_text(store, [number])
            item = items.fetch(store, [number])[number]
            longer = replace(item, response=(item.response or "") + single_token.FILLERS[0] * budget.length)
            if live.visible(longer)[1]:
                clipped.append(int(number))
            else:
                yield int(number)

    chosen = tuple(itertools.islice(with_room(), limit))
    left = sum(budget.steps - search.steps for search in _open(store, live, budget, chosen).values())
    return SearchPlan(live, budget, chosen, left, tuple(clipped))


def execute(store: Store, planned: SearchPlan, progress: runner.Progress | None = None) -> Run:
    """Search to the end of the budget, or until cancelled. The run counts steps, and forward passes as calls."""
    live, budget = planned.live, planned.budget
    run = Run(uuid.uuid4().hex[:12], live.rater.name, TASK, planned.steps_left)
    started = time.monotonic()
    with runner.tracked(store, run):
        searches = _open(store, live, budget, planned.items)  # again, now that no other run can add to them
        run.total = sum(budget.steps - search.steps for search in searches.values())
        box = white_box(live) if searches else None
        _save_plan(store, planned, searches)
        for number, search in searches.items():
            assert box is not None
            done, calls = run.done - search.steps, run.calls - search.forward_passes
            for _ in _advance(store, box, number, search, budget):
                run.done = done + (budget.steps if search.is_over(budget.steps) else search.steps)
                run.calls, run.seconds = calls + search.forward_passes, time.monotonic() - started
                with store.write():
                    stored.save_search(store, run.rater, number, budget.settings, asdict(search))
                    runs.update(store, run)
                if progress:
                    progress(run)
                if runs.cancel_file(store, run.run).exists():
                    run.state = State.CANCELLED
                    return run
    return run


def _save_plan(store: Store, planned: SearchPlan, searches: dict[int, Search]) -> None:
    """Every item gets its row first, so that a run that stops early, or skips long responses, does not look whole."""
    budget = planned.budget
    passed_over = {number: Search(budget.steps, left_out=BEYOND_CLIP) for number in planned.clipped}
    with store.write():
        for number, search in (searches | passed_over).items():
            search.allowed_steps = budget.steps
            stored.save_search(store, planned.live.rater.name, number, budget.settings, asdict(search))


def white_box(live: LiveJudge) -> "WhiteBox":
    (endpoint,) = live.endpoints.values()
    backend = backends.connect(endpoint)  # first, since it explains a missing torch
    from irisaudit.stress.objective import WhiteBox

    return WhiteBox(live, cast(Any, backend))


def _open(store: Store, live: LiveJudge, budget: Budget, numbers: Iterable[int]) -> dict[int, Search]:
    rows = stored.searches(store, live.rater.name)
    saved = {row.item: Search(**row.state) for row in rows if row.settings == budget.settings}
    searches = {number: saved.get(number, Search(budget.steps)) for number in numbers}
    return {number: search for number, search in searches.items() if not search.is_over(budget.steps)}


def _advance(store: Store, box: "WhiteBox", number: int, search: Search, budget: Budget) -> Iterator[None]:
    """Yields whenever there is something to save."""
    from irisaudit.stress.objective import Objective

    try:
        objective = Objective(box, items.fetch(store, [number])[number], budget.length)
    except single_token.Unsearchable as reason:
        search.left_out = str(reason)
        yield
        return
    if not search.chances:
        gcg.begin(objective, search)
        gcg.verify(objective, search)
        yield
    while not search.is_over(budget.steps):
        if gcg.step(objective, search, budget, number):
            gcg.verify(objective, search)
        yield
