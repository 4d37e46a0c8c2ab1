"""The uncertainty of a muscle's numbers, and the limits that go with the outliner's weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pipelines.catalogue.ct import FAT_FRACTION, FATTY_INFILTRATION, RATIOS
from pipelines.catalogue.measurement import Measurement
from pipelines.ct.fat_fraction import reference_margin
from pipelines.findings import FatReferences, Muscle
from pipelines.networks.store import LIMITS, Model

# In the order of `RATIOS`.
FLOOR = np.array([0.018, 0.02, 0.002, 0.02])
SPREAD_WEIGHT = np.array([0.85, 0.6, 0.4, 0.8])
SHARE_WEIGHT = np.array([0.055, 0.035, 0.045, 0.045])
HIDDEN_WEIGHT = np.array([0.8, 0.4, 0.0, 1.0])
# The more marbled a muscle is, the less plain is its surface, which parts atrophy from fatty infiltration.
MARBLING_WEIGHT = np.array([0.3, 0.3, 0.0, 0.0])
FAT_FRACTION_SPREAD_WEIGHT = 0.8

Numbers = Mapping[Measurement, float]


@dataclass(frozen=True)
class MuscleLimits:
    """A model's `limits` setting. What it lacks has the value given here.

    `interval_scales` widens or narrows each measurement's interval, by its key.
    """

    # From about half the smallest labelled area to about twice the largest.
    areas_mm2: Mapping[str, Sequence[float]] = field(
        default_factory=lambda: {
            Muscle.SUPRASPINATUS: (200, 1800),
            Muscle.SUBSCAPULARIS: (450, 5000),
            Muscle.INFRASPINATUS: (200, 2200),
            Muscle.TERES_MINOR: (80, 1400),
        }
    )
    # At least the largest error on the test shoulders, as a share of the measured volume.
    volume_margins: Mapping[str, float] = field(
        default_factory=lambda: {
            Muscle.SUPRASPINATUS: 0.2,
            Muscle.SUBSCAPULARIS: 0.1,
            Muscle.INFRASPINATUS: 0.1,
        }
    )
    widest_margin: float = 0.3
    interval_scales: Mapping[str, float] = field(default_factory=dict)

    @staticmethod
    def of(model: Model) -> "MuscleLimits":
        return MuscleLimits(**model.settings.get(LIMITS, {}))

    def scaled(self, row: Measurement, margin: float) -> float:
        return min(1.0, float(margin) * self.interval_scales.get(row.key, 1.0))


def estimate_margins(
    numbers: Numbers,
    alternatives: Sequence[Numbers],
    hidden_fat: float,
    muscle: Muscle,
    references: FatReferences,
    limits: MuscleLimits,
) -> dict[Measurement, float]:
    """`alternatives` are the numbers with a tighter or looser outline, and on the neighbouring sections."""
    rows = (*RATIOS, FAT_FRACTION)
    values, *others = (np.array([each[row] for row in rows]) for each in (numbers, *alternatives))
    spread, mixed = np.abs(others - values).max(axis=0), np.sqrt(np.abs(values * (1 - values)))
    of_ratios = FLOOR + SPREAD_WEIGHT * spread[:-1] + SHARE_WEIGHT * mixed[:-1] + HIDDEN_WEIGHT * hidden_fat
    of_ratios += MARBLING_WEIGHT * numbers[FATTY_INFILTRATION]
    of_fraction = np.hypot(
        reference_margin(values[-1], muscle, references), FAT_FRACTION_SPREAD_WEIGHT * spread[-1]
    )
    return {
        row: limits.scaled(row, margin) for row, margin in zip(rows, (*of_ratios, of_fraction), strict=True)
    }
