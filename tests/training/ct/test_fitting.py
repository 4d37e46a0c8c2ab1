import pytest

from pipelines.networks.store import SHIPPED, load_model
from pipelines.networks.unet import build_unet
from training.ct.cases import read_shoulders
from training.ct.fitting import NETWORKS, fit_network


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_trains_into_a_model_like_the_shipped_one(name, data_dir, tmp_path):
    shoulders = [shoulder for shoulder in read_shoulders() if shoulder.name == "acrin_flt_001_R"]
    fit_network(name, shoulders, data_dir / "ct" / "train", tmp_path, steps=1)
    trained, shipped = (load_model(folder / f"ct_{name}", build_unet) for folder in (tmp_path, SHIPPED))
    assert trained.settings == shipped.settings


def test_no_test_patient_is_among_the_training_labels(data_dir):
    tested = {shoulder.case for shoulder in read_shoulders(data_dir / "ct" / "test" / "labels")}
    assert len(tested) == 4
    assert not tested & {shoulder.case for shoulder in read_shoulders()}
