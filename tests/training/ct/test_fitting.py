import pytest

from pipelines.ct.alignment import frame_difference
from pipelines.networks.store import LIMITS, SHIPPED, load_model
from pipelines.networks.unet import build_unet
from training.ct.aligner import mean_direction
from training.ct.cases import LABELS, read_shoulders
from training.rebuild.folder import _write_index
from training.rebuild.manifest import read_manifest
from training.recipes.run import run_recipe
from training.recipes.settings import BUILT_IN, load_recipe
from training.sets.project import open_cases


@pytest.fixture(scope="module")
def one_shoulder(data_dir):
    return [case for case in open_cases(data_dir)[0] if case.name == "acrin_nsclc_042_R"]


def without_limits(folder):
    return {key: value for key, value in load_model(folder, build_unet).settings.items() if key != LIMITS}


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name.startswith("ct_")])
def test_each_network_trains_into_a_model_like_the_shipped_one(name, one_shoulder, data_dir, tmp_path):
    trained = run_recipe(load_recipe(name, steps=1), one_shoulder, tmp_path, data_dir)
    assert without_limits(trained) == without_limits(SHIPPED / name)


def test_two_runs_give_the_same_weights(one_shoulder, data_dir, tmp_path):
    recipe = load_recipe("ct_locator", steps=1)
    first, second = (run_recipe(recipe, one_shoulder, tmp_path / name, data_dir) for name in "ab")
    assert load_model(first, build_unet).id == load_model(second, build_unet).id


def test_a_folder_that_the_data_command_built_is_a_set(data_dir, tmp_path):
    """It has no development images, and its index has only three columns."""
    for name in ("ct", "radiographs"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "train").symlink_to(data_dir / name / "train")
    _write_index(tmp_path / "radiographs" / "index.csv", read_manifest())
    cases, data = open_cases(tmp_path)
    assert data == tmp_path and not any(case.held_out for case in cases)
    assert {case.kind for case in cases} == {"ct", "radiograph"}


def test_each_shipped_model_has_a_recipe():
    assert {path.parent.name for path in SHIPPED.glob("*/model.json")} <= set(BUILT_IN)


def test_no_test_patient_is_among_the_training_labels(data_dir):
    tested = {shoulder.case for shoulder in read_shoulders(data_dir / "ct" / "test" / "labels")}
    assert len(tested) == 4
    assert not tested & {shoulder.case for shoulder in read_shoulders()}


def test_the_aligner_learns_the_direction_halfway_between_the_two_labellings():
    for first, second in zip(read_shoulders(), read_shoulders(LABELS / "second"), strict=True):
        mean = mean_direction(first.frame, second.frame)
        apart_deg = frame_difference(first.frame, second.frame)[1]
        assert (second.name, mean.side) == (first.name, first.side)
        assert frame_difference(first.frame, mean) == pytest.approx((0, apart_deg / 2), abs=0.1)
        assert frame_difference(second.frame, mean)[1] == pytest.approx(apart_deg / 2, abs=0.1)
