import numpy as np
import pytest

from pipelines.ct.references import find_references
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
