import numpy as np
import pytest

from pipelines.ct.references import find_references
from pipelines.findings import Muscle
from tests.pipelines.ct.drawn import GRID, POINTS_MM, anatomy


def references(muscle_hu, fat_hu):
    """With a cuff that is dark and makes up most of the muscle."""
    cuff, noise = POINTS_MM[..., 0] < 55, np.random.default_rng(0).normal(0, 8, GRID.shape)
    hu = np.select([POINTS_MM[..., 1] > 40, cuff], [fat_hu, 0], muscle_hu)
    return find_references(anatomy(hu + noise, subscapularis=cuff))


@pytest.mark.parametrize(("muscle_hu", "fat_hu"), [(52, -91), (72, -113)])
def test_the_references_follow_the_scan_and_not_the_cuff(muscle_hu, fat_hu):
    found = references(muscle_hu, fat_hu)
    assert (found.muscle_hu, found.fat_hu) == pytest.approx((muscle_hu, fat_hu), abs=3)
    assert not found.assumed and not found.doubt_hu


def test_muscle_that_is_fatty_everywhere_is_not_taken_for_lean():
    found = references(10, -100)
    assert found.muscle_hu == 55 and found.assumed and found.doubt_hu > 0


@pytest.mark.parametrize(
    ("bone_hu", "is_scapula", "expected"), [(1100, True, 17), (350, True, 0), (1100, False, 0)]
)
def test_only_dense_bone_brightens_and_only_the_muscle_that_it_surrounds(bone_hu, is_scapula, expected):
    _, anterior, superior = np.moveaxis(POINTS_MM, -1, 0)
    radius_mm, far = np.hypot(anterior, superior), superior < -60
    ring = (radius_mm > 14) & (radius_mm < 20)
    masks = {"scapula": ring & is_scapula, "supraspinatus": radius_mm < 14, "teres_minor": far}
    found = find_references(anatomy(np.where(ring, bone_hu, 55), **masks))
    assert found.brightening_hu == {Muscle.SUPRASPINATUS: expected, Muscle.TERES_MINOR: 0}
