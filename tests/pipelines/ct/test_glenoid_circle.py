import numpy as np
import pytest

from pipelines.catalogue.ct import BONE_LOSS, GLENOID_HEIGHT, GLENOID_WIDTH
from pipelines.ct.bone_angles import bone_numbers, bone_values
from pipelines.ct.glenoid_circle import with_outline
from pipelines.ct.glenoid_correction import glenoid_within, with_glenoid
from pipelines.findings import Arm
from tests.sr_templates.examples import cuff

RIM = np.array([[0, 0, 26], [0, 0, -14], [0, 13, 5], [0, -13, 5.0]])


def pear(loss=0.0, down_deg=0.0):
    """A circle of 28 mm with a top, and a straight piece cut off it."""
    turn = np.radians(np.arange(0, 360, 5))
    rays = np.column_stack([np.cos(turn), np.sin(turn)])
    towards = rays @ [np.cos(np.radians(down_deg)), -np.sin(np.radians(down_deg))]
    radii = np.minimum(14 + 12 * rays[:, 1].clip(0) ** 12, 14 * (1 - 2 * loss) / towards.clip(1e-6))
    return with_outline(glenoid_within(RIM), np.insert(radii[:, None] * rays, 0, 0, axis=1))


@pytest.mark.parametrize("down_deg", [0, 25, 45])
@pytest.mark.parametrize("loss", [0, 0.1, 0.2, 0.35])
def test_bone_loss_is_the_defect_s_width_over_the_diameter_and_the_centre_stays(loss, down_deg):
    glenoid = pear(loss, down_deg)
    assert bone_numbers(glenoid)[BONE_LOSS] == pytest.approx(loss, abs=0.03)
    assert glenoid.centre_mm[1] == pytest.approx(0, abs=0.5)


def test_the_width_is_what_is_left():
    numbers = bone_numbers(pear(0.25))
    assert (numbers[GLENOID_HEIGHT], numbers[GLENOID_WIDTH]) == pytest.approx((40, 21), abs=0.3)


@pytest.mark.parametrize("down_deg", [135, 160, 180])
@pytest.mark.parametrize("loss", [0.1, 0.2, 0.3])
def test_bone_that_is_missing_at_the_back_is_no_loss_at_the_front(loss, down_deg):
    assert bone_numbers(pear(loss, down_deg))[BONE_LOSS] < BONE_LOSS.detection_limit


def test_the_outline_follows_a_reader_s_point_unless_that_was_far_out():
    def moved_back(by_mm):
        rim_mm = RIM - np.outer([0, 0, 1, 0], [0, by_mm, 0])
        found = cuff(glenoid=pear(0.2)).with_values(bone_values(pear(0.2), Arm.DOWN))
        return with_glenoid(found, rim_mm, None, None)

    assert moved_back(2).number(BONE_LOSS) == pytest.approx(0.26, abs=0.03)
    assert moved_back(8).value(BONE_LOSS).reason.code == "not_marked"
    assert moved_back(8).number(GLENOID_WIDTH) == 18
