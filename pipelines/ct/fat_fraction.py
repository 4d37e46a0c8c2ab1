"""The share of fat in a muscle, from where its mean CT value lies between lean muscle and fat."""

import numpy as np

from pipelines.findings import CuffFinding, FatReferences, Muscle, Tissues

# How far a healthy muscle's mean may lie from the reference, 9 times in 10. Bone surrounds
# supraspinatus, and the correction for its brightening is rough.
HEALTHY_SPREAD_HU = {muscle: 18.0 if muscle is Muscle.SUPRASPINATUS else 11.0 for muscle in Muscle}
LEAST_MARGIN = 0.01
# Blur lifts thin fat to just over the threshold. By slice thickness, this share of such pixels may be fat.
NEARLY_FAT_HU = 40.0
THIN_MM = 1.25
SLICES_MM, HIDDEN_SHARES = (THIN_MM, 2.0, 2.5, 3.75), (0, 0.375, 0.375, 0.75)
_FULL_WIDTH_PER_SIGMA = 2.355


def fat_fraction(mean_hu: float, references: FatReferences, brightening_hu: float = 0.0) -> float:
    """Only the mean is clipped: clipping each pixel would turn noise into fat."""
    return float(np.interp(mean_hu, (references.fat_hu, references.muscle_hu + brightening_hu), (1, 0)))


def reference_margin(fraction: float, muscle: Muscle, references: FatReferences) -> float:
    """The part of the interval that is due to the references, which matter less the less muscle is left."""
    spread_hu = HEALTHY_SPREAD_HU[muscle] + references.doubt_hu
    return LEAST_MARGIN + (1 - fraction / 2) * spread_hu / references.range_hu


def hidden_fat_share(finding: CuffFinding, tissues: Tissues) -> float:
    """The share of the outline that a sharper scan might count as fat, and this one counts as muscle."""
    blur_mm = max(finding.slice_mm, _FULL_WIDTH_PER_SIGMA * finding.filter_mm)
    above_fat = finding.section.hu[tissues.counted] - finding.thresholds.fat_below_hu
    nearly_fat = float(((above_fat >= 0) & (above_fat < NEARLY_FAT_HU)).mean())
    return nearly_fat * float(np.interp(blur_mm, SLICES_MM, HIDDEN_SHARES))
