"""What a reader should know about a shoulder that was measured."""

from collections.abc import Iterator

from pipelines.catalogue.ct import DEGENERATION, SECONDARY_BONE
from pipelines.ct.cuff import Conditions, notch_fat_share
from pipelines.ct.margins import THIN_MM
from pipelines.ct.posture import Arm
from pipelines.findings import CuffFinding, Muscle
from pipelines.images import Volume

USUAL_KVP = (110, 140)
NOTABLE_SHARE = 0.03


def cautions(volume: Volume, conditions: Conditions, finding: CuffFinding) -> Iterator[str]:
    if conditions.arm is Arm.RAISED:
        yield "The arm is raised, which changes the muscles' areas and volumes."
    if conditions.artefacts.arthrogram:
        yield "The joint appears to hold contrast."
    if volume.kvp is not None and not USUAL_KVP[0] <= volume.kvp <= USUAL_KVP[1]:
        yield f"Scanned at {volume.kvp:g} kV, which shifts fat and bone against the fixed HU thresholds."
    yield from volume.cautions
    if round(volume.slice_mm, 2) > THIN_MM:
        yield f"Slices of {volume.slice_mm:.3g} mm blur thin fat, so degeneration can read too low."
    if conditions.filter_mm:
        yield f"The section was smoothed by {conditions.filter_mm:g} mm, down to the noise of a soft kernel."
    for muscle in Muscle:
        if (finding.number(SECONDARY_BONE, muscle) or 0) >= NOTABLE_SHARE:
            yield f"Dense material in {muscle.label} counts as secondary bone. Check that it is not contrast."
    if finding.number(DEGENERATION, Muscle.INFRASPINATUS) is not None:
        share = notch_fat_share(finding.outlines[Muscle.INFRASPINATUS])
        if share >= NOTABLE_SHARE:
            yield f"Fat at the notch, where some is normal, makes up {share:.0%} of infraspinatus."
