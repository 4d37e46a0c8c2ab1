"""The landmark network: four points, the projection and what else a close look at one joint shows.

Joint space has the centre of the humeral head as its origin and the head's radius as its unit. Its axes run
laterally and downwards.
"""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import get_args

import numpy as np
import torch
from torch import Tensor

from pipelines.findings import Points, View
from pipelines.networks.store import Model, Settings
from pipelines.radiograph.crops import (
    Picture,
    apply,
    centred,
    cut,
    inverse,
    network_input,
    scale_of,
    similarity,
)
from pipelines.radiograph.geometry import glenoid_height

VIEWS: tuple[View, ...] = get_args(View)
SIGNS = ("prosthesis", "dislocated", "child", "cut_off", "abducted")
EXTRA_SIGNS = ("humeral_implant", "glenoid_implant", "fracture")
ANGLE_UNIT_DEG = 20.0
USUAL_TUBE_DEG = 10.0
MEAN_LANDMARKS = np.array([[-0.85, 0.8], [-0.95, -0.78], [0.65, -1.35], [1.17, -0.2]])

_WINDOW_CELLS = 4.5
_NUDGES = [
    similarity((0.06, 0.02), 0.94, -6),
    similarity((-0.05, 0.05), 0.98, 3),
    similarity((-0.02, -0.06), 1.06, -3),
    similarity((0.03, -0.03), 1.02, 6),
]


@dataclass(frozen=True, eq=False)
class GapPrediction:
    """As in `JointPrediction`, for the acromion's undersurface and the head where they are closest."""

    ends_px: Points
    spread: Points


@dataclass(frozen=True, eq=False)
class JointPrediction:
    """`spread` has the widths of the landmarks' heatmaps, in glenoid heights.

    `tube_deg` is the tube's height. `mirrored` means that the arm is on the left of the upright picture.
    `tilt_deg` is how far the glenoid faces upwards in that picture. `head_px` is the centre of the humeral
    head, which the finder places.
    """

    landmarks_px: Points
    spread: Points
    views: dict[View, float]
    signs: dict[str, float]
    obliquity_deg: float
    gap: GapPrediction | None = None
    tube_deg: float = USUAL_TUBE_DEG
    mirrored: bool = False
    tilt_deg: float = 0.0
    head_px: Points | None = None


def crop_to_joint(settings: Settings) -> Points:
    return similarity((0, -0.2)) @ centred(settings["size"], settings["width_radii"])


def split_scores(scores: Tensor) -> tuple[Tensor, ...]:
    """The logits of `VIEWS` and `SIGNS`, the obliquity, the logits of `EXTRA_SIGNS`, and the tube's height.

    The last two are empty for a model without extra scores. Any further score is not used.
    """
    ends = np.cumsum([len(VIEWS), len(SIGNS), 1, len(EXTRA_SIGNS), 1])
    return scores.tensor_split(ends.tolist(), dim=1)[:-1]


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


def read_joint(picture: Picture, place: Points, model: Model) -> JointPrediction:
    """Look at the joint that the finder has placed, centring each look on the last one's landmarks."""
    mirrored, to_picture = bool(np.linalg.det(place) < 0), place
    for _ in range(2):
        joint = _look(picture, [to_picture], model)
        weight = 1 - max(joint.signs["abducted"], joint.signs["fracture"])
        to_picture = fit_joint(joint.landmarks_px, similarity(mirrored=mirrored), weight)
    joint = _look(picture, [to_picture @ nudge for nudge in _NUDGES], model)
    inferior, superior = apply(inverse(place), joint.landmarks_px[:2])
    tilt_deg = float(np.degrees(np.arctan2(*(inferior - superior))))
    return replace(joint, mirrored=mirrored, tilt_deg=tilt_deg, head_px=place[:2, 2])


def fit_joint(landmarks_px: Points, mirror: Points, tuberosity_weight: float = 1.0) -> Points:
    """The similarity that lays the mean landmarks on these, by least squares in the complex plane."""
    mean, found = (points @ [1, 1j] for points in (apply(mirror, MEAN_LANDMARKS), landmarks_px))
    turn, shift = np.polyfit(mean, found, 1, w=[1, 1, 1, tuberosity_weight])
    return similarity((shift.real, shift.imag), max(abs(turn), 1.0), np.angle(turn, deg=True)) @ mirror


def locate(picture: Picture, crops: list[Points], model: Model) -> tuple[Points, Points, Tensor]:
    """Each heatmap's point in the picture, its width in the picture's pixels, and the scores: the means of
    several crops."""
    maps, scores = model.in_half_precision(
        network_input([cut(picture, crop, model.settings["size"]) for crop in crops])
    )
    centres, spread = (model.settings["network"]["stride"] * part.numpy() for part in peaks(maps.cpu()))
    points_px = np.mean([apply(crop, points) for crop, points in zip(crops, centres, strict=True)], axis=0)
    spread_px = np.mean([scale_of(crop) * each for crop, each in zip(crops, spread, strict=True)], axis=0)
    return points_px, spread_px, scores.cpu().mean(dim=0, keepdim=True)


def _look(picture: Picture, places: list[Points], model: Model) -> JointPrediction:
    crops = [place @ crop_to_joint(model.settings) for place in places]
    points_px, spread_px, scores = locate(picture, crops, model)
    views, signs, obliquity, extra_signs, tube = (part[0] for part in split_scores(scores))
    spread = spread_px / max(glenoid_height(points_px), 1.0)
    probabilities = torch.cat([signs, extra_signs]).sigmoid().tolist()
    return JointPrediction(
        points_px[:4],
        spread[:4],
        dict(zip(VIEWS, views.softmax(dim=0).tolist(), strict=True)),
        dict(zip_longest((*SIGNS, *EXTRA_SIGNS), probabilities, fillvalue=0.0)),  # type: ignore[arg-type]
        max(0.0, obliquity.item() * ANGLE_UNIT_DEG),
        GapPrediction(points_px[4:], spread[4:]) if len(spread) > 4 else None,
        tube.item() * ANGLE_UNIT_DEG if len(tube) else USUAL_TUBE_DEG,
    )
