"""Scores on CT: outlines against STAPLE and between raters, and the ratios within them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from skimage.metrics import hausdorff_distance
from skimage.segmentation import find_boundaries

from pipelines.catalogue import ct as catalogue
from pipelines.ct.composition import largest_island
from pipelines.ct.muscle_values import ON_SECTION, composition, tissues_within
from pipelines.ct.noise import choose_filter_mm, smoothed
from pipelines.ct.outlines import Image, premorbid_outlines, read_sections
from pipelines.ct.polygons import trace
from pipelines.ct.section import PIXEL_MM, cut_section
from pipelines.findings import CuffFinding, Declined, Finding, Mask, Muscle, Reason, Thresholds, Value
from pipelines.images import Volume
from pipelines.models import Models
from training.ct.evaluation.labels import dice, finding_for, projected
from training.ct.painting import outline_mask
from training.report.scores import (
    RATERS,
    REFERENCE,
    SHIPPED,
    Overlay,
    Quantity,
    Score,
    Scores,
    as_served,
    numbers_of,
    paired,
    quantity_of,
)
from training.report.stated import NOT_FOUND
from training.sets.cases import Case
from training.sets.sections import polygon

DICE = Quantity("Dice", 3, "{muscle}_dice")
HAUSDORFF = Quantity("Hausdorff distance (mm)", 1, "{muscle}_hausdorff_mm")
_WINDOW_HU = (-160, 240)


def ct_scores(thresholds: Thresholds) -> Scores:
    method = (
        "The reference is the STAPLE of the raters’ outlines, or the only rater’s. A plain row outlines "
        "the labelled section, as the CT paper did, and declines nothing. A row “as served” is the whole "
        "node, which finds its own section and may decline. "
        f"Muscle runs from {thresholds.fat_below_hu:g} to {thresholds.bone_above_hu:g} HU, and the rule for "
        f"the remaining muscle is {thresholds.remaining_muscle}."
    ).replace("-", "−")
    return Scores("CT", method, [DICE, HAUSDORFF], [quantity_of(row) for row in ON_SECTION])


def staple(masks: Sequence[Mask]) -> Mask:
    if all(np.array_equal(mask, masks[0]) for mask in masks):
        return masks[0]
    images = [sitk.GetImageFromArray(mask.view(np.uint8)) for mask in masks]
    return largest_island(sitk.GetArrayFromImage(sitk.STAPLE(images, 1.0, 1.0, 100)) > 0.5)


def overlap(first: Mask, second: Mask) -> dict[Quantity, float]:
    """An empty outline has a Dice of 0, and no distance."""
    if not first.any() or not second.any():
        return {DICE: 0.0}
    edges = (find_boundaries(mask, mode="inner") for mask in (first, second))
    return {DICE: dice(first, second), HAUSDORFF: PIXEL_MM * hausdorff_distance(*edges)}


def _labelled_section(
    case: Case, volume: Volume, findings: list[Finding], thresholds: Thresholds
) -> CuffFinding:
    """Without outlines. It has the node's fat references and, on the node's own plane, its contrast."""
    section = cut_section(volume, case.frame)
    section = replace(section, hu=smoothed(section.hu, choose_filter_mm(section.hu) or 0))
    bare = CuffFinding(
        source=case.name, side=case.frame.side, values=(), models=(), frame=case.frame, section=section,
        overview=section, outlines={}, thresholds=thresholds,
    )  # fmt: skip
    if not (found := finding_for(next(iter(case.shoulders.values())), findings)):
        return bare
    is_same = np.allclose(found.section.first_pixel_mm, section.first_pixel_mm, atol=0.05)
    return replace(bare, references=found.references, contrast=found.contrast if is_same else None)


def _within(section: CuffFinding, muscle: Muscle, outline: Mask) -> dict[Quantity, float]:
    """Every measurement of the catalogue that an outline gives, with no guard."""
    if not outline.any():
        return {}
    numbers = composition(section, muscle, tissues_within(section, outline))
    numbers[catalogue.PREMORBID_AREA] = np.count_nonzero(outline) * PIXEL_MM**2
    return numbers_of(Value(row, number) for row, number in numbers.items())


def score_scan(
    cases: Sequence[Case], candidates: Mapping[str, Models], scores: Scores, thresholds: Thresholds
) -> dict[str, list[Finding]]:
    """The shoulders of one CT. Returns each candidate's findings."""
    volume = cases[0].read_volume()
    findings = {candidate: models.measure_ct(volume, thresholds) for candidate, models in candidates.items()}
    for case in cases:
        if case.shoulders:
            section = _labelled_section(case, volume, findings[SHIPPED], thresholds)
            _score_shoulder(case, section, candidates, findings, scores)
    return findings


