"""A new network that starts from ImageNet weights."""

import torch

from pipelines.networks.store import Settings
from pipelines.radiograph.network import MapNetwork, build_network

ENCODER = "resnet18.a1_in1k"


def pretrained_network(settings: Settings, seed: int) -> MapNetwork:
    import timm

    torch.manual_seed(seed)
    weights = timm.create_model(ENCODER, pretrained=True, in_chans=1).state_dict()
    weights["conv1.weight"] = weights["conv1.weight"].repeat(1, 2, 1, 1) / 2
    network = build_network(settings)
    network.load_state_dict(weights, strict=False)
    return network.to(memory_format=torch.channels_last)
