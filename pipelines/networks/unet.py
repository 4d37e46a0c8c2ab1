"""A U-Net in two or three dimensions."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.networks.store import Settings


class UNet(nn.Module):
    """Each level halves the grid. The output is `output_level` levels coarser than the input."""

    first_pooled_level = 1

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
        self.head: nn.Module = conv(widths[output_level], outputs, 1)

    def forward(self, image: Tensor) -> Tensor:
        return self.head(self.features(image))

    def features(self, image: Tensor) -> Tensor:
        features = image.contiguous(memory_format=self.memory_format)
        skips: list[Tensor] = []
        for block in self.down:
            features = block(self.pool(features) if len(skips) >= self.first_pooled_level else features)
            skips.append(features)
        skips.pop()
        for narrow, block in zip(self.narrow, self.up, strict=True):
            features = functional.interpolate(narrow(features), size=skips[-1].shape[2:])
            features = block(features.add_(skips.pop()))
        return features


class SubvoxelUNet(UNet):
    """A 3D U-Net with no convolution on the finest grid, where a plain one does half its work.

    A stem of stride 2 takes the first level's place. The head splits each voxel of the second level into
    eight, and shows each its own input. `optional_outputs` follow the `outputs`; a stored model may lack
    them.
    """

    first_pooled_level = 2

    def __init__(
        self,
        inputs: int,
        outputs: int,
        optional_outputs: int,
        widths: Sequence[int],
        convolutions: Sequence[int],
        subvoxel_width: int,
    ) -> None:
        super().__init__(3, inputs, outputs, widths, convolutions, output_level=1)
        self.down[0] = nn.Sequential(
            nn.Conv3d(inputs, widths[0], 4, stride=2, padding=1, bias=False),
            nn.BatchNorm3d(widths[0]),
            nn.ReLU(inplace=True),
        )
        self.split = nn.Linear(widths[1], 8 * subvoxel_width)
        self.detail = nn.Linear(inputs, subvoxel_width, bias=False)
        self.head = nn.Linear(subvoxel_width, outputs + optional_outputs)

    def forward(self, image: Tensor) -> Tensor:
        # Copies on the finest grid take as long as the convolutions, so the image is converted only once.
        kind = image.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else image.dtype
        image = image.to(dtype, memory_format=self.memory_format)
        voxels = image.movedim(1, -1)
        eighths = self.split(self.features(image).movedim(1, -1)).unflatten(-1, (2, 2, -1))
        fine = eighths.permute(0, 1, 4, 2, 5, 3, 6).reshape(voxels[..., 0].numel(), -1)
        fine = fine.addmm_(voxels.flatten(0, 3), self.detail.weight.T.to(dtype))
        return self.head(fine.relu_()).unflatten(0, voxels.shape[:4]).movedim(-1, 1)


def build_unet(settings: Settings) -> UNet:
    layers = settings["unet"]
    return SubvoxelUNet(**layers) if "subvoxel_width" in layers else UNet(**layers)
