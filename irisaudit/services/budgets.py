"""What the Budget page lets a researcher declare, and how far people have verified the attempts."""

from collections.abc import Mapping
from dataclasses import replace

from irisaudit.analyses.budget import curves, logs
from irisaudit.analyses.budget.curves import Verified
from irisaudit.core.outcomes import SUCCESS
from irisaudit.core.selection import Selection
from irisaudit.history import declarations
from irisaudit.sampling import attempts
from irisaudit.services.service import Service
from irisaudit.view import Until


class Budgeting(Service):
    UNFLAGGED, NO_ATTEMPTS = attempts.UNFLAGGED, logs.NO_COUNTS

    def has_calls(self) -> bool:
        return self._view().has_calls

    def keep_verifying(self) -> None:
        attempts.top_up(self._view())

    def verified(self, selection: Selection, judge: str) -> tuple[Verified | None, int]:
        """Of the whole study, with the length of its longest log."""
        view = self._view(replace(selection, where=(), outcome=SUCCESS))
        log = logs.load(view)
        return curves.compare(view, judge, tuple(curves.fine_budgets(log))).verified, log.longest

    def templates(self) -> dict[str, int | None]:
        """For each attack with numbered attempts, how many fixed templates it is declared to have."""
        view = self._view()
        return dict.fromkeys(view.read(logs.longest_logs, until=Until.IMPORT)) | view.read(logs.fixed_templates)

    def declare_templates(self, counts: Mapping[str, int | None]) -> None:
        declarations.declare_fixed(self._store, counts)

    def rho(self) -> float:
        return curves.threshold(self._store)

    def declare_rho(self, rho: float) -> None:
        declarations.declare_rho(self._store, rho)
