"""The glenoid seen en face, and its outline on that view."""

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial import KDTree

from pipelines.ct.bone_angles import edge_on_axes
from pipelines.ct.composition import largest_island
from pipelines.ct.glenoid_face import Face
from pipelines.ct.glenoid_views import BONE_FROM_HU
from pipelines.ct.sampling import Scan
from pipelines.findings import Frame, Mask, Plane, Points
from pipelines.images import Volume

PIXEL_MM, PIXELS = 0.5, 129
# Deep enough to lie wholly in the bone, and above where the neck narrows.
DEPTHS_MM = np.array([1.0, 2.0])
# The network draws a smooth rim. The bone's own edge lies about this far outside it, give or take. Bone that
# reaches much further is an osteophyte.
OUTSIDE_MM, REACH_MM, FURTHEST_MM = 1.0, 1.3, 2.5
# At least 97% of each real face has bone under it.
LEAST_BONE = 0.7
SOFT_HU, LEAST_DENSITY = 40.0, 0.3
# A ray that falls by less than this in each step shows no edge, and keeps the network's.
FLAT_HU = 5.0
_TURN = np.radians(np.arange(0, 360, 7.5))
_RAYS, _RADII_PX = np.column_stack([np.cos(_TURN), np.sin(_TURN)]), np.arange(4, 60, 0.5)


def en_face_view(volume: Volume, scapula: Frame, face: Face) -> tuple[Plane, Points | None]:
    """The bone just under the curved face, with its front to the left, and its outline in the scapular frame.
    There is none if the CT values show no bone there."""
    outward, front, up = edge_on_axes(face.normal, face.rim_mm)
    in_plane = np.stack([-front, -up])
    surface_px = (face.surface_mm - face.centre_mm) @ in_plane.T / PIXEL_MM + PIXELS // 2
    pixels = np.moveaxis(np.indices((PIXELS, PIXELS))[::-1], 0, -1)
    apart_px, nearest = KDTree(surface_px).query(pixels)
    heights_mm = ndimage.gaussian_filter(((face.surface_mm - face.centre_mm) @ outward)[nearest], 3)
    flat_mm = face.centre_mm + PIXEL_MM * (pixels - PIXELS // 2) @ in_plane
    points_mm = scapula.to_patient(flat_mm + (heights_mm - DEPTHS_MM[:, None, None])[..., None] * outward)
    scan = Scan.of(volume, points_mm.reshape(-1, 3), PIXEL_MM)
    hu = scan.sample(torch.tensor(points_mm).float()).mean(dim=0).numpy()
    view = Plane(hu, PIXEL_MM, scapula.to_patient(flat_mm[0, 0]), *in_plane @ scapula.axes)
    on_face = apart_px < 0.75 / PIXEL_MM
    if np.mean(hu[on_face] > BONE_FROM_HU) < LEAST_BONE:
        return view, None
    return view, scapula.from_patient(view.to_patient(_edge_px(np.fmax(hu, 0), on_face)))


def _edge_px(hu: Points, on_face: Mask) -> Points:
    """The steepest fall along each ray, near the end of what is both face and bone. The network may draw the
    face across a defect, and the bone goes on into an osteophyte."""
    least_hu = SOFT_HU + LEAST_DENSITY * (np.median(hu[on_face]) - SOFT_HU)
    bone = ndimage.binary_fill_holes(largest_island(on_face & (hu >= least_hu)))
    centre = np.argwhere(bone).mean(axis=0)
    along = np.moveaxis(centre + _RAYS[:, None] * _RADII_PX[:, None], -1, 0)
    inside, values = (ndimage.map_coordinates(each, along, float, 1, "nearest") for each in (bone, hu))
    offsets_mm = PIXEL_MM * (_RADII_PX - _RADII_PX[0] - 0.5 * inside.sum(axis=1, keepdims=True))
    likely = np.exp(-(((offsets_mm - OUTSIDE_MM) / REACH_MM) ** 2)) * (offsets_mm < FURTHEST_MM)
    fall = (-np.gradient(values, axis=1)).clip(min=FLAT_HU) ** 3 * likely
    return (centre + _RAYS * (fall @ _RADII_PX / fall.sum(axis=1))[:, None])[:, ::-1]
