"""A radiograph's finding from a reader's marks. Its values have no interval, which describes the model."""

from dataclasses import replace

import numpy as np

from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE, ESTIMATED_CSA
from pipelines.errors import InputError
from pipelines.findings import AngleFinding, Caution, Declined, Finding, Points, Reason, Side, Value
from pipelines.images import Radiograph
from pipelines.radiograph.geometry import ACROMION, glenoid_height
from pipelines.radiograph.values import as_projected, distance_value, landmark_values

# Far wider than any shoulder. They catch points that are in the wrong order.
_CSA_DEG, _INDEX = (5, 65), (0.1, 1.4)
_SMALLEST_GLENOID_PX = 5
# Reasons for a withheld value that a reader's marks put an end to.
_OVERRULED = ("unsure_landmarks", "other_view")
_SAME_POINT_GLENOID_HEIGHTS = 0.35
_NO_SHOULDER = (
    "These points do not form a shoulder. In order, they are the inferior glenoid rim, the superior rim,"
    " the lateral acromion and the greater tuberosity."
)

NOT_MARKED = Reason("not_marked", "The reader has not marked the acromiohumeral distance.")
NOT_ESTIMATED = Reason("corrected", "The estimate holds only for the model's own landmarks.")
ASTRAY = Reason("not_marked", "The ends of the acromiohumeral distance do not lie at the reader's acromion.")


def with_marks(
    finding: Finding, image: Radiograph, side: Side, landmarks_px: Points, ends_px: Points
) -> AngleFinding:
    """`ends_px` are those of the acromiohumeral distance, and may be empty. On a view that was declined, the
    reader answers for its being a true AP, and a caution says so."""
    points = np.vstack([landmarks_px, *ends_px])
    if (points < -0.5).any() or (points > image.pixels.shape[::-1]).any():
        raise InputError("A point lies outside the image.")
    if isinstance(finding, Declined):
        finding = _from_declined(finding, image, side, landmarks_px)
    assert isinstance(finding, AngleFinding)
    values = [*_angles(finding, landmarks_px), _distance(finding, landmarks_px, ends_px)]
    return replace(finding, side=side, landmarks_px=landmarks_px).with_values(values)


def is_out_of_order(points_px: Points, known_px: Points) -> bool:
    """Whether these are the known landmarks in another order. Reversed, they form a mirrored shoulder."""
    apart = np.linalg.norm(points_px[:, None] - known_px, axis=2) / glenoid_height(known_px)
    return (
        apart.min(axis=1).max() < _SAME_POINT_GLENOID_HEIGHTS and (apart.argmin(axis=1) != range(4)).sum() > 1
    )


def _from_declined(declined: Declined, image: Radiograph, side: Side, landmarks_px: Points) -> AngleFinding:
    caution = f"The reader placed the landmarks on a view that was declined as follows. {declined.reason}"
    return AngleFinding(
        source=declined.source,
        side=side,
        values=(),
        models=declined.models,
        cautions=(Caution("declined_view", caution), *image.cautions),
        landmarks_px=landmarks_px,
        picture=image.pixels,
        pixel_aspect=image.pixel_aspect,
        column_mm=image.column_mm,
        calibrated=image.calibrated,
    )


def _angles(finding: AngleFinding, landmarks_px: Points) -> list[Value]:
    """A value that the view or the humerus rules out stays withheld, wherever the points are."""
    if glenoid_height(landmarks_px) < _SMALLEST_GLENOID_PX or is_out_of_order(
        landmarks_px, finding.landmarks_px
    ):
        raise InputError(_NO_SHOULDER)
    with np.errstate(all="ignore"):
        measured = landmark_values(landmarks_px, finding.pixel_aspect)
    values = []
    for value, (low, high) in zip([*measured, *as_projected(*measured)], (_CSA_DEG, _INDEX) * 2, strict=True):
        if (reason := finding.value(value.measurement).reason) and reason.code not in _OVERRULED:
            values.append(value.withheld(reason))
        elif value.number is not None and low < value.number < high:
            values.append(value)
        else:
            raise InputError(_NO_SHOULDER)
    estimate = finding.value(ESTIMATED_CSA)
    return [*values, estimate.withheld(estimate.reason or NOT_ESTIMATED)]


def _distance(finding: AngleFinding, landmarks_px: Points, ends_px: Points) -> Value:
    before = finding.value(ACROMIOHUMERAL_DISTANCE)
    if not len(ends_px):
        return before.withheld(before.reason or NOT_MARKED)
    if finding.column_mm is None:
        raise InputError("The image does not state its scale, so no distance can be measured on it.")
    if before.reason and before.reason.code in ("abducted", "humeral_implant", "fracture", "wrong_scale"):
        return before
    if np.linalg.norm(ends_px - landmarks_px[ACROMION], axis=1).max() > 1.5 * glenoid_height(landmarks_px):
        return before.withheld(ASTRAY)
    return distance_value(ends_px, finding.pixel_aspect, finding.column_mm, finding.calibrated)
