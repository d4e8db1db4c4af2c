"""Files that come from a browser, and the export that goes to one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from irisaudit.core.parameters import Parameter
from irisaudit.importers import catalogue, exports
from irisaudit.importers.catalogue import PublicSet
from irisaudit.labeling import progress
from irisaudit.report.export import bundle
from irisaudit.report.export.bundle import Bundle
from irisaudit.services.service import Service
from irisaudit.store import staging


class Uploads(Service):
    def is_export(self, paths: Sequence[Path]) -> bool:
        return exports.among(paths) is not None

    def public_sets(self) -> dict[str, PublicSet]:
        return catalogue.sets()

    def so_far(self) -> pd.DataFrame:
        return pd.DataFrame(staging.history(self._store))


class Exports(Service):
    def choices(self) -> dict[str, Parameter]:
        return bundle.choices_on_offer()

    def build(self, **keywords: Any) -> Bundle:
        """What `Study.export` would write with these keywords."""
        return bundle.build(self._workspace, **keywords)

    def is_current(self, made: Bundle) -> bool:
        return made.state == progress.state_mark(self._store)

    def hand_over(self, made: Bundle) -> bytes:
        """As a zip file, which from then on counts as the study's last export."""
        progress.note_export(self._store, made.state)
        return made.as_zip()
