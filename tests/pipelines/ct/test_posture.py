import numpy as np
import pytest

from pipelines.ct.posture import arm_posture, find_head
from pipelines.findings import Arm
from tests.pipelines.ct.drawn import HEAD_MM, POINTS_MM, anatomy, ball, rod

LATERAL, _, SUPERIOR = np.moveaxis(POINTS_MM - HEAD_MM, -1, 0)
WHOLE, NO_SHAFT = np.zeros(LATERAL.shape, bool), SUPERIOR < -24
NO_TOP, HALF_HEAD = SUPERIOR > 4, LATERAL > 8


def posture(elevation_deg, cut, upward_deg=0, skin_mm=44, filling=np.nan):
    angle = np.radians(elevation_deg)
    direction = np.array([np.sin(angle), 0, -np.cos(angle)])
    humerus = ball(POINTS_MM, HEAD_MM, 23) | rod(POINTS_MM, HEAD_MM, direction, 12)
    body = rod(POINTS_MM, HEAD_MM, np.array([0, 0, -1]), skin_mm) | (LATERAL < -20)
    hu = np.select([cut, humerus, body], [filling, 150, 50], -1000)
    drawn = anatomy(hu, upward_deg, humerus=humerus & ~cut)
    return arm_posture(drawn, find_head(drawn))


@pytest.mark.parametrize(("elevation_deg", "arm"), [(10, Arm.DOWN), (45, Arm.DOWN), (70, Arm.RAISED)])
def test_the_shaft_gives_the_posture(elevation_deg, arm):
    assert posture(elevation_deg, WHOLE) is arm


def test_an_arm_that_does_not_hang_where_the_scan_would_show_it_is_raised():
    assert posture(130, NO_TOP) is Arm.RAISED


def test_a_whole_head_from_which_no_shaft_rises_is_down():
    assert posture(5, NO_SHAFT, upward_deg=10) is Arm.DOWN


def test_half_a_head_is_down_where_the_scapula_hangs_under_thin_cover():
    assert posture(5, NO_SHAFT | HALF_HEAD, upward_deg=-20) is Arm.DOWN


@pytest.mark.parametrize("filling", [np.nan, -1000])
@pytest.mark.parametrize(
    ("elevation_deg", "cut", "upward_deg", "skin_mm"),
    [(130, NO_TOP, 25, 44), (90, HALF_HEAD, 25, 44), (90, HALF_HEAD, -20, 75)],
)
def test_a_raised_arm_whose_shaft_is_cut_off_is_never_down(elevation_deg, cut, upward_deg, skin_mm, filling):
    assert posture(elevation_deg, NO_SHAFT | cut, upward_deg, skin_mm, filling) is Arm.UNKNOWN
