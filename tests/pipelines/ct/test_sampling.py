import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from pipelines.ct.sampling import Grid, Scan, fill_plane, in_patient, transform
from pipelines.findings import Frame, Plane
from pipelines.images import NO_DATA, Volume

TILTED = np.array([[0, 0, 0.5, -10], [0.3, 0.5, 0, 5], [1.0, 0, 0, 40], [0, 0, 0, 1]])


def ramp():
    k, row, column = np.indices((20, 40, 48))
    return Volume("ramp", (30 * k + 4 * row + 2 * column).astype(np.int16), TILTED, 1.0)


def at(scan, *indices):
    return scan.sample(torch.tensor(transform(TILTED, np.array(indices))).float()).tolist()


@pytest.mark.parametrize("voxel_mm", [0, 2])
@pytest.mark.parametrize("cropped", [False, True])
def test_a_ramp_is_read_exactly_however_it_is_cropped_or_averaged(voxel_mm, cropped):
    around = transform(TILTED, np.array([[9.0, 19, 20], [10, 21, 22]])) if cropped else None
    assert at(Scan.of(ramp(), around, voxel_mm), [9.5, 20.25, 21]) == pytest.approx([408], abs=0.01)


def test_padding_and_what_lies_outside_are_never_tissue():
    volume = ramp()
    volume.hu[:, :10] = NO_DATA
    assert np.isnan(at(Scan.of(volume), [5, 9.5, 20], [-0.5, 20, 20], [5, 20, 500])).all()


def test_a_plane_a_grid_and_points_read_the_same_values_and_the_same_gaps():
    volume = ramp()
    volume.hu[:] += np.random.default_rng(0).integers(-300, 300, volume.hu.shape, np.int16)
    volume.hu[8:11, 15:22, 20:] = NO_DATA
    axes = Rotation.from_rotvec([0.3, -0.7, 0.4]).as_matrix()
    frame = Frame(transform(TILTED, np.array([10, 20, 24])) - [21, 17, 0] @ axes, *axes)
    grid, scan = Grid((0, 0, 0), (60, 50, 1), 0.7), Scan.of(volume)
    expected = scan.sample(in_patient(frame, grid.points()))[..., 0].numpy()
    assert 0.1 < np.isnan(expected).mean() < 0.9
    plane = Plane(np.empty((60, 50), np.float32), 0.7, frame.notch_mm, frame.anterior, frame.lateral)
    fill_plane(plane, volume)
    np.testing.assert_allclose(plane.hu, expected, atol=0.05)
    np.testing.assert_allclose(scan.on_grid(grid, frame)[..., 0], expected, atol=0.05)
