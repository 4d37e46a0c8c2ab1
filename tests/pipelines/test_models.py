import shutil

import pytest

from pipelines.errors import InputError
from pipelines.models import Models
from pipelines.networks.store import SHIPPED, load_model, save_model
from pipelines.networks.unet import build_unet


def test_a_users_model_replaces_only_its_namesake(tmp_path):
    shipped = load_model(SHIPPED / "ct_outliner", build_unet)
    save_model(tmp_path / "ct_outliner", shipped.network, {**shipped.settings, "note": "retrained"})
    assert [model.name for model in set(Models.load(tmp_path).ids) - set(Models.load().ids)] == [
        "ct_outliner"
    ]


def test_a_damaged_model_is_named_by_its_own_path(tmp_path):
    folder = shutil.copytree(SHIPPED / "ct_locator", tmp_path / "ct_locator")
    (folder / "weights.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match=f"{folder} is damaged"):
        Models.load(tmp_path)


def test_a_folder_without_models_is_not_silently_ignored(tmp_path):
    with pytest.raises(InputError, match="none of the models"):
        Models.load(tmp_path)
