"""Real glenoids made arthritic: worn by the head, sclerotic, with cysts and osteophytes, and rescanned."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipelines.ct.sampling import Scan
from training.ct.augmentation import sample_grid
from training.ct.faces import GRID, LabelledFace
from training.fields import signed_depth


@dataclass(frozen=True, eq=False)
class Joint:
    """Values at an array of points. Depths are millimetres inside a surface, and negative outside it.

    `face` is the depth under the articular surface, and `rim` the distance inside the face's outline.
    """

    hu: Tensor
    scapula: Tensor
    humerus: Tensor
    face: Tensor
    rim: Tensor

    @staticmethod
    def of(scan: Scan, bones: Scan, face: LabelledFace) -> "Joint":
        """On `GRID`. The mask's steps and its excess over the traced face are taken out."""
        share = bones.on_grid(GRID, face.frame).numpy()
        scapula, humerus = (torch.from_numpy(signed_depth(mask, 0.9)) for mask in (share > 0.5, share < -0.5))
        scapula -= 0.4
        under, rim = face.height_mm - GRID.points()[..., 0], face.inside_mm.expand(GRID.shape)
        on_face = _step(rim / 3) * _step((5 - under.abs()) / 3)
        scapula = scapula.lerp(under.minimum(scapula + 3), on_face)
        return Joint(scan.on_grid(GRID, face.frame), scapula, humerus, under, rim)

    def at(self, points_mm: Tensor) -> "Joint":
        return Joint(*sample_grid(torch.stack(list(vars(self).values())), GRID, points_mm, "border"))


def _step(depth_mm: Tensor) -> Tensor:
    return (depth_mm + 0.5).clamp(0, 1)


def _noise(like: Tensor, cell: float) -> Tensor:
    coarse = torch.randn(1, 1, *(int(size / cell) + 2 for size in like.shape))
    return functional.interpolate(coarse, size=like.shape, mode="trilinear")[0, 0]


def _bone_hu(depth_mm: Tensor, marrow: Tensor, cortex_mm: Tensor | float, cortex_hu: float) -> Tensor:
    return marrow.lerp(torch.tensor(cortex_hu), _step(cortex_mm - depth_mm))


def wear(joint: Joint, points_mm: Tensor, rng: np.random.Generator) -> Joint:
    """Put another head in, mostly at the back, and let it grind its own socket into the face."""
    spot = rng.normal([-4, 0], [6, 5]).clip(-13, 13)
    nearest = ((points_mm[..., 1:] - points_mm.new_tensor(spot)).norm(dim=-1) + joint.face.abs()).argmin()
    direction = np.array([1, *(spot / rng.uniform(25, 90) + rng.normal(0, 0.08, 2))])
    outward = points_mm.new_tensor(direction / np.linalg.norm(direction))
    worn_mm = rng.uniform(0, 6) * (rng.random() < 0.7)
    gap_mm = rng.uniform(0, 1.8) if worn_mm else rng.uniform(0.5, 5)
    floor, radius = points_mm.flatten(0, 2)[nearest] - worn_mm * outward, rng.uniform(19, 29)
    socket_mm = radius + gap_mm + rng.exponential(5)
    socket = (points_mm - floor - socket_mm * outward).norm(dim=-1) - socket_mm
    socket = socket if worn_mm else socket + 20
    offsets = points_mm - floor - (radius + gap_mm) * outward
    shaft = functional.normalize(points_mm.new_tensor(rng.normal([0.5, 0, -0.6], [0.3, 0.4, 0.7])), dim=0)
    neck = 13 - (offsets - (offsets @ shaft).clamp(min=0)[..., None] * shaft).norm(dim=-1)
    lumps = rng.uniform(0, 5) * (_noise(neck, 9) - 0.5).clamp(min=0) * _step(-joint.face / 4 - 1)
    scapula = joint.scapula.minimum(socket)
    humerus = (radius - offsets.norm(dim=-1) + lumps).maximum(neck).minimum(-scapula - gap_mm)

    texture = _noise(neck, rng.uniform(1.5, 3)) * rng.uniform(10, 90)
    soft = rng.uniform(10, 70) + 10 * _noise(neck, 6)
    hu = joint.hu.lerp(soft, _step(joint.humerus.maximum(joint.scapula) / 2 + 1))
    if rng.random() < 0.15:
        hu = _fill_joint(hu, humerus, joint, rng)
    face = joint.face.minimum(socket)
    sclerosis = _step((2 - socket) / 4) * rng.uniform(0, 4) * (1 + 0.4 * _noise(neck, 8))
    cortex_hu = rng.uniform(450, 1400)
    marrow = joint.hu.clamp(-50, rng.uniform(150, 500)) * rng.uniform(0.6, 1.3) + texture
    plate = rng.uniform(0.5, 1.3) + rng.uniform(0, 1.2) * _step(joint.rim / 6) + sclerosis
    glenoid = _bone_hu(scapula, marrow, plate, cortex_hu)
    if rng.random() < 0.35:
        glenoid = glenoid.lerp(soft, _step(5 * _noise(neck, 5) - 5) * _step(8 - face) * _step(scapula - 0.7))
    head = _bone_hu(humerus, texture + rng.uniform(60, 380), rng.uniform(0.1, 1.2) + sclerosis, cortex_hu)
    hu = hu.lerp(head, _step(humerus)).lerp(glenoid, _step(scapula))
    # Where the socket has eaten through the vault, the face ends with the bone.
    rim = joint.rim.minimum(joint.scapula + 1 + 20 * _step(2 - joint.face))
    return Joint(hu, scapula, humerus, face, rim)


