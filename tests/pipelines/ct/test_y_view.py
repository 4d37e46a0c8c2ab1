import numpy as np
import pytest

from pipelines.ct.y_view import _sign, height_above, tangent_line

Y = np.array([[20, 20], [24, 15], [-20, 20], [-24, 14], [0, 0], [3, -30.0]])


@pytest.mark.parametrize("top_mm", [12, 26])
def test_the_tangent_joins_the_tops_of_the_y(top_mm):
    tangent = tangent_line(Y, 0)
    assert tangent.tolist() == [[20, 20], [-20, 20]]
    assert height_above(tangent, np.array([[0, 5], [2.0, top_mm]])) == pytest.approx(top_mm - 20)


@pytest.mark.parametrize(
    ("has_muscle", "height_mm", "sign"),
    [(True, -3, True), (True, 3, False), (True, 0.5, None), (True, None, None), (False, None, True)],
)
def test_the_sign_is_called_only_where_it_is_clear(has_muscle, height_mm, sign):
    assert _sign(has_muscle, height_mm, height_mm)[0].number == sign


def test_a_marbled_muscle_whose_envelope_crosses_the_tangent_is_not_called_wasted():
    assert _sign(True, -3, 2)[0].reason.code == "indeterminate"
