import numpy as np
import pytest
import torch

from pipelines.ct.sampling import Scan, transform
from pipelines.images import NO_DATA, Volume

TILTED = np.array([[0, 0, 0.5, -10], [0.3, 0.5, 0, 5], [1.0, 0, 0, 40], [0, 0, 0, 1]])


def ramp():
    k, row, column = np.indices((20, 40, 48))
    return Volume("ramp", (30 * k + 4 * row + 2 * column).astype(np.int16), TILTED, 1.0)


def at(scan, *indices):
    return scan.sample(torch.tensor(transform(TILTED, np.array(indices))).float()).tolist()


@pytest.mark.parametrize("voxel_mm", [0, 2])
@pytest.mark.parametrize("cropped", [False, True])
def test_a_ramp_is_read_exactly_however_it_is_cropped_or_averaged(voxel_mm, cropped):
    around = transform(TILTED, np.array([[9.0, 19, 20], [10, 21, 22]])) if cropped else None
    assert at(Scan.of(ramp(), around, voxel_mm), [9.5, 20.25, 21]) == pytest.approx([408], abs=0.01)


def test_padding_and_what_lies_outside_are_never_tissue():
    volume = ramp()
    volume.hu[:, :10] = NO_DATA
    assert np.isnan(at(Scan.of(volume), [5, 9.5, 20], [-0.5, 20, 20], [5, 20, 500])).all()
