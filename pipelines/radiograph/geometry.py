"""The two measurements, from four landmarks in square pixels.

In order: the glenoid's inferior rim, its superior rim, the lateral acromion and the greater tuberosity.
"""

import numpy as np

from pipelines.findings import Points

INFERIOR, SUPERIOR, ACROMION, TUBEROSITY = range(4)


def glenoid_height(landmarks: Points) -> float:
    return float(np.linalg.norm(landmarks[SUPERIOR] - landmarks[INFERIOR]))


def glenoid_coordinates(landmarks: Points) -> Points:
    """Each landmark as (lateral, superior) from the inferior rim, in glenoid heights.

    Lateral is the tuberosity's side of the glenoid line, so a mirrored shoulder has the same coordinates.
    """
    offsets = (landmarks - landmarks[INFERIOR]) / glenoid_height(landmarks)
    x, y = offsets[SUPERIOR]
    across = offsets @ [-y, x]
    return np.stack([across * np.copysign(1, across[TUBEROSITY]), offsets @ [x, y]], axis=1)


def critical_shoulder_angle(landmarks: Points) -> float:
    """Degrees between the glenoid line and the line from the inferior rim to the acromion."""
    return float(np.degrees(np.arctan2(*glenoid_coordinates(landmarks)[ACROMION])))


def acromion_index(landmarks: Points) -> float:
    """The acromion's distance from the glenoid line, over the tuberosity's."""
    lateral = glenoid_coordinates(landmarks)[:, 0]
    return float(lateral[ACROMION] / lateral[TUBEROSITY])
