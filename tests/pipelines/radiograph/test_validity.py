import numpy as np
import pytest

from pipelines.radiograph.landmarks import SIGNS, Reading
from pipelines.radiograph.validity import objection, uncertainties

PICTURE = np.zeros((400, 400), np.float32)
POINTS = np.array([[150.0, 250.0], [150.0, 180.0], [215.0, 150.0], [245.0, 205.0]])


def reading(points=POINTS, spread=0.07, obliquity=3.0, **signs):
    return Reading(
        np.array([points] * 2), np.broadcast_to(spread, 4), {}, dict.fromkeys(SIGNS, 0) | signs, obliquity
    )


def test_a_clear_true_ap_is_measured():
    assert objection(reading(), PICTURE) is None


@pytest.mark.parametrize(
    ("unfit", "words"),
    [
        (reading(prosthesis=0.9), "prosthesis"),
        (reading(dislocated=0.9), "sit on the glenoid"),
        (reading(child=0.9), "growth plate"),
        (reading(cut_off=0.9), "within the image"),
        (reading(POINTS + np.array([160, 0])), "within the image"),
        (reading(POINTS / 4), "too small"),
        (reading(obliquity=18), "true AP (Grashey)"),
        (reading(spread=[0.07, 0.3, 0.07, 0.07]), "with confidence"),
        (reading(spread=[0.07, 0.11, 0.07, 0.07], obliquity=12), "not clearly seen"),
        (reading(obliquity=13, abducted=0.9), "arm is raised"),
        (reading(spread=np.nan), "with confidence"),
        (reading(POINTS[[1, 0, 2, 3]]), "plausible"),
        (reading(POINTS[[0, 1, 3, 2]]), "plausible"),
    ],
)
def test_each_fault_is_named(unfit, words):
    assert words in objection(unfit, PICTURE)


def test_an_abducted_arm_needs_no_tuberosity():
    points = np.array([*POINTS[:3], [200, 290]])
    assert objection(reading(points, [0.07, 0.07, 0.07, 1.0], abducted=0.9), PICTURE) is None


@pytest.mark.parametrize("worse", [reading(spread=0.12), reading(obliquity=14)])
def test_uncertainty_grows_with_doubt_and_obliquity(worse):
    assert np.greater(uncertainties(worse), uncertainties(reading())).all()
