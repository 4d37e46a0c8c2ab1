"""Training of the network that labels muscles and bones in 3D."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.ct.anatomy import HEADS, MUSCLES_END_MM
from pipelines.ct.channels import windows, with_positions
from pipelines.ct.sampling import Grid
from pipelines.findings import Muscle, Points
from pipelines.networks.store import Model
from training.ct.augmentation import (
    add_fat,
    add_streaks,
    bend,
    change_sharpness,
    cut_field,
    degenerate,
    inject_contrast,
    random_shape,
    random_turn,
    rescan,
    sample_grid,
    vary_bone,
    wear_glenoid,
)
from training.ct.injuries import Patch, Skeleton, draw_injury
from training.ct.losses import segmentation_loss
from training.ct.posing import drape_deltoid
from training.ct.stacks import SparseLabels, read_sections
from training.ct.tasks import VolumeTask
from training.loop import Batch
from training.sets.cases import Case

SETTINGS: dict[str, Any] = {
    "grid": {"first_mm": [-131.0, -59.0, -167.0], "shape": [112, 64, 112], "voxel_mm": 2.0},
    "unet": {
        "inputs": 6,
        "outputs": sum(HEADS),
        "optional_outputs": HEADS[1],
        "widths": [24, 32, 48, 64],
        "convolutions": [1, 1, 2, 2],
        "subvoxel_width": 16,
    },
}
GRID = Grid.of(SETTINGS["grid"])
PATCH = (40, 40, 40)
# Where patches without an injury lie, as a mean and a deviation in millimetres: near the joint, on the blade,
# or anywhere.
_PLACES_MM = (((28, 3, 0), (12, 8, 14)), ((-45, 5, -30), (28, 10, 38)), ((0, 5, -55), (70, 30, 70)))
# A shoulder, its muscles' labels, and their probabilities from the model that is distilled.
Source = tuple[Skeleton, SparseLabels, Tensor | None]


class SegmenterTask(VolumeTask):
    """When it fine-tunes, it also distils the shipped model's muscles, which fill the gaps between labels."""

    model, own_settings, voxel_mm, posed_copies = "ct_segmenter", SETTINGS, GRID.voxel_mm, 2

    def sources(self, cases: Sequence[Case], part: str) -> list[Source]:
        skeletons = [Skeleton.of(*each) for each in super().sources(cases, part)]
        labels = {case.shoulder: SparseLabels.of(read_sections(case.shoulder)) for case in cases}
        scanned = skeletons[: len(cases)] if self.start else []
        teachers = {each.shoulder: _muscles_by(self.shipped.ct.segmenter, each) for each in scanned}
        return [(each, labels[each.shoulder], teachers.get(each.shoulder)) for each in skeletons]

    def network(self) -> nn.Module:
        network = super().network()
        # Bones are rare; starting from that saves the first few hundred steps.
        network.get_parameter("head.bias").data[HEADS[0] :] = -4
        return network

    def sample(self, labelled: Source, rng: np.random.Generator) -> Batch:
        skeleton, labels, teacher = labelled
        place_mm, sampler = draw_injury(skeleton, rng)
        # Some patches show the place unharmed, so that the place alone does not predict an injury.
        if (chance := rng.random()) < 0.3:
            sampler = skeleton.sample
        if chance < 0.18:
            place_mm = rng.normal(*_PLACES_MM[rng.choice(3, p=[0.2, 0.55, 0.25])])
        grid = _patch(rng.normal(place_mm, 10))
        # A broken scapula may have only the locator's rough frame.
        roughness = 2.2 if rng.random() < 0.2 else 1.0
        linear = random_turn(rng, 3.5 * roughness) @ random_shape(rng)
        shift = rng.normal(0, 1.5 * roughness, 3)
        source = bend(grid @ grid.new_tensor(linear.T) + grid.new_tensor(shift), rng.uniform(0.5, 3.5))
        # Without these finer changes, the network learns the few shoulders by heart and calls others broken.
        source = bend(source, rng.uniform(0, 1.3), cells=8)
        if rng.random() < 0.35:
            source = wear_glenoid(source, rng)
        patch = sampler(source)
        nearest, muscles = labels.look_up(source)
        hu, deltoid = _vary_tissues(patch, source, nearest, rng)
        inside = hu > -900
        no_muscle = (patch.bones.sum(dim=0) > 0.5) | ~inside | deltoid
        sample = {
            "input": with_positions(windows(rescan(hu, rng)[None]), grid)[0],
            "muscles": muscles.masked_fill(no_muscle, 0).masked_fill(hu.isnan(), -1).long(),
            "bones": patch.bones * inside,
            "broken": patch.broken * inside,
        }
        if teacher is not None:
            probabilities = sample_grid(teacher, GRID, source, "zeros") * ~deltoid
            known = inside & (source[..., 0] < MUSCLES_END_MM + 4)
            sample["teacher"] = torch.cat([1 - probabilities.sum(dim=0, keepdim=True), probabilities]) * known
        return sample

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        muscles, bones, broken = network(batch["input"]).float().contiguous().split([*HEADS, HEADS[1]], dim=1)
        found, true = broken.sigmoid(), batch["broken"]
        losses = {
            **segmentation_loss(muscles, batch["muscles"]),
            "bones": 16 * functional.binary_cross_entropy_with_logits(bones, batch["bones"]),
            "broken": 16 * functional.binary_cross_entropy_with_logits(broken, true),
            "broken_dice": 0.6 * (1 - (2 * (found * true).sum() + 200) / (found.sum() + true.sum() + 200)),
        }
        if "teacher" in batch:
            losses["teacher"] = -2 * (batch["teacher"] * muscles.log_softmax(dim=1)).sum(dim=1).mean()
        return losses


