"""The acromiohumeral distance: from the dense line under the acromion to the humeral head, where shortest."""

from dataclasses import replace

import numpy as np

from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE
from pipelines.findings import Points, Reason, Value
from pipelines.radiograph.crops import apply
from pipelines.radiograph.geometry import INFERIOR, SUPERIOR, glenoid_height
from pipelines.radiograph.landmarks import JointPrediction
from pipelines.radiograph.limits import LandmarkLimits
from pipelines.radiograph.values import distance_value

# Adults measure about 30 to 45 mm, and the detector sees that enlarged by up to a fifth.
_GLENOID_MM = (26, 56)
# In glenoid heights.
_NARROWEST, _WIDEST = 0.04, 0.55
_STEEPEST_DEG = 55


def acromiohumeral_distance(
    joint: JointPrediction,
    limits: LandmarkLimits,
    to_stored: Points,
    column_mm: float | None,
    calibrated: bool,
) -> Value:
    def absent(code: str, sentence: str) -> Value:
        return Value(ACROMIOHUMERAL_DISTANCE, reason=Reason(code, sentence))

    if column_mm is None:
        return absent("no_scale", "The image does not state its pixel spacing.")
    if (gap := joint.gap) is None:
        return absent("not_trained", "The model has not been trained to find this distance.")
    points, ends = joint.landmarks_px, gap.ends_px
    height_px, pixel_mm = glenoid_height(points), column_mm * to_stored[0, 0]
    height_mm = height_px * pixel_mm
    upward, across = (points[SUPERIOR] - points[INFERIOR]) / height_px, (ends[0] - ends[1]) / height_px
    width = float(np.linalg.norm(across))
    if not _GLENOID_MM[0] < height_mm < _GLENOID_MM[1]:
        return absent(
            "wrong_scale",
            f"The image’s pixel spacing cannot be right: it makes the glenoid {height_mm:.0f} mm high.",
        )
    if not gap.spread.max() < limits.widest_gap_spread or width > _WIDEST:
        return absent(
            "unsure_landmarks", "The acromion’s undersurface could not be identified with confidence."
        )
    if width < _NARROWEST or across @ upward < width * np.cos(np.radians(_STEEPEST_DEG)):
        return absent("space_closed", "The humeral head touches or overlaps the acromion on this view.")
    doubt = limits.gap_error_per_spread * gap.spread.max()
    value = distance_value(apply(to_stored, ends), to_stored[0, 0] / to_stored[1, 1], column_mm, calibrated)
    return replace(value, uncertainty=float(doubt * height_mm))
