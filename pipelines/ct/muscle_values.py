"""A muscle's numbers from its outline on the section, whether the networks or a reader drew it."""

from collections.abc import Collection, Iterable

import cv2
import numpy as np

from pipelines.catalogue import CATALOGUE
from pipelines.catalogue.ct import DEGENERATION, FAT_FRACTION, MEAN_HU, PREMORBID_AREA, RATIOS, SECTION
from pipelines.catalogue.measurement import Measurement
from pipelines.ct.composition import classify_tissues, tissue_ratios
from pipelines.ct.fat_fraction import fat_fraction, hidden_fat_share
from pipelines.findings import Arm, CuffFinding, Mask, Muscle, Reason, Tissues, Value, absent

ON_SECTION = tuple(row for row in CATALOGUE["ct"] if row.group is SECTION)
FROM_CT_VALUES = tuple(row for row in ON_SECTION if row is not PREMORBID_AREA)
MOVED_BY_ARM = (Muscle.SUPRASPINATUS, Muscle.INFRASPINATUS)
POSTURE_REASONS = {
    Arm.RAISED: Reason(
        "arm_raised", "The arm is raised, which draws this muscle off the section and mimics atrophy."
    ),
    Arm.UNKNOWN: Reason(
        "arm_unknown",
        "Too little of the shoulder is in the scan to rule out a raised arm, which mimics atrophy.",
    ),
}
FAT_IS_HIDDEN = Reason(
    "hidden_fat", "The scan blurs this muscle's fat, so the ratios would read too low. See its fat fraction."
)
MOSTLY_DENSE = Reason("dense_material", "Contrast or other dense material fills much of the muscle.")
MOST_HIDDEN_FAT = 0.055
HEALTHY_SHARE = 0.08
LEAST_SOFT_SHARE = 0.5
_BLURRED_EDGE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def tissues_within(finding: CuffFinding, outline: Mask) -> Tissues:
    return classify_tissues(finding.section, outline, finding.thresholds, finding.contrast)


def muscle_values(finding: CuffFinding, muscle: Muscle, tissues: Tissues) -> list[Value]:
    """Without intervals, and with the guards that hold whoever drew the outline."""
    area = Value(PREMORBID_AREA, float(tissues.premorbid.sum() * finding.section.pixel_mm**2), muscle=muscle)
    if muscle in MOVED_BY_ARM and finding.arm in POSTURE_REASONS:
        return [area, *absent(FROM_CT_VALUES, POSTURE_REASONS[finding.arm], muscle)]
    if not (numbers := composition(finding, muscle, tissues)):
        return [area, *absent(FROM_CT_VALUES, MOSTLY_DENSE, muscle)]
    values = [area, *(Value(row, number, muscle=muscle) for row, number in numbers.items())]
    is_healthy = max(numbers[FAT_FRACTION], numbers[DEGENERATION]) < HEALTHY_SHARE
    if not is_healthy and hidden_fat_share(finding, tissues) > MOST_HIDDEN_FAT:
        return withhold(values, RATIOS, FAT_IS_HIDDEN)
    return values


def composition(finding: CuffFinding, muscle: Muscle, tissues: Tissues) -> dict[Measurement, float]:
    """Empty if too little of the outline is clear of bone and contrast."""
    hu = finding.section.hu
    dense = cv2.dilate((hu > finding.thresholds.bone_above_hu).view(np.uint8), _BLURRED_EDGE).view(bool)
    soft = hu[tissues.counted & ~dense]
    if len(soft) <= LEAST_SOFT_SHARE * np.count_nonzero(tissues.premorbid):
        return {}
    ratios, references = tissue_ratios(tissues), finding.references
    return {
        **{row: getattr(ratios, row.key) for row in RATIOS},
        FAT_FRACTION: fat_fraction(float(soft.mean()), references, references.brightening_hu.get(muscle, 0)),
        MEAN_HU: float(hu[tissues.counted].mean()),
    }


def withhold(values: Iterable[Value], rows: Collection[Measurement], reason: Reason) -> list[Value]:
    return [each.withheld(reason) if each.measurement in rows else each for each in values]
