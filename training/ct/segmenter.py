"""Training of the network that labels muscles and bones in 3D."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.ct.anatomy import HEADS
from pipelines.ct.channels import windows, with_positions
from pipelines.ct.sampling import Grid, in_patient
from pipelines.findings import Muscle
from pipelines.networks.unet import build_unet
from training.ct.augmentation import (
    bend,
    cut_field,
    degenerate,
    inject_contrast,
    random_build,
    random_turn,
    rescan,
    waste,
    wear_glenoid,
)
from training.ct.bodies import Body
from training.ct.cases import Shoulder
from training.ct.losses import segmentation_loss
from training.ct.posing import drape_deltoid
from training.ct.stacks import SparseLabels, read_sections
from training.ct.unet3d import training_bodies, unet_settings
from training.loop import Batch, Schedule, fit, random_batch

SETTINGS: dict[str, Any] = {
    "grid": {"first_mm": [-131.0, -59.0, -167.0], "shape": [112, 64, 112], "voxel_mm": 2.0},
    "unet": unet_settings(6, sum(HEADS)),
}
GRID = Grid.of(SETTINGS["grid"])
PATCH = (40, 40, 40)
BATCH = 3
# Where patches lie, as a mean and a deviation in millimetres: near the joint, on the blade, or anywhere.
_PLACES_MM = (((28, 3, 0), (12, 8, 14)), ((-45, 5, -45), (28, 10, 38)), ((0, 5, -55), (70, 30, 70)))


def fit_segmenter(shoulders: Sequence[Shoulder], images: Path, schedule: Schedule, folder: Path) -> None:
    bodies = training_bodies(shoulders, images, GRID.voxel_mm, schedule.seed, posed_copies=2)
    labels = {shoulder: SparseLabels.of(read_sections(shoulder)) for shoulder in shoulders}
    draw_batch = partial(random_batch, bodies, partial(_sample, labels), BATCH)
    network = build_unet(SETTINGS)
    # Bones are rare; starting from that saves the first few hundred steps.
    network.get_parameter("head.bias").data[HEADS[0] :] = -4
    fit(network, SETTINGS, draw_batch, _losses, schedule, folder)


def _patch(rng: np.random.Generator) -> Tensor:
    centre, spread = _PLACES_MM[rng.choice(3, p=[0.4, 0.42, 0.18])]
    first = (rng.normal(centre, spread) - GRID.first_mm) / GRID.voxel_mm - np.array(PATCH) / 2
    first = np.clip(first, 0, np.subtract(GRID.shape, PATCH))
    return Grid(tuple(GRID.first_mm + first * GRID.voxel_mm), PATCH, GRID.voxel_mm).points()


def _sample(labels: Mapping[Shoulder, SparseLabels], body: Body, rng: np.random.Generator) -> Batch:
    shoulder, grid = body.any_shoulder(rng), _patch(rng)
    linear = random_turn(rng, 3.5) @ random_build(rng)
    source = bend(
        grid @ grid.new_tensor(linear.T) + grid.new_tensor(rng.normal(0, 1.5, 3)), rng.uniform(0.5, 2.5)
    )
    if rng.random() < 0.4:
        source = wear_glenoid(source, rng)
    points = in_patient(shoulder.frame, source)
    hu, share = body.scan.sample(points), body.bones.sample(points)
    fatty_marrow = rng.uniform(0, 130) * (2 * share.abs() - 1).clamp(0, 1) * ((400 - hu) / 250).clamp(0, 1)
    hu = (hu - fatty_marrow).maximum(hu.clamp(max=-90))
    nearest, muscles = labels[shoulder].look_up(source)
    if rng.random() < 0.55:
        hu, deltoid = drape_deltoid(hu, source, (nearest > 0) | (share.abs() > 0.1), rng)
        muscles = muscles.masked_fill(deltoid, 0)
    if (lot := rng.random()) < 0.15:
        hu = waste(hu, (nearest > 0) & torch.tensor(rng.random(HEADS[0]) < 0.6)[nearest.long()], rng)
    elif lot < 0.45:
        for index in 1 + np.flatnonzero(rng.random(len(Muscle)) < 0.55):
            hu = degenerate(hu, nearest == int(index), rng)
    if rng.random() < 0.5:
        hu = inject_contrast(hu, source, share, rng)
    hu = cut_field(hu, source, rng, 30) if rng.random() < 0.4 else hu
    inside = hu > -900
    muscles = muscles.masked_fill((share.abs() > 0.5) | ~inside, 0).masked_fill(hu.isnan(), -1)
    return {
        "input": with_positions(windows(rescan(hu, rng)[None]), grid)[0],
        "muscles": muscles.long(),
        "bones": torch.stack([share, -share]).clamp(0, 1) * inside,
    }


def _losses(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
    muscles, bones = network(batch["input"]).split(HEADS, dim=1)
    return {
        **segmentation_loss(muscles, batch["muscles"]),
        "bones": 12 * functional.binary_cross_entropy_with_logits(bones.float().contiguous(), batch["bones"]),
    }
