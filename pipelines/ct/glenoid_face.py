"""The glenoid's articular face as a surface, and the plane that fits it."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from pipelines.ct.alignment import frame_difference
from pipelines.ct.bone_angles import edge_on_axes, rim_normal
from pipelines.ct.channels import windows
from pipelines.ct.composition import largest_island
from pipelines.ct.sampling import Grid, Scan
from pipelines.findings import Frame, Points
from pipelines.images import Volume
from pipelines.networks.store import Model

ROUNDS = 3
# Well within the misplacements that the network is trained on.
SETTLED_MM, SETTLED_DEG = 3.0, 6.0
_FEWEST_RAYS = 100
_TOWARDS_RIM = np.array([[0, 1], [0, -1], [1, 0], [-1, 0]])


@dataclass(frozen=True, eq=False)
class Face:
    """In the scapular frame. `rim_mm` holds the superior, inferior, anterior and posterior rim.

    `blur_mm` says how unsure the network is of the surface's depth.
    """

    centre_mm: Points
    normal: Points
    rim_mm: Points
    area_mm2: float
    blur_mm: float


def face_frame(scapula: Frame, rim_mm: Points) -> Frame:
    """Its axes point out of the face, to the front and to the top."""
    axes = edge_on_axes(rim_normal(rim_mm), rim_mm) @ scapula.axes
    return Frame(scapula.to_patient(rim_mm[:2].mean(axis=0)), *axes)


def find_face(volume: Volume, scapula: Frame, rough_rim_mm: Points, model: Model) -> Face | None:
    """Look squarely at a rough rim, then at what is found, until that stays put. None if it never does."""
    grid, frame = Grid.of(model.settings["grid"]), face_frame(scapula, rough_rim_mm)
    for _ in range(ROUNDS):
        scan = Scan.of(volume, frame.to_patient(grid.corners()), 0.9 * grid.voxel_mm, model.device)
        logits = model.in_half_precision(windows(scan.on_grid(grid, frame)[None])).cpu()
        face = _fit(logits, grid, frame, scapula)
        if face is None:
            return None
        previous, frame = frame, face_frame(scapula, face.rim_mm)
        moved_mm = np.linalg.norm(frame.notch_mm - previous.notch_mm)
        if moved_mm < SETTLED_MM and frame_difference(previous, frame)[1] < SETTLED_DEG:
            return face
    return None


def read_surface(logits: Tensor, grid: Grid) -> tuple[Tensor, Tensor, Tensor]:
    """For each ray along the grid's first axis: where it meets the face, the variance of that, and the
    logit of its meeting the face at all."""
    levels = grid.points()[:, :1, :1, 0].to(logits.device)
    chances = logits[:, 0].softmax(dim=1)
    height = (chances * levels).sum(dim=1)
    return height, (chances * levels**2).sum(dim=1) - height**2, (chances * logits[:, 1]).sum(dim=1)


def fit_slopes(height_mm: Tensor, weights: Tensor, grid: Grid) -> Tensor:
    """Of each surface's least-squares plane, along the grid's last two axes."""
    across = grid.points()[0, ..., 1:].flatten(0, 1).to(weights.device)
    weights = weights.flatten(1)[..., None]
    centred = across - (weights * across).sum(dim=1, keepdim=True) / weights.sum(dim=1, keepdim=True)
    weighted = (weights * centred).mT
    return torch.linalg.solve(weighted @ centred, weighted @ height_mm.flatten(1)[..., None])[..., 0]


def _fit(logits: Tensor, grid: Grid, frame: Frame, scapula: Frame) -> Face | None:
    height, variance, on_face = (values[0] for values in read_surface(logits, grid))
    island = largest_island(on_face.numpy() > 0)
    if np.count_nonzero(island) < _FEWEST_RAYS:
        return None
    near = ndimage.binary_dilation(island, iterations=2)
    weights = on_face.sigmoid() * torch.from_numpy(near)
    normal = np.array([1, *-fit_slopes(height[None], weights[None], grid)[0].numpy()])
    points = np.dstack([height.numpy(), grid.points()[0, ..., 1:].numpy()])[near].astype(float)
    shares = weights.numpy()[near].astype(float)
    centre = np.average(points, axis=0, weights=shares)
    spokes = (points - centre)[:, 1:]
    towards = np.exp(40 * _TOWARDS_RIM @ spokes.T / np.linalg.norm(spokes, axis=1)) * shares * (1 - shares)
    rim = towards @ points / towards.sum(axis=1, keepdims=True)
    return Face(
        centre_mm=scapula.from_patient(frame.to_patient(centre)),
        normal=scapula.axes @ frame.axes.T @ normal / np.linalg.norm(normal),
        rim_mm=scapula.from_patient(frame.to_patient(rim)),
        area_mm2=float(shares.sum() * grid.voxel_mm**2),
        blur_mm=float(np.average(variance.numpy()[near], weights=shares) ** 0.5),
    )
