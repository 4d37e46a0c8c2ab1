"""The radiograph paper's networks. Each looks at the whole image, stretched to a square.

They know nothing of prostheses, obliquity or other body parts. So each is stored beside the network whose
place it takes, which still judges whether an image can be measured.
"""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.findings import Points, View
from pipelines.networks.ensemble import Ensemble
from pipelines.networks.store import Model, Settings
from pipelines.radiograph.crops import Picture, apply
from pipelines.radiograph.finder import Survey
from pipelines.radiograph.geometry import ACROMION, glenoid_height
from pipelines.radiograph.landmarks import JointPrediction
from pipelines.radiograph.network import build_network

PAPER_VIEWS: tuple[View, ...] = ("ap", "axillary", "y")
ENCODER_FAMILIES = ("resnet", "efficientnet")

_DECODER_WIDTHS = (256, 128, 64, 32, 16)
_FURTHEST_GLENOID_HEIGHTS = 0.5


def _from_timm(encoder: str, **arguments: Any) -> Any:
    import timm

    # timm also takes names that it would fetch from the internet.
    if not (encoder.startswith(ENCODER_FAMILIES) and encoder.replace(".", "_").isidentifier()):
        raise ValueError(f"{encoder} is not a ResNet or an EfficientNet.")
    return timm.create_model(encoder, in_chans=1, **arguments)


class HeatmapUNet(nn.Module):
    def __init__(self, encoder: str, pretrained: bool) -> None:
        super().__init__()
        self.encoder = _from_timm(encoder, pretrained=pretrained, features_only=True)
        deepest, *skips = reversed(self.encoder.feature_info.channels())
        self.decoder = nn.ModuleList(
            nn.Sequential(*self._layer(below + skip, width), *self._layer(width, width))
            for below, skip, width in zip(
                [deepest, *_DECODER_WIDTHS], [*skips, 0], _DECODER_WIDTHS, strict=False
            )
        )
        self.head = nn.Conv2d(_DECODER_WIDTHS[-1], 4, 3, padding=1)

    @staticmethod
    def _layer(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]

    def forward(self, images: Tensor) -> Tensor:
        *skips, features = self.encoder(images)
        for block in self.decoder:
            features = functional.interpolate(features, scale_factor=2)
            features = block(torch.cat([features, skips.pop()], dim=1) if skips else features)
        # Half precision would flatten the top of a wide peak.
        with torch.autocast(images.device.type, enabled=False):
            return self.head(features.float())


def build_paper_network(paper: Settings, pretrained: bool = False) -> nn.Module:
    if paper["task"] == "views":
        return _from_timm(paper["encoder"], pretrained=pretrained, num_classes=len(PAPER_VIEWS))
    return HeatmapUNet(paper["encoder"], pretrained)


class Paired(nn.Module):
    """Answers as `own` does. `with_paper_views` and `with_paper_landmarks` ask the rest."""

    def __init__(self, own: nn.Module, paper: Ensemble) -> None:
        super().__init__()
        self.own, self.paper = own, paper

    def forward(self, batch: Tensor) -> Any:
        return self.own(batch)


def build_radiograph_network(settings: Settings) -> nn.Module:
    own, paper = build_network(settings), settings.get("paper")
    return (
        Paired(own, Ensemble(build_paper_network(paper) for _ in range(paper["members"]))) if paper else own
    )


def stretched(picture: Picture, size: int) -> tuple[Picture, Points]:
    """The square, and the affine from its pixels to the picture's."""
    y, x = np.array(picture.shape) / size
    square = cv2.resize(
        picture, (size, size), interpolation=cv2.INTER_AREA if min(x, y) >= 1 else cv2.INTER_LINEAR
    )
    return square, np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def paper_input(square: Picture) -> Tensor:
    return torch.from_numpy((square - square.mean()) / (square.std() + 1e-4)).float()[None]


def _answers(picture: Picture, model: Model) -> tuple[Tensor, Points]:
    assert isinstance(model.network, Paired)
    square, to_picture = stretched(picture, model.settings["paper"]["size"])
    batch = paper_input(square)[None].to(model.device)
    with torch.inference_mode():
        return torch.cat([member(batch) for member in model.network.paper]).cpu(), to_picture


def with_paper_views(seen: Survey, finder: Model) -> Survey:
    """The classifier divides among its three views what the finder does not give to `other`."""
    if "paper" not in finder.settings:
        return seen
    logits, _ = _answers(seen.picture, finder)
    shares = logits.softmax(dim=1).mean(dim=0) * (1 - seen.views["other"])
    return replace(seen, views=seen.views | dict(zip(PAPER_VIEWS, shares.tolist(), strict=True)))


def with_paper_landmarks(joint: JointPrediction, picture: Picture, model: Model) -> JointPrediction:
    """The peaks of the mean heatmaps. If one lies far from where `joint` has it, the joint is declined."""
    if "paper" not in model.settings:
        return joint
    heatmaps, to_picture = _answers(picture, model)
    points, members = (apply(to_picture, _peaks(maps)) for maps in (heatmaps.mean(dim=0), heatmaps))
    height_px = max(glenoid_height(joint.landmarks_px), 1.0)
    moved = np.linalg.norm(points - joint.landmarks_px, axis=1) / height_px
    doubt = np.median(np.linalg.norm(members - points, axis=2), axis=0) / height_px
    spread = np.hypot(joint.spread, doubt)
    # The rims' spread also decides whether this is a joint at all, which is not for the heatmaps to say.
    if moved.max() > _FURTHEST_GLENOID_HEIGHTS:
        spread = joint.spread.copy()
        spread[ACROMION] = np.inf
    return replace(joint, landmarks_px=points, spread=spread)


def _peaks(heatmaps: Tensor) -> Points:
    rows, columns = np.divmod(heatmaps.flatten(-2).argmax(dim=-1).numpy(), heatmaps.shape[-1])
    return np.stack([columns, rows], axis=-1).astype(float)
