import pytest

from pipelines.ct.models import CtModels
from pipelines.ct.pipeline import measure_ct
from pipelines.findings import Thresholds


@pytest.fixture(scope="session")
def measure():
    models = CtModels.load()
    return lambda volume: measure_ct(volume, models, Thresholds())
