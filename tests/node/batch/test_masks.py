from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from node.batch.masks import ScanGrid, masks_of
from pipelines.findings import VoxelLabels
from tests.builders import AXIAL, ct_series, write
from tests.fakes import cuff

TILTED = AXIAL + np.array([[0, 0, 0, 0], [-0.7, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]])
FEET_FIRST = AXIAL * [-1, 1, 1, 1]


def written(folder, to_patient):
    """One voxel of the scan, at slice 5, row 12 and column 33, is scapula."""
    values, corner = np.zeros((4, 5, 6), np.uint8), np.eye(4)
    values[2, 2, 3], corner[:3, 3] = 5, (3, 10, 30)
    finding = replace(cuff("scan"), voxel_labels=VoxelLabels(values, to_patient @ corner))
    for name, content in masks_of(finding, ScanGrid((20, 40, 48), to_patient)).items():
        (folder / f"{name}.nii.gz").write_bytes(content)
    return finding


def centres_mm(path, label):
    """As SimpleITK and nibabel place the label, both in LPS."""
    itk, nifti = sitk.ReadImage(path), nibabel.load(path)
    index = np.argwhere(sitk.GetArrayFromImage(itk) == label).mean(axis=0)[::-1]
    other = nifti.affine @ [*np.argwhere(nifti.get_fdata() == label).mean(axis=0), 1]
    return [itk.TransformContinuousIndexToPhysicalPoint(index), other[:3] * [-1, -1, 1]]


@pytest.mark.parametrize("to_patient", [AXIAL, FEET_FIRST, TILTED])
def test_masks_lie_where_they_were_found(tmp_path, to_patient):
    finding = written(tmp_path, to_patient)
    voxel_mm, tolerance_mm = (to_patient @ [5, 12, 33, 1])[:3], 0.51 if to_patient is TILTED else 1e-4
    assert np.allclose(centres_mm(tmp_path / "labels.nii.gz", 5), voxel_mm, atol=tolerance_mm)
    for label, outline in enumerate(finding.outlines.values(), 1):
        middle_mm = finding.section.to_patient(outline.points_px).mean(axis=0)
        assert np.allclose(centres_mm(tmp_path / "outlines.nii.gz", label), middle_mm, atol=1e-4)


def test_the_labels_have_the_grid_that_simpleitk_gives_the_series(tmp_path):
    written(tmp_path, AXIAL)
    scan, labels = (
        sitk.ReadImage(write(ct_series(), tmp_path / "ct")),
        sitk.ReadImage(tmp_path / "labels.nii.gz"),
    )
    assert sitk.Mask(scan, labels)[33, 12, 5] == scan[33, 12, 5]
