import pytest

from irisaudit import Study
from tests.outcomes import support


@pytest.fixture(scope="session")
def truth():
    return support.log()


@pytest.fixture(scope="session")
def defence(tmp_path_factory, truth):
    """Drawn and labelled. Tests that change it take `own_copy`."""
    study = support.defence_study(tmp_path_factory.mktemp("defence") / "study.duckdb", truth)
    study.import_files(support.fill(study.sample(240, seed=2, by="target", rater="ann"), truth))
    return study


@pytest.fixture
def own_copy(defence, tmp_path):
    return Study(defence.backup(tmp_path / "copy.duckdb"))


@pytest.fixture
def undrawn(tmp_path, truth):
    return support.defence_study(tmp_path / "undrawn.duckdb", truth)
