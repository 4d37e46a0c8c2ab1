"""The uncertainty of a muscle's ratios."""

from collections.abc import Sequence

import numpy as np

from pipelines.catalogue.ct import RATIOS
from pipelines.catalogue.measurement import Measurement
from pipelines.ct.outlines import Image
from pipelines.findings import Points, Ratios, Thresholds, Tissues

# In the order of `RATIOS`, and set to cover simulated disease and rescans 90% of the time.
FLOOR = np.array([0.018, 0.006, 0.002, 0.017])
SPREAD_WEIGHT = np.array([0.85, 0.6, 0.4, 0.8])
SHARE_WEIGHT = np.array([0.055, 0.035, 0.025, 0.045])
HIDDEN_WEIGHT = np.array([0.8, 0.4, 0.0, 1.0])
THIN_MM = 1.25
NEARLY_FAT_HU = 40.0


def as_array(ratios: Ratios) -> Points:
    return np.array([getattr(ratios, row.key) for row in RATIOS])


def hidden_fat_share(
    hu: Image, tissues: Tissues, thresholds: Thresholds, slice_mm: float, filter_mm: float
) -> float:
    """Thick slices and filters lift thin fat just over the threshold, where it counts as muscle."""
    nearly_fat = hu[tissues.remaining & ~tissues.fat] < thresholds.fat_below_hu + NEARLY_FAT_HU
    blur = min(0.75, 0.3 * max(0.0, slice_mm - THIN_MM) + 0.3 * filter_mm)
    return blur * np.count_nonzero(nearly_fat) / np.count_nonzero(tissues.premorbid)


def estimate_margins(
    ratios: Ratios, alternatives: Sequence[Ratios], hidden_fat: float
) -> dict[Measurement, float]:
    """`alternatives` are the ratios with a tighter or looser outline, and on the neighbouring sections."""
    values = as_array(ratios)
    spread = np.abs([as_array(other) - values for other in alternatives]).max(axis=0)
    mixed = np.sqrt(np.abs(values * (1 - values)))
    margins = FLOOR + SPREAD_WEIGHT * spread + SHARE_WEIGHT * mixed + HIDDEN_WEIGHT * hidden_fat
    return dict(zip(RATIOS, np.minimum(margins, 1.0).tolist(), strict=True))
