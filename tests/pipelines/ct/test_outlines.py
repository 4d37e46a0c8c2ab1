import numpy as np
import pytest
from skimage.draw import polygon2mask

from pipelines.ct.composition import classify_tissues, tissue_ratios
from pipelines.ct.outlines import BONE, premorbid_outlines
from pipelines.ct.polygons import trace
from pipelines.findings import Muscle, Thresholds
from tests.pipelines.ct.drawn import section

RADIUS_PX = np.hypot(*np.indices((100, 100)) - 49.5)


def outlined(hu, outline, bone):
    classes = np.where(outline, 1, BONE * bone)
    probabilities = np.moveaxis(np.eye(BONE + 1, dtype=np.float32)[classes], -1, 0)
    return premorbid_outlines(hu, probabilities, Thresholds())[Muscle.SUPRASPINATUS]


@pytest.mark.parametrize("neighbour_hu", [50, 800])
def test_an_outline_that_overlaps_its_neighbour_keeps_atrophy_from_reading_as_infiltration(neighbour_hu):
    hu = np.select([RADIUS_PX < 20, RADIUS_PX < 40], [50, -100], neighbour_hu).astype(np.float32)
    outline = outlined(hu, RADIUS_PX < 42, (RADIUS_PX >= 42) & (neighbour_hu > 166))
    ratios = tissue_ratios(
        classify_tissues(section(hu), outline, Thresholds(remaining_muscle="largest_island"))
    )
    assert ratios.atrophy == pytest.approx(0.75, abs=0.03)
    assert ratios.fatty_infiltration == ratios.secondary_bone == 0


def test_a_healthy_muscle_keeps_its_whole_outline():
    hu = np.where(RADIUS_PX < 40, 50, -100).astype(np.float32)
    assert (outlined(hu, RADIUS_PX < 40, False) == (RADIUS_PX < 40)).all()


def test_the_polygon_runs_round_the_mask():
    mask = np.roll(RADIUS_PX < 30, 12, axis=1)
    assert (polygon2mask(mask.shape, trace(mask)[:, ::-1]) != mask).sum() < 0.02 * mask.sum()
