"""The images on which the glenoid's lines are drawn, laid out as a radiologist would see them."""

import numpy as np

from pipelines.ct.anatomy import Anatomy
from pipelines.ct.bone_angles import edge_on_axes
from pipelines.ct.glenoid_correction import glenoid_within
from pipelines.ct.glenoid_face import rough_rim
from pipelines.ct.sampling import Grid, Scan, fill_plane
from pipelines.findings import Frame, Glenoid, Plane, Points
from pipelines.images import Volume

WIDTH_MM, HEIGHT_MM = 108.0, 120.0
SECTION_PIXEL_MM, PROJECTION_PIXEL_MM, PROJECTION_STEP_MM = 0.5, 1.2, 2.4
# Through the joint, and not through the ribs behind it.
BEAM_MM = 84.0
BONE_FROM_HU = 100.0


def cut_views(volume: Volume, coarse: Scan, frame: Frame, glenoid: Glenoid) -> tuple[Plane, Plane, Plane]:
    """An axial and a coronal section through the face's centre, and the bones with the face edge-on."""
    middle_mm = frame.to_patient(glenoid.centre_mm + np.array([3.0, 0, 0]))
    rightward = -1 if frame.side == "R" else 1
    axial, coronal = (
        _blank(middle_mm, rightward * frame.lateral, -upward, SECTION_PIXEL_MM)
        for upward in (frame.anterior, frame.superior)
    )
    fill_plane(axial, volume)
    fill_plane(coronal, volume)
    outward, beam, upward = edge_on_axes(glenoid.normal, glenoid.rim_mm) @ frame.axes
    edge_on = _blank(middle_mm + 10 * (outward + upward), rightward * outward, -upward, PROJECTION_PIXEL_MM)
    _project(edge_on, coarse, beam)
    return axial, coronal, edge_on


def views_without_face(volume: Volume, coarse: Scan, anatomy: Anatomy) -> tuple[Plane, ...]:
    """Through the end of the scapula's neck."""
    rim_mm = rough_rim(anatomy)
    return () if rim_mm is None else cut_views(volume, coarse, anatomy.frame, glenoid_within(rim_mm))


def _blank(middle_mm: Points, rightward: Points, downward: Points, pixel_mm: float) -> Plane:
    hu = np.empty((round(HEIGHT_MM / pixel_mm), round(WIDTH_MM / pixel_mm)), np.float32)
    return Plane(
        hu, pixel_mm, middle_mm - (WIDTH_MM * rightward + HEIGHT_MM * downward) / 2, rightward, downward
    )


def _project(plane: Plane, scan: Scan, beam: Points) -> None:
    """The mean along the beam of the CT values above those of soft tissue."""
    rows, columns = plane.hu.shape
    grid = Grid((0, 0, 0), (rows, columns, round(BEAM_MM / PROJECTION_STEP_MM)), plane.pixel_mm)
    step = beam * PROJECTION_STEP_MM / plane.pixel_mm
    rays = Frame(plane.first_pixel_mm - BEAM_MM / 2 * beam, plane.downward, plane.rightward, step)
    plane.hu[:] = (
        (scan.on_grid(grid, rays) - BONE_FROM_HU).nan_to_num().clamp(min=0).mean(dim=2).cpu().numpy()
    )
