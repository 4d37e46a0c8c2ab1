import numpy as np
import pytest

from pipelines.images import Radiograph
from pipelines.radiograph.networks import RadiographModels
from pipelines.radiograph.pipeline import measure_radiographs
from training.demo import radiograph
from training.demo.mean_shoulder import MeanShoulder
from training.demo.phantom import soft_tissue_hu


@pytest.fixture(scope="package")
def models():
    return RadiographModels.load()


@pytest.fixture(scope="package")
def measure(models):
    return lambda *images: measure_radiographs(iter(images), models)


@pytest.fixture(scope="package")
def phantom():
    """A true AP view of the demo's right shoulder, and its landmarks."""
    shoulder, rng = MeanShoulder.load(), np.random.default_rng(0)
    pixels = radiograph.project_phantom(shoulder, soft_tissue_hu(shoulder, rng), rng).astype(np.float32)
    return Radiograph("phantom", pixels, column_mm=radiograph.PIXEL_MM), radiograph.landmarks_px(shoulder)
