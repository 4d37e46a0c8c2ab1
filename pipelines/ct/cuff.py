"""The four muscles on the section, as the networks outline them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pipelines.catalogue.ct import DEGENERATION, FAT_FRACTION, RATIOS
from pipelines.ct.artefacts import Artefacts, artefact_within, near_edge, streaked
from pipelines.ct.fat_fraction import hidden_fat_share
from pipelines.ct.margins import MuscleLimits, estimate_margins
from pipelines.ct.muscle_values import (
    FROM_CT_VALUES,
    ON_SECTION,
    composition,
    muscle_values,
    tissues_within,
    withhold,
)
from pipelines.ct.noise import smoothed
from pipelines.ct.outlines import premorbid_outlines, read_sections
from pipelines.ct.polygons import trace
from pipelines.ct.section import PIXEL_MM, cut_section
from pipelines.findings import Arm, CuffFinding, Mask, Muscle, Outline, Reason, Tissues, Value, absent
from pipelines.images import Volume
from pipelines.networks.store import Model

NEIGHBOUR_MM = 2.5
LOOSE, TIGHT = 0.2, 0.8
THICKEST_FOR_RAISED_TERES_MM = 3.0
# Infraspinatus has no visible lower border. It is placed by the bone, which must be in the scan below it.
RIDGE_BELOW_MM = 12.0
AT_EDGE = Reason("scan_edge", "The muscle reaches the edge of the scan.")
NO_OUTLINE = Reason("no_outline", "No plausible outline was found.")
MERGES = Reason(
    "no_outline", "Unless the arm is down, slices this thick do not part teres minor from teres major."
)
BY_METAL = Reason("metal_streaks", "Streaks from metal or dense contrast cross the muscle, and mimic fat.")
TOO_UNCERTAIN = Reason("uncertain_outline", "The outline is too uncertain, or the scan too blurred.")


@dataclass(frozen=True, eq=False)
class Outlining:
    """One way to outline the section, or one beside it, which `finding` then holds in its place."""

    finding: CuffFinding
    outlines: Mapping[Muscle, Mask]

    def tissues(self, muscle: Muscle) -> Tissues:
        return tissues_within(self.finding, self.outlines[muscle])


def moved_to(finding: CuffFinding, volume: Volume, lateral_mm: float, artefacts: Artefacts) -> CuffFinding:
    """The finding with a parallel section in the place of its own."""
    plane = cut_section(volume, finding.frame, lateral_mm)
    hu = smoothed(plane.hu, finding.filter_mm)
    return replace(
        finding, section=replace(plane, hu=hu), contrast=artefacts.contrast_on(hu, finding.thresholds)
    )


def measure_cuff(finding: CuffFinding, volume: Volume, outliner: Model, artefacts: Artefacts) -> CuffFinding:
    """Adds the outlines and their values to a finding that has its section."""
    beside = [moved_to(finding, volume, offset, artefacts) for offset in (-NEIGHBOUR_MM, NEIGHBOUR_MM)]
    each = read_sections([one.section.hu for one in (finding, *beside)], outliner)
    mean = each.mean(axis=0)
    best, *others = (
        Outlining(one, premorbid_outlines(one.section.hu, probabilities, finding.thresholds, least))
        for one, probabilities, least in [
            (finding, mean, None),
            (finding, mean, LOOSE),
            (finding, mean, TIGHT),
            (beside[0], each[1], None),
            (beside[1], each[2], None),
        ]
    )
    limits, edge = MuscleLimits.of(outliner), near_edge(finding.section.hu)
    outlines, values = {}, []
    for muscle in Muscle:
        fault = _outline_fault(muscle, best, others, edge, limits)
        if reason := fault or artefact_within(finding, best.outlines[muscle], artefacts):
            values += absent(ON_SECTION, reason, muscle)
            continue
        tissues = best.tissues(muscle)
        outlines[muscle] = Outline(trace(tissues.premorbid), tissues)
        measured = muscle_values(finding, muscle, tissues)
        if any(each.measurement is FAT_FRACTION and each.reason for each in measured):
            values += measured
        elif streaked(finding, tissues, artefacts):
            values += withhold(measured, FROM_CT_VALUES, BY_METAL)
        else:
            values += _with_intervals(finding, measured, muscle, tissues, others, limits)
    return replace(finding.with_values(values), outlines=outlines)


def _outline_fault(
    muscle: Muscle, best: Outlining, others: list[Outlining], edge: Mask, limits: MuscleLimits
) -> Reason | None:
    finding, outline, loose = best.finding, best.outlines[muscle], others[0].outlines[muscle]
    smallest, largest = limits.areas_mm2[muscle]
    reach = outline | loose
    if muscle is Muscle.INFRASPINATUS:
        reach |= np.roll(outline, round(RIDGE_BELOW_MM / PIXEL_MM), axis=0)
    if (reach & edge).any():
        return AT_EDGE
    plausible = smallest <= np.count_nonzero(outline) * PIXEL_MM**2 <= largest
    if not plausible or not all(other.outlines[muscle].any() for other in others):
        return NO_OUTLINE
    thick = round(finding.slice_mm, 2) > THICKEST_FOR_RAISED_TERES_MM
    return MERGES if muscle is Muscle.TERES_MINOR and finding.arm is not Arm.DOWN and thick else None


def _with_intervals(
    finding: CuffFinding,
    values: list[Value],
    muscle: Muscle,
    tissues: Tissues,
    others: list[Outlining],
    limits: MuscleLimits,
) -> list[Value]:
    given = [each.measurement for each in values if each.number is not None]
    alternatives = [composition(other.finding, muscle, other.tissues(muscle)) for other in others]
    if not (alternatives := [each for each in alternatives if each and np.isfinite(each[FAT_FRACTION])]):
        return withhold(values, FROM_CT_VALUES, TOO_UNCERTAIN)
    hidden_fat = hidden_fat_share(finding, tissues)
    margins = estimate_margins(
        composition(finding, muscle, tissues), alternatives, hidden_fat, muscle, finding.references, limits
    )
    values = [
        each if each.reason else replace(each, uncertainty=margins.get(each.measurement)) for each in values
    ]
    for judged, rows in ((DEGENERATION, RATIOS), (FAT_FRACTION, FROM_CT_VALUES)):
        if margins[judged] > limits.widest_margin and judged in given:
            values = withhold(values, rows, TOO_UNCERTAIN)
    return values
