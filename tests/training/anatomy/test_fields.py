import numpy as np
import pytest

from training.anatomy.fields import depth, solid
from training.demo.mean_shoulder import GRID


def test_points_on_a_sphere_become_a_ball_with_its_radius_as_depth():
    directions = np.random.default_rng(0).normal(size=(20_000, 3))
    ball = solid(15 * directions / np.linalg.norm(directions, axis=1, keepdims=True))
    i, j, k = (-np.array(GRID.first_mm)).astype(int)
    assert depth(ball)[[i + 10, i + 20], j, k] == pytest.approx([5, -5], abs=0.7)


def test_an_outline_on_a_section_has_a_depth_too():
    disc = np.hypot(*np.indices((100, 100)) - 50) < 15
    assert depth(disc)[50, [60, 70]] == pytest.approx([5, -5], abs=0.7)
