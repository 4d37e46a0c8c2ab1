import numpy as np
import pytest

from pipelines.ct.y_view import height_above, tangent_line

Y = np.array([[20, 20], [24, 15], [-20, 20], [-24, 14], [0, 0], [3, -30.0]])


@pytest.mark.parametrize("top_mm", [12, 26])
def test_the_tangent_joins_the_tops_of_the_y(top_mm):
    tangent = tangent_line(Y, 0)
    assert tangent.tolist() == [[20, 20], [-20, 20]]
    assert height_above(tangent, np.array([[0, 5], [2.0, top_mm]])) == pytest.approx(top_mm - 20)
