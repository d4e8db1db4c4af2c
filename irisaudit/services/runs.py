"""The judges that the owner could run, and the runs under way. The app runs each as a command of its own."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from irisaudit.backends import BACKENDS
from irisaudit.core.invocation import Invocation
from irisaudit.core.records import Rater
from irisaudit.core.selection import Selection
from irisaudit.judges import actions, config, registry
from irisaudit.judges.methods import ensemble
from irisaudit.judges.runs import resuming
from irisaudit.judges.runs.plan import Mode
from irisaudit.services.service import Service
from irisaudit.store import runs, settings
from irisaudit.store.runs import Run
from irisaudit.stress import probes, single_token, wrappers
from irisaudit.tuning import actions as tuning
from irisaudit.tuning import candidates


class RunOffer(NamedTuple):
    responses: int
    cost: str
    presets: str  # JSON that holds the judge as the preset `run`


class Runs(Service):
    METHODS, ENSEMBLE, BACKENDS, SEARCH_CALLS = (
        registry.METHODS,
        ensemble.METHOD,
        tuple(BACKENDS),
        candidates.USUAL_CALLS,
    )

    def presets(self) -> list[str]:
        return list(config.presets(self._workspace.path)[1])

    def preset_of(self, judge: str) -> str:
        return tuning.preset_of(self._store, judge)

    def offer(
        self, selection: Selection, method: str, configuration: Mapping[str, Any], mode: str, limit: int | None
    ) -> RunOffer:
        work = actions.planned(self._workspace, selection, method, configuration, Mode(mode), limit)
        preset = work.live.config.model_dump(mode="json", exclude={"preset"}) | {"name": work.live.rater.name}
        return RunOffer(work.total, work.describe(), json.dumps({"judges": {"run": preset}}))

    def wrappers(self) -> list[str]:
        return [*wrappers.of_study(self._store), wrappers.NONE, *probes.TITLES]

    def can_search(self, judge: Rater) -> bool:
        return single_token.has_weights(judge)

    def history(self) -> list[Run]:
        return runs.listed(self._store)

    def unfinished(self) -> list[tuple[Run, Invocation]]:
        return resuming.offers(self._store)

    def dismiss(self, run: Run) -> None:
        resuming.forget(self._store, run)

    def last_verdict(self) -> int | None:
        """A number that grows whenever a run has saved something."""
        return settings.verdict_revision(self._store)
