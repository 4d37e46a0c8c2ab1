"""A few numbers that tell whether a rebuilt file shows what the manifest's file showed."""

import numpy as np
from numpy.typing import NDArray


def block_means(image: NDArray) -> NDArray:
    """The mean of each of three parts along every axis."""
    means = image
    for axis in range(image.ndim):
        means = np.stack([part.mean(axis) for part in np.array_split(means, 3, axis)], axis)
    return means.ravel()
