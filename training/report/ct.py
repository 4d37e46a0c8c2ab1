"""Scores on CT: the section, the glenoid, and the outlines with the ratios within them."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
import SimpleITK as sitk
from skimage.metrics import hausdorff_distance
from skimage.segmentation import find_boundaries

from pipelines.catalogue.ct import DEGENERATION, GLENOID_VERSION, PREMORBID_AREA
from pipelines.ct.alignment import frame_difference
from pipelines.ct.bone_angles import bone_numbers, rim_normal
from pipelines.ct.composition import largest_island
from pipelines.ct.muscle_values import composition, tissues_within
from pipelines.ct.noise import choose_filter_mm, smoothed
from pipelines.ct.outlines import Image, premorbid_outlines, read_sections
from pipelines.ct.polygons import trace
from pipelines.ct.section import PIXEL_MM, cut_section
from pipelines.findings import (
    CuffFinding,
    Ellipsoid,
    Finding,
    Glenoid,
    Mask,
    Measured,
    Muscle,
    Points,
    Reason,
    Thresholds,
    Value,
)
from pipelines.images import Volume
from pipelines.models import Models
from training.ct.cases import RIM, Shoulder
from training.ct.painting import outline_mask
from training.report.scores import (
    CT,
    RATERS,
    REFERENCE,
    Overlay,
    Quantity,
    Reading,
    Score,
    Truth,
    as_served,
    numbers_of,
    shoulder_in,
)
from training.sets.cases import Case
from training.sets.sections import polygon

DICE = Quantity("Dice", 3, "section", "{muscle}_dice", 1)
HAUSDORFF = Quantity("Hausdorff distance (mm)", 1, "section", "{muscle}_hausdorff_mm", 0, main=False)
ALONG = Quantity("Section, error along the axis (mm)", 2, "frame", "section_error_mm", 0)
DIRECTION = Quantity("Section, error in direction (°)", 2, "frame", "section_error_deg", 0)
RIM_ERROR = Quantity("Glenoid rim, mean error (mm)", 2, "bone", "rim_error_mm", 0)
_WINDOW_HU = (-160, 240)

Marks = Mapping[str, Points]


def dice(first: Mask, second: Mask) -> float:
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def staple(masks: Sequence[Mask]) -> Mask:
    if all(np.array_equal(mask, masks[0]) for mask in masks):
        return masks[0]
    images = [sitk.GetImageFromArray(mask.view(np.uint8)) for mask in masks]
    return largest_island(sitk.GetArrayFromImage(sitk.STAPLE(images, 1.0, 1.0, 100)) > 0.5)


def overlap(reading: Reading, first: Mask, second: Mask, muscle: Muscle) -> Iterator[Score]:
    """An empty outline has a Dice of 0, and no distance."""
    yield reading.score(DICE, dice(first, second), muscle=muscle)
    if first.any() and second.any():
        edges = (find_boundaries(mask, mode="inner") for mask in (first, second))
        yield reading.score(HAUSDORFF, PIXEL_MM * hausdorff_distance(*edges), muscle=muscle)


def projected(outline_as_mm: Points, shoulder: Shoulder, finding: CuffFinding) -> Mask:
    """A labelled outline on the finding's own section, carried there along that section's normal."""
    points_mm = shoulder.frame.to_patient(np.insert(outline_as_mm, 0, 0, axis=1))
    return outline_mask(finding.frame.from_patient(points_mm)[:, 1:])


def labelled_glenoid(shoulder: Shoulder, move: Callable[[Marks], Marks] = dict) -> Glenoid:
    """In the labelled frame, in which `move` may displace its marks."""
    points = {name: mark for name, mark in shoulder.bones_mm.items() if name.endswith("_mm") and mark.ndim}
    marks = move(
        {name.removesuffix("_mm"): shoulder.frame.from_patient(mark) for name, mark in points.items()}
    )
    rim_mm, head = np.array([marks[name] for name in RIM]), None
    if "head_centre" in marks:
        head = Ellipsoid(marks["head_centre"], shoulder.bones_mm["head_radius_mm"] * np.eye(3))
    return Glenoid(rim_mm.mean(axis=0), rim_normal(rim_mm), rim_mm, head, marks.get("acromion_lateral"))


def glenoid_truth(glenoid: Glenoid) -> Truth:
    return {(row, None): number for row, number in bone_numbers(glenoid).items()}


def score_shoulder(
    case: Case,
    volume: Volume,
    candidates: Mapping[str, Models],
    findings: Mapping[str, list[Finding]],
    thresholds: Thresholds,
) -> Iterator[Score | Overlay]:
    """`findings` are each candidate's."""
    served = {
        Reading(CT, case, as_served(name), case.group): shoulder_in(own, case.frame.side)
        for name, own in findings.items()
    }
    for reading, finding in served.items():
        yield from _frame_and_glenoid(reading, finding)
    section = _labelled_section(case, volume, next(iter(served.values())), thresholds)
    hu, references = section.section.hu, {}
    drawn = {
        name: premorbid_outlines(hu, read_sections([hu], models.ct.outliner)[0], thresholds)
        for name, models in candidates.items()
    }
    raters = Reading(CT, case, RATERS, case.group)
    for muscle in Muscle:
        labels = (each.outlines_mm.get(muscle) for each in case.shoulders.values())
        masks = [outline_mask(outline) for outline in labels if outline is not None]
        if not masks or not (reference := staple(masks)).any():
            continue
        references[muscle] = reference
        pairs = [(replace(raters, reader=name), own[muscle], reference) for name, own in drawn.items()]
        pairs += [(raters, *pair) for pair in itertools.combinations(masks, 2)]
        for reading, first, second in pairs:
            yield from overlap(reading, first, second, muscle)
            yield from reading.numbers(_within(section, first, muscle), _within(section, second, muscle))
        for mask in masks if len(masks) > 1 else []:
            yield from overlap(replace(raters, reader="Raters against STAPLE"), mask, reference, muscle)
        for reading, finding in served.items():
            yield from _served_outline(reading, finding, reference, muscle)
            yield from reading.values(finding, _within(section, reference, muscle))
    if references:
        yield _overlay(case, hu, references, drawn)


