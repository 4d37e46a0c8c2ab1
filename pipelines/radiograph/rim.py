"""The rim network: a closer look at the glenoid, whose slant decides most of the CSA's error.

Glenoid space has the glenoid's centre as its origin and its height as its unit. Its axes run laterally and
from the superior rim to the inferior one.
"""

from dataclasses import replace

import numpy as np

from pipelines.findings import Points
from pipelines.networks.store import Model, Settings
from pipelines.radiograph.crops import Picture, centred, similarity
from pipelines.radiograph.geometry import ACROMION, INFERIOR, SUPERIOR, glenoid_height
from pipelines.radiograph.landmarks import JointPrediction, locate

_NUDGES = [
    similarity((0.02, 0.01), 0.96, -2),
    similarity((-0.02, 0.02), 1.0, 2),
    similarity((-0.01, -0.02), 1.04, -1),
    similarity((0.01, -0.01), 1.0, 1),
]


def from_glenoid(landmarks: Points, mirrored: bool) -> Points:
    x, y = landmarks[INFERIOR] - landmarks[SUPERIOR]
    centre = (landmarks[INFERIOR] + landmarks[SUPERIOR]) / 2
    return similarity(centre, glenoid_height(landmarks), np.degrees(np.arctan2(-x, y)), mirrored)


def crop_to_glenoid(settings: Settings) -> Points:
    """The pixels are finest across the glenoid, since only errors in that direction turn its line."""
    return np.diag([*settings["extent_heights"], 1]) @ centred(settings["size"], 1)


def with_finer_rims(joint: JointPrediction, picture: Picture, model: Model, weight: float) -> JointPrediction:
    """The glenoid's two points, moved by the share `weight` of the way to where this network has them."""
    to_picture, to_glenoid = from_glenoid(joint.landmarks_px, joint.mirrored), crop_to_glenoid(model.settings)
    rims_px, _, _ = locate(picture, [to_picture @ nudge @ to_glenoid for nudge in _NUDGES], model)
    points = joint.landmarks_px.copy()
    points[:ACROMION] += weight * (rims_px - points[:ACROMION])
    return replace(joint, landmarks_px=points)
