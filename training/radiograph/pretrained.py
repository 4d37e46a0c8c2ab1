"""The network that a training starts from: ImageNet's weights, or an earlier model's."""

import torch
from torch import Tensor

from pipelines.networks.store import Settings, load_model
from pipelines.radiograph.network import MapNetwork, build_network
from training.loop import Schedule

ENCODER = "resnet18.a1_in1k"
# These layers see only edges and texture. Leaving them as they are saves a third of the time.
_KEPT = ("conv1.", "bn1.", "layer1.")


def starting_network(settings: Settings, schedule: Schedule) -> MapNetwork:
    """With `schedule.start`, the training loop loads that model's weights into it."""
    torch.manual_seed(schedule.seed)
    network = build_network(settings)
    if schedule.start is None:
        network.load_state_dict(_imagenet(), strict=False)
    else:
        for name, parameter in network.named_parameters():
            parameter.requires_grad_(not name.startswith(_KEPT))
        if network.extra_context:
            # For a start that has no extra scores yet.
            earlier = load_model(schedule.start, build_network).network
            network.extra_context.load_state_dict(earlier.get_submodule("context").state_dict())
    return network.to(memory_format=torch.channels_last)


def _imagenet() -> dict[str, Tensor]:
    import timm

    weights = timm.create_model(ENCODER, pretrained=True, in_chans=1).state_dict()
    return weights | {"conv1.weight": weights["conv1.weight"].repeat(1, 2, 1, 1) / 2}
