import pytest

from irisaudit import Study
from tests.promises import recording


@pytest.fixture(scope="session")
def sampled(tmp_path_factory):
    """600 responses of attacks a, b and c on two targets, with two judges and a partly labelled sample."""
    return recording.make_study("sampled", tmp_path_factory.mktemp("sampled") / "study.duckdb")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return Study(tmp_path_factory.mktemp("demo") / "demo.duckdb").demo()
