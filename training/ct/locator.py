"""Training of the network that finds each scapula in a scan."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn import functional

from pipelines.ct.channels import windows
from pipelines.ct.locator import COORDINATE_MM, SIDES
from pipelines.ct.sampling import Grid, in_frame
from pipelines.findings import Frame, Points
from training.ct.augmentation import add_fat, bend, cut_field, random_shape, random_turn, rescan
from training.ct.bodies import Body, read_empty_bodies
from training.ct.cases import Shoulder
from training.ct.losses import segmentation_loss
from training.ct.tasks import VolumeTask, unet_settings
from training.loop import Batch
from training.sets.cases import Case

VOXEL_MM = 4.0
SETTINGS = {"voxel_mm": VOXEL_MM, "unet": unet_settings(3, 1 + len(SIDES) + 3, output_level=1)}
PATCH = Grid((-78.0, -78.0, -78.0), (40, 40, 40), VOXEL_MM)
BLADE_CENTRE_MM = np.array([-25.0, 0.0, -20.0])
# A right scapula's axes in a patient who lies with the arm at the side.
RESTING_AXES = np.array([[-0.83, -0.56, 0.0], [0.54, -0.8, -0.26], [0.145, -0.216, 0.966]])


def _towards_rest(frame: Frame, share: float) -> Points:
    """The turn that samples a raised scapula as if it had swung back towards its resting place."""
    resting = RESTING_AXES * [1 if frame.side == "R" else -1, 1, 1]
    return Rotation.from_rotvec(share * Rotation.from_matrix(frame.axes.T @ resting).as_rotvec()).as_matrix()


class LocatorTask(VolumeTask):
    model, own_settings, voxel_mm = "ct_locator", SETTINGS, VOXEL_MM

    def sources(self, cases: Sequence[Case], part: str) -> list[tuple[Body, Shoulder | None]]:
        empty = read_empty_bodies(self.data / "ct" / "train", VOXEL_MM) if self.data else []
        return super().sources(cases, part) + 8 * [(body, None) for body in empty]

    def sample(self, source: tuple[Body, Shoulder | None], rng: np.random.Generator) -> Batch:
        (body, shown), mirrored = source, rng.random() < 0.5
        linear = random_turn(rng, 12) @ random_shape(rng) * [-1 if mirrored else 1, 1, 1]
        if shown and rng.random() < 0.8:
            frame = shown.frame
            centre = frame.to_patient(BLADE_CENTRE_MM) + rng.normal(0, 25, 3)
            linear = _towards_rest(frame, min(1.1, rng.uniform(0, 1.6))) @ linear
        else:
            index = rng.uniform(0.15, 0.85, 3) * body.scan.values.shape
            centre = body.scan.to_patient[:3] @ [*index, 1]
            linear = random_turn(rng, rng.choice([0, 60])) @ linear
        offsets = PATCH.points()
        points = bend(offsets @ offsets.new_tensor(linear.T), 3.0) + offsets.new_tensor(centre)
        hu = body.scan.sample(points)
        if rng.random() < 0.25:
            hu = add_fat(hu, torch.tensor(1.0), rng)
        hu = rescan(cut_field(hu, offsets, rng, 35), rng)

        scapula = functional.max_pool3d((body.bones.sample(points) * (hu > -900))[None], 4, 2, 1)[0] > 0.2
        coarse = functional.avg_pool3d(points.movedim(-1, 0), 2).movedim(0, -1)
        classes, coordinates = torch.zeros(scapula.shape, dtype=torch.long), torch.zeros_like(coarse)
        nearest = torch.full(scapula.shape, torch.inf)
        for shoulder in body.shoulders:
            own = in_frame(shoulder.frame, coarse)
            distance = (own - own.new_tensor(BLADE_CENTRE_MM)).norm(dim=-1)
            mine = scapula & (distance < nearest)
            classes[mine], coordinates[mine] = 1 + (SIDES.index(shoulder.side) ^ mirrored), own[mine]
            nearest = nearest.minimum(distance)
        return {"hu": hu, "classes": classes, "coordinates": coordinates / COORDINATE_MM}

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        logits, coordinates = network(windows(batch["hu"])).split([1 + len(SIDES), 3], dim=1)
        scapula = batch["classes"] > 0
        error = (coordinates.movedim(1, -1)[scapula].float() - batch["coordinates"][scapula]).norm(dim=-1)
        return {**segmentation_loss(logits, batch["classes"]), "position": 2 * error.sum() / (len(error) + 1)}
