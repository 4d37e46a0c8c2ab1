import numpy as np
import pytest

from pipelines.ct.artefacts import find_artefacts
from pipelines.ct.posture import find_head
from tests.pipelines.ct.drawn import HEAD_MM, POINTS_MM, anatomy, ball, rod

HEAD = ball(POINTS_MM, HEAD_MM, 22)


@pytest.mark.parametrize(
    ("dense", "is_arthrogram"),
    [
        (ball(POINTS_MM, HEAD_MM, 28), True),
        (ball(POINTS_MM, [6, 26, -4], 10), True),
        (ball(POINTS_MM, [6, 26, -4], 6), False),
        (rod(POINTS_MM, HEAD_MM + np.array([-70, 0, -31]), np.array([1, 0, 0]), 6), False),
    ],
    ids=["coat", "recess", "loose body", "vein"],
)
def test_only_contrast_in_the_joint_makes_an_arthrogram(dense, is_arthrogram):
    drawn = anatomy(np.select([HEAD, dense], [200, 600], 50), humerus=HEAD)
    assert find_artefacts(drawn, find_head(drawn)).arthrogram == is_arthrogram
