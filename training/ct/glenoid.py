"""Training of the network that finds the glenoid's face."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.catalogue.ct import BONE_LOSS
from pipelines.ct.channels import windows
from pipelines.ct.glenoid_face import fit_slopes, read_surface
from pipelines.ct.limits import THICKEST_MM
from pipelines.ct.sampling import Grid, corners
from pipelines.findings import Points
from pipelines.networks.store import LIMITS
from training.ct.arthritis import Joint, blur, grow_osteophytes, wear
from training.ct.augmentation import bend, random_shape, random_turn, rescan
from training.ct.faces import trace_face
from training.ct.tasks import VolumeTask, unet_settings
from training.loop import Batch
from training.recipes.task import Task
from training.sets.cases import Case

SETTINGS: dict[str, Any] = {
    "grid": {"first_mm": [-17.5, -23.5, -27.5], "shape": [32, 48, 56], "voxel_mm": 1.0},
    "unet": unet_settings(3, 2),
}
GRID = Grid.of(SETTINGS["grid"])
THIN_MM, THIN_WEIGHT = 1.5, 3


def _reshape(points: Tensor, rng: np.random.Generator) -> Tensor:
    """Where to sample for another glenoid: the neck leaves it at another angle, and the face is bent."""
    out, front, up = points.unbind(dim=-1)
    neck = out.clamp(max=0) * rng.uniform(0, 1) + out * rng.uniform(0, 0.5) * (rng.random() < 0.5)
    crease = functional.softplus(rng.normal(0, 0.3) * up - front + rng.normal(0, 4), beta=0.7)
    dent = rng.normal(0.1, 0.2) * (rng.random() < 0.4) * (crease + front / 2 - 3)
    out = out * rng.uniform(0.8, 1.3) + dent + rng.normal(0, 0.004) * front**2 + rng.normal(0, 0.002) * up**2
    return torch.stack([out, front + rng.normal(-0.1, 0.3) * neck, up + rng.normal(0, 0.15) * neck], dim=-1)


class GlenoidTask(VolumeTask):
    """Each source is a joint, and the plane by which its labelled face stands out from the traced one."""

    model, own_settings = "ct_glenoid", SETTINGS

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if not self.data:
            # Another way of marking the rim can read as a defect, and rims without one cannot check that.
            # A value without an interval is withheld.
            del self.settings[LIMITS]["uncertainty"][BONE_LOSS.key]

    def learns_from(self, case: Case) -> bool:
        return case.rim_mm is not None

    def read(self, case: Case) -> list[tuple[Joint, Points]]:
        """Only slices that the node accepts. Thin slices, which are few, count more."""
        volume, rim_mm = case.read_volume(), case.rim_mm
        if rim_mm is None or volume.slice_mm > THICKEST_MM:
            return []
        around_mm = rim_mm.mean(axis=0) + corners(np.full(3, -70), np.full(3, 70))
        body = self.body(volume, [case.shoulder], around_mm)
        face = trace_face(body.scan, body.bones, case.frame, case.frame.from_patient(rim_mm))
        # A site's rim corrects the traced face. The project's rims are less exact than the trace.
        plane = np.zeros(3) if self.data else face.plane_through(rim_mm)
        copies = THIN_WEIGHT if volume.slice_mm < THIN_MM else 1
        return [(Joint.of(body.scan, body.bones, face), plane)] * copies

    def sources(self, cases: Sequence[Case], part: str) -> Any:
        return Task.sources(self, cases, part)

    def sample(self, labelled: tuple[Joint, Points], rng: np.random.Generator) -> Batch:
        (joint, plane), grid = labelled, GRID.points()
        source = grid @ grid.new_tensor((random_turn(rng, 6) @ random_shape(rng)).T)
        source = _reshape(bend(source + grid.new_tensor(rng.normal(0, 2, 3)), rng.uniform(0.2, 1)), rng)
        joint, worn = joint.at(source), rng.random() < 0.55
        if worn:
            joint = wear(joint, source, rng)
        if rng.random() < 0.5:
            joint = grow_osteophytes(joint, rng)
        slice_mm = rng.choice([0.5, 1.25, 2, 3, 4], p=[0.3, 0.25, 0.15, 0.2, 0.1])
        hu = blur(joint.hu, slice_mm, rng) if worn or rng.random() < 0.2 else joint.hu
        face = joint.face + float(plane[0]) + source[..., 1:] @ source.new_tensor(plane[1:])
        under = (face + 0.5).clamp(0, 1).sum(dim=0) - 0.5
        rim = joint.rim.gather(0, under.round().long().clamp(0, GRID.shape[0] - 1)[None])[0]
        return {"hu": rescan(hu, rng), "height": GRID.first_mm[0] + under * GRID.voxel_mm, "rim": rim}

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        logits = network(windows(batch["hu"])).float().contiguous()
        with torch.autocast(logits.device.type, enabled=False):
            height, _, on_face = read_surface(logits, GRID)
            inside, near = (batch["rim"] / 2 + 0.5).clamp(0, 1), batch["rim"] > -2
            levels = GRID.points()[:, :1, :1, 0].to(logits.device)
            heat = (1 - (levels - batch["height"][:, None]).abs() / GRID.voxel_mm).clamp(min=0)
            slopes = fit_slopes(height, on_face.sigmoid() + 1e-4, GRID)
            true_slopes = fit_slopes(batch["height"], inside + 1e-4, GRID)
            return {
                "depth": -(heat * logits[:, 0].log_softmax(dim=1)).sum(dim=1)[near].mean(),
                "outline": 5 * functional.binary_cross_entropy_with_logits(on_face, inside),
                "tilt": 5 * (slopes - true_slopes).abs().mean(),
            }
