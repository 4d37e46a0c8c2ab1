"""The four muscles on the section."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipelines.catalogue.ct import DEGENERATION
from pipelines.ct.artefacts import STREAK_REACH_MM, Artefacts, lies_by_metal, near_edge, spoiler
from pipelines.ct.composition import classify_tissues, tissue_ratios
from pipelines.ct.margins import estimate_margins, hidden_fat_share
from pipelines.ct.muscle_values import ON_SECTION, area_only, muscle_values
from pipelines.ct.noise import smoothed
from pipelines.ct.outlines import Belief, Image, premorbid_outlines, read_sections, trace
from pipelines.ct.posture import Arm
from pipelines.ct.section import PIXEL_MM, cut_section, section_points
from pipelines.findings import (
    Frame,
    Mask,
    Muscle,
    Outline,
    Plane,
    Reason,
    Thresholds,
    Tissues,
    Value,
    absent,
)
from pipelines.images import Volume
from pipelines.networks.store import Model

NEIGHBOUR_MM = 1.5
LOOSE, TIGHT = 0.2, 0.8
WIDEST_MARGIN = 0.3
NOTCH_FAT_MM = 14.0
# From about half the smallest labelled area to about twice the largest.
AREAS_MM2 = {
    Muscle.SUPRASPINATUS: (200, 1800),
    Muscle.SUBSCAPULARIS: (450, 5000),
    Muscle.INFRASPINATUS: (200, 2200),
    Muscle.TERES_MINOR: (80, 1400),
}
MOVED_BY_ARM = (Muscle.SUPRASPINATUS, Muscle.INFRASPINATUS)
POSTURE_REASONS = {
    Arm.RAISED: Reason(
        "arm_raised", "The arm is raised, which draws this muscle off the section and mimics atrophy."
    ),
    Arm.UNSEEN: Reason(
        "arm_unknown",
        "Too little of the humerus is in the scan to rule out a raised arm, which mimics atrophy.",
    ),
}
AT_EDGE = Reason("scan_edge", "The muscle reaches the edge of the scan.")
NO_OUTLINE = Reason("no_outline", "No plausible outline was found.")
BY_METAL = Reason(
    "metal_streaks", "Metal or dense contrast lies beside the muscle, and its streaks mimic fat."
)
TOO_UNCERTAIN = Reason(
    "uncertain_outline", "The outline is too uncertain, or the scan too blurred, for the ratios."
)


@dataclass(frozen=True, eq=False)
class Conditions:
    """What is known about a shoulder before its section is read."""

    thresholds: Thresholds
    arm: Arm
    artefacts: Artefacts
    slice_mm: float
    filter_mm: float


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to outline one section."""

    hu: Image
    outlines: Mapping[Muscle, Mask]

    def tissues(self, muscle: Muscle, conditions: Conditions) -> Tissues:
        return classify_tissues(
            self.hu, self.outlines[muscle], conditions.thresholds, conditions.artefacts.enhanced
        )


def cut_sections(volume: Volume, frame: Frame) -> list[Plane]:
    """The section itself, and then its two neighbours."""
    return [cut_section(volume, frame, offset) for offset in (0, -NEIGHBOUR_MM, NEIGHBOUR_MM)]


def measure_cuff(
    planes: Sequence[Plane], outliner: Model, conditions: Conditions
) -> tuple[Plane, dict[Muscle, Outline], list[Value]]:
    hu, *beside = images = [smoothed(plane.hu, conditions.filter_mm) for plane in planes]
    beliefs = read_sections(images, outliner)
    mean = Belief(np.mean([belief.probabilities for belief in beliefs], axis=0))
    best, *others = (
        Reading(image, premorbid_outlines(image, belief, conditions.thresholds, sureness))
        for image, belief, sureness in [
            (hu, mean, None),
            (hu, mean, LOOSE),
            (hu, mean, TIGHT),
            (beside[0], beliefs[1], None),
            (beside[1], beliefs[2], None),
        ]
    )
    section, edge = replace(planes[0], hu=hu), near_edge(hu)
    outlines, values = {}, []
    for muscle in Muscle:
        if reason := _outline_fault(muscle, best, others, edge, conditions):
            values += absent(ON_SECTION, reason, muscle)
        else:
            tissues = best.tissues(muscle, conditions)
            outlines[muscle] = Outline(trace(tissues.premorbid), tissues)
            values += _guarded_values(section, muscle, tissues, others, conditions)
    return section, outlines, values


def _outline_fault(
    muscle: Muscle, best: Reading, others: list[Reading], edge: Mask, conditions: Conditions
) -> Reason | None:
    outline = best.outlines[muscle]
    area_mm2 = np.count_nonzero(outline) * PIXEL_MM**2
    smallest, largest = AREAS_MM2[muscle]
    if (outline & edge).any():
        return AT_EDGE
    if not smallest <= area_mm2 <= largest or not all(other.outlines[muscle].any() for other in others):
        return NO_OUTLINE
    return spoiler(best.hu, outline, conditions.artefacts, conditions.thresholds.bone_above_hu)


def _guarded_values(
    section: Plane, muscle: Muscle, tissues: Tissues, others: list[Reading], conditions: Conditions
) -> list[Value]:
    values = muscle_values(section, muscle, tissues)
    if muscle in MOVED_BY_ARM and conditions.arm in POSTURE_REASONS:
        return area_only(values, POSTURE_REASONS[conditions.arm])
    if lies_by_metal(
        section_points(PIXEL_MM).numpy()[tissues.premorbid], conditions.artefacts, STREAK_REACH_MM
    ):
        return area_only(values, BY_METAL)
    alternatives = [tissue_ratios(other.tissues(muscle, conditions)) for other in others]
    hidden = hidden_fat_share(
        section.hu, tissues, conditions.thresholds, conditions.slice_mm, conditions.filter_mm
    )
    margins = estimate_margins(tissue_ratios(tissues), alternatives, hidden)
    if margins[DEGENERATION] > WIDEST_MARGIN:
        return area_only(values, TOO_UNCERTAIN)
    return [replace(value, uncertainty=margins.get(value.measurement)) for value in values]


def notch_fat_share(infraspinatus: Outline) -> float:
    """The share of the outline that is fat round the nerve at the notch, which healthy shoulders have."""
    tissues = infraspinatus.tissues
    fat = (tissues.premorbid & ~tissues.remaining) | tissues.fat
    near = np.linalg.norm(section_points(PIXEL_MM).numpy()[fat], axis=1) < NOTCH_FAT_MM
    return np.count_nonzero(near) / np.count_nonzero(tissues.premorbid)
