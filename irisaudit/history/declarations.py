"""What a researcher tells a study about its attacks, which no log can."""

from collections.abc import Mapping

from irisaudit.analyses.budget import curves
from irisaudit.analyses.budget.logs import FIXED, longest_logs
from irisaudit.core.errors import IrisauditError, excerpt
from irisaudit.core.wording import counted
from irisaudit.stats import inputs
from irisaudit.store import Store, amendments, settings


def declare_fixed(store: Store, declared: Mapping[str, int | None]) -> None:
    """Record how many fixed templates attacks have. None takes a declaration back."""
    longest = longest_logs(store)
    for attack, count in declared.items():
        if attack not in longest:
            known = ", ".join(longest) or "none"
            raise IrisauditError(f"No attack {excerpt(attack)} has numbered attempts. Those that do: {known}.")
        if count is not None and inputs.whole_number(count, "The number of templates", 1) < longest[attack]:
            raise IrisauditError(
                f"{excerpt(attack)} has an attempt {longest[attack]}, so it has over {counted(count, 'templates')}."
            )
    with store.write():
        now = amendments.of(store)
        given = {stored: count for name, count in declared.items() for stored in now.stored_values("attack", name)}
        merged = settings.get(store, FIXED, {}) | given
        settings.put(store, FIXED, {attack: int(count) for attack, count in merged.items() if count is not None})


def declare_rho(store: Store, rho: float) -> None:
    """Record the ASR for which the export draws its frontier."""
    settings.put(store, curves.RHO, rho)
