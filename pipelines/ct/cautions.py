"""What a reader should know about a shoulder that was measured."""

from collections.abc import Iterator

from pipelines.ct.cuff import Conditions, Muscles, notch_fat_share
from pipelines.ct.margins import THIN_MM
from pipelines.ct.posture import Arm
from pipelines.findings import MeasuredMuscle, Muscle
from pipelines.images import Volume

USUAL_KVP = (110, 140)
NOTABLE_SHARE = 0.03


def cautions(volume: Volume, conditions: Conditions, muscles: Muscles) -> Iterator[str]:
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
    for name, muscle in muscles.items():
        if (
            isinstance(muscle, MeasuredMuscle)
            and muscle.ratios
            and muscle.ratios.secondary_bone >= NOTABLE_SHARE
        ):
            yield f"Dense material in {name.label} counts as secondary bone. Check that it is not contrast."
    infraspinatus = muscles[Muscle.INFRASPINATUS]
    if isinstance(infraspinatus, MeasuredMuscle) and infraspinatus.ratios:
        share = notch_fat_share(infraspinatus)
        if share >= NOTABLE_SHARE:
            yield f"Fat at the notch, where some is normal, makes up {share:.0%} of infraspinatus."
