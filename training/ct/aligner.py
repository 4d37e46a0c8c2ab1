"""Training of the network that corrects a rough scapular frame."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from pipelines.ct.alignment import heat_moments
from pipelines.ct.channels import windows
from pipelines.ct.groove import BIAS_DEG, groove_rise_deg
from pipelines.ct.sampling import Grid, Scan, in_patient
from pipelines.findings import Frame, Points
from pipelines.networks.store import LIMITS, Settings
from training.ct.augmentation import (
    add_fat,
    bend,
    cut_field,
    random_shape,
    random_turn,
    rescan,
    wear_glenoid,
)
from training.ct.cases import LABELS, Shoulder, read_shoulders
from training.ct.tasks import VolumeTask, unet_settings
from training.loop import Batch
from training.sets.cases import Case

# Fixed points of the frame, on or close to the bone: the network draws a heatmap for each.
ANCHORS_MM = [
    [0, 0, 0], [-15, 5, 0], [-30, 5, 0], [-45, 5, 0], [-65, 5, 0], [0, 18, 14], [0, -14, 14],
    [0, 8, -25], [15, 8, -4], [-30, -8, 8], [-25, 8, -40], [-50, 5, -35],
]  # fmt: skip
SIGMA_MM = 4.0
SETTINGS: dict[str, Any] = {
    "anchors_mm": ANCHORS_MM,
    "grid": {"first_mm": [-90.0, -38.0, -68.0], "shape": [56, 32, 48], "voxel_mm": 2.25},
    "unet": unet_settings(3, len(ANCHORS_MM), output_level=1),
}
GRID = Grid.of(SETTINGS["grid"])
_OUTPUT_GRID = GRID.coarser(2)


def mean_direction(first: Frame, second: Frame) -> Frame:
    """Halfway between two labellings, at the first one's notch, from which the outlines are measured."""
    turn = Rotation.from_matrix(second.axes @ first.axes.T) ** 0.5
    return Frame(first.notch_mm, *turn.as_matrix() @ first.axes)


def _frame_preserving(linear: Points) -> Points:
    """Drop the shears that would move the scapular axis or the scapular plane."""
    return linear * [[1, 1, 1], [0, 1, 0], [0, 1, 1]]


class AlignerTask(VolumeTask):
    model, own_settings, voxel_mm = "ct_aligner", SETTINGS, GRID.voxel_mm

    @cached_property
    def _frames(self) -> dict[Shoulder, Frame]:
        frames = {case.shoulder: case.frame for case in self.cases}
        if not self.data:
            return frames
        second = {each.name: each.frame for each in read_shoulders(LABELS / "second")}
        return {each: mean_direction(frame, second[each.name]) for each, frame in frames.items()}

    def sources(self, cases: Sequence[Case], part: str) -> list[tuple[Scan, Frame]]:
        return [(body.scan, self._frames[shoulder]) for body, shoulder in super().sources(cases, part)]

    def sample(self, labelled: tuple[Scan, Frame], rng: np.random.Generator) -> Batch:
        scan, frame = labelled
        roughness = rng.choice([0.5, 1.0, 1.6], p=[0.45, 0.45, 0.1])
        grid = GRID.points()
        turn = grid.new_tensor(random_turn(rng, 5 * roughness))
        shift = grid.new_tensor(rng.normal(0, 3 * roughness, 3))
        true = grid @ turn + shift
        source = bend(true @ grid.new_tensor(_frame_preserving(random_shape(rng)).T), 0.9)
        if rng.random() < 0.35:
            source = wear_glenoid(source, rng)
        points = in_patient(frame, source)
        hu = scan.sample(points)
        if rng.random() < 0.3:
            hu = add_fat(hu, true[..., 1].abs() < 30, rng)
        hu = rescan(cut_field(hu, true, rng, 25), rng)
        return {"hu": hu, "anchors": (grid.new_tensor(ANCHORS_MM) - shift) @ turn.T}

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        """Cross-entropy with a Gaussian at each anchor, and the distance of each heatmap's mean from it."""
        logits, anchors_mm = network(windows(batch["hu"])).float().contiguous(), batch["anchors"]
        with torch.autocast(logits.device.type, enabled=False):
            distances = torch.cdist(anchors_mm, _OUTPUT_GRID.points().reshape(-1, 3).to(anchors_mm))
            heat = (-((distances / SIGMA_MM).clamp(max=7.5) ** 2) / 2).softmax(dim=-1)
            found_mm, _ = heat_moments(logits, _OUTPUT_GRID)
        return {
            "heat": -(heat * logits.flatten(2).log_softmax(dim=-1)).sum(dim=-1).mean(),
            "distance": (found_mm - anchors_mm).norm(dim=-1).mean() / SIGMA_MM,
        }

    def assemble(
        self, folds: Sequence[Sequence[nn.Module]], cases: Sequence[Case]
    ) -> tuple[nn.Module, Settings]:
        """The node turns each frame to follow the fossa's floor, which would undo a tilt of the labels. So
        the model also stores how the floor lies in them."""
        network, settings = super().assemble(folds, cases)
        scanned = self.sources(cases, "")[: len(cases)]
        rises = np.array([groove_rise_deg(scan, frame, self.shipped.ct.segmenter) for scan, frame in scanned])
        bias_deg = np.nanmedian(rises) if np.isfinite(rises).any() else BIAS_DEG
        return network, {**settings, LIMITS: {"groove_bias_deg": round(float(bias_deg), 1)}}
