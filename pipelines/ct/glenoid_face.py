"""The glenoid's articular face as a surface, and the plane that fits it."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from pipelines.ct.alignment import frame_difference
from pipelines.ct.anatomy import Anatomy
from pipelines.ct.bone_angles import edge_on_axes, rim_normal
from pipelines.ct.channels import windows
from pipelines.ct.composition import largest_island
from pipelines.ct.sampling import Grid, Scan
from pipelines.findings import Frame, Points
from pipelines.images import Volume
from pipelines.networks.store import Model

ROUNDS = 4
# Well within the misplacements that the network is trained on.
CONVERGED_MM, CONVERGED_DEG = 3.0, 6.0
_FEWEST_RAYS = 100
_TOWARDS_RIM = np.array([[0, 1], [0, -1], [1, 0], [-1, 0]])

# The labelled glenoids' mean centre as (anterior, superior), and their mean rim from there.
_USUAL_CENTRE_MM = np.array([9.5, -4.0])
_USUAL_RIM_MM = np.array([[3, 18.5], [-3, -17], [13, -2], [-13, 2]])


@dataclass(frozen=True, eq=False)
class Face:
    """In the scapular frame. `rim_mm` holds the superior, inferior, anterior and posterior rim.

    `surface_mm` are points all over the face, and `blur_mm` says how unsure the network is of their depth.
    """

    centre_mm: Points
    normal: Points
    rim_mm: Points
    surface_mm: Points
    area_mm2: float
    blur_mm: float

    def normal_about(self, centre_mm: Points) -> Points:
        """The normal at another centre, along the face's curve from back to front. The face is concave, so
        the plane of a part that is left after bone loss would be turned towards the defect."""
        axes = edge_on_axes(self.normal, self.rim_mm)
        out, front, up = axes @ (self.surface_mm - self.centre_mm).T
        terms = np.column_stack([front**2 / 2, up**2, front * up, front, up, np.ones(len(out))])
        curvature = np.linalg.lstsq(terms, out)[0][0]
        normal = self.normal - curvature * (axes[1] @ (centre_mm - self.centre_mm)) * axes[1]
        return normal / np.linalg.norm(normal)


def face_frame(scapula: Frame, rim_mm: Points) -> Frame:
    """Its axes point out of the face, to the front and to the top."""
    axes = edge_on_axes(rim_normal(rim_mm), rim_mm) @ scapula.axes
    return Frame(scapula.to_patient(rim_mm[:2].mean(axis=0)), *axes)


def rough_rim(anatomy: Anatomy) -> Points | None:
    """The usual rim, laid on the end of the scapula's mask."""
    points = anatomy.points_mm(anatomy.masks["scapula"])
    neck = points[(points[:, 0] > 6) & (np.linalg.norm(points[:, 1:] - _USUAL_CENTRE_MM, axis=1) < 20)]
    if not len(neck):
        return None
    centre = neck[:, 1:].mean(axis=0)
    # The points are in the order of their lateral place, so each ray's first one from the end is its last.
    middle = neck[np.linalg.norm(neck[:, 1:] - centre, axis=1) < 10][::-1]
    ends = middle[np.unique(middle[:, 1:], axis=0, return_index=True)[1]]
    height, *slopes = np.linalg.lstsq(np.insert(ends[:, 1:] - centre, 0, 1, axis=1), ends[:, 0])[0]
    return np.column_stack([height + 2.5 + _USUAL_RIM_MM @ slopes, centre + _USUAL_RIM_MM])


def find_face(volume: Volume, anatomy: Anatomy, model: Model) -> Face | None:
    """Look squarely at a rough rim, then at what is found, until that stays put. None if it never does."""
    scapula, rough_rim_mm = anatomy.frame, rough_rim(anatomy)
    if rough_rim_mm is None:
        return None
    grid, frame = Grid.of(model.settings["grid"]), face_frame(scapula, rough_rim_mm)
    for _ in range(ROUNDS):
        scan = Scan.of(volume, frame.to_patient(grid.corners()), 0.9 * grid.voxel_mm, model.device)
        logits = model.in_half_precision(windows(scan.on_grid(grid, frame)[None])).cpu()
        face = _fit(logits, grid, frame, scapula)
        if face is None:
            return None
        previous, frame = frame, face_frame(scapula, face.rim_mm)
        moved_mm = np.linalg.norm(frame.notch_mm - previous.notch_mm)
        if moved_mm < CONVERGED_MM and frame_difference(previous, frame)[1] < CONVERGED_DEG:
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
        surface_mm=scapula.from_patient(frame.to_patient(points[island[near]])),
        area_mm2=float(shares.sum() * grid.voxel_mm**2),
        blur_mm=float(np.average(variance.numpy()[near], weights=shares) ** 0.5),
    )
