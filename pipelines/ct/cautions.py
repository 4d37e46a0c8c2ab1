"""What a reader should know about a shoulder that was measured."""

from collections.abc import Iterator

import numpy as np

from pipelines.catalogue.ct import DEGENERATION, DETECTION_LIMITS, SECONDARY_BONE
from pipelines.ct.composition import detached_share
from pipelines.ct.fat_fraction import THIN_MM
from pipelines.findings import Arm, Caution, CuffFinding, Muscle
from pipelines.images import Volume

USUAL_KVP = (110, 140)
NOTABLE_SHARE, NOTABLE_DETACHED = 0.03, 0.1
NOTCH_FAT_MM = 14.0


def scan_cautions(volume: Volume, finding: CuffFinding, arthrogram: bool) -> Iterator[Caution]:
    if finding.arm is Arm.RAISED:
        yield Caution(
            "arm_raised", "The arm is raised, which changes the muscles' areas and volumes.", "muscles"
        )
    if arthrogram:
        yield Caution(
            "arthrogram",
            "The joint appears to hold contrast. All dense material is left out of the muscles, so secondary "
            "bone reads 0.",
            "muscles",
        )
    if volume.kvp is not None and not USUAL_KVP[0] <= volume.kvp <= USUAL_KVP[1]:
        yield Caution(
            "unusual_kvp",
            f"Scanned at {volume.kvp:g} kV, which shifts fat and bone against the fixed HU thresholds.",
            "muscles",
        )
    yield from volume.cautions
    if round(volume.slice_mm, 2) > THIN_MM:
        yield Caution(
            "thick_slices",
            f"Slices of {volume.slice_mm:.3g} mm blur thin fat, so degeneration can read too low.",
            "muscles",
        )
    if finding.filter_mm:
        yield Caution(
            "smoothed",
            f"The section was smoothed by {finding.filter_mm:g} mm, down to the noise of a soft kernel.",
            "muscles",
        )
    if finding.references.assumed:
        yield Caution(
            "lean_muscle_assumed",
            "All muscle round the cuff is dark or out of sight, so the fat fractions assume that lean muscle "
            f"reads {finding.references.muscle_hu:.0f} HU.",
            "muscles",
        )


def tissue_cautions(finding: CuffFinding) -> Iterator[Caution]:
    """Those that change with the outlines."""
    for muscle in Muscle:
        if (finding.number(SECONDARY_BONE, muscle) or 0) >= NOTABLE_SHARE:
            yield Caution(
                "dense_material",
                f"Dense material in {muscle.label} counts as secondary bone. Check that it is not contrast.",
                muscle,
            )
        if finding.number(DEGENERATION, muscle) is not None:
            share = detached_share(finding.section.hu, finding.outlines[muscle].tissues, finding.thresholds)
            if share >= NOTABLE_DETACHED:
                yield Caution(
                    "detached_muscle",
                    f"Fat parts {share:.0%} of {muscle.label} from the rest, so that it counts as atrophy.",
                    muscle,
                )
    # Only where that fat decides whether anything is detected: in a diseased muscle it would reassure.
    excess = (finding.number(DEGENERATION, Muscle.INFRASPINATUS) or 0) - DETECTION_LIMITS[DEGENERATION]
    if excess >= 0 and (share := _notch_fat_share(finding)) > max(excess, NOTABLE_SHARE):
        yield Caution(
            "notch_fat",
            f"Fat at the notch, where some is normal, makes up {share:.0%} of infraspinatus.",
            Muscle.INFRASPINATUS,
        )


def _notch_fat_share(finding: CuffFinding) -> float:
    tissues = finding.outlines[Muscle.INFRASPINATUS].tissues
    fat_px = np.argwhere((tissues.counted & ~tissues.remaining) | tissues.fat)[:, ::-1].astype(float)
    from_notch_mm = np.linalg.norm(finding.section.to_patient(fat_px) - finding.frame.notch_mm, axis=1)
    return np.count_nonzero(from_notch_mm < NOTCH_FAT_MM) / np.count_nonzero(tissues.counted)