def _fill_joint(hu: Tensor, humerus: Tensor, joint: Joint, rng: np.random.Generator) -> Tensor:
    """Contrast or gas between the cartilages and in the recesses."""
    cartilage_mm = rng.uniform(0, 1.3)
    space = (humerus + rng.uniform(2, 6) + 3 * _noise(hu, 10)).minimum(-humerus - cartilage_mm)
    space = space.minimum(-joint.scapula - cartilage_mm - 0.5)
    return hu.lerp(torch.tensor(rng.uniform(250, 1800) if rng.random() < 0.8 else -800.0), _step(space))


def grow_osteophytes(joint: Joint, rng: np.random.Generator) -> Joint:
    """Lips and lumps along the rim, which are no part of the face."""
    reach = torch.hypot(joint.rim + rng.uniform(0, 3), joint.face - rng.normal(-0.5, 1.3))
    size = (rng.uniform(0, 2.5) + rng.uniform(1.5, 3.5) * _noise(reach, rng.uniform(7, 16))).clamp(max=7)
    depth = (size - reach).minimum(-joint.humerus + rng.uniform(-1, 1))
    marrow = rng.uniform(150, 700) + rng.uniform(0, 70) * _noise(reach, 2)
    lump = _bone_hu(depth, marrow, rng.uniform(0, 1), rng.uniform(400, 1000))
    return replace(joint, hu=joint.hu.lerp(lump, _step(depth) * (1 - _step(joint.scapula - 0.5))))


def blur(hu: Tensor, slice_mm: float, rng: np.random.Generator) -> Tensor:
    """As a scanner would, with slices of any direction that a lying patient's shoulder can give."""
    axes = [torch.fft.fftfreq(hu.shape[0]), torch.fft.fftfreq(hu.shape[1]), torch.fft.rfftfreq(hu.shape[2])]
    frequencies = torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1)
    across = functional.normalize(hu.new_tensor(rng.normal([-0.2, 0, 1], [0.4, 0.3, 0])), dim=0)
    gain = (-20 * rng.uniform(0, 0.7) ** 2 * frequencies.square().sum(dim=-1)).exp()
    per_mm = frequencies @ across
    gain *= torch.sinc(slice_mm * per_mm) * torch.sinc(0.6 * slice_mm * per_mm)
    return torch.fft.irfftn(torch.fft.rfftn(hu.nan_to_num()) * gain, hu.shape).where(~hu.isnan(), torch.nan)
