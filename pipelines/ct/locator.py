"""Finds each scapula in a scan, with its side and a rough frame."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from pipelines.ct.alignment import fit_frame
from pipelines.ct.channels import windows
from pipelines.ct.sampling import Grid, Scan, corners, transform
from pipelines.findings import Frame, Points, Side
from pipelines.images import Volume
from pipelines.networks.store import Model

SIDES: tuple[Side, Side] = ("R", "L")
COORDINATE_MM = 50.0
INLIER_MM = 12.0
FEWEST_VOXELS = 40


@dataclass(frozen=True)
class Detection:
    """`support` counts the voxels that agree with the frame, and `agreement` is their share."""

    frame: Frame
    support: int
    agreement: float


def find_scapulae(volume: Volume, locator: Model) -> list[Detection]:
    """The best detection of each side, right first."""
    grid = _covering_grid(volume, locator.settings["voxel_mm"])
    scan = Scan.of(volume, voxel_mm=grid.voxel_mm, device=locator.device)
    output = locator.in_half_precision(windows(scan.on_grid(grid)[None]))[0].cpu()
    logits, coordinates = output.split([1 + len(SIDES), 3])
    classes = logits.numpy().argmax(axis=0)
    points_mm, coordinates = grid.coarser(2).points().numpy(), coordinates.movedim(0, -1).numpy()
    detections = []
    for index, side in enumerate(SIDES, 1):
        pieces, _ = ndimage.label(classes == index, np.ones((3, 3, 3)))
        large = 1 + np.flatnonzero(np.bincount(pieces.ravel())[1:] >= FEWEST_VOXELS)
        found = [
            _detection(points_mm[piece].astype(float), COORDINATE_MM * coordinates[piece].astype(float), side)
            for piece in (pieces == number for number in large)
        ]
        detections += sorted(found, key=lambda detection: detection.support)[-1:]
    return detections


def _covering_grid(volume: Volume, voxel_mm: float) -> Grid:
    """A grid along the patient's axes, so that the order in which a scan is stored does not matter."""
    ends = transform(volume.to_patient, corners(np.zeros(3), np.array(volume.hu.shape) - 1))
    shape = 8 * np.maximum(2, np.ceil((np.ptp(ends, axis=0) / voxel_mm + 2) / 8).astype(int))
    first = ends.mean(axis=0) - (shape - 1) * voxel_mm / 2
    return Grid(tuple(first.tolist()), tuple(shape.tolist()), voxel_mm)


def _detection(points_mm: Points, coordinates_mm: Points, side: Side) -> Detection:
    weights = np.ones(len(points_mm))
    for _ in range(5):
        frame = fit_frame(points_mm, coordinates_mm, weights, side)
        miss_mm = np.linalg.norm(frame.from_patient(points_mm) - coordinates_mm, axis=1)
        weights = 1 / (1 + (miss_mm / INLIER_MM) ** 2) ** 2
    return Detection(frame, int((miss_mm < INLIER_MM).sum()), float((miss_mm < INLIER_MM).mean()))
