"""Training of the network that roughly finds the glenoid's rim and the acromion's edge."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from pipelines.ct.channels import windows
from pipelines.ct.glenoid import LANDMARKS
from pipelines.ct.sampling import Grid, in_patient
from pipelines.networks.unet import build_unet
from training.ct.augmentation import bend, cut_field, random_build, random_turn, rescan
from training.ct.bodies import Body
from training.ct.cases import Shoulder, read_landmarks
from training.ct.losses import keypoint_loss
from training.ct.unet3d import training_bodies, unet_settings
from training.loop import Batch, Schedule, fit, random_batch

SETTINGS: dict[str, Any] = {
    "grid": {"first_mm": [-6.0, -38.0, -36.0], "shape": [40, 48, 48], "voxel_mm": 1.75},
    "unet": unet_settings(3, len(LANDMARKS), output_level=1),
}
GRID = Grid.of(SETTINGS["grid"])
BATCH = 4
SIGMA_MM = 2.2


def fit_landmarker(shoulders: Sequence[Shoulder], images: Path, schedule: Schedule, folder: Path) -> None:
    bodies = training_bodies(shoulders, images, 2.0, schedule.seed, posed_copies=2)
    landmarks = {shoulder: _landmarks(shoulder) for shoulder in shoulders}
    draw_batch = partial(random_batch, bodies, partial(_sample, landmarks), BATCH)
    fit(build_unet(SETTINGS), SETTINGS, draw_batch, _losses, schedule, folder)


def _landmarks(shoulder: Shoulder) -> Tensor:
    """In the scapular frame, with NaN for those that the scan does not show."""
    marks = read_landmarks(shoulder)
    points = np.array([marks.get(f"{name}_mm", np.full(3, np.nan)) for name in LANDMARKS])
    return torch.tensor(shoulder.frame.from_patient(points)).float()


def _turn_glenoid(points: Tensor, centre: Tensor, rng: np.random.Generator) -> Tensor:
    """Turn the joint about the glenoid's centre, fading out towards the neck and the acromion."""
    turn = Rotation.from_rotvec([0, rng.normal(0, 7), rng.normal(7, 12)], degrees=True).as_matrix()
    offsets = points - centre
    weight = (points[..., 0] / 12).clamp(0, 1) * ((40 - offsets[..., 1:].norm(dim=-1)) / 16).clamp(0, 1)
    shift = offsets @ points.new_tensor(turn - np.eye(3)) + points.new_tensor(rng.normal(0, [1.5, 1, 1]))
    return points + weight[..., None] * shift * points.new_tensor([1, 0.3, 0.3])


def _sample(labels: Mapping[Shoulder, Tensor], body: Body, rng: np.random.Generator) -> Batch:
    shoulder = body.any_shoulder(rng)
    grid, landmarks = GRID.points(), labels[shoulder]
    linear = random_turn(rng, 4) @ random_build(rng)
    source = grid @ grid.new_tensor(linear.T) + grid.new_tensor(rng.normal(0, 2, 3))
    source = bend(source, rng.uniform(0.5, 2))
    source[..., 0] += (
        rng.normal(0, 0.15) * (source[..., 0] - 15).clamp(min=0) * ((source[..., 2] - 10) / 14).clamp(0, 1)
    )
    if rng.random() < 0.8:
        source = _turn_glenoid(source, landmarks[:4].nanmean(dim=0).nan_to_num(), rng)
    hu = body.scan.sample(in_patient(shoulder.frame, source))
    hu = cut_field(hu, grid - grid.new_tensor([25, 5, 0]), rng, 30) if rng.random() < 0.3 else hu
    # Each landmark now lies where the grid samples its old place.
    distances = torch.cdist(landmarks.nan_to_num(), source.reshape(-1, 3))
    points = (-(distances.clamp(max=12) ** 2) / (2 * 1.4**2)).softmax(dim=1) @ grid.reshape(-1, 3)
    lost = (
        landmarks.isnan().any(dim=1)
        | (distances.amin(dim=1) > 2)
        | hu.flatten()[distances.argmin(dim=1)].isnan()
    )
    return {"hu": rescan(hu, rng), "points": points.masked_fill(lost[:, None], torch.nan)}


def _losses(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    return keypoint_loss(network(windows(batch["hu"])), batch["points"], GRID.coarser(2), SIGMA_MM)
