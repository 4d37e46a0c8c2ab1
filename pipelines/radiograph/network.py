"""The architecture of both radiograph models: most of a ResNet-18, with maps and whole-image scores."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.networks.store import Settings

_WIDTH = 48


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


class _Residual(nn.Module):
    """Its parts are named as in timm, whose weights load into it. Importing timm would take seconds."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1, self.act = _convolution(inputs, outputs, stride)
        self.conv2, self.bn2, _ = _convolution(outputs, outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend(
                [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
            )

    def forward(self, features: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.act(self.bn1(self.conv1(features)))))
        return self.act(change + self.downsample(features))


class _Decoder(nn.Module):
    def __init__(self, maps: int, stride: int) -> None:
        super().__init__()
        widths = [128, 256, 128, 64][: 4 if stride == 4 else 3]
        self.narrow = nn.ModuleList(nn.Conv2d(width, _WIDTH, 1) for width in widths)
        self.merge = nn.ModuleList(_convolution(_WIDTH, _WIDTH) for _ in widths[1:])
        self.maps = nn.Conv2d(_WIDTH, maps, 3, padding=1)

    def decode(self, levels: list[Tensor]) -> Tensor:
        features = self.narrow[0](levels[0])
        for narrow, merge, level in zip(self.narrow[1:], self.merge, levels[1:], strict=False):
            features = merge(narrow(level) + functional.interpolate(features, size=level.shape[2:]))
        # Half precision is too coarse for sub-pixel positions.
        with torch.autocast(features.device.type, enabled=False):
            return self.maps(features.float())


class MapNetwork(_Decoder):
    """Cell (i, j) of a map lies on pixel (i, j) times `stride`, which is 4 or 8.

    Any `extra_maps` follow the others. They have a decoder of their own, so that the others can be tuned on
    labels that lack them. Any `extra_scores` follow the other scores, and also have layers of their own.
    """

    def __init__(
        self, maps: int, scores: int, stride: int, extra_maps: int = 0, extra_scores: int = 0
    ) -> None:
        super().__init__(maps, stride)
        self.extra = _Decoder(extra_maps, stride) if extra_maps else None
        self.conv1 = nn.Conv2d(2, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(_Residual(inputs, outputs), _Residual(outputs, outputs))
            for inputs, outputs in [(64, 64), (64, 128), (128, 256)]
        )
        self.context, self.scores = _context(), nn.Linear(2 * 128, scores)
        self.extra_context = _context() if extra_scores else None
        self.extra_scores = nn.Linear(2 * 128, extra_scores) if extra_scores else None

    def encode(self, images: Tensor) -> list[Tensor]:
        """The features of each level, from the coarsest to the finest."""
        stem = self.bn1(self.conv1(images.contiguous(memory_format=torch.channels_last)))
        levels = [functional.max_pool2d(stem, 3, 2, 1).relu()]
        for stage in (self.layer1, self.layer2, self.layer3, self.context):
            levels.insert(0, stage(levels[0]))
        return levels

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        levels = self.encode(images)
        maps = torch.cat([decoder.decode(levels) for decoder in (self, self.extra) if decoder], dim=1)
        scores = [_score(self.scores, levels[0])]
        if self.extra_context and self.extra_scores:
            scores.append(_score(self.extra_scores, self.extra_context(levels[1])))
        return maps, torch.cat(scores, dim=1)


def _context() -> nn.Sequential:
    return nn.Sequential(_convolution(256, 128, 2), _convolution(128, 128))


def _score(layer: nn.Linear, features: Tensor) -> Tensor:
    pooled = torch.cat([features.mean(dim=(2, 3)), features.amax(dim=(2, 3))], dim=1)
    with torch.autocast(features.device.type, enabled=False):
        return layer(pooled.float())


def build_network(settings: Settings) -> MapNetwork:
    return MapNetwork(**settings["network"])
