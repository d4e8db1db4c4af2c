import json
import re
import shlex
from pathlib import Path

import pytest

from irisaudit import Study
from irisaudit.store import Store, raters
from tests.support.file_server import FileServer


class Imported:
    """What the command said, and what the study then holds."""

    def __init__(self, outcome, study):
        assert outcome.status == 0, outcome.err
        self.said, self.study = outcome.out, study

    def column(self, name):
        return _plain(self.study.items().reindex(columns=[name])[name])

    def metadata(self, name):
        return [json.loads(text or "{}").get(name) for text in self.column("metadata")]

    def verdicts(self, judge, column="success"):
        """By item, with None for a failure."""
        table = self.study.verdicts()
        return _plain(table[table.rater == judge][column])

    def labels(self, *columns):
        return sorted(zip(*(_plain(self.study.labels()[column]) for column in columns), strict=True))

    @property
    def raters(self):
        return {rater.name: rater.kind for rater in raters.listed(Store.open(self.study.path))}


def _plain(series):
    return series.astype(object).where(series.notna(), None).tolist()


@pytest.fixture
def load(cli, tmp_path):
    return lambda *arguments: Imported(cli("import", "study.duckdb", *arguments), Study(tmp_path / "study.duckdb"))


@pytest.fixture
def refused(cli):
    return lambda *arguments: cli("import", "study.duckdb", *arguments).error


@pytest.fixture
def advised(cli, refused):
    """Runs an import that stops, and then each choice that its message advises, on a copy of the study."""
    value = r"'[^']*'|[\w.+=-]*[=\d][\w+=-]*|merge|keep|first|last|highest"
    flag = rf"(?:--(?:judge|invert|no-invert|reply-role) \w+|--[a-z-]+(?: (?:{value}))?)"

    def run(*arguments):
        results = []
        for choice in re.findall(rf"{flag}(?: {flag})*", refused(*arguments)):
            copy = Path(f"choice {len(list(Path().glob('choice *.duckdb')))}.duckdb").resolve()
            if Path("study.duckdb").exists():
                Study("study.duckdb").backup(copy)
            results.append(Imported(cli("import", copy, *arguments, *shlex.split(choice)), Study(copy)))
        return results

    return run


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """No test can reach the real addresses."""
    started = FileServer()
    started.mirror(tmp_path, monkeypatch)
    yield started
    started.stop()
