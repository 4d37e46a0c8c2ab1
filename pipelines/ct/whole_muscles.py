"""Each muscle's volume, fat and mean attenuation in 3D."""

from collections.abc import Iterator

import numpy as np

from pipelines.catalogue import CATALOGUE
from pipelines.catalogue.ct import (
    FAT_FRACTION,
    FAT_FRACTION_3D,
    FAT_SHARE_3D,
    MEAN_HU_3D,
    VOLUME,
)
from pipelines.ct.anatomy import AIR_HU, Anatomy, dilated
from pipelines.ct.artefacts import STREAK_REACH_MM, TOUCHING_MM, Artefacts
from pipelines.ct.cuff import BY_METAL
from pipelines.ct.fat_fraction import fat_fraction, reference_margin
from pipelines.ct.margins import MuscleLimits
from pipelines.ct.muscle_values import POSTURE_REASONS, withhold
from pipelines.findings import CuffFinding, Mask, Muscle, Reason, Value, absent

IN_3D = tuple(row for row in CATALOGUE["ct"] if row.group.read_on == "volume")
FEWEST_VOXELS = 100
GRAZING_VOXELS = 5
# Where more of a muscle lies in the slices of metal, it counts whole if the section shows it to be spared.
MOST_LEFT_OUT = 0.5
# A raised arm leaves fat in the fossa up to about here, and the belly lies medial to it.
BELLY_FROM_MM, BELLY_MARGIN = -30.0, 0.03
NOT_FOUND = Reason("no_outline", "Too little of the muscle was found in 3D.")
CUT = Reason("partly_scanned", "The scan holds only part of the muscle.")


def measure_whole_muscles(
    finding: CuffFinding, anatomy: Anatomy, artefacts: Artefacts, limits: MuscleLimits
) -> Iterator[Value]:
    """Of the outlined muscles. Voxels that touch the scapula or contrast hold some of its edge, and do not
    count towards the CT values; nor do those in the slices that hold metal."""
    dense = anatomy.hu > finding.thresholds.bone_above_hu
    beside_dense = dilated(dense)
    usable = ~dilated(anatomy.masks["scapula"]) & ~(artefacts.arthrogram & beside_dense)
    at_edge = dilated(~(np.pad(anatomy.hu, 1, constant_values=np.nan) > AIR_HU))[1:-1, 1:-1, 1:-1]
    for muscle in finding.outlines:
        mask = anatomy.masks[muscle]
        counted = mask & usable
        if len(artefacts.metal_mm) and counted.any():
            places_mm = anatomy.frame.to_patient(anatomy.points_mm(counted))
            exposed = artefacts.near_metal(places_mm, STREAK_REACH_MM)
            all_exposed = exposed.mean() > MOST_LEFT_OUT
            spared = finding.value(FAT_FRACTION, muscle).number is not None
            if (all_exposed and not spared) or artefacts.near_metal(places_mm, TOUCHING_MM).any():
                yield from absent(IN_3D, BY_METAL, muscle)
                continue
            counted[counted] = ~exposed | all_exposed
        if len(hu := anatomy.hu[counted]) < FEWEST_VOXELS:
            yield from absent(IN_3D, NOT_FOUND, muscle)
            continue
        values = [
            Value(FAT_SHARE_3D, float((hu < finding.thresholds.fat_below_hu).mean()), muscle=muscle),
            Value(MEAN_HU_3D, float(hu.mean()), muscle=muscle),
        ]
        if muscle in VOLUME.group.muscles:
            volume_ml = anatomy.volume_ml(mask)
            volume = Value(VOLUME, volume_ml, volume_ml * limits.volume_margins[muscle], muscle=muscle)
            values.append(volume.withheld(CUT) if (mask & at_edge).sum() > GRAZING_VOXELS else volume)
        # With the arm raised, the fat that fills the fossa would count as the muscle's own.
        moved = POSTURE_REASONS.get(finding.arm) if muscle is Muscle.SUPRASPINATUS else None
        yield from withhold(values, IN_3D, moved) if moved else values
        interior = counted & ~beside_dense & ~dilated(~mask)
        yield _fat_fraction(finding, anatomy, muscle, interior, bool(moved), limits)


def _fat_fraction(
    finding: CuffFinding, anatomy: Anatomy, muscle: Muscle, interior: Mask, moved: bool, limits: MuscleLimits
) -> Value:
    """Without the outermost voxels, which hold some of the fat between the muscles."""
    end = round((BELLY_FROM_MM - anatomy.grid.first_mm[0]) / anatomy.grid.voxel_mm) if moved else None
    hu = anatomy.hu[:end][interior[:end]]
    if len(hu) < FEWEST_VOXELS:
        return Value(FAT_FRACTION_3D, reason=NOT_FOUND, muscle=muscle)
    fraction = fat_fraction(float(hu.mean()), finding.references)
    margin = reference_margin(fraction, muscle, finding.references) + moved * BELLY_MARGIN
    return Value(FAT_FRACTION_3D, fraction, limits.scaled(FAT_FRACTION_3D, margin), muscle=muscle)