def _frame_and_glenoid(reading: Reading, finding: Measured | Reason) -> Iterator[Score]:
    case, reason = reading.case, finding if isinstance(finding, Reason) else None
    found = finding if isinstance(finding, CuffFinding) else None
    apart = frame_difference(case.frame, found.frame) if found else (None, None)
    for quantity, number in zip((ALONG, DIRECTION), apart, strict=True):
        yield reading.score(quantity, number, reason=reason)
    if (true_mm := case.rim_mm) is None:
        return
    truths = [
        glenoid_truth(labelled_glenoid(each)) for each in case.shoulders.values() if each.rim_mm is not None
    ]
    truth = {key: fmean(each[key] for each in truths if key in each) for key in truths[0]}
    if found and found.glenoid:
        apart_mm = np.linalg.norm(found.frame.to_patient(found.glenoid.rim_mm) - true_mm, axis=1)
        yield reading.score(RIM_ERROR, apart_mm.mean())
    else:
        yield reading.score(RIM_ERROR, None, reason=found.value(GLENOID_VERSION).reason if found else reason)
    yield from reading.values(finding, truth)


def _labelled_section(
    case: Case, volume: Volume, found: Measured | Reason, thresholds: Thresholds
) -> CuffFinding:
    """Without outlines. It has the node's fat references and, on the node's own plane, its contrast."""
    section = cut_section(volume, case.frame)
    section = replace(section, hu=smoothed(section.hu, choose_filter_mm(section.hu) or 0))
    bare = CuffFinding(
        source=case.name, side=case.frame.side, values=(), models=(), frame=case.frame, section=section,
        overview=section, outlines={}, thresholds=thresholds,
    )  # fmt: skip
    if not isinstance(found, CuffFinding):
        return bare
    is_same = np.allclose(found.section.first_pixel_mm, section.first_pixel_mm, atol=0.05)
    return replace(bare, references=found.references, contrast=found.contrast if is_same else None)


def _within(section: CuffFinding, outline: Mask, muscle: Muscle) -> Truth:
    """Every measurement of the catalogue that an outline gives, with no guard."""
    if not outline.any():
        return {}
    numbers = composition(section, muscle, tissues_within(section, outline))
    numbers[PREMORBID_AREA] = np.count_nonzero(outline) * PIXEL_MM**2
    return numbers_of(Value(row, number, muscle=muscle) for row, number in numbers.items())


def _served_outline(
    reading: Reading, finding: Measured | Reason, reference: Mask, muscle: Muscle
) -> Iterator[Score]:
    if isinstance(finding, CuffFinding) and muscle in finding.outlines:
        label = projected(polygon(reference), reading.case.shoulder, finding)
        yield from overlap(reading, finding.outlines[muscle].tissues.premorbid, label, muscle)
    else:
        reason = finding if isinstance(finding, Reason) else finding.value(DEGENERATION, muscle).reason
        yield reading.score(DICE, None, muscle=muscle, reason=reason)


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
