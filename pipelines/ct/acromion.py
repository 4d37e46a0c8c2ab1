"""The acromion's outer edge, as a true AP radiograph would show it."""

import numpy as np

from pipelines.ct.anatomy import AIR_HU, Anatomy, dilated
from pipelines.ct.glenoid_face import Face
from pipelines.ct.sampling import corners
from pipelines.findings import Points

# The acromion lies above this height over the face's centre, and the coracoid in front of this.
ABOVE_MM, BEHIND_MM = 14.0, 16.0
TIP_MM, OUTERMOST_MM = 4.0, 1.5
# This near the edge, the outermost few voxels of bone must lie within `APART_MM` of it.
BONE_HU, CHECKED_MM, APART_MM, _FEW = 150.0, 12.0, 3.0, 3
_AROUND_MM = corners(np.full(3, -1.0), np.full(3, 1.0))
_ALONG_MM = np.arange(0, TIP_MM + 4, 0.5)


def find_acromion(anatomy: Anatomy, face: Face) -> Points | None:
    """The point that reaches furthest along the face's normal. None if the scan does not show it."""
    points = anatomy.points_mm(anatomy.masks["scapula"])
    offsets = points - face.centre_mm
    points = points[(offsets[:, 2] > ABOVE_MM) & (offsets[:, 1] < BEHIND_MM)]
    if not len(points):
        return None
    reach = points @ face.normal
    tip = points[reach > reach.max() - TIP_MM]
    outermost = points[reach > reach.max() - OUTERMOST_MM]
    if not (anatomy.sample(anatomy.hu, outermost[:, None] + face.normal + _AROUND_MM) > AIR_HU).all():
        return None
    # Each ray leaves the bone between two voxels, where the segmenter's share falls through a half.
    shares = anatomy.sample(anatomy.shares["scapula"], tip[:, None] + _ALONG_MM[:, None] * face.normal)
    ends = tip + 0.5 * (((shares - 0.2) / 0.6).clip(0, 1).sum(axis=1, keepdims=True) - 0.5) * face.normal
    reach = ends @ face.normal
    edge = np.average(ends, axis=0, weights=np.exp(reach - reach.max()))
    edge += (reach.max() - edge @ face.normal) * face.normal
    return edge if _bone_ends_at(anatomy, edge, face.normal) else None


def _bone_ends_at(anatomy: Anatomy, edge_mm: Points, outward: Points) -> bool:
    """The mask may overshoot the bone, or miss its tip, such as an os acromiale or a spur."""
    offsets = anatomy.points_mm((anatomy.hu > BONE_HU) & ~dilated(anatomy.masks["humerus"])) - edge_mm
    reach = offsets[np.linalg.norm(offsets, axis=1) < CHECKED_MM] @ outward
    return len(reach) >= _FEW and abs(np.sort(reach)[-_FEW] + 1) < APART_MM
