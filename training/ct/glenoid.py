"""Training of the network that finds the glenoid's face."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.ct.channels import windows
from pipelines.ct.glenoid_face import fit_slopes, read_surface
from pipelines.ct.limits import THICKEST_MM
from pipelines.ct.sampling import Grid, Scan, corners
from pipelines.errors import InputError
from pipelines.networks.unet import build_unet
from training.ct.arthritis import Joint, blur, grow_osteophytes, wear
from training.ct.augmentation import bend, random_build, random_turn, rescan
from training.ct.bodies import bone_signs
from training.ct.cases import RIM, Shoulder, read_landmarks, with_volumes
from training.ct.faces import trace_face
from training.ct.unet3d import unet_settings
from training.loop import Batch, Schedule, fit, random_batch

SETTINGS: dict[str, Any] = {
    "grid": {"first_mm": [-17.5, -23.5, -27.5], "shape": [32, 48, 56], "voxel_mm": 1.0},
    "unet": unet_settings(3, 2),
}
GRID = Grid.of(SETTINGS["grid"])
BATCH = 3
THIN_MM, THIN_WEIGHT = 1.5, 3


def fit_glenoid(shoulders: Sequence[Shoulder], images: Path, schedule: Schedule, folder: Path) -> None:
    if not (joints := list(_joints(shoulders, images))):
        raise InputError(f"No shoulder has a labelled glenoid rim on slices of at most {THICKEST_MM:g} mm.")
    draw_batch = partial(random_batch, joints, _sample, BATCH)
    fit(build_unet(SETTINGS), SETTINGS, draw_batch, _losses, schedule, folder)


def _joints(shoulders: Sequence[Shoulder], images: Path) -> Iterator[Joint]:
    """Those with a labelled rim, on slices that the node accepts. Thin slices, which are few, count more."""
    for volume, group in with_volumes(shoulders, images):
        signs = bone_signs(volume, group[0].case)
        for shoulder in group:
            marks = read_landmarks(shoulder)
            if volume.slice_mm > THICKEST_MM or any(f"{name}_mm" not in marks for name in RIM):
                continue
            rim_mm = np.array([marks[f"{name}_mm"] for name in RIM])
            around = rim_mm.mean(axis=0) + corners(np.full(3, -70), np.full(3, 70))
            scan, bones = Scan.of(volume, around), Scan.of(signs, around)
            bones.values.nan_to_num_()
            face = trace_face(scan, bones, shoulder.frame, shoulder.frame.from_patient(rim_mm))
            yield from [Joint.of(scan, bones, face)] * (THIN_WEIGHT if volume.slice_mm < THIN_MM else 1)


def _reshape(points: Tensor, rng: np.random.Generator) -> Tensor:
    """Where to sample for another glenoid: the neck leaves it at another angle, and the face is bent."""
    out, front, up = points.unbind(dim=-1)
    neck = out.clamp(max=0) * rng.uniform(0, 1) + out * rng.uniform(0, 0.5) * (rng.random() < 0.5)
    crease = functional.softplus(rng.normal(0, 0.3) * up - front + rng.normal(0, 4), beta=0.7)
    dent = rng.normal(0.1, 0.2) * (rng.random() < 0.4) * (crease + front / 2 - 3)
    out = out * rng.uniform(0.8, 1.3) + dent + rng.normal(0, 0.004) * front**2 + rng.normal(0, 0.002) * up**2
    return torch.stack([out, front + rng.normal(-0.1, 0.3) * neck, up + rng.normal(0, 0.15) * neck], dim=-1)


def _sample(joint: Joint, rng: np.random.Generator) -> Batch:
    grid = GRID.points()
    source = grid @ grid.new_tensor((random_turn(rng, 6) @ random_build(rng)).T)
    source = _reshape(bend(source + grid.new_tensor(rng.normal(0, 2, 3)), rng.uniform(0.2, 1)), rng)
    joint, worn = joint.at(source), rng.random() < 0.55
    if worn:
        joint = wear(joint, source, rng)
    if rng.random() < 0.5:
        joint = grow_osteophytes(joint, rng)
    slice_mm = rng.choice([0.5, 1.25, 2, 3, 4], p=[0.3, 0.25, 0.15, 0.2, 0.1])
    hu = blur(joint.hu, slice_mm, rng) if worn or rng.random() < 0.2 else joint.hu
    under = (joint.face + 0.5).clamp(0, 1).sum(dim=0) - 0.5
    rim = joint.rim.gather(0, under.round().long().clamp(0, GRID.shape[0] - 1)[None])[0]
    return {"hu": rescan(hu, rng), "height": GRID.first_mm[0] + under * GRID.voxel_mm, "rim": rim}


def _losses(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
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
