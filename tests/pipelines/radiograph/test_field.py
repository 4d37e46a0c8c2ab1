import numpy as np
import pytest

from pipelines.images import Radiograph
from pipelines.radiograph.crops import apply
from pipelines.radiograph.field import field_of

RAMP = np.tile(np.linspace(0, 1, 100, dtype=np.float32), (80, 1))


@pytest.mark.parametrize("mask", [0.0, 1.0])
def test_a_mask_is_cut_away_and_takes_none_of_the_contrast(mask):
    field = field_of(Radiograph("", np.pad(0.4 + 0.2 * RAMP, ((30, 10), (50, 5)), constant_values=mask)))
    assert field.shown(inverted=False) == pytest.approx(RAMP[1:-1, 1:-1], abs=0.03)
    assert apply(field.to_stored, np.zeros(2)) == pytest.approx([51, 31])


def test_saturated_tissue_is_not_taken_for_a_mask():
    field = field_of(Radiograph("", np.minimum(3 * RAMP, 1)))
    assert field.grey.shape == RAMP.shape
    assert field.exposed.all()
