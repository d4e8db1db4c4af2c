"""Who may come in, and how they label."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from irisaudit.core.records import User
from irisaudit.labeling import accounts, actions, policy, refusals, schemes, submissions
from irisaudit.labeling.policy import Policy
from irisaudit.labeling.refusals import RefusalRule
from irisaudit.labeling.scheme import Scheme
from irisaudit.services.service import Service
from irisaudit.store import raters
from irisaudit.store.labeling import accounts as stored_accounts
from irisaudit.store.labeling import tasks
from irisaudit.view import Until, Workspace


class SignIn(Service):
    SECONDS = accounts.SESSION_DAYS * 86400

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._owner_token = accounts.new_token()

    def owner_link(self, address: str) -> str:
        return accounts.link(address, self._owner_token)

    def start(self, token: str) -> str | None:
        """A session for a link's token, if that is valid."""
        return accounts.sign_in(self._store, token, self._owner_token)

    def end(self, session: str) -> None:
        accounts.sign_out(self._store, session)

    def user_of(self, session: str | None) -> User | None:
        return accounts.user_of(self._store, session)

    def name_of(self, key: str) -> str:
        return self._view().read(raters.name_of, key, until=Until.IMPORT)

    def name_owner(self, name: str) -> None:
        accounts.name_owner(self._store, name)


class Setup(NamedTuple):
    """How the study is labelled, and what else could be chosen."""

    rules: Policy
    idle_rules: str | None  # a warning, if some have no effect
    scheme: Scheme
    schemes: dict[str, Scheme]
    refusal_rule: RefusalRule
    refusal_rules: dict[str, str]  # the wording of each


class Team(Service):
    def invited(self) -> list[dict[str, Any]]:
        return stored_accounts.listed(self._store)

    def takeover(self, name: str) -> str | None:
        return accounts.takeover(self._store, name)

    def setup(self) -> Setup:
        store, wordings = self._store, schemes.built_in()[schemes.DEFAULT].generic_refusal
        with store.read():
            of_schemes = schemes.active(store), schemes.available(store)
            return Setup(policy.of(store), policy.idle_settings(store), *of_schemes, refusals.of(store), wordings)

    def open_subjects(self) -> dict[str, str]:
        """By scheme, what the study could be about. None are left once it has a scheme."""
        return {} if schemes.is_chosen(self._store) else schemes.SUBJECTS

    def set_scheme(self, name: str, definition: str | None, rule: str | Mapping[str, Any]) -> str:
        """Annotators label in the named scheme or in the `definition` from the file of that name. Returns its name."""
        scheme = schemes.available(self._store)[name] if definition is None else Scheme.parse(definition, name)
        return str(actions.configure(self._workspace, {"scheme": scheme, "generic_refusal": rule})["scheme"])

    def gold(self, scheme: Scheme) -> dict[int, dict[str, Any]]:
        return tasks.gold(self._store, scheme.name, scheme.version)

    def set_gold(self, lead: str, item: int, answers: Mapping[str, str], explanation: str, practice: bool) -> None:
        submissions.set_gold(self._store, lead, item, answers, explanation, practice)

    def remove_gold(self, item: int) -> None:
        submissions.remove_gold(self._store, item)
