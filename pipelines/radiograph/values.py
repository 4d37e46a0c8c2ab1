"""A radiograph's values from its marks, whether the networks or a reader placed them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pipelines.catalogue import radiograph as rows
from pipelines.catalogue.measurement import MILLIMETRE, Measurement, Need
from pipelines.findings import Points, Reason, Value
from pipelines.radiograph.geometry import (
    ACROMION,
    INFERIOR,
    SUPERIOR,
    TUBEROSITY,
    acromion_index,
    critical_shoulder_angle,
    glenoid_coordinates,
)

NOT_MARKED = Reason("not_marked", "The reader has not marked the acromiohumeral distance.")
# Adults measure about 30 to 45 mm, and the detector sees that enlarged by up to a fifth.
_GLENOID_MM = (26, 56)


@dataclass(frozen=True, eq=False)
class RadiographMarks:
    """Points in the stored image's pixels, whose shape and size are given as in `Radiograph`.

    `ends_px` lie on the acromion's undersurface and on the humeral head, and are NaN if not marked.
    """

    landmarks_px: Points
    pixel_aspect: float = 1.0
    column_mm: float | None = None
    calibrated: bool = False
    ends_px: Points = field(default_factory=lambda: np.full((2, 2), np.nan))

    def length_mm(self, ends_px: Points) -> float:
        return float(np.linalg.norm((ends_px[0] - ends_px[1]) * [1, self.pixel_aspect])) * (
            self.column_mm or np.nan
        )


def _readings(marks: RadiographMarks) -> dict[Measurement, tuple[float, Points]]:
    """Each number, and the line that is drawn for it."""
    points, square = marks.landmarks_px, marks.landmarks_px * [1, marks.pixel_aspect]
    # From the acromion square to the glenoid line, along that, and square from it to the tuberosity.
    feet = points[INFERIOR] + glenoid_coordinates(square)[:, 1:] * (points[SUPERIOR] - points[INFERIOR])
    bracket = np.array([points[ACROMION], feet[ACROMION], feet[TUBEROSITY], points[TUBEROSITY]])
    angle = critical_shoulder_angle(square), points[[SUPERIOR, INFERIOR, ACROMION]]
    index = acromion_index(square), bracket
    return {
        rows.CSA: angle,
        rows.ACROMION_INDEX: index,
        rows.ACROMIOHUMERAL_DISTANCE: (marks.length_mm(marks.ends_px), marks.ends_px),
        rows.PROJECTED_CSA: angle,
        rows.PROJECTED_ACROMION_INDEX: index,
    }


def values_from_marks(
    marks: RadiographMarks, unmet: Mapping[Need, Reason | None] | None = None
) -> list[Value]:
    """Every value that is read from marks, without an interval. One whose group has a need that is `unmet`
    gets that reason in place of its number."""
    reasons: dict[Need, Reason | None] = {
        "ends": NOT_MARKED if np.isnan(marks.ends_px).any() else None,
        "scale": _scale_objection(marks),
        **(unmet or {}),
    }
    values = []
    for row, (number, line_px) in _readings(marks).items():
        calibrated = marks.calibrated if row.unit == MILLIMETRE else None
        value = Value(row, number, graphic_px=line_px, calibrated=calibrated)
        reason = next(filter(None, map(reasons.get, row.group.needs)), None)
        values.append(value.withheld(reason) if reason else value)
    return values


def _scale_objection(marks: RadiographMarks) -> Reason | None:
    if marks.column_mm is None:
        return Reason("no_scale", "The image does not state its pixel spacing.")
    height_mm = marks.length_mm(marks.landmarks_px[[INFERIOR, SUPERIOR]])
    if _GLENOID_MM[0] < height_mm < _GLENOID_MM[1]:
        return None
    return Reason(
        "wrong_scale",
        f"The image’s pixel spacing cannot be right: it makes the glenoid {height_mm:.0f} mm high.",
    )
