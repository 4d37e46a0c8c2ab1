"""A shoulder's outlines and 3D labels as NIfTI files, in the scan's own space."""

import gzip
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.files import plane_affine
from pipelines.findings import STRUCTURES, CuffFinding, Points, VoxelLabels

_LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])


class ScanGrid(NamedTuple):
    shape: tuple[int, ...]
    to_patient: Points


def masks_of(finding: CuffFinding, grid: ScanGrid | None) -> dict[str, bytes]:
    """Compressed files by name. In both, a voxel is 0, or 1 + an index into `STRUCTURES`."""
    section = finding.section
    outlines = np.zeros((1, *section.hu.shape), np.uint8)
    for muscle, outline in finding.outlines.items():
        outlines[0, outline.tissues.premorbid] = 1 + STRUCTURES.index(muscle)
    masks = {"outlines": _nifti(outlines, plane_affine(section))}
    if (labels := finding.voxel_labels) and grid:
        masks["labels"] = _nifti(*_on_grid(labels, _unsheared(grid)))
    return masks


def _unsheared(grid: ScanGrid) -> ScanGrid:
    """SimpleITK refuses the sheared grid of a gantry tilt. This upright one holds the same planes."""
    (step, *in_plane), to_patient = grid.to_patient[:3, :3].T, grid.to_patient.copy()
    drift = np.linalg.lstsq(np.transpose(in_plane), step)[0]
    total = np.rint(drift * (grid.shape[0] - 1))
    to_patient[:3, 0] -= drift @ in_plane
    to_patient[:3, 3] += np.minimum(total, 0) @ np.array(in_plane)
    return ScanGrid((grid.shape[0], *(grid.shape[1:] + np.abs(total).astype(int))), to_patient)


def _on_grid(labels: VoxelLabels, grid: ScanGrid) -> tuple[NDArray[np.uint8], Points]:
    values, to_grid = np.zeros(grid.shape, np.uint8), np.linalg.inv(grid.to_patient) @ labels.to_patient
    for number, plane in enumerate(labels.values):
        index, row, column, _ = np.rint(to_grid @ [number, 0, 0, 1]).astype(int).clip(0)
        target = values[index, row : row + plane.shape[0], column : column + plane.shape[1]]
        target[:] = plane[: target.shape[0], : target.shape[1]]
    return values, grid.to_patient


def _nifti(values: NDArray[np.uint8], to_patient: Points) -> bytes:
    import nibabel

    affine = _LPS_TO_RAS @ to_patient[:, [2, 1, 0, 3]]
    image = nibabel.Nifti1Image(values.T, affine)
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
