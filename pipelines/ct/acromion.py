"""The acromion's outer edge, as a true AP radiograph would show it."""

import numpy as np

from pipelines.ct.anatomy import AIR_HU, Anatomy
from pipelines.ct.glenoid_face import Face
from pipelines.ct.sampling import corners
from pipelines.findings import Points

# The acromion lies above this height over the face's centre, and the coracoid in front of this.
ABOVE_MM, BEHIND_MM = 14.0, 16.0
TIP_MM, OUTERMOST_MM = 4.0, 1.5
_AROUND_MM = corners(np.full(3, -1.0), np.full(3, 1.0))
_ALONG_MM = np.arange(0, TIP_MM + 4, 0.5)


def find_acromion(anatomy: Anatomy, face: Face) -> Points | None:
    """The point that reaches furthest along the face's normal. None if the scan's edge is near."""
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
    return edge + (reach.max() - edge @ face.normal) * face.normal
