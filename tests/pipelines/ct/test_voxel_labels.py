import numpy as np
import pytest

from pipelines.ct.anatomy import Anatomy
from pipelines.ct.sampling import Grid, transform
from pipelines.ct.voxel_labels import label_voxels
from pipelines.findings import STRUCTURES
from pipelines.images import Volume
from tests.sr_templates.examples import frame

GRID = Grid((-30.0, -30.0, -30.0), (30, 30, 30), 2.0)
BALLS = {1: ([-12, 0, -14], 9), 6: ([14, 8, 15], 11)}


@pytest.mark.parametrize("side", "RL")
@pytest.mark.parametrize("steps_mm", [(0.6, 0.45, 0.45), (-3.0, 1.0, 1.3)])
def test_balls_keep_their_place_and_size_on_any_grid(side, steps_mm):
    shares = {name: np.zeros(GRID.shape, np.float32) for name in STRUCTURES}
    for value, (centre, radius) in BALLS.items():
        depth = radius - np.linalg.norm(GRID.points().numpy() - centre, axis=-1)
        shares[STRUCTURES[value - 1]][:] = np.clip(0.5 + depth / 4, 0, 1)
    masks = {name: share > 0.5 for name, share in shares.items()}
    anatomy = Anatomy(frame(side), GRID, np.zeros(GRID.shape, np.float32), shares, masks)
    shape = (80 / np.abs(steps_mm)).astype(int)
    to_patient = np.diag([*steps_mm, 1])[[2, 1, 0, 3]]
    # Half a millimetre keeps the slices off the borders between the 1 mm voxels that they sample.
    to_patient[:3, 3] = frame(side).notch_mm - to_patient[:3, :3] @ shape / 2 + 0.5
    labels = label_voxels(Volume("", np.zeros(shape, np.int16), to_patient, 1), anatomy)
    assert set(np.unique(labels.values)) == {0, *BALLS}
    for value, (centre, radius) in BALLS.items():
        points = frame(side).from_patient(transform(labels.to_patient, np.argwhere(labels.values == value)))
        assert points.mean(axis=0) == pytest.approx(centre, abs=0.2)
        assert len(points) * abs(np.prod(steps_mm)) == pytest.approx(4 / 3 * np.pi * radius**3, rel=0.07)
