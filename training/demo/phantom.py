"""The mean shoulder in Hounsfield units, with a wasted supraspinatus and a streaky infraspinatus."""

import numpy as np
from scipy import ndimage

from pipelines.findings import Mask
from training.demo.mean_shoulder import SECTION, MeanShoulder, Tissue
from training.fields import Floats

AIR_HU, FAT_HU, MUSCLE_HU = -1000.0, -102.0, 52.0
_OTHER_HU = {Tissue.AIR: AIR_HU, Tissue.LUNG: -830.0, Tissue.FAT: FAT_HU, Tissue.SKIN: 25.0}
_CORTEX_MM, _CORTEX_HU = 0.9, 800.0
_WASTED_SHARE, _STREAK_SHARE = 0.34, 0.16
_BELLY_MM = 22


def soft_tissue_hu(shoulder: MeanShoulder, rng: np.random.Generator) -> Floats:
    hu = np.array([_OTHER_HU.get(tissue, MUSCLE_HU) for tissue in Tissue], np.float32)[shoulder.tissues]
    boxes = ndimage.find_objects(shoulder.tissues)
    for tissue, disease in ((Tissue.SUPRASPINATUS, _wasting), (Tissue.INFRASPINATUS, _streaks)):
        box = boxes[tissue - 1]
        muscle = (shoulder.tissues[box] == tissue) & (shoulder.bone_depth_mm[box] < -0.5)
        hu[box] += (FAT_HU - MUSCLE_HU) * disease(muscle, SECTION - box[0].start, rng)
    return hu


def bone_share(depth_mm: Floats, voxel_mm: float) -> Floats:
    return (depth_mm / voxel_mm + 0.5).clip(0, 1)


def bone_hu(depth_mm: Floats, mean_hu: Floats, voxel_mm: float) -> Floats:
    """Averaging blurs a thin cortex away, so it is drawn again."""
    cortex = 1 - bone_share(depth_mm - _CORTEX_MM, voxel_mm)
    return mean_hu + cortex * (_CORTEX_HU - mean_hu).clip(min=0)


def blurred_noise(
    shape: tuple[int, ...], sigma: float | tuple[float, ...], rng: np.random.Generator
) -> Floats:
    """White noise under a Gaussian, with a standard deviation of 1."""
    noise = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), sigma, mode="wrap")
    return noise / noise.std()


def _wasting(muscle: Mask, section: int, rng: np.random.Generator) -> Floats:
    """Each voxel's share of fat, as the belly shrinks from all sides and most from its roof."""
    height = np.arange(muscle.shape[2])
    keep = _depth(muscle) - 0.12 * height + 0.3 * blurred_noise(muscle.shape, (10, 3, 3), rng)
    fat = (np.quantile(keep[section][muscle[section]], _WASTED_SHARE) - keep + 0.5).clip(0, 1)
    return fat * muscle * _belly(muscle, section)


def _streaks(muscle: Mask, section: int, rng: np.random.Generator) -> Floats:
    """Each voxel's share of fat, in strands along the fibres that stay clear of the surface."""
    strands = blurred_noise(muscle.shape, (9, 0.9, 1.8), rng) - 2 * (4 - _depth(muscle)).clip(min=0)
    fat = (2 * (strands - np.quantile(strands[section][muscle[section]], 1 - _STREAK_SHARE)) + 0.5).clip(0, 1)
    return fat * muscle * _belly(muscle, section)


def _depth(muscle: Mask) -> Floats:
    return ndimage.gaussian_filter(ndimage.distance_transform_edt(np.pad(muscle, 1)), 0.7)[1:-1, 1:-1, 1:-1]


def _belly(muscle: Mask, section: int) -> Floats:
    """Fades from 1 to 0 where the muscle becomes tendon."""
    return ((section + _BELLY_MM - np.arange(len(muscle), dtype=np.float32)) / 10).clip(0, 1)[:, None, None]
