import gc
import json
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from irisaudit import Study
from irisaudit.cli import main
from irisaudit.report.render import paper_figures
from irisaudit.store import Store
from tests.support import needs
from tests.support.model_server import ModelServer

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
