"""The glenoid's values from a reader's marks. They have no interval, which describes the model."""

from dataclasses import replace

import cv2
import numpy as np

from pipelines.ct.bone_angles import ON_BONES, bone_values, edge_on_axes, rim_normal
from pipelines.ct.glenoid_circle import with_outline
from pipelines.errors import InputError
from pipelines.findings import (
    INJURY_CODES,
    Caution,
    CuffFinding,
    Ellipsoid,
    Glenoid,
    Plane,
    Points,
    Reason,
    absent,
)

FROM_RIM = Caution(
    "glenoid_corrected",
    "The reader set four points on the glenoid's rim, and its angles are those of the plane through them.",
    "glenoid",
)
# Values that are withheld for these reasons stay withheld, whatever the reader marks.
_LASTING = ("partly_scanned", "not_validated", "dense_material", *INJURY_CODES)
# Far wider than any joint. They catch points that are swapped or astray.
_ACROSS_RIM_MM, _HEAD_RADIUS_MM, _STEEPEST_DEG = (10, 70), (12, 40), 60
# A point that has to move further than this shows that the traced outline was not the glenoid's.
_FARTHEST_MM = 5.0


def with_glenoid(
    finding: CuffFinding,
    rim_mm: Points | None,
    head: Ellipsoid | None,
    acromion_mm: Points | None,
    outline_mm: Points | None = None,
) -> CuffFinding:
    """The marks are in the scapular frame. Without `rim_mm`, the face stays as it was found, and without
    `outline_mm` its outline follows the rim. An empty one has been removed. A value that comes out as before
    keeps its interval."""
    glenoid = finding.glenoid
    if rim_mm is not None:
        _check_rim(rim_mm)
        glenoid = replace(_with_rim(glenoid if outline_mm is None else None, rim_mm), views=views_of(finding))
        finding = replace(finding, cautions=(*finding.cautions, FROM_RIM))
    assert glenoid
    if outline_mm is not None:
        glenoid = _with_own_outline(glenoid, outline_mm)
    if head and not _HEAD_RADIUS_MM[0] < head.radius_mm < _HEAD_RADIUS_MM[1]:
        raise InputError(f"A sphere of {2 * head.radius_mm:.0f} mm across is no humeral head.")
    glenoid = replace(glenoid, head=head, acromion_mm=acromion_mm)
    values = []
    for value in bone_values(glenoid, finding.arm):
        before = finding.value(value.measurement)
        if value.number != before.number and not (before.reason and before.reason.code in _LASTING):
            values.append(value)
    return replace(finding.with_values(values), glenoid=glenoid)


def without_glenoid(finding: CuffFinding, reason: Reason) -> CuffFinding:
    cautions = tuple(each for each in finding.cautions if each.concerns != "glenoid")
    return replace(finding.with_values(absent(ON_BONES, reason)), glenoid=None, cautions=cautions)


def glenoid_within(rim_mm: Points) -> Glenoid:
    return Glenoid(rim_mm.mean(axis=0), rim_normal(rim_mm), rim_mm)


def _with_rim(found: Glenoid | None, rim_mm: Points) -> Glenoid:
    """Each part of the traced outline moves with the points beside it."""
    glenoid = glenoid_within(rim_mm)
    if not (found and found.en_face) or np.linalg.norm(rim_mm - found.rim_mm, axis=1).max() > _FARTHEST_MM:
        return glenoid
    outline_mm = found.en_face.outline_mm
    pulls = np.linalg.norm(outline_mm[:, None] - found.rim_mm, axis=-1) ** -4
    shifts_mm = pulls @ (rim_mm - found.rim_mm) / pulls.sum(axis=1, keepdims=True)
    return with_outline(glenoid, outline_mm + shifts_mm)


def _with_own_outline(glenoid: Glenoid, outline_mm: Points) -> Glenoid:
    if not len(outline_mm):
        return replace(glenoid, en_face=None)
    in_face = (outline_mm - glenoid.centre_mm) @ edge_on_axes(glenoid.normal, glenoid.rim_mm)[1:].T
    size_mm, area_mm2 = np.ptp(in_face, axis=0), cv2.contourArea(in_face.astype(np.float32))
    is_sized = all(_ACROSS_RIM_MM[0] < span < _ACROSS_RIM_MM[1] for span in size_mm)
    if (
        not is_sized
        or area_mm2 < size_mm.prod() / 2
        or np.abs(in_face.mean(axis=0)).max() > _ACROSS_RIM_MM[0]
    ):
        raise InputError("The outline does not form a glenoid. Draw round its whole face.")
    return with_outline(glenoid, outline_mm)


def views_of(finding: CuffFinding) -> tuple[Plane, ...]:
    return finding.glenoid.views if finding.glenoid else finding.joint_views


def _check_rim(rim_mm: Points) -> None:
    upward, forward = rim_mm[::2] - rim_mm[1::2]
    is_sized = all(_ACROSS_RIM_MM[0] < span < _ACROSS_RIM_MM[1] for span in (upward[2], forward[1]))
    if not is_sized or rim_normal(rim_mm)[0] < np.cos(np.radians(_STEEPEST_DEG)):
        raise InputError(
            "These points do not form a glenoid. They are its superior, inferior, anterior and posterior rim."
        )
