import numpy as np
import pytest
from scipy import ndimage

from pipelines.radiograph.crops import apply, cut, network_input, similarity, whole


@pytest.mark.parametrize("size", [64, 128, 400])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_spot_lies_where_the_affine_says(size, mirrored):
    image = np.zeros((300, 400), np.float32)
    image[120, 250] = 1
    image = ndimage.gaussian_filter(image, 6)
    middle = similarity((200, 150))
    to_image = (
        middle @ similarity(degrees=20, mirrored=mirrored) @ np.linalg.inv(middle) @ whole(image.shape, size)
    )
    row, column = ndimage.center_of_mass(cut(image, to_image, size))
    assert apply(to_image, np.array([column, row])) == pytest.approx([250, 120], abs=0.1)


def test_brightness_and_contrast_do_not_reach_the_network():
    crop = np.random.default_rng(0).random((64, 64), np.float32)
    plain, flat = network_input([crop, 0.4 + 0.2 * crop]).numpy()
    assert flat == pytest.approx(plain, abs=0.01)
