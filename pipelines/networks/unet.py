"""A U-Net in two or three dimensions."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.networks.store import Settings


class UNet(nn.Module):
    """Each level halves the grid. The output is `output_level` levels coarser than the input."""

    def __init__(
        self,
        dimensions: int,
        inputs: int,
        outputs: int,
        widths: Sequence[int],
        convolutions: Sequence[int],
        output_level: int = 0,
    ) -> None:
        super().__init__()
        conv, norm = (nn.Conv2d, nn.BatchNorm2d) if dimensions == 2 else (nn.Conv3d, nn.BatchNorm3d)
        self.memory_format = torch.channels_last if dimensions == 2 else torch.channels_last_3d
        self.pool = nn.MaxPool2d(2) if dimensions == 2 else nn.MaxPool3d(2)

        def block(first: int, width: int, count: int) -> nn.Sequential:
            layers: list[nn.Module] = []
            for channels in [first] + [width] * (count - 1):
                layers += [
                    conv(channels, width, 3, padding=1, bias=False),
                    norm(width),
                    nn.ReLU(inplace=True),
                ]
            return nn.Sequential(*layers)

        rising = range(len(widths) - 2, output_level - 1, -1)
        self.down = nn.ModuleList(map(block, [inputs, *widths], widths, convolutions))
        self.narrow = nn.ModuleList(conv(widths[level + 1], widths[level], 1) for level in rising)
        self.up = nn.ModuleList(block(widths[level], widths[level], convolutions[level]) for level in rising)
        self.head = conv(widths[output_level], outputs, 1)

    def forward(self, image: Tensor) -> Tensor:
        features = image.contiguous(memory_format=self.memory_format)
        skips: list[Tensor] = []
        for block in self.down:
            features = block(self.pool(features) if skips else features)
            skips.append(features)
        skips.pop()
        for narrow, block in zip(self.narrow, self.up, strict=True):
            features = functional.interpolate(narrow(features), size=skips[-1].shape[2:])
            features = block(features.add_(skips.pop()))
        return self.head(features)


def build_unet(settings: Settings) -> UNet:
    return UNet(**settings["unet"])
