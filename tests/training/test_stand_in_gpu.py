import pytest

from tests.stand_in_gpu import stand_in_gpu
from training.recipes.run import run_recipe
from training.recipes.settings import load_recipe


@pytest.mark.parametrize("name", ["ct", "radiograph"])
def test_a_training_step_mixes_no_devices(phantom, tmp_path, name):
    cases = (phantom.scans if name == "ct" else phantom.radiographs)[:1]
    with stand_in_gpu() as operations:
        folder = run_recipe(load_recipe(name, steps=1, batch_size=2), cases, tmp_path)
    assert operations.count > 100
    assert (folder / "weights.safetensors").exists()
