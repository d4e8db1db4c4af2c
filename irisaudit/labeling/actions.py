"""Inviting people, and setting how they label."""

from collections.abc import Mapping
from typing import Any

from irisaudit.core.errors import IrisauditError
from irisaudit.core.records import Role
from irisaudit.core.reports import Report, given
from irisaudit.importers.ingest import duplicates
from irisaudit.labeling import accounts, policy, refusals, schemes
from irisaudit.labeling.scheme import Scheme
from irisaudit.view import Workspace


def invite(workspace: Workspace, name: str, role: str, url: str) -> str:
    """Returns the link."""
    store, listener = workspace.store, workspace.listener
    if role not in (Role.ANNOTATOR, Role.RESEARCHER):
        raise IrisauditError("Invite people as annotator or researcher. The owner is whoever starts the app.")
    known = duplicates.names_in(store)
    if takeover := accounts.takeover(store, name):
        listener.did(Report(warnings=[takeover]))
        if not listener.agrees("Is this the same person?"):
            raise IrisauditError("No link was made. For someone else, choose another name.")
    link = accounts.link(url, accounts.invite(store, name, Role(role)))
    listener.did(Report([link], list(duplicates.since(store, known))))
    return link


def configure(workspace: Workspace, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Make all the changes or none, and return every setting."""
    store, rest = workspace.store, dict(changes)
    with store.write():
        if "scheme" in rest:
            wanted = rest.pop("scheme")
            schemes.keep(
                store, wanted if isinstance(wanted, Scheme) else schemes.load(store, str(wanted)), activate=True
            )
        if "generic_refusal" in rest:
            refusals.change(store, rest.pop("generic_refusal"))
        rules = (policy.change(store, **rest) if rest else policy.of(store)).model_dump()
    found = {"scheme": schemes.active(store).name, "generic_refusal": str(refusals.of(store))} | rules
    sets_overlap = any(name.startswith(("raters_", "overlap_")) for name in changes)
    lines = [f"{name} = {'null' if value is None else value}" for name, value in found.items()]
    workspace.listener.did(Report(lines, given(policy.idle_settings(store) if sets_overlap else None)))
    return found
