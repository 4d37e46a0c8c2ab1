"""Scores on CT: outlines against STAPLE and between raters, and the ratios within them."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import SimpleITK as sitk
from skimage.metrics import hausdorff_distance
from skimage.segmentation import find_boundaries

from pipelines.catalogue import ct as catalogue
from pipelines.ct.composition import classify_tissues, largest_island, tissue_ratios
from pipelines.ct.noise import choose_filter_mm, smoothed
from pipelines.ct.outlines import Image, premorbid_outlines, read_sections, trace
from pipelines.ct.section import PIXEL_MM, cut_section
from pipelines.findings import Declined, Finding, Mask, Muscle, Ratios, Thresholds
from pipelines.images import Volume
from pipelines.models import Models
from training.ct.evaluation.labels import dice, finding_for, projected
from training.ct.painting import outline_mask
from training.report.scores import RATERS, REFERENCE, Overlay, Quantity, Score, Scores, as_served
from training.sets.cases import Case
from training.sets.sections import polygon

DICE, HAUSDORFF = Quantity("Dice", 3), Quantity("Hausdorff distance (mm)", 1)
RATIOS = [Quantity(name, 3) for name in ("Atrophy", "Fatty infiltration", "Secondary bone", "Degeneration")]
THRESHOLDS = Thresholds()
_WINDOW_HU = (-160, 240)


def ct_scores() -> Scores:
    method = (
        "The reference is the STAPLE of the raters’ outlines, or the only rater’s. A plain row outlines "
        "the labelled section, as the CT paper did, and declines nothing. A row “as served” is the whole "
        "node, which finds its own section and may decline. "
        f"Muscle runs from {THRESHOLDS.fat_below_hu:g} to {THRESHOLDS.bone_above_hu:g} HU.".replace("-", "−")
    )
    return Scores("CT", method, [DICE, HAUSDORFF], RATIOS)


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


def _named(ratios: Ratios | None) -> dict[Quantity, float]:
    return {row: getattr(ratios, row.key) for row in RATIOS} if ratios else {}


def _ratios(hu: Image, outline: Mask) -> dict[Quantity, float]:
    return _named(tissue_ratios(classify_tissues(hu, outline, THRESHOLDS)) if outline.any() else None)


def score_scan(cases: Sequence[Case], arms: Mapping[str, Models], scores: Scores) -> None:
    """The shoulders of one CT."""
    volume = cases[0].read_volume()
    findings = {arm: models.measure_ct(volume, THRESHOLDS) for arm, models in arms.items()}
    for case in cases:
        _score_shoulder(case, volume, arms, findings, scores)


def _score_shoulder(
    case: Case,
    volume: Volume,
    arms: Mapping[str, Models],
    findings: Mapping[str, list[Finding]],
    scores: Scores,
) -> None:
    hu = cut_section(volume, case.frame).hu
    hu = smoothed(hu, choose_filter_mm(hu) or 0)
    drawn = {
        arm: premorbid_outlines(hu, read_sections([hu], models.ct.outliner)[0], THRESHOLDS)
        for arm, models in arms.items()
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
        references[muscle], true = reference, _ratios(hu, reference)
        for first, second in itertools.combinations(masks, 2):
            values = overlap(first, second) | _ratios(hu, first)
            scores.rows.append(Score(case, muscle.label, RATERS, values, _ratios(hu, second)))
        for mask in masks if len(masks) > 1 else []:
            scores.rows.append(Score(case, muscle.label, "Raters against STAPLE", overlap(mask, reference)))
        for arm, outlines in drawn.items():
            values = overlap(outlines[muscle], reference) | _ratios(hu, outlines[muscle])
            scores.rows.append(Score(case, muscle.label, arm, values, true))
            values, reason = _served(case, muscle, reference, findings[arm])
            scores.rows.append(Score(case, muscle.label, as_served(arm), values, true, reason))
    if references:
        scores.show(_overlay(case, hu, references, drawn))


def _served(
    case: Case, muscle: Muscle, reference: Mask, findings: list[Finding]
) -> tuple[dict[Quantity, float], str | None]:
    shoulder = next(iter(case.shoulders.values()))
    finding = finding_for(shoulder, findings)
    if finding is None:
        reasons = (
            each.reason
            for each in findings
            if isinstance(each, Declined) and each.side in (None, shoulder.side)
        )
        return {}, next(reasons, "The shoulder was not found.")
    reason = finding.value(catalogue.DEGENERATION, muscle).reason
    if muscle not in finding.outlines:
        return {}, reason
    label = projected(polygon(reference), shoulder, finding)
    numbers = zip(RATIOS, (finding.number(row, muscle) for row in catalogue.RATIOS), strict=True)
    ratios = {quantity: number for quantity, number in numbers if number is not None}
    return overlap(finding.outlines[muscle].tissues.premorbid, label) | ratios, reason


def _overlay(
    case: Case, hu: Image, references: Mapping[Muscle, Mask], drawn: Mapping[str, Mapping[Muscle, Mask]]
) -> Overlay:
    """Judged by the last arm's worst muscle."""
    arm = list(drawn)[-1]
    least, muscle = min((dice(drawn[arm][muscle], mask), muscle) for muscle, mask in references.items())
    lines = {
        reader: [np.vstack([ring := trace(mask), ring[:1]]) for mask in outlines.values() if mask.any()]
        for reader, outlines in {REFERENCE: references, **drawn}.items()
    }
    picture = np.interp(np.nan_to_num(hu, nan=_WINDOW_HU[0]), _WINDOW_HU, (0, 1))
    return Overlay(-least, f"{case.name}: {muscle.label}, Dice {least:.2f}", picture, lines)
