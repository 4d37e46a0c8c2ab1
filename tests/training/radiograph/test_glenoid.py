import numpy as np
import pytest

from training.radiograph.glenoid import random_dish, resurface
from training.radiograph.projection import dome, roof

POLES = np.array([[0, -2, -18.0], [0, 2, 18.0]])


@pytest.mark.parametrize("seed", range(5))
def test_the_poles_lie_on_the_rim_of_any_dish(seed):
    depth, reach, height = random_dish(POLES[1], np.random.default_rng(seed))(POLES)
    assert np.array([depth, reach, height]) == pytest.approx(np.array([[0, 0], [1, 1], [-1, 1]]))


def test_only_the_bone_at_the_face_is_replaced():
    points = np.array([[0.5, 0, 0], [-15, 0, 0], [2, 30, 15], [30, -5, 30]], np.float32)
    new, density = resurface(points, np.ones(4, np.float32), POLES[1], np.random.default_rng(0))
    assert density[:4].tolist() == [0, 1, 1, 1]
    assert len(new) > 5000 and np.abs(new[4:, 2]).max() == pytest.approx(18.5, abs=1.5)


def test_the_roof_is_where_the_beam_grazes_an_arch():
    x, depth, thickness = np.mgrid[0:30:0.5, -15:15:0.5, 0:6:0.5].reshape(3, -1)
    line = roof(np.column_stack([x, -30 + depth**2 / 40 - thickness + 5.5]), depth)
    assert line[:, 1] == pytest.approx(-24.5, abs=1)


def test_the_dome_of_a_disc_is_its_edge():
    points = np.mgrid[-24:24:0.2, -24:24:0.2].reshape(2, -1).T
    outline = dome(points[np.linalg.norm(points, axis=1) < 23])
    assert np.linalg.norm(outline, axis=1) == pytest.approx(23, abs=0.2) and (outline[:, 1] < 0).all()
