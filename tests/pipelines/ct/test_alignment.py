import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pipelines.ct.alignment import fit_frame, frame_difference
from pipelines.findings import Frame


@pytest.mark.parametrize(("side", "mirror"), [("R", 1), ("L", -1)])
def test_a_frame_is_recovered_from_its_points(side, mirror):
    true = Frame(np.array([90.0, 20, -300]), *Rotation.random(rng=1).as_matrix() * [mirror, 1, 1])
    coordinates = np.random.default_rng(0).normal(0, 30, (50, 3))
    frame = fit_frame(true.to_patient(coordinates), coordinates, np.ones(50), side)
    assert frame.side == side
    assert frame.axes == pytest.approx(true.axes)
    assert frame.notch_mm == pytest.approx(true.notch_mm)


def test_sliding_within_the_section_is_no_difference():
    turned = Rotation.from_euler("z", 5, degrees=True).as_matrix()
    first, second = Frame(np.zeros(3), *np.eye(3)), Frame(np.array([2.0, 9, 9]), *turned)
    assert frame_difference(first, second) == pytest.approx((2, 5))
