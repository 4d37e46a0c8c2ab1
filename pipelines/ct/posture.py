"""The humeral head, and whether the arm is down."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from scipy import ndimage

from pipelines.ct.anatomy import Anatomy, bounding_box, dilated
from pipelines.ct.sampling import transform
from pipelines.findings import Points

# Against the scapula. A hanging arm is within about 30°, and one above the head at 80° or more.
RAISED_DEG = 55.0
SHAFT_FROM_MM = 42.0
SHAFT_ML = 0.8


class Arm(Enum):
    DOWN = auto()
    RAISED = auto()
    UNSEEN = auto()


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
    if head is None:
        return Arm.UNSEEN
    elevation = elevation_deg(anatomy, head)
    if elevation is not None:
        return Arm.RAISED if elevation > RAISED_DEG else Arm.DOWN
    where_it_would_hang = head.centre_mm + np.array([[0, 0, -55], [25, 0, -50]])
    return Arm.UNSEEN if np.isnan(anatomy.sample(anatomy.hu, where_it_would_hang)).any() else Arm.RAISED
