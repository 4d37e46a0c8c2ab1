"""A radiograph's numbers from its marks, whether the networks or a reader placed them.

Points are in the stored image's pixels. The values have no interval, and have passed no guard.
"""

from dataclasses import replace

import numpy as np

from pipelines.catalogue.radiograph import (
    ACROMIOHUMERAL_DISTANCE,
    ACROMION_INDEX,
    CSA,
    PROJECTED_ACROMION_INDEX,
    PROJECTED_CSA,
)
from pipelines.findings import Points, Value
from pipelines.radiograph.geometry import (
    ACROMION,
    INFERIOR,
    SUPERIOR,
    TUBEROSITY,
    acromion_index,
    critical_shoulder_angle,
    glenoid_coordinates,
)


def landmark_values(landmarks_px: Points, pixel_aspect: float) -> tuple[Value, Value]:
    """CSA, drawn with its vertex in the middle, and the acromion index, drawn as a bracket: from the acromion
    square to the glenoid line, along that, and square from it to the tuberosity."""
    square = landmarks_px * [1, pixel_aspect]
    inferior, superior = landmarks_px[[INFERIOR, SUPERIOR]]
    feet = inferior + glenoid_coordinates(square)[:, 1:] * (superior - inferior)
    bracket = np.array([landmarks_px[ACROMION], feet[ACROMION], feet[TUBEROSITY], landmarks_px[TUBEROSITY]])
    return (
        Value(CSA, critical_shoulder_angle(square), graphic_px=landmarks_px[[SUPERIOR, INFERIOR, ACROMION]]),
        Value(ACROMION_INDEX, acromion_index(square), graphic_px=bracket),
    )


def as_projected(csa: Value, index: Value) -> tuple[Value, Value]:
    """The same two, under the names that they have on any AP view."""
    return replace(csa, measurement=PROJECTED_CSA), replace(index, measurement=PROJECTED_ACROMION_INDEX)


def distance_value(ends_px: Points, pixel_aspect: float, column_mm: float, calibrated: bool) -> Value:
    """The ends lie on the acromion and on the humeral head."""
    length_mm = column_mm * float(np.linalg.norm((ends_px[0] - ends_px[1]) * [1, pixel_aspect]))
    return Value(ACROMIOHUMERAL_DISTANCE, length_mm, graphic_px=ends_px, calibrated=calibrated)
