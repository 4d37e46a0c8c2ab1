"""Each muscle's volume, fat share and mean attenuation."""

from collections.abc import Iterable

import numpy as np

from pipelines.ct.anatomy import AIR_HU, Anatomy, dilated
from pipelines.ct.artefacts import STREAK_REACH_MM, lies_by_metal
from pipelines.ct.cuff import Conditions
from pipelines.ct.posture import Arm
from pipelines.findings import Muscle, WholeMuscle

FEWEST_VOXELS = 100
GRAZING_VOXELS = 5


def measure_whole_muscles(
    anatomy: Anatomy, muscles: Iterable[Muscle], conditions: Conditions
) -> dict[Muscle, WholeMuscle]:
    """Those that neither metal nor an arthrogram spoils. Voxels that touch the scapula hold some of its
    edge, and do not count towards the CT values."""
    if conditions.artefacts.arthrogram:
        return {}
    beside_bone = dilated(anatomy.masks["scapula"])
    at_edge = dilated(~(np.pad(anatomy.hu, 1, constant_values=np.nan) > AIR_HU))[1:-1, 1:-1, 1:-1]
    whole = {}
    for muscle in muscles:
        # With the arm raised, the fat that fills the fossa would count as the muscle's own.
        if muscle is Muscle.SUPRASPINATUS and conditions.arm is not Arm.DOWN:
            continue
        mask = anatomy.masks[muscle]
        hu = anatomy.hu[mask & ~beside_bone]
        if len(hu) < FEWEST_VOXELS or lies_by_metal(
            anatomy.points_mm(mask), conditions.artefacts, STREAK_REACH_MM
        ):
            continue
        values = float((hu < conditions.thresholds.fat_below_hu).mean()), float(hu.mean())
        if np.count_nonzero(mask & at_edge) > GRAZING_VOXELS:
            whole[muscle] = WholeMuscle(None, *values, "The scan holds only part of the muscle.")
        else:
            whole[muscle] = WholeMuscle(anatomy.volume_ml(mask), *values)
    return whole
