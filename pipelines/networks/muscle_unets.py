"""The CT paper's networks, in the place of the outliner."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.findings import Muscle
from pipelines.networks.store import Settings
from pipelines.networks.unet import UNet, build_unet

_WIDE_WINDOW = slice(1, 2)
_NEVER = -100.0


class MuscleUNet(nn.Module):
    """One muscle's logits on the input's grid. The U-Net sees the wide window, squared and at `size`²."""

    def __init__(self, size: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.size = size
        self.unet = UNet(2, 1, 1, widths, [1] * len(widths))

    def forward(self, channels: Tensor) -> Tensor:
        rows, columns = channels.shape[2:]
        side = max(rows, columns)
        square = functional.pad(
            channels[:, _WIDE_WINDOW], (0, side - columns, 0, side - rows), mode="replicate"
        )
        logits = self.unet(functional.interpolate(square, self.size, mode="bilinear"))
        return functional.interpolate(logits.float(), side, mode="bilinear")[..., :rows, :columns]


class MuscleUNets(nn.ModuleList):
    """A network for each muscle, answering with the outliner's classes. None of them knows bone."""

    def forward(self, channels: Tensor) -> Tensor:
        muscles = [network(channels) for network in self]
        return torch.cat([torch.zeros_like(muscles[0]), *muscles, torch.full_like(muscles[0], _NEVER)], dim=1)


def build_ct_network(settings: Settings) -> nn.Module:
    if "muscle_unet" in settings:
        return MuscleUNets(MuscleUNet(**settings["muscle_unet"]) for _ in Muscle)
    return build_unet(settings)
