"""Turns the scapular axis to follow the floor of the supraspinous fossa, which defines it."""

import numpy as np

from pipelines.ct.anatomy import segment
from pipelines.ct.models import CtModels
from pipelines.ct.sampling import Grid, Scan
from pipelines.findings import Frame, Muscle
from pipelines.networks.store import LIMITS, Model

FOSSA = Grid((-71.0, -27.0, -35.0), (40, 32, 32), 2.0)
GROOVE_MM = (-52.0, -8.0)
# On the labelled training shoulders the floor found here rises this much more than the labelled axis, give
# or take 1.5°. An aligner that learnt other labels stores their bias among its limits. The aligner alone is
# about 2.5° out, so the floor counts three times as much.
BIAS_DEG, WEIGHT = 0.5, 0.75
LARGEST_TURN_DEG, ROUGHEST_MM = 10.0, 2.0


def groove_rise_deg(scan: Scan, frame: Frame, segmenter: Model) -> float:
    """How steeply the floor rises against the frame's axis. NaN where it is not clearly seen."""
    lateral_mm = FOSSA.points()[:, 0, 0, 0].numpy()
    along = (lateral_mm > GROOVE_MM[0]) & (lateral_mm < GROOVE_MM[1])
    shares = segment(scan, frame, segmenter, FOSSA).shares[Muscle.SUPRASPINATUS][along]
    lowest = (shares > 0.5).argmax(axis=2)
    if not lowest.any(axis=1).all():
        return np.nan
    inside, below = (np.take_along_axis(shares, lowest[..., None] - step, 2)[..., 0] for step in (0, 1))
    crossing = lowest - (inside - 0.5) / (inside - below).clip(min=1e-6)
    floor_mm = FOSSA.voxel_mm * np.where(lowest > 0, crossing, np.inf).min(axis=1)
    line = np.polyfit(lateral_mm[along], floor_mm, 1)
    is_rough = np.std(floor_mm - np.polyval(line, lateral_mm[along])) > ROUGHEST_MM
    return np.nan if is_rough else float(np.degrees(np.arctan(line[0])))


def follow_groove(scan: Scan, frame: Frame, models: CtModels) -> Frame:
    """The frame turned within the scapular plane; unchanged where the floor is not clearly seen."""
    bias_deg = models.aligner.settings.get(LIMITS, {}).get("groove_bias_deg", BIAS_DEG)
    turn_deg = groove_rise_deg(scan, frame, models.segmenter) - bias_deg
    if not abs(turn_deg) <= LARGEST_TURN_DEG:
        return frame
    cos, sin = np.cos(turn := np.radians(WEIGHT * turn_deg)), np.sin(turn)
    lateral, superior = cos * frame.lateral + sin * frame.superior, cos * frame.superior - sin * frame.lateral
    return Frame(frame.notch_mm, lateral, frame.anterior, superior)
