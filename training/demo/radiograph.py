"""A true AP view of the phantom: a parallel beam square to the scapular plane."""

import numpy as np
from scipy import ndimage

from pipelines.findings import Points
from training.demo.mean_shoulder import GRID, MeanShoulder
from training.demo.phantom import AIR_HU, blurred_noise, bone_hu, bone_share
from training.fields import Floats

_ZOOM = 3
PIXEL_MM = 1 / _ZOOM
# The collimated field, as the phantom's lateral and superior indices.
_LATERAL, _SUPERIOR = slice(50, 255), slice(35, 255)
# At a radiograph's lower voltage, calcium attenuates more than its CT number says.
_BONE_GAIN = 2.2
_SCATTER_MM = 4.0
# A detector's software evens out the body's thickness.
_BODY_GAIN, _BODY_POWER = 1.5, 0.65


def project_phantom(shoulder: MeanShoulder, soft_hu: Floats, rng: np.random.Generator) -> Floats:
    """From 0 to 1, with bone bright."""
    field = np.s_[_LATERAL, :, _SUPERIOR]
    soft_mm = _enlarged(ndimage.gaussian_filter((1 - soft_hu[field] / AIR_HU).sum(axis=1), _SCATTER_MM))
    bone_mm, marrow_mm = np.zeros((2, *soft_mm.shape), np.float32)
    planes = (np.moveaxis(volume[field], 1, 0) for volume in (shoulder.bone_depth_mm, shoulder.bone_hu))
    for depth_mm, mean_hu in zip(*planes, strict=True):
        for box in ndimage.find_objects(ndimage.label(ndimage.maximum_filter(depth_mm > -1, 3))[0]):
            fine = tuple(slice(_ZOOM * side.start, _ZOOM * side.stop) for side in box)
            depths = _enlarged(depth_mm[box])
            share = bone_share(depths, 0.5)
            bone_mm[fine] += share * bone_hu(depths, _enlarged(mean_hu[box]), 0.5) / 1000
            marrow_mm[fine] += share
    trabeculae = 0.03 * np.sqrt(marrow_mm) * blurred_noise(soft_mm.shape, (0.9, 1.8), rng)
    attenuation = _BODY_GAIN * soft_mm**_BODY_POWER + _BONE_GAIN * (bone_mm + trabeculae)
    attenuation += 4 + 0.6 * blurred_noise(soft_mm.shape, 0.6, rng)
    return np.tanh(attenuation / np.quantile(attenuation, 0.98)).clip(0, 1).T[::-1, ::-1] ** 1.3


def landmarks_px(shoulder: MeanShoulder) -> Points:
    """The four landmarks as (column, row)."""
    corner_mm = np.array(GRID.first_mm[::2]) + np.array([_LATERAL.stop, _SUPERIOR.stop]) - 0.5
    return (corner_mm - shoulder.landmarks_mm) / PIXEL_MM - 0.5


def _enlarged(plane: Floats) -> Floats:
    return ndimage.zoom(plane, _ZOOM, order=1, mode="nearest", grid_mode=True)