def _muscles_by(teacher: Model, skeleton: Skeleton) -> Tensor:
    """Each muscle's probability on `GRID`, in the shoulder as it was scanned."""
    hu = skeleton.body.scan.on_grid(GRID, skeleton.shoulder.frame)
    logits = teacher(with_positions(windows(hu[None]), GRID.points()))
    return logits[:, : HEADS[0]].softmax(dim=1)[0, 1:].cpu()


def _patch(centre_mm: Points) -> Tensor:
    first = (centre_mm - GRID.first_mm) / GRID.voxel_mm - np.array(PATCH) / 2
    first = np.clip(first, 0, np.subtract(GRID.shape, PATCH))
    return Grid(tuple(GRID.first_mm + first * GRID.voxel_mm), PATCH, GRID.voxel_mm).points()


def _vary_tissues(
    patch: Patch, source: Tensor, nearest: Tensor, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """The CT values with other marrow, muscle, contrast and field, and where deltoid was laid."""
    share = patch.bones[0] - patch.bones[1]
    hu, deltoid = vary_bone(patch.hu, share.abs(), rng), torch.zeros(share.shape, dtype=torch.bool)
    if rng.random() < 0.5:
        hu, deltoid = drape_deltoid(hu, source, (nearest > 0) | (share.abs() > 0.1), rng)
    if (chance := rng.random()) < 0.15:
        hu = add_fat(hu, (nearest > 0) & torch.tensor(rng.random(HEADS[0]) < 0.6)[nearest.long()], rng)
    elif chance < 0.45:
        for index in 1 + np.flatnonzero(rng.random(len(Muscle)) < 0.55):
            hu = degenerate(hu, (nearest == int(index)) & (share.abs() < 0.5), rng)
    if rng.random() < (0.12 if patch.broken.any() else 0.45):
        hu = inject_contrast(hu, source, share, rng)
    # A scanner blurs a fracture's edge like any other, so sharpness must not give it away.
    if rng.random() < 0.65:
        hu = change_sharpness(hu, rng)
    if rng.random() < 0.12:
        hu = add_streaks(hu, source - source.new_tensor(rng.normal([30, 10, 0], 10)), rng)
    return (cut_field(hu, source, rng, 30) if rng.random() < 0.3 else hu), deltoid