def _score_shoulder(
    case: Case,
    section: CuffFinding,
    candidates: Mapping[str, Models],
    findings: Mapping[str, list[Finding]],
    scores: Scores,
) -> None:
    hu = section.section.hu
    drawn = {
        candidate: premorbid_outlines(hu, read_sections([hu], models.ct.outliner)[0], section.thresholds)
        for candidate, models in candidates.items()
    }
    references = {}
    for muscle in Muscle:
        masks = [
            outline_mask(each.outlines_mm[muscle])
            for each in case.shoulders.values()
            if muscle in each.outlines_mm
        ]
        if not masks or not (reference := staple(masks)).any():
            continue
        references[muscle], true = reference, _within(section, muscle, reference)
        for first, second in itertools.combinations(masks, 2):
            other = _within(section, muscle, second)
            values = overlap(first, second) | paired(_within(section, muscle, first), other)
            scores.rows.append(Score(case, muscle, RATERS, values, other))
        for mask in masks if len(masks) > 1 else []:
            scores.rows.append(Score(case, muscle, "Raters against STAPLE", overlap(mask, reference)))
        for candidate, outlines in drawn.items():
            values = overlap(outlines[muscle], reference) | paired(
                _within(section, muscle, outlines[muscle]), true
            )
            scores.rows.append(Score(case, muscle, candidate, values, true))
            values, reason = _served(case, muscle, reference, true, findings[candidate])
            scores.rows.append(Score(case, muscle, as_served(candidate), values, true, reason))
    if references:
        scores.show(_overlay(case, hu, references, drawn))


def _served(
    case: Case, muscle: Muscle, reference: Mask, true: Mapping[Quantity, float], findings: list[Finding]
) -> tuple[dict[Quantity, float], Reason | None]:
    shoulder = next(iter(case.shoulders.values()))
    finding = finding_for(shoulder, findings)
    if finding is None:
        declined = (each for each in findings if isinstance(each, Declined))
        return {}, next((each.reason for each in declined if each.side in (None, shoulder.side)), NOT_FOUND)
    reason = finding.value(catalogue.DEGENERATION, muscle).reason
    if muscle not in finding.outlines:
        return {}, reason
    label = projected(polygon(reference), shoulder, finding)
    numbers = paired(numbers_of(each for each in finding.values if each.muscle == muscle), true)
    return overlap(finding.outlines[muscle].tissues.premorbid, label) | numbers, reason


def _overlay(
    case: Case, hu: Image, references: Mapping[Muscle, Mask], drawn: Mapping[str, Mapping[Muscle, Mask]]
) -> Overlay:
    """Judged by the last candidate's worst muscle."""
    candidate = list(drawn)[-1]
    least, muscle = min((dice(drawn[candidate][muscle], mask), muscle) for muscle, mask in references.items())
    lines = {
        reader: [np.vstack([ring := trace(mask), ring[:1]]) for mask in outlines.values() if mask.any()]
        for reader, outlines in {REFERENCE: references, **drawn}.items()
    }
    picture = np.interp(np.nan_to_num(hu, nan=_WINDOW_HU[0]), _WINDOW_HU, (0, 1))
    return Overlay(-least, f"{case.name}: {muscle.label}, Dice {least:.2f}", picture, lines)
