import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real images that SHOULDER_DATA names."""
    if not os.environ.get("SHOULDER_DATA"):
        pytest.skip("SHOULDER_DATA does not name the folder of real images")
    return Path(os.environ["SHOULDER_DATA"])
