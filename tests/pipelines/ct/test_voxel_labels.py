import numpy as np
import pytest

from pipelines.ct.anatomy import Anatomy
from pipelines.ct.sampling import Grid, transform
from pipelines.ct.voxel_labels import label_voxels
from pipelines.findings import STRUCTURES
from pipelines.images import Volume
from tests.sr_templates.examples import frame

GRID = Grid((-30.0, -30.0, -30.0), (30, 30, 30), 2.0)
MUSCLE, BONE = 1, 6
BALLS = {MUSCLE: ([-12, 0, -14], 9), BONE: ([14, 8, 15], 11)}


def depth_mm(points_mm, value):
    centre, radius = BALLS[value]
    return radius - np.linalg.norm(points_mm - centre, axis=-1)


def label_balls(side, steps_mm, excess_mm=0.0):
    """The labels, and where their voxels lie. The segmenter draws the bone `excess_mm` too large."""
    shares = {name: np.zeros(GRID.shape, np.float32) for name in STRUCTURES}
    for value in BALLS:
        depth = depth_mm(GRID.points().numpy(), value) + excess_mm * (value == BONE)
        shares[STRUCTURES[value - 1]][:] = np.clip(0.5 + depth / 4, 0, 1)
    masks = {name: share > 0.5 for name, share in shares.items()}
    anatomy = Anatomy(frame(side), GRID, np.zeros(GRID.shape, np.float32), shares, masks)
    shape = (70 / np.abs(steps_mm)).astype(int)
    to_patient = np.diag([*steps_mm, 1])[[2, 1, 0, 3]]
    to_patient[:3, 3] = frame(side).notch_mm - to_patient[:3, :3] @ shape / 2

    def places(affine, shape):
        return frame(side).from_patient(transform(affine, np.moveaxis(np.indices(shape), 0, -1)))

    hu = np.where(depth_mm(places(to_patient, shape), BONE) > 0, 300, 30).astype(np.int16)
    labels = label_voxels(Volume("", hu, to_patient, 1), anatomy)
    return labels.values, places(labels.to_patient, labels.values.shape)


@pytest.mark.parametrize("side", "RL")
@pytest.mark.parametrize("steps_mm", [(0.9, 0.45, 0.45), (-3.0, 1.0, 1.3)])
def test_balls_keep_their_place_and_size_on_any_grid_without_ragged_edges(side, steps_mm):
    labels, points_mm = label_balls(side, steps_mm)
    assert set(np.unique(labels)) == {0, *BALLS}
    for value in BALLS:
        depth = depth_mm(points_mm, value)
        assert np.abs(depth[(labels == value) != (depth > 0)]).max(initial=0) < 0.3


@pytest.mark.parametrize("excess_mm", [-0.8, 0.8])
def test_a_bones_border_moves_onto_its_cortex(excess_mm):
    labels, points_mm = label_balls("R", (1.0, 0.7, 0.7), excess_mm)
    depth = depth_mm(points_mm, BONE)
    assert np.abs(depth[(labels == BONE) != (depth > 0)]).max(initial=0) < 0.4
