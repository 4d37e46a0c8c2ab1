import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pipelines.ct.alignment import frame_difference
from pipelines.ct.groove import follow_groove
from pipelines.ct.sampling import Scan
from pipelines.findings import Frame


@pytest.mark.parametrize("turn_deg", [-6, 6])
def test_an_axis_that_leaves_the_floor_of_the_fossa_is_turned_back(study, ct_models, turn_deg):
    volume, true = study
    turned = Frame(true.notch_mm, *Rotation.from_euler("y", turn_deg, degrees=True).as_matrix() @ true.axes)
    found = follow_groove(Scan.of(volume, voxel_mm=2.0), turned, ct_models)
    assert frame_difference(true, found)[1] < 3.5
    assert found.axes @ found.axes.T == pytest.approx(np.eye(3), abs=1e-3)
