import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pipelines.catalogue.ct import (
    CSA_ON_CT,
    GLENOID_HEIGHT,
    GLENOID_INCLINATION,
    GLENOID_VERSION,
    GLENOID_WIDTH,
    HUMERAL_SUBLUXATION,
)
from pipelines.ct.bone_angles import bone_numbers, rim_normal
from pipelines.findings import Ellipsoid, Glenoid

RIM = np.array([[0, 0, 18], [0, 0, -18], [0, 14, 0], [0, -14, 0.0]])
ACROMION = np.array([50 * np.tan(np.radians(33)), -15, 32])


def turned(axis, degrees):
    turn = Rotation.from_euler(axis, degrees, degrees=True).apply
    numbers = bone_numbers(Glenoid(np.zeros(3), rim_normal(turn(RIM)), turn(RIM), acromion_mm=turn(ACROMION)))
    assert (numbers.pop(GLENOID_HEIGHT), numbers.pop(GLENOID_WIDTH)) == pytest.approx((36, 28))
    return numbers


def test_a_glenoid_that_faces_backwards_has_a_negative_version_and_the_same_csa():
    assert turned("z", -20) == pytest.approx({GLENOID_VERSION: -20, GLENOID_INCLINATION: 0, CSA_ON_CT: 33})


def test_a_glenoid_that_faces_upwards_has_a_positive_inclination():
    assert turned("y", -10) == pytest.approx({GLENOID_VERSION: 0, GLENOID_INCLINATION: 10, CSA_ON_CT: 33})


@pytest.mark.parametrize("anterior_mm", [-40, -8, 0, 5])
def test_subluxation_is_the_share_of_the_head_behind_the_glenoids_centre(anterior_mm):
    centre = np.array([20.0, 9, -3])
    head = Ellipsoid(
        centre + np.array([24, anterior_mm, 2]), np.array([[20, 0, 0], [6, 26, 0], [0, 3, 24.0]])
    )
    ball = np.moveaxis(np.mgrid[-1:1:60j, -1:1:60j, -1:1:60j], 0, -1)
    inside = head.centre_mm + ball[np.linalg.norm(ball, axis=-1) < 1] @ head.axes_mm
    numbers = bone_numbers(Glenoid(centre, rim_normal(RIM), centre + RIM, head))
    assert numbers[HUMERAL_SUBLUXATION] == pytest.approx((inside[:, 1] < centre[1]).mean(), abs=0.005)
    assert CSA_ON_CT not in numbers
