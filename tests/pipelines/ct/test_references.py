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
    ("bone_hu", "beside_hu", "expected"),
    [(1100, 55, 15), (350, 55, 0), (350, 1800, 0)],
    ids=["dense bone", "light bone", "contrast on light bone"],
)
def test_only_dense_bone_brightens_and_only_the_muscle_that_it_surrounds(bone_hu, beside_hu, expected):
    _, anterior, superior = np.moveaxis(POINTS_MM, -1, 0)
    radius_mm = np.hypot(anterior, superior)
    hu = np.select([radius_mm < 14, radius_mm < 20, radius_mm < 24], [55, bone_hu, beside_hu], 55)
    masks = {"scapula": (radius_mm >= 14) & (radius_mm < 20), "supraspinatus": radius_mm < 14}
    found = find_references(anatomy(hu, teres_minor=superior < -60, **masks))
    assert found.brightening_hu == {Muscle.SUPRASPINATUS: expected, Muscle.TERES_MINOR: 0}
