from dataclasses import replace

import numpy as np
import pytest

from pipelines.radiograph.gap import acromiohumeral_distance
from pipelines.radiograph.landmarks import Gap
from tests.pipelines.radiograph.test_validity import reading

ENDS = np.array([[196.0, 155.0], [191.0, 167.0]])
# The stored image has twice the columns and three times the rows.
TO_STORED = np.diag([2.0, 3.0, 1.0])


def distance(ends=ENDS, spread=0.08, column_mm=0.25, calibrated=False, **signs):
    seen = replace(reading(**signs), gap=Gap(np.array([ends] * 2), np.full(2, spread)))
    return acromiohumeral_distance(seen, TO_STORED, column_mm, calibrated)


@pytest.mark.parametrize("calibrated", [False, True])
def test_the_distance_is_in_millimetres_and_its_ends_in_the_stored_pixels(calibrated):
    found = distance(calibrated=calibrated)
    assert (found.number, found.calibrated) == (pytest.approx(6.5), calibrated)
    assert found.graphic_px == pytest.approx(ENDS * [2, 3])
    assert found.uncertainty < distance(spread=0.09).uncertainty


def test_without_a_scale_or_a_model_for_it_there_is_none():
    assert distance(column_mm=None).reason.code == "no_scale"
    assert acromiohumeral_distance(reading(), TO_STORED, 0.25, False).reason.code == "not_trained"


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"column_mm": 1.0}, "glenoid 140 mm high"),
        ({"column_mm": 0.1}, "glenoid 14 mm high"),
        ({"abducted": 0.9}, "abducted"),
        ({"spread": 0.3}, "with confidence"),
        ({"spread": np.nan}, "with confidence"),
        ({"ends": ENDS[::-1]}, "touches or overlaps"),
        ({"ends": ENDS[[0, 0]]}, "touches or overlaps"),
    ],
)
def test_each_fault_is_named(changes, words):
    assert words in distance(**changes).reason
