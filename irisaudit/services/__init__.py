"""What only the app needs, as one object for each job. None of this is public.

Results come from `Study.ask`, and whatever a command can do goes through `Study`. A page gets nothing else from below.
"""

from dataclasses import replace
from pathlib import Path

from irisaudit.importers.preview import Preview
from irisaudit.labeling.scheme import Field, Scheme
from irisaudit.report.listener import Listener
from irisaudit.sampling.draws import Strata
from irisaudit.services.annotating import Queue, Review
from irisaudit.services.budgets import Budgeting
from irisaudit.services.contents import Contents, Overview, Raters
from irisaudit.services.planner import Planner, SampleStatus
from irisaudit.services.reader import Reader
from irisaudit.services.runs import Runs
from irisaudit.services.team import SignIn, Team
from irisaudit.services.transfer import Exports, Uploads
from irisaudit.store import Store, settings
from irisaudit.study import Study
from irisaudit.view import Memory, Workspace

__all__ = ["Field", "Preview", "Review", "SampleStatus", "Scheme", "Services", "Strata"]


class Services:
    """One study as the app holds it. All visitors share its results."""

    def __init__(self, path: Path, listener: Listener) -> None:
        """Creates the study if it is absent."""
        # Opening waits for a turn on the file, and saving a label must never wait.
        store = Store.open(path, create=True)
        store.prefer_this_process()
        self._workspace = workspace = Workspace(path.expanduser().resolve(), listener, store, Memory())
        self.study, self.id, self.local = Study(workspace), settings.study_id(store), store.local
        self.sign_in, self.team = SignIn(workspace), Team(workspace)
        self.queue, self.review = Queue(workspace), Review(workspace)
        self.contents, self.raters, self.overview = Contents(workspace), Raters(workspace), Overview(workspace)
        self.reader, self.planner, self.runs = Reader(workspace), Planner(workspace), Runs(workspace)
        self.budgeting, self.uploads, self.exports = Budgeting(workspace), Uploads(workspace), Exports(workspace)

    def study_for(self, listener: Listener) -> Study:
        return Study(replace(self._workspace, listener=listener))

    def close(self) -> None:
        self.queue.settle()
        self._workspace.store.close()
