"""Each muscle's volume, fat share and mean attenuation."""

from collections.abc import Iterable, Iterator

import numpy as np

from pipelines.catalogue import CATALOGUE
from pipelines.catalogue.ct import FAT_SHARE_3D, MEAN_HU_3D, VOLUME, WHOLE_MUSCLE
from pipelines.ct.anatomy import AIR_HU, Anatomy, dilated
from pipelines.ct.artefacts import STREAK_REACH_MM, lies_by_metal
from pipelines.ct.cuff import BY_METAL, POSTURE_REASONS, Conditions
from pipelines.findings import Muscle, Reason, Value, absent

IN_3D = tuple(row for row in CATALOGUE["ct"] if row.group is WHOLE_MUSCLE)
FEWEST_VOXELS = 100
GRAZING_VOXELS = 5
ARTHROGRAM = Reason("arthrogram", "Contrast from an arthrogram lies between the muscles.")
NOT_FOUND = Reason("no_outline", "The muscle was not found in 3D.")
CUT = Reason("partly_scanned", "The scan holds only part of the muscle.")


def measure_whole_muscles(
    anatomy: Anatomy, muscles: Iterable[Muscle], conditions: Conditions
) -> Iterator[Value]:
    """Voxels that touch the scapula hold some of its edge, and do not count towards the CT values."""
    beside_bone = dilated(anatomy.masks["scapula"])
    at_edge = dilated(~(np.pad(anatomy.hu, 1, constant_values=np.nan) > AIR_HU))[1:-1, 1:-1, 1:-1]
    for muscle in muscles:
        mask = anatomy.masks[muscle]
        hu = anatomy.hu[mask & ~beside_bone]
        if reason := NOT_FOUND if len(hu) < FEWEST_VOXELS else _fault(anatomy, muscle, conditions):
            yield from absent(IN_3D, reason, muscle)
            continue
        volume = Value(VOLUME, anatomy.volume_ml(mask), muscle=muscle)
        yield volume.withheld(CUT) if np.count_nonzero(mask & at_edge) > GRAZING_VOXELS else volume
        yield Value(FAT_SHARE_3D, float((hu < conditions.thresholds.fat_below_hu).mean()), muscle=muscle)
        yield Value(MEAN_HU_3D, float(hu.mean()), muscle=muscle)


def _fault(anatomy: Anatomy, muscle: Muscle, conditions: Conditions) -> Reason | None:
    if conditions.artefacts.arthrogram:
        return ARTHROGRAM
    # With the arm raised, the fat that fills the fossa would count as the muscle's own.
    if muscle is Muscle.SUPRASPINATUS and conditions.arm in POSTURE_REASONS:
        return POSTURE_REASONS[conditions.arm]
    by_metal = lies_by_metal(anatomy.points_mm(anatomy.masks[muscle]), conditions.artefacts, STREAK_REACH_MM)
    return BY_METAL if by_metal else None
