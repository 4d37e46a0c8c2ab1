"""The limits and interval scales that belong to one landmark model, and are stored with its weights."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class LandmarkLimits:
    """The defaults serve a model that was stored without any. Spreads are in glenoid heights.

    Training refits the fields of the intervals, from `csa_error` to `gap_error_per_spread`.
    """

    true_ap_deg: float = 17.0
    # The tuberosity's point may slide along its cortex without changing the index.
    widest_spread: Sequence[float] = (0.14, 0.14, 0.14, 0.25)
    # Where the rims are also hard to see, the estimate of the obliquity is itself a guess.
    widest_oblique_rim_spread: float = 0.1
    widest_gap_spread: float = 0.1
    # Of a 90% interval: its share of the spread, its share of each degree of obliquity, and the obliquity
    # from which that counts.
    csa_error: Sequence[float] = (42.0, 0.416, 0.0)
    index_error: Sequence[float] = (0.75, 0.0078, 0.0)
    gap_error_per_spread: float = 0.6
    # How far the rim network moves the glenoid's two points towards its own, from 0 to 1.
    rim_weight: float = 0.0
