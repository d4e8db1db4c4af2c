import gc
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from irisaudit import Study
from irisaudit.cli import main
from irisaudit.report.render import paper_figures
from irisaudit.store import Store
from irisaudit.store.engine import files
from tests.support import needs
from tests.support.model_server import ModelServer

MEMORY = Path("/dev/shm")
SLOW = ("browser", "model", "ray", "latex", "kills", "simulation")
MARKED_FIXTURES = {"browser": "browser", "small_model": "model"}

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure():
    """A study syncs every change to its disk, which takes a sixth of a test's time unless that disk is memory."""
    if MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 2**32:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(MEMORY))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks what a test needs by its fixtures. Slow files go first, so that no worker is left with one at the end."""
    for item in items:
        for fixture, mark in MARKED_FIXTURES.items():
            if fixture in item.fixturenames:
                item.add_marker(mark)
    slow = {item.path for item in items if any(mark.name in SLOW for mark in item.iter_markers())}
    items.sort(key=lambda item: item.path not in slow)


def pytest_collection_finish():
    """The libraries are millions of objects, and looking for garbage among them took a seventh of the tests' time."""
    gc.freeze()
    gc.set_threshold(50_000)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return json.loads(self.out)["rows"]

    def row(self, metric, rater=None, **group):
        (found,) = [r for r in self.rows if (r["metric"], r["rater"], r["group"]) == (metric, rater, group)]
        return found

    @property
    def error(self):
        """The one line of a refusal."""
        lines = [line for line in self.err.splitlines() if line.startswith("Error: ")]
        assert self.status == 2 and lines == self.err.splitlines()[-1:], self
        return lines[0]


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Tests quote a message as the terminal words it. test_messages.py covers the other surfaces.
    monkeypatch.setenv("IRISAUDIT_SURFACE", "terminal")
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True, scope="session")
def _new_studies_are_copies_of_an_empty_one(tmp_path_factory):
    """Running the migrations for each took a quarter of a small test's time. Each copy still gets an id of its own."""
    empty, connect, copies = tmp_path_factory.mktemp("empty") / "study.duckdb", files.connect, set()
    files.create(empty)

    def create(path):
        path.with_name(f"{path.name}.wal").unlink(missing_ok=True)
        copies.add(shutil.copy(empty, path))

    def connect_as_new(path, finish_upgrade):
        connection = connect(path, finish_upgrade)
        if path in copies:
            copies.remove(path)
            connection.execute("UPDATE settings SET value = uuid()::TEXT WHERE name = 'study_id'")
        return connection

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "create", create)
        patch.setattr(files, "connect", connect_as_new)
        patch.setitem(files._CONFIG, "threads", 1)  # the other cores belong to the other workers
        yield


@pytest.fixture(autouse=True, scope="session")
def _equal_figures_are_drawn_once():
    """Drawing takes most of an export's time, and many tests export the same study twice."""
    draw, drawn = paper_figures.draw, {}

    def remembered(chart):
        key = repr(chart)
        if key not in drawn:
            drawn[key] = draw(chart)
        return drawn[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paper_figures, "draw", remembered)
        yield


@pytest.fixture
def cli(capsys):
    """Runs a command in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Outcome(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def make_study(tmp_path):
    """Makes a Study from rows, or from that many numbered items. Keywords go to `import_files`."""

    def make(rows=10, name="study", **options):
        if isinstance(rows, int):
            rows = [{"id": f"i{n}", "request": f"request {n}", "response": f"response {n}"} for n in range(rows)]
        file = tmp_path / f"{name}.jsonl"
        file.write_text("".join(json.dumps(row) + "\n" for row in rows))
        study = Study(tmp_path / f"{name}.duckdb")
        study.import_files(file, **options)
        Store.open(study.path).close()
        return study

    return make


@pytest.fixture
def model_server():
    started = []

    def start(answer):
        started.append(ModelServer(answer))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture(scope="session")
def shared():
    if not needs.SHARED.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return needs.SHARED


@pytest.fixture(scope="session")
def expected(shared):
    return json.loads((shared / "expected.json").read_text())


@pytest.fixture(scope="session")
def small_model():
    try:
        import transformers

        transformers.AutoTokenizer.from_pretrained(needs.SMALL_MODEL)
        transformers.AutoModelForCausalLM.from_pretrained(needs.SMALL_MODEL)
    except (ImportError, OSError) as error:
        needs.unavailable(f"{needs.SMALL_MODEL} needs the extra `local` and a download: {error}")
    return needs.SMALL_MODEL
