"""What the app's objects share."""

from irisaudit.view import Workspace


class Service:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._store, self._view = workspace, workspace.store, workspace.view
