"""The landmark network: four points, the projection and what else a close look at one joint shows.

Joint space has the centre of the humeral head as its origin and the head's radius as its unit. Its axes run
laterally and downwards.
"""

from dataclasses import dataclass
from typing import get_args

import numpy as np
import torch
from torch import Tensor

from pipelines.findings import Points, View
from pipelines.networks.store import Model, Settings
from pipelines.radiograph.crops import Picture, apply, centred, cut, network_input, similarity
from pipelines.radiograph.geometry import glenoid_height

VIEWS: tuple[View, ...] = get_args(View)
SIGNS = ("prosthesis", "dislocated", "child", "cut_off", "abducted")
EXTRA_SIGNS = ("humeral_implant", "glenoid_implant", "fracture")
OBLIQUITY_UNIT_DEG = 20.0
# Of the tube's height, and of what the obliquity adds to the CSA.
EXTRA_UNITS_DEG = np.array([20.0, 6.0])
MEAN_LANDMARKS = np.array([[-0.85, 0.8], [-0.95, -0.78], [0.65, -1.35], [1.17, -0.2]])
_WINDOW_CELLS = 4.5
_NUDGES = [
    similarity((0.06, 0.02), 0.94, -6),
    similarity((-0.05, 0.05), 0.98, 3),
    similarity((-0.02, -0.06), 1.06, -3),
    similarity((0.03, -0.03), 1.02, 6),
]


@dataclass(frozen=True, eq=False)
class Gap:
    """As in `Reading`, for the acromion's undersurface and the head where they are closest."""

    passes_px: Points
    spread: Points


@dataclass(frozen=True, eq=False)
class Reading:
    """`passes_px` are the landmarks from several crops; `spread` the heatmaps' widths in glenoid heights."""

    passes_px: Points
    spread: Points
    views: dict[View, float]
    signs: dict[str, float]
    obliquity_deg: float
    gap: Gap | None = None

    @property
    def landmarks_px(self) -> Points:
        return self.passes_px.mean(axis=0)


def crop_to_joint(settings: Settings) -> Points:
    return similarity((0, -0.2)) @ centred(settings["size"], settings["width_radii"])


def split_scores(scores: Tensor) -> tuple[Tensor, ...]:
    """The logits of `VIEWS` and `SIGNS`, the obliquity, the logits of `EXTRA_SIGNS`, and the extra angles.

    The last two are empty for a model without extra scores.
    """
    return scores.tensor_split(np.cumsum([len(VIEWS), len(SIGNS), 1, len(EXTRA_SIGNS)]).tolist(), dim=1)


def cell_positions(maps: Tensor) -> Tensor:
    """(column, row) of each cell of a flattened map."""
    steps = torch.arange(maps.shape[-1], dtype=maps.dtype, device=maps.device)
    return torch.cartesian_prod(steps, steps).flip(1)


def peaks(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Each heatmap's centre of mass round its peak, and the whole map's mean distance from that, in cells."""
    cells, logits = cell_positions(maps), maps.flatten(2)
    far = (cells - cells[logits.argmax(dim=2)][:, :, None]).norm(dim=3) > _WINDOW_CELLS
    centres = logits.masked_fill(far, -torch.inf).softmax(dim=2) @ cells
    spread = (logits.softmax(dim=2) * (cells - centres[:, :, None]).norm(dim=3)).sum(dim=2)
    return centres, spread


def read_joint(picture: Picture, to_picture: Points, model: Model) -> Reading:
    """Look at the joint that `to_picture` roughly places, centring each look on the last one's landmarks."""
    mirror = similarity(mirrored=np.linalg.det(to_picture) < 0)
    for _ in range(2):
        reading = _look(picture, [to_picture], model)
        to_picture = fit_joint(reading.landmarks_px, mirror, 1 - reading.signs["abducted"])
    return _look(picture, [to_picture @ nudge for nudge in _NUDGES], model)


def fit_joint(landmarks_px: Points, mirror: Points, tuberosity_weight: float = 1.0) -> Points:
    """The similarity that lays the mean landmarks on these, by least squares in the complex plane."""
    mean, found = (points @ [1, 1j] for points in (apply(mirror, MEAN_LANDMARKS), landmarks_px))
    turn, shift = np.polyfit(mean, found, 1, w=[1, 1, 1, tuberosity_weight])
    return similarity((shift.real, shift.imag), max(abs(turn), 1.0), np.angle(turn, deg=True)) @ mirror


def _look(picture: Picture, places: list[Points], model: Model) -> Reading:
    crops = [place @ crop_to_joint(model.settings) for place in places]
    maps, scores = model.in_half_precision(
        network_input([cut(picture, crop, model.settings["size"]) for crop in crops])
    )
    centres, spread = (model.settings["network"]["stride"] * part.numpy() for part in peaks(maps.cpu()))
    views, signs, obliquity, *_ = (part[0] for part in split_scores(scores.mean(dim=0, keepdim=True)))
    passes_px = np.array([apply(crop, points) for crop, points in zip(crops, centres, strict=True)])
    spread = spread.mean(axis=0) / max(glenoid_height(centres.mean(axis=0)), 1.0)
    return Reading(
        passes_px[:, :4],
        spread[:4],
        dict(zip(VIEWS, views.softmax(dim=0).tolist(), strict=True)),
        dict(zip(SIGNS, signs.sigmoid().tolist(), strict=True)),
        max(0.0, obliquity.item() * OBLIQUITY_UNIT_DEG),
        Gap(passes_px[:, 4:], spread[4:]) if len(spread) > 4 else None,
    )
