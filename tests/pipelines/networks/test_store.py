import itertools
import shutil

import pytest
import torch
from torch import nn

from pipelines.errors import InputError
from pipelines.networks.ensemble import Ensemble
from pipelines.networks.muscle_unets import build_ct_network
from pipelines.networks.paper_radiograph import build_paper_network, build_radiograph_network
from pipelines.networks.store import SHIPPED, load_model, save_model

NAMES = sorted(path.parent.name for path in SHIPPED.glob("*/model.json"))


def test_no_model_loads_in_the_place_of_another(tmp_path):
    for source, name in itertools.permutations(NAMES, 2):
        folder = shutil.copytree(SHIPPED / source, tmp_path / source / name, copy_function=shutil.copyfile)
        with pytest.raises(InputError, match=f"is not a {name} network"):
            load_model(folder, build_ct_network if name.startswith("ct") else build_radiograph_network)


@pytest.mark.parametrize(
    ("file", "old", "new"), [("weights.safetensors", b"F16", b"I16"), ("model.json", b"0.5", b"0.6")]
)
def test_changed_weights_or_settings_are_damage(tmp_path, file, old, new):
    save_model(tmp_path, nn.Linear(1, 1), {"scale": 0.5})
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes().replace(old, new))
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path, lambda _: nn.Linear(1, 1))


def test_an_ensemble_answers_with_the_mean_and_keeps_large_weights(tmp_path):
    members = [nn.Linear(1, 1, bias=False) for _ in range(2)]
    for member, weight in zip(members, (2.0, 1e6), strict=True):
        member.weight.data.fill_(weight)
    save_model(tmp_path, Ensemble(members), {"members": 2})
    assert load_model(tmp_path, lambda _: nn.Linear(1, 1, bias=False))(torch.ones(1)).item() == 500_001


@pytest.mark.parametrize("encoder", ["hf-hub:someone/model", "resnet:local", "vit_base_patch16_224"])
def test_a_model_cannot_name_an_encoder_from_elsewhere(encoder):
    with pytest.raises(ValueError, match="not a ResNet"):
        build_paper_network({"task": "views", "encoder": encoder})
