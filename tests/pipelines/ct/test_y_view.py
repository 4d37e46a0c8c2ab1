import numpy as np
import pytest

from pipelines.ct.y_view import height_above_tangent

Y = np.array([[20, 20], [24, 15], [-20, 20], [-24, 14], [0, 0], [3, -30.0]])


@pytest.mark.parametrize("top_mm", [12, 26])
def test_the_tangent_joins_the_tops_of_the_y(top_mm):
    assert height_above_tangent(Y, np.array([[0, 5], [2.0, top_mm]]), 0) == pytest.approx(top_mm - 20)
