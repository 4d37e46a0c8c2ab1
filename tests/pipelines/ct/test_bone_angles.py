import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pipelines.catalogue.ct import CSA_ON_CT
from pipelines.ct.bone_angles import LANDMARKS, bone_angles_deg

UPRIGHT = np.array([[0, 0, 18], [0, 0, -18], [0, 14, 0], [0, -14, 0], [50 * np.tan(np.radians(33)), -15, 32]])


def angles(points):
    return bone_angles_deg(dict(zip(LANDMARKS, points, strict=False)))


def test_a_glenoid_that_faces_backwards_has_a_negative_version_and_the_same_csa():
    found = angles(Rotation.from_euler("z", -20, degrees=True).apply(UPRIGHT))
    assert list(found.values()) == pytest.approx([-20, 0, 33])


def test_a_glenoid_that_faces_upwards_has_a_positive_inclination():
    found = angles(Rotation.from_euler("y", -10, degrees=True).apply(UPRIGHT))
    assert list(found.values()) == pytest.approx([0, 10, 33])


def test_an_angle_needs_all_its_landmarks():
    assert CSA_ON_CT not in angles(UPRIGHT[:4])
    assert angles(UPRIGHT[:3]) == {}
