"""Each muscle's volume, fat share and mean attenuation."""

import numpy as np

from pipelines.ct.anatomy import AIR_HU, Anatomy, dilated
from pipelines.findings import Muscle, Thresholds, WholeMuscle


def measure_whole_muscle(anatomy: Anatomy, muscle: Muscle, thresholds: Thresholds) -> WholeMuscle | None:
    """The CT values leave out the voxels that touch the scapula, which hold some of its edge."""
    mask = anatomy.masks[muscle]
    hu = anatomy.hu[mask & ~dilated(anatomy.masks["scapula"])]
    if len(hu) < 100:
        return None
    fat_share, mean_hu = float((hu < thresholds.fat_below_hu).mean()), float(hu.mean())
    at_edge = mask & dilated(~(np.pad(anatomy.hu, 1, constant_values=np.nan) > AIR_HU))[1:-1, 1:-1, 1:-1]
    if np.count_nonzero(at_edge) > 5:
        return WholeMuscle(None, fat_share, mean_hu, "The scan holds only part of the muscle.")
    return WholeMuscle(anatomy.volume_ml(mask), fat_share, mean_hu)
