"""A radiograph's finding from a reader's marks. Its values have no interval, which describes the model."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from pipelines.catalogue.measurement import Need
from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE, PROJECTED_ACROMION_INDEX, PROJECTED_CSA
from pipelines.errors import InputError
from pipelines.findings import AngleFinding, Caution, Declined, Finding, Points, Reason, Side
from pipelines.images import Radiograph
from pipelines.radiograph.geometry import ACROMION, INFERIOR, SUPERIOR, glenoid_height
from pipelines.radiograph.values import RadiographMarks, values_from_marks

# Far wider than any shoulder. They catch points that are in the wrong order.
_POSSIBLE = {PROJECTED_CSA: (5, 65), PROJECTED_ACROMION_INDEX: (0.1, 1.4)}
_SMALLEST_GLENOID_PX = 5
# In glenoid heights.
_SAME_POINT, _SAME_END, _FARTHEST_END = 0.35, 0.01, 1.5
# What the view or the humerus rules out stays withheld, wherever the points are.
_LASTING: dict[str, Need] = {
    "oblique": "true_ap",
    "humeral_implant": "humerus",
    "fracture": "humerus",
    "abducted": "humerus",
}
_NO_SHOULDER = (
    "These points do not form a shoulder. In order, they are the inferior glenoid rim, the superior rim,"
    " the lateral acromion and the greater tuberosity."
)
_ASTRAY = Reason("not_marked", "The ends of the acromiohumeral distance do not lie at the reader's acromion.")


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
    true AP, and a caution says so."""
    points = np.vstack([landmarks_px, *ends_px])
    if (points < -0.5).any() or (points > image.pixels.shape[::-1]).any():
        raise InputError("A point lies outside the image.")
    if isinstance(finding, Declined):
        finding = _from_declined(finding, image, side, landmarks_px)
    assert isinstance(finding, AngleFinding)
    is_tiny = glenoid_height(landmarks_px) < _SMALLEST_GLENOID_PX
    if is_tiny or is_out_of_order(landmarks_px, finding.landmarks_px):
        raise InputError(_NO_SHOULDER)

    marks = RadiographMarks(landmarks_px, finding.pixel_aspect, finding.column_mm, finding.calibrated)
    reasons = [each.reason for each in finding.values if each.reason and each.reason.code not in overruled]
    unmet = {_LASTING[reason.code]: reason for reason in reasons if reason.code in _LASTING}
    if not len(ends_px):
        if (before := finding.value(ACROMIOHUMERAL_DISTANCE).reason) in reasons and before:
            unmet["open_space" if before.code == "space_closed" else "ends"] = before
    elif reason := _ends_objection(marks := replace(marks, ends_px=ends_px)):
        unmet["ends"] = reason
    with np.errstate(all="ignore"):
        values = values_from_marks(marks, unmet)
    finding = replace(finding, side=side, landmarks_px=landmarks_px, set_aside=()).with_values(values)
    for row, (low, high) in _POSSIBLE.items():
        if (number := finding.number(row)) is not None and not low < number < high:
            raise InputError(_NO_SHOULDER)
    return finding


def is_out_of_order(points_px: Points, known_px: Points) -> bool:
    """Whether these are the known landmarks in another order. Reversed, they form a mirrored shoulder."""
    apart = np.linalg.norm(points_px[:, None] - known_px, axis=2) / glenoid_height(known_px)
    return apart.min(axis=1).max() < _SAME_POINT and (apart.argmin(axis=1) != range(4)).sum() > 1


def _from_declined(declined: Declined, image: Radiograph, side: Side, landmarks_px: Points) -> AngleFinding:
    """Without its picture, like a finding that was stored."""
    caution = f"The reader placed the landmarks on a view that was declined as follows. {declined.reason}"
    return AngleFinding(
        source=declined.source,
        side=side,
        values=(),
        models=declined.models,
        cautions=(Caution("declined_view", caution), *image.cautions),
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
