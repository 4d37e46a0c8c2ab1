"""The acromiohumeral distance: from the dense line under the acromion to the humeral head, where shortest."""

import numpy as np

from pipelines.findings import Distance, Points, UnmeasuredDistance
from pipelines.radiograph.crops import apply
from pipelines.radiograph.geometry import INFERIOR, SUPERIOR, glenoid_height
from pipelines.radiograph.landmarks import Reading
from pipelines.radiograph.validity import arm_is_abducted

# Adults measure about 30 to 45 mm, and the detector sees that enlarged by up to a fifth.
_GLENOID_MM = (26, 56)
# In glenoid heights.
_WIDEST_SPREAD = 0.1
_NARROWEST, _WIDEST = 0.04, 0.55
_ERROR_PER_SPREAD = 0.6
_STEEPEST_DEG = 55


def acromiohumeral_distance(
    reading: Reading, to_stored: Points, column_mm: float | None, calibrated: bool
) -> Distance | UnmeasuredDistance | None:
    """None where the image does not state its scale, or the model does not find the gap."""
    if column_mm is None or (gap := reading.gap) is None:
        return None
    points, ends = reading.landmarks_px, gap.passes_px.mean(axis=0)
    height_px, pixel_mm = glenoid_height(points), column_mm * to_stored[0, 0]
    height_mm = height_px * pixel_mm
    upward, across = (points[SUPERIOR] - points[INFERIOR]) / height_px, (ends[0] - ends[1]) / height_px
    width = float(np.linalg.norm(across))
    if arm_is_abducted(reading):
        return UnmeasuredDistance("The arm is abducted, and the distance holds for a hanging arm.")
    if not _GLENOID_MM[0] < height_mm < _GLENOID_MM[1]:
        return UnmeasuredDistance(
            f"The image’s pixel spacing cannot be right: it makes the glenoid {height_mm:.0f} mm high."
        )
    if not gap.spread.max() < _WIDEST_SPREAD or width > _WIDEST:
        return UnmeasuredDistance("The acromion’s undersurface could not be identified with confidence.")
    if width < _NARROWEST or across @ upward < width * np.cos(np.radians(_STEEPEST_DEG)):
        return UnmeasuredDistance("The humeral head touches or overlaps the acromion on this view.")
    widths = np.linalg.norm(gap.passes_px[:, 0] - gap.passes_px[:, 1], axis=1) / height_px
    doubt = np.hypot(_ERROR_PER_SPREAD * gap.spread.max(), 2 * widths.std())
    return Distance(apply(to_stored, ends), float(width * height_mm), float(doubt * height_mm), calibrated)
