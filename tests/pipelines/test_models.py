import shutil

import pytest

from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE, CSA
from pipelines.dicom.instance import read_instance
from pipelines.dicom.radiograph import read_radiograph
from pipelines.errors import InputError
from pipelines.models import Models
from pipelines.networks.store import SHIPPED, load_model, save_model
from pipelines.networks.unet import build_unet
from pipelines.radiograph.network import build_network
from training.demo import generate_study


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


def test_a_landmarker_is_passed_over_with_a_line_in_the_log(tmp_path, caplog):
    shutil.copytree(SHIPPED / "ct_aligner", tmp_path / "ct_landmarker")
    assert Models.load(tmp_path).ids == Models.load().ids
    assert "ct_landmarker" in caplog.text and "passed over" in caplog.text


def test_a_landmark_model_from_before_the_acromiohumeral_distance_still_measures(tmp_path):
    models = Models.load()
    shipped = models.radiograph.landmarks
    settings = {"network": {"maps": 4, "scores": 10, "stride": 4}, "size": 160, "width_radii": 4.8}
    network = build_network(settings)
    network.load_state_dict({k: v for k, v in shipped.network.state_dict().items() if "extra" not in k})
    save_model(tmp_path / "radiograph_landmarks", network, settings)
    image = read_radiograph(read_instance(generate_study(tmp_path / "study").files[-1]))
    [now], [earlier] = (each.measure_radiographs([image]) for each in (models, Models.load(tmp_path)))
    # Only the shipped model has its rims refined.
    assert earlier.number(CSA) == pytest.approx(now.number(CSA), abs=1)
    assert earlier.number(ACROMIOHUMERAL_DISTANCE) is None and now.number(ACROMIOHUMERAL_DISTANCE) is not None
