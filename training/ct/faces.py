"""The glenoid's face in a labelled shoulder, traced on its bone mask from the four labelled rim points."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from scipy.interpolate import CubicSpline
from torch import Tensor

from pipelines.ct.glenoid_face import face_frame
from pipelines.ct.sampling import Grid, Scan
from pipelines.findings import Frame, Mask, Points

# In the face's own frame: along its normal, to the front and to the top.
GRID = Grid((-32.0, -40.0, -44.0), (88, 81, 89), 1.0)
_FINE = Grid((-12.0, -40.0, -44.0), (40, 161, 177), 0.5)


@dataclass(frozen=True, eq=False)
class LabelledFace:
    """Maps over `GRID`'s last two axes: the surface's height, and the distance inside the rim."""

    frame: Frame
    height_mm: Tensor
    inside_mm: Tensor

    def plane_through(self, points_mm: Points) -> Points:
        """What must be added to the height for the face to meet these points in LPS: a constant, and a slope
        along each of the two axes."""
        points = self.frame.from_patient(points_mm)
        heights = ndimage.map_coordinates(
            self.height_mm, (points - GRID.first_mm).T[1:] / GRID.voxel_mm, order=1
        )
        return np.linalg.lstsq(np.insert(points[:, 1:], 0, 1, axis=1), points[:, 0] - heights)[0]


def trace_face(scan: Scan, bones: Scan, scapula: Frame, rim_mm: Points) -> LabelledFace:
    """`bones` is positive in the scapula. The rim's points are in the scapular frame."""
    frame = face_frame(scapula, rim_mm)
    rim = frame.from_patient(scapula.to_patient(rim_mm))
    height = _surface(scan, bones, frame)
    _, front, up = GRID.points()[0].numpy().transpose(2, 0, 1)
    outline = CubicSpline(range(5), rim[[0, 2, 1, 3, 0], 1:], bc_type="periodic")(np.arange(0, 4, 0.05))
    radii = np.interp(
        np.arctan2(up, front), np.arctan2(*outline.T[::-1]), np.hypot(*outline.T), period=2 * np.pi
    )
    inside = radii - np.hypot(front, up)
    smooth = _polynomial(front, up, height, inside > 1, 4)
    nearest = ndimage.distance_transform_edt(inside < 0, return_distances=False, return_indices=True)
    return LabelledFace(frame, torch.tensor(smooth[tuple(nearest)]).float(), torch.tensor(inside).float())


def _surface(scan: Scan, bones: Scan, frame: Frame) -> Points:
    """The steepest fall in density near the mask's surface, which a threshold has put too far out."""
    hu = ndimage.gaussian_filter(scan.on_grid(_FINE, frame).nan_to_num().numpy(), 1)[:, ::2, ::2]
    share = bones.on_grid(_FINE, frame).clamp(min=0).numpy()[:, ::2, ::2]
    levels = _FINE.points()[:, :1, :1, 0].numpy()
    mask = np.where(share > 0.5, levels, levels.min()).max(axis=0)
    fall = (-np.gradient(hu, axis=0)).clip(min=1e-3) ** 3 * np.exp(-(((levels - mask + 0.5) / 2) ** 2))
    return (fall * levels).sum(axis=0) / fall.sum(axis=0)


def _polynomial(front: Points, up: Points, height: Points, where: Mask, degree: int) -> Points:
    powers = [(i, j) for i in range(degree + 1) for j in range(degree + 1 - i)]
    terms = np.stack([(front / 15) ** i * (up / 15) ** j for i, j in powers], axis=-1)
    weights = where.astype(float)
    for _ in range(5):
        fitted = terms @ np.linalg.lstsq(terms[where] * weights[where, None], (height * weights)[where])[0]
        weights = (1 + (height - fitted) ** 2) ** -0.5
    return fitted
