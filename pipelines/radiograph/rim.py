"""The rim network: a closer look at the glenoid, whose slant decides most of the CSA's error.

Glenoid space has the glenoid's centre as its origin and its height as its unit. Its axes run laterally and
from the superior rim to the inferior one.
"""

import numpy as np

from pipelines.findings import Points
from pipelines.networks.store import Model, Settings
from pipelines.radiograph.crops import Picture, apply, centred, cut, network_input, similarity
from pipelines.radiograph.geometry import INFERIOR, SUPERIOR, glenoid_height
from pipelines.radiograph.landmarks import OBLIQUITY_UNIT_DEG, peaks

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


def read_rims(picture: Picture, to_picture: Points, model: Model) -> tuple[Points, Points, float]:
    """The two rims in each of several crops, their heatmaps' widths in glenoid heights, and the obliquity."""
    to_glenoid, stride = crop_to_glenoid(model.settings), model.settings["network"]["stride"]
    crops = [to_picture @ nudge @ to_glenoid for nudge in _NUDGES]
    maps, scores = model.in_half_precision(
        network_input([cut(picture, crop, model.settings["size"]) for crop in crops])
    )
    centres, spread = (stride * part.numpy() for part in peaks(maps.cpu()))
    passes_px = np.array([apply(crop, points) for crop, points in zip(crops, centres, strict=True)])
    return passes_px, spread.mean(axis=0) * to_glenoid[1, 1], scores.mean().item() * OBLIQUITY_UNIT_DEG
