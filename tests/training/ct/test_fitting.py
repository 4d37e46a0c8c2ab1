import pytest

from pipelines.ct.alignment import frame_difference
from pipelines.networks.store import LIMITS, SHIPPED, load_model
from pipelines.networks.unet import build_unet
from training.ct.aligner import mean_direction
from training.ct.cases import LABELS, read_shoulders
from training.ct.fitting import NETWORKS, fit_network


def trained_for_a_step(name, data_dir, out):
    shoulders = [shoulder for shoulder in read_shoulders() if shoulder.name == "acrin_nsclc_042_R"]
    fit_network(name, shoulders, data_dir / "ct" / "train", out, steps=1)
    return load_model(out / f"ct_{name}", build_unet)


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_trains_into_a_model_like_the_shipped_one(name, data_dir, tmp_path):
    shipped = load_model(SHIPPED / f"ct_{name}", build_unet)
    # Limits are fitted afterwards, by a command of their own.
    expected = {key: value for key, value in shipped.settings.items() if key != LIMITS}
    assert trained_for_a_step(name, data_dir, tmp_path).settings == expected


def test_two_runs_give_the_same_weights(data_dir, tmp_path):
    first, second = (trained_for_a_step("locator", data_dir, tmp_path / name) for name in "ab")
    assert first.id == second.id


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
