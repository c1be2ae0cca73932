import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import SPEC, build_bundle, plant_columns, write_csv

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """Real recordings, which are not part of the project."""
    folder = os.environ.get("FAULTWING_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set FAULTWING_DATA to the folder of real recordings")
    return Path(folder)


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """A monitor with every kind of check and model, for `plant_columns`."""
    return build_bundle(tmp_path_factory.mktemp("bundle") / "plant.fwb", SPEC, plant_columns(4000))


@pytest.fixture(scope="session")
def faulty_log(tmp_path_factory):
    """400 s, with a gap in u from 100 s and a bias on y from 250 s."""
    columns = plant_columns(400, seed=1)
    columns["u"][100:120] = float("nan")
    columns["y"][250:] += 2
    return write_csv(tmp_path_factory.mktemp("logs") / "faulty.csv", columns)
