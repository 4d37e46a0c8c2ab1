"""A radiograph's finding from a reader's marks and judgements.

Once a point has moved, the values have no interval, because that describes the model.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from pipelines.catalogue.measurement import Need
from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE, PROJECTED_ACROMION_INDEX, PROJECTED_CSA
from pipelines.errors import InputError
from pipelines.findings import (
    AngleFinding,
    Caution,
    Declined,
    Finding,
    Points,
    Reason,
    Side,
    Value,
    View,
    as_declined,
)
from pipelines.images import Radiograph
from pipelines.radiograph.geometry import ACROMION, INFERIOR, SUPERIOR, glenoid_height
from pipelines.radiograph.values import RadiographMarks, values_from_marks

# Far wider than any shoulder. They catch points that are in the wrong order.
_POSSIBLE = {PROJECTED_CSA: (5, 65), PROJECTED_ACROMION_INDEX: (0.1, 1.4)}
_SMALLEST_GLENOID_PX, _UNMOVED_PX = 5, 0.01
# In glenoid heights.
_SAME_POINT, _SAME_END, _FARTHEST_END = 0.35, 0.01, 1.5
# What the view or the humerus rules out stays withheld, wherever the points are.
_LASTING: dict[str, Need] = {
    "oblique": "true_ap",
    "humeral_implant": "humerus",
    "fracture": "humerus",
    "dislocated": "humerus",
    "abducted": "humerus",
}
_OVERRULABLE = {
    "oblique": "the judgement that this view is no true AP",
    "fracture": "the suspicion of a fracture",
    "dislocated": "the suspicion of a dislocation",
}
_NAMED_VIEWS = {
    "ap": Reason("joint_not_found", "The reader has named this an AP view, on which no joint was found."),
    "axillary": Reason("axillary_view", "The reader has named this an axillary view."),
    "y": Reason("y_view", "The reader has named this a scapular Y view."),
}
_NO_SHOULDER = (
    "These points do not form a shoulder. In order, they are the inferior glenoid rim, the superior rim,"
    " the lateral acromion and the greater tuberosity."
)
_ASTRAY = Reason("not_marked", "The ends of the acromiohumeral distance do not lie at the reader's acromion.")


def overrulable(finding: Finding) -> list[Reason]:
    """The judgements that a reader may overrule, by passing their codes to `with_marks`."""
    return list({each.code: each for each in _reasons(finding) if each.code in _OVERRULABLE}.values())


def with_view(finding: Finding, view: View) -> Finding:
    """The finding on an image that the reader has named. Only `with_marks` gives an AP view numbers."""
    if view == finding.view:
        return finding
    reason = _NAMED_VIEWS[view]
    if finding.reason and finding.reason.code == "prosthesis":
        reason = Reason("prosthesis", f"{finding.reason} {reason}")
    return replace(as_declined(finding, reason), view=view, shows_shoulder=True)


def with_marks(
    finding: Finding,
    image: Radiograph,
    side: Side,
    landmarks_px: Points,
    ends_px: Points,
    overruled: Collection[str] = (),
) -> AngleFinding:
    """`ends_px` are those of the acromiohumeral distance, and may be empty. Reasons whose codes are
    `overruled` withhold nothing any more. On a view that was declined, the reader answers for its being a
    true AP. A caution says each of these."""
    points = np.vstack([landmarks_px, *ends_px])
    if (points < -0.5).any() or (points > image.pixels.shape[::-1]).any():
        raise InputError("A point lies outside the image.")
    reasons = [each for each in _reasons(finding) if each.code not in overruled]
    cautions = [
        Caution("overruled", f"The reader has overruled {_OVERRULABLE[each.code]}.")
        for each in overrulable(finding)
        if each.code in overruled
    ]
    if isinstance(finding, Declined):
        caution = "The reader placed the landmarks, and took this for a true AP view."
        why = "".join(f" It had been declined as follows. {each}" for each in reasons)
        cautions.append(Caution("declined_view", caution + why))
        reasons = [each for each in reasons if each.code != "oblique"]
        finding = _from_declined(finding, image, side, landmarks_px)
    assert isinstance(finding, AngleFinding)
    is_tiny = glenoid_height(landmarks_px) < _SMALLEST_GLENOID_PX
    if is_tiny or is_out_of_order(landmarks_px, finding.landmarks_px):
        raise InputError(_NO_SHOULDER)

    marks = RadiographMarks(landmarks_px, finding.pixel_aspect, finding.column_mm, finding.calibrated)
    unmet = {_LASTING[reason.code]: reason for reason in reasons if reason.code in _LASTING}
    if not len(ends_px):
        if (before := finding.value(ACROMIOHUMERAL_DISTANCE).reason) in reasons and before:
            unmet["open_space" if before.code == "space_closed" else "ends"] = before
    elif reason := _ends_objection(marks := replace(marks, ends_px=ends_px)):
        unmet["ends"] = reason
    with np.errstate(all="ignore"):
        values = _with_intervals_if_unmoved(values_from_marks(marks, unmet), finding)
    finding = replace(
        finding, side=side, landmarks_px=landmarks_px, set_aside=(), cautions=(*cautions, *finding.cautions)
    ).with_values(values)
    for row, (low, high) in _POSSIBLE.items():
        if (number := finding.number(row)) is not None and not low < number < high:
            raise InputError(_NO_SHOULDER)
    return finding


def is_out_of_order(points_px: Points, known_px: Points) -> bool:
    """Whether these are the known landmarks in another order. Reversed, they form a mirrored shoulder."""
    apart = np.linalg.norm(points_px[:, None] - known_px, axis=2) / glenoid_height(known_px)
    return apart.min(axis=1).max() < _SAME_POINT and (apart.argmin(axis=1) != range(4)).sum() > 1


def _reasons(finding: Finding) -> list[Reason]:
    if isinstance(finding, Declined):
        return [finding.reason]
    return [each.reason for each in finding.values if each.reason]


def _with_intervals_if_unmoved(values: list[Value], before: AngleFinding) -> list[Value]:
    """A reader who only overrules a judgement leaves the other values as they were."""
    before = before.with_values(before.set_aside)
    kept = []
    for value in values:
        old = before.value(value.measurement)
        if value.graphic_px is None or old.graphic_px is None:
            kept.append(value)
        elif np.allclose(value.graphic_px, old.graphic_px, rtol=0, atol=_UNMOVED_PX):
            kept.append(old)
        else:
            return values
    return kept


def _from_declined(declined: Declined, image: Radiograph, side: Side, landmarks_px: Points) -> AngleFinding:
    """Without its picture, like a finding that was stored."""
    return AngleFinding(
        source=declined.source,
        side=side,
        values=(),
        models=declined.models,
        cautions=image.cautions,
        landmarks_px=landmarks_px,
        picture=np.empty((0, 0), np.float32),
        pixel_aspect=image.pixel_aspect,
        column_mm=image.column_mm,
        calibrated=image.calibrated,
    )


def _ends_objection(marks: RadiographMarks) -> Reason | None:
    """Ends that were left at another joint are dropped. Ends that cannot be meant are refused."""
    if marks.column_mm is None:
        raise InputError("The image does not state its scale, so no distance can be measured on it.")
    points, ends = (each * [1, marks.pixel_aspect] for each in (marks.landmarks_px, marks.ends_px))
    height = glenoid_height(points)
    if np.linalg.norm(ends - points[ACROMION], axis=1).max() > _FARTHEST_END * height:
        return _ASTRAY
    if (ends[0] - ends[1]) @ (points[SUPERIOR] - points[INFERIOR]) < _SAME_END * height**2:
        raise InputError(
            "The acromial undersurface must lie above the humeral head. Move one of the two ends."
        )
    return None
