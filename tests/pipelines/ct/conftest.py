import pytest

from pipelines.ct.models import CtModels
from pipelines.ct.pipeline import measure_ct
from pipelines.ct.sampling import Scan, in_frame
from pipelines.files import read_ct
from pipelines.findings import Thresholds
from training.demo import generate_study


@pytest.fixture(scope="session")
def ct_models():
    return CtModels.load()


@pytest.fixture(scope="session")
def measure(ct_models):
    return lambda volume: measure_ct(volume, ct_models, Thresholds())


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The demo's CT and its true frame."""
    folder = tmp_path_factory.mktemp("demo")
    truth = generate_study(folder)
    truth.files[-1].unlink()
    return read_ct(folder), truth.frame


@pytest.fixture(scope="session")
def volume(study):
    return study[0]


@pytest.fixture(scope="session")
def points_mm(study):
    return in_frame(study[1], Scan.of(study[0]).points()[1:-1, 1:-1, 1:-1]).numpy()


@pytest.fixture(scope="session")
def clean(volume, measure):
    (finding,) = measure(volume)
    return finding
