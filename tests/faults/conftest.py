import gzip
from pathlib import Path

import pytest

from irisaudit import Study


def stored_study(version):
    return gzip.decompress(Path(__file__).with_name(f"format-{version}.duckdb.gz").read_bytes())


@pytest.fixture
def old_study(tmp_path):
    """Makes copies of a study that an earlier format wrote. Its labels are test data; its live judges really ran."""

    def unpack(name="old", version=1):
        path = tmp_path / f"{name}.duckdb"
        path.write_bytes(stored_study(version))
        return Study(path)

    return unpack
