"""The humeral head, and whether the arm is down."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from pipelines.ct.anatomy import AIR_HU, Anatomy, bounding_box, dilated
from pipelines.ct.sampling import transform
from pipelines.findings import Arm, Points

# Against the scapula. A hanging arm is within about 30°, and one above the head at 80° or more.
RAISED_DEG = 55.0
SHAFT_FROM_MM = 42.0
SHAFT_ML = 0.8
# A shaft is about 40° wide where it leaves the head, so it would block 6% of these rays.
_RAISED_RAYS = np.array([
    (np.sin(up) * np.cos(round_), np.sin(up) * np.sin(round_), np.cos(up))
    for up in np.radians(range(10, 101, 10))
    for round_ in np.radians(np.arange(-100, 101, 10 / np.sin(up)))
])  # fmt: skip
BLOCKED_SHARE = 0.02
SOFT_BELOW_HU = 200.0
# A raised arm turns the scapula upwards and backwards. The sum of the two angles was −19° or less with the
# arm down (n = 4), and −1° or more with it raised (n = 36).
HANGING_TILT_DEG = -10.0
# Above the head and in front of it, the skin lay within 44 mm with the arm down, and beyond 66 mm otherwise.
SKIN_WITHIN_MM = 56.0


@dataclass(frozen=True, eq=False)
class Head:
    """The largest ball inside the humerus, in the scapular frame. Where the scan cuts the head, the
    centre is only roughly right."""

    centre_mm: Points
    is_cut: bool


def find_head(anatomy: Anatomy) -> Head | None:
    humerus = anatomy.masks["humerus"]
    if anatomy.volume_ml(humerus) < 5:
        return None
    box = bounding_box(humerus)
    depth = ndimage.distance_transform_edt(np.pad(humerus[box], 1))
    centre = np.argwhere(depth > depth.max() - 0.7).mean(axis=0) - 1 + [side.start for side in box]
    centre_mm = transform(anatomy.grid.to_mm, centre)
    at_edge_mm = anatomy.points_mm(dilated(humerus) & np.isnan(anatomy.hu))
    reach_mm = (depth.max() + 2) * anatomy.grid.voxel_mm
    return Head(centre_mm, bool((np.linalg.norm(at_edge_mm - centre_mm, axis=1) < reach_mm).any()))


def elevation_deg(anatomy: Anatomy, head: Head) -> float | None:
    """The shaft's angle with the scapula's long axis; None if the scan holds too little of it."""
    offsets = anatomy.points_mm(anatomy.masks["humerus"]) - head.centre_mm
    shaft = offsets[np.linalg.norm(offsets, axis=1) > SHAFT_FROM_MM]
    if len(shaft) * anatomy.grid.voxel_mm**3 < 1000 * SHAFT_ML:
        return None
    direction = shaft.mean(axis=0)
    return float(np.degrees(np.arccos(-direction[2] / np.linalg.norm(direction))))


def arm_posture(anatomy: Anatomy, head: Head | None) -> Arm:
    """From the shaft where the scan holds it, and otherwise from the head and what lies round it."""
    if head is None:
        return Arm.UNKNOWN
    elevation = elevation_deg(anatomy, head)
    if elevation is not None:
        return Arm.RAISED if elevation > RAISED_DEG else Arm.DOWN
    where_it_would_hang = anatomy.sample(anatomy.hu, head.centre_mm + np.array([[0, 0, -55], [25, 0, -50]]))
    if where_it_would_hang[0] > AIR_HU and not np.isnan(where_it_would_hang[1]):
        return Arm.RAISED
    return Arm.DOWN if _no_shaft_rises(anatomy, head) or _shoulder_hangs(anatomy, head) else Arm.UNKNOWN


def _no_shaft_rises(anatomy: Anatomy, head: Head) -> bool:
    """Whether the scan shows the humerus to end in every direction that a raised arm could take."""
    points = head.centre_mm + _RAISED_RAYS[:, None] * np.arange(28.0, 39, 2)[:, None]
    hu, humerus, scapula = (
        anatomy.sample(field, points)
        for field in (anatomy.hu, anatomy.shares["humerus"], anatomy.shares["scapula"])
    )
    clear = (hu > AIR_HU / 2) & (humerus < 0.3) & ((hu < SOFT_BELOW_HU) | (scapula > 0.3))
    return bool((~clear.any(axis=1)).mean() < BLOCKED_SHARE)


def _shoulder_hangs(anatomy: Anatomy, head: Head) -> bool:
    """For a field that cuts the head: the scapula is not turned up, and the skin falls away over the head."""
    tilt_deg = np.degrees(np.arcsin(anatomy.frame.axes[:2, 2].clip(-1, 1))).sum()
    hu = anatomy.sample(anatomy.hu, head.centre_mm + np.arange(30, SKIN_WITHIN_MM)[:, None] * [0, 0.6, 0.8])
    return bool(tilt_deg < HANGING_TILT_DEG and (hu < AIR_HU).any())
