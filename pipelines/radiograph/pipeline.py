"""The radiographs of one study in, a finding for each shoulder on each of them out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from pipelines.catalogue.radiograph import OBLIQUITY
from pipelines.findings import AngleFinding, Declined, Finding, ModelId, Points, Reason, Side, Value, View
from pipelines.images import ADULT_YEARS, Radiograph
from pipelines.networks.paper_radiograph import (
    build_radiograph_network,
    with_paper_landmarks,
    with_paper_views,
)
from pipelines.networks.store import SHIPPED, Model, load_model
from pipelines.radiograph import validity
from pipelines.radiograph.crops import apply
from pipelines.radiograph.finder import Survey, survey
from pipelines.radiograph.gap import acromiohumeral_distance
from pipelines.radiograph.geometry import TUBEROSITY
from pipelines.radiograph.landmarks import Reading, read_joint
from pipelines.radiograph.values import landmark_values

FINDER, LANDMARKS = "radiograph_finder", "radiograph_landmarks"

_SIDE_WORDS = {"L": "left", "R": "right"}


@dataclass(frozen=True)
class RadiographModels:
    finder: Model
    landmarks: Model

    @staticmethod
    def load(folder: Path = SHIPPED) -> "RadiographModels":
        return RadiographModels(
            *(load_model(folder / name, build_radiograph_network) for name in (FINDER, LANDMARKS))
        )

    @property
    def ids(self) -> tuple[ModelId, ...]:
        return self.finder.id, self.landmarks.id


@dataclass(frozen=True, eq=False)
class Joint:
    """A shoulder seen from the front. `side` is how it looks on an image shown facing the patient."""

    to_picture: Points
    reading: Reading

    @property
    def side(self) -> Side:
        return "R" if np.linalg.det(self.to_picture) < 0 else "L"


def measure_radiographs(images: Sequence[Radiograph], models: RadiographModels) -> list[Finding]:
    """Of several measurable views of one shoulder, only the truest AP is reported."""
    findings = [finding for image in images for finding in _measure_image(image, models)]
    measured = [finding for finding in findings if isinstance(finding, AngleFinding)]
    truest = {
        finding.side: finding
        for finding in sorted(measured, key=lambda one: one.number(OBLIQUITY) or 0)[::-1]
    }
    return [
        _superseded(finding) if finding in measured and finding not in truest.values() else finding
        for finding in findings
    ]


def _superseded(finding: Finding) -> Declined:
    assert isinstance(finding, AngleFinding)
    reason = Reason(
        "other_view",
        "Another view of this shoulder is at least as close to a true AP, and was measured instead.",
    )
    return Declined(
        "radiograph", finding.source, reason, True, finding.side, finding.side_assumed, "ap", finding.models
    )


def examine(image: Radiograph, models: RadiographModels) -> tuple[Survey, list[Joint]]:
    """All that the networks see, before any judgement."""
    seen = with_paper_views(survey(image, models.finder), models.finder)
    return seen, [
        Joint(
            place,
            with_paper_landmarks(
                read_joint(seen.picture, place, models.landmarks), seen.picture, models.landmarks
            ),
        )
        for place in seen.joints
    ]


def found_landmarks(image: Radiograph, models: RadiographModels) -> list[Points]:
    """Each joint's, in the stored pixels and before any declining."""
    seen, joints = examine(image, models)
    return [apply(seen.to_stored, joint.reading.landmarks_px) for joint in joints]


def _measure_image(image: Radiograph, models: RadiographModels) -> list[Finding]:
    declined = partial(Declined, "radiograph", image.source, models=models.ids)
    seen, candidates = examine(image, models)
    joints = [joint for joint in candidates if _is_frontal(seen, joint)]
    if seen.views["axillary"] > 0.05 and any(validity.arm_is_abducted(joint.reading) for joint in joints):
        # An axillary view has the arm abducted too, and the two shade into each other.
        return [declined(validity.WRONG_VIEW["axillary"], side=image.side, view="axillary")]
    view = "ap" if joints else _view_without_joint(seen)
    if seen.prosthesis > 0.5 and len(joints) < 2 and seen.views["other"] < 0.5:
        return [declined(validity.PROSTHESIS, side=image.side, view=view)]
    if view == "other":
        return [declined(validity.NO_SHOULDER, shows_shoulder=False, view="other")]
    if not joints:
        return [declined(validity.WRONG_VIEW[view], side=image.side, view=view)]

    findings: list[Finding] = []
    for joint in joints:
        # One tag cannot say which of two shoulders it means.
        tagged = image.side if len(joints) == 1 else None
        is_child = image.age_years is not None and image.age_years < ADULT_YEARS
        if reason := validity.CHILD if is_child else validity.objection(joint.reading, seen.picture):
            findings.append(declined(reason, side=tagged or joint.side, side_assumed=not tagged, view="ap"))
        else:
            findings.append(_angles(image, seen, joint, tagged, models))
    return findings


def _is_frontal(seen: Survey, joint: Joint) -> bool:
    """Both networks take it for an AP view, and the scapula's landmarks are more than a guess."""
    reading = joint.reading
    agreed = reading.views["ap"] > 0.5 and seen.views["ap"] * reading.views["ap"] > 0.3
    return agreed and float(np.median(reading.spread[:TUBEROSITY])) < 0.25


def _view_without_joint(seen: Survey) -> View:
    """An AP view should have shown its joint, so that reading now needs the finder to be all but sure."""
    if seen.views["ap"] > 0.9:
        return "ap"
    view = max(seen.views, key=lambda view: seen.views[view] * (view != "ap"))
    return view if seen.views[view] > 0.2 else "other"


def _angles(
    image: Radiograph, seen: Survey, joint: Joint, tagged: Side | None, models: RadiographModels
) -> AngleFinding:
    reading = joint.reading
    landmarks_px = apply(seen.to_stored, reading.landmarks_px)
    csa, index = (
        replace(value, uncertainty=uncertainty)
        for value, uncertainty in zip(
            landmark_values(landmarks_px, image.pixel_aspect), validity.uncertainties(reading), strict=True
        )
    )
    cautions = []
    if tagged and tagged != joint.side:
        cautions.append(
            f"Check the side: the image is tagged {_SIDE_WORDS[tagged]}, but as displayed it looks like a "
            f"{_SIDE_WORDS[joint.side]} shoulder."
        )
    if reading.obliquity_deg > validity.SLIGHTLY_OBLIQUE_DEG:
        cautions.append(
            f"The view is about {reading.obliquity_deg:.0f}° from a true AP, "
            "which can shift the angle by a few degrees."
        )
    return AngleFinding(
        source=image.source,
        side=tagged or joint.side,
        side_assumed=not tagged,
        values=(
            csa,
            index.withheld(validity.ABDUCTED) if validity.arm_is_abducted(reading) else index,
            acromiohumeral_distance(reading, seen.to_stored, image.column_mm, image.calibrated),
            Value(OBLIQUITY, reading.obliquity_deg),
        ),
        landmarks_px=landmarks_px,
        picture=1 - image.pixels if seen.inverted else image.pixels,
        inverted=seen.inverted,
        pixel_aspect=image.pixel_aspect,
        column_mm=image.column_mm,
        calibrated=image.calibrated,
        models=models.ids,
        cautions=(*cautions, *image.cautions),
    )
