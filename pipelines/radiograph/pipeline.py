"""The radiographs of one study in, a finding for each shoulder on each of them out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pipelines.catalogue.radiograph import (
    ACROMIOHUMERAL_DISTANCE,
    ACROMION_INDEX,
    CSA,
    OBLIQUITY,
    TUBE_HEIGHT,
)
from pipelines.findings import AngleFinding, Caution, Declined, Finding, Reason, Side, Value, View
from pipelines.images import ADULT_YEARS, Radiograph
from pipelines.radiograph import validity
from pipelines.radiograph.crops import apply
from pipelines.radiograph.field import has_texture
from pipelines.radiograph.finder import Survey
from pipelines.radiograph.geometry import INFERIOR, SUPERIOR, TUBEROSITY
from pipelines.radiograph.landmarks import JointPrediction
from pipelines.radiograph.limits import LandmarkLimits
from pipelines.radiograph.networks import RadiographModels, examine
from pipelines.radiograph.shoulders import Candidate, combine_views
from pipelines.radiograph.values import RadiographMarks, values_from_marks

# Calling another body part an axillary or Y view would send a report about a shoulder.
_SURE_VIEW = 0.6
# With more of it white, an AP view may look like a Y view.
_MOST_WHITE = 0.3


def measure_radiographs(images: Iterable[Radiograph], models: RadiographModels) -> list[Finding]:
    """The images are read once, and one at a time."""
    return combine_views(each for image in images for each in judge(image, *examine(image, models), models))


def judge(
    image: Radiograph, seen: Survey, predictions: list[JointPrediction], models: RadiographModels
) -> Iterator[Candidate]:
    """One image's findings, from what the networks saw in it."""
    declined = partial(Declined, "radiograph", image.source, models=models.ids)
    joints = [joint for joint in predictions if _is_frontal(seen, joint)]
    view, reason = _view(seen, joints)
    if reason:
        shows_shoulder = view != "other" or reason is not validity.NO_SHOULDER
        yield Candidate(declined(reason, shows_shoulder, image.side if shows_shoulder else None, view=view))
        return

    # One tag cannot say which of two shoulders it means.
    tagged = image.side if len(joints) == 1 else None
    is_child = image.age_years is not None and image.age_years < ADULT_YEARS
    for joint in joints:
        shown: Side = "R" if joint.mirrored != image.mirrored else "L"
        if reason := validity.CHILD if is_child else validity.objection(joint, seen.picture, models.limits):
            yield Candidate(declined(reason, side=tagged or shown, side_assumed=not tagged, view="ap"))
            continue
        finding = AngleFinding(
            source=image.source,
            side=tagged or shown,
            side_assumed=not tagged,
            values=_values(image, seen, joint, models.limits),
            landmarks_px=apply(seen.to_stored, joint.landmarks_px),
            picture=1 - image.pixels if seen.inverted else image.pixels,
            inverted=seen.inverted,
            pixel_aspect=image.pixel_aspect,
            column_mm=image.column_mm,
            calibrated=image.calibrated,
            models=models.ids,
            cautions=(*_cautions(joint, models.limits), *image.cautions),
        )
        yield Candidate(finding, shown)


def _is_frontal(seen: Survey, joint: JointPrediction) -> bool:
    """Both networks take it for an AP view, and the scapula's landmarks are more than a guess."""
    agreed = joint.views["ap"] > 0.5 and seen.views["ap"] * joint.views["ap"] > 0.3
    return agreed and float(np.median(joint.spread[:TUBEROSITY])) < 0.25


def _view(seen: Survey, joints: list[JointPrediction]) -> tuple[View, Reason | None]:
    """The image's view, and why none of its joints is measured."""
    if not (joints or has_texture(seen.picture)):
        # The finder alone takes many a drawn shape for a prosthesis or an axillary view.
        return "other", validity.NO_SHOULDER
    if seen.views["axillary"] > 0.05 and any(map(validity.arm_is_abducted, joints)):
        # An axillary view has the arm abducted too, and the two shade into each other.
        return "axillary", validity.WRONG_VIEW["axillary"]
    view = "ap" if joints else _view_without_joint(seen)
    if seen.prosthesis > 0.5 and len(joints) < 2 and seen.views["other"] < 0.5:
        return view, validity.PROSTHESIS
    if joints:
        return view, None
    if view != "other" and np.mean(seen.picture > seen.picture.max() - 0.005) > _MOST_WHITE:
        return "other", validity.SATURATED
    return view, validity.WRONG_VIEW.get(view, validity.NO_SHOULDER)


def _view_without_joint(seen: Survey) -> View:
    """An AP view should have shown its joint, so that reading now needs the finder to be all but sure."""
    if seen.views["ap"] > 0.9:
        return "ap"
    view = max(seen.views, key=lambda view: seen.views[view] * (view != "ap"))
    return view if seen.views[view] > _SURE_VIEW else "other"


def _values(
    image: Radiograph, seen: Survey, joint: JointPrediction, limits: LandmarkLimits
) -> tuple[Value, ...]:
    landmarks_px = apply(seen.to_stored, joint.landmarks_px)
    marks = RadiographMarks(landmarks_px, image.pixel_aspect, image.column_mm, image.calibrated)
    intervals = {
        CSA: validity.half_width(joint, limits.csa_error),
        ACROMION_INDEX: validity.half_width(joint, limits.index_error),
    }
    if joint.gap:
        marks = replace(marks, ends_px=apply(seen.to_stored, joint.gap.ends_px))
        doubt = limits.gap_error_per_spread * float(joint.gap.spread.max())
        intervals[ACROMIOHUMERAL_DISTANCE] = doubt * marks.length_mm(landmarks_px[[INFERIOR, SUPERIOR]])
    values = (
        each if each.reason else replace(each, uncertainty=intervals.get(each.measurement))
        for each in values_from_marks(marks, validity.unmet_needs(joint, limits))
    )
    return *values, Value(OBLIQUITY, joint.obliquity_deg), Value(TUBE_HEIGHT, joint.tube_deg)


def _cautions(joint: JointPrediction, limits: LandmarkLimits) -> Iterator[Caution]:
    if joint.obliquity_deg > validity.SLIGHTLY_OBLIQUE_DEG and not validity.obliquity_objection(
        joint, limits
    ):
        yield Caution(
            "slightly_oblique",
            f"The view is about {joint.obliquity_deg:.0f}° from a true AP, "
            "which can shift the angle by a few degrees.",
        )
