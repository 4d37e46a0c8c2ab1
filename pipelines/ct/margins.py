"""The uncertainty of a muscle's ratios."""

from collections.abc import Sequence

import numpy as np

from pipelines.findings import Margins, Points, Ratios

# In the order of `Margins`, and set so that they cover simulated disease a little more often than 90%.
FLOOR = np.array([0.016, 0.006, 0.002, 0.015])
SPREAD_WEIGHT = np.array([0.8, 0.6, 0.4, 0.75])
SHARE_WEIGHT = np.array([0.048, 0.035, 0.025, 0.038])
THIN_MM = 1.25


def as_array(ratios: Ratios) -> Points:
    return np.array([ratios.atrophy, ratios.fatty_infiltration, ratios.secondary_bone, ratios.degeneration])


def estimate_margins(
    ratios: Ratios, alternatives: Sequence[Ratios], voxel_mm: float, filter_mm: float
) -> Margins:
    """From how far the ratios move with a tighter or looser outline and on the neighbouring sections,
    and widened for a scan whose voxels are large or which had to be filtered."""
    values = as_array(ratios)
    spread = np.abs([as_array(other) - values for other in alternatives]).max(axis=0)
    blur = 1 + 0.15 * max(0.0, voxel_mm - THIN_MM) + 0.5 * filter_mm
    margins = SPREAD_WEIGHT * spread + blur * (FLOOR + SHARE_WEIGHT * np.sqrt(np.abs(values * (1 - values))))
    return Margins(*np.minimum(margins, 1.0).tolist())
