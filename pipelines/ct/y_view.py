"""The tangent sign of supraspinatus."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from pipelines.catalogue.ct import ABOVE_TANGENT, TANGENT_SIGN, Y_VIEW_PLACE
from pipelines.ct.anatomy import Anatomy
from pipelines.ct.artefacts import Artefacts, near_edge
from pipelines.ct.cuff import moved_to
from pipelines.ct.muscle_values import tissues_within
from pipelines.ct.outlines import Image, premorbid_outlines, read_sections
from pipelines.ct.section import PIXEL_MM, section_pixels, section_points
from pipelines.findings import CuffFinding, Mask, Muscle, Points, Reason, Tangent, Value, absent
from pipelines.images import Volume
from pipelines.networks.store import Model

ON_Y_VIEW = (TANGENT_SIGN, ABOVE_TANGENT, Y_VIEW_PLACE)
NO_Y_VIEW = Reason("no_y_view", "No section near the notch shows the whole fossa within a closed Y.")
CUT_OFF = Reason("indeterminate", "The scan cuts off the top of the coracoid or of the spine.")
TOO_CLOSE = Reason("indeterminate", "The muscle ends too close to the tangent to call.")
NO_MUSCLE = Reason("no_muscle", "No muscle remains in the fossa.")
STEPS_MM = (1.0, 2.0, 3.0, 4.0, 5.0)
TOO_CLOSE_MM = 1.0
# Rows of the section that hold the arms of the Y.
_ARMS = np.s_[:190]


def measure_y_view(
    finding: CuffFinding, volume: Volume, anatomy: Anatomy, outliner: Model, artefacts: Artefacts
) -> CuffFinding:
    for medial_mm in STEPS_MM:
        view = moved_to(finding, volume, -medial_mm, artefacts)
        hu, points = view.section.hu, section_points(PIXEL_MM).numpy() - np.array([medial_mm, 0, 0])
        bone = _joined_scapula(hu[_ARMS], points[_ARMS], anatomy, finding.thresholds.bone_above_hu)
        if bone is not None:
            break
    else:
        return finding.with_values(absent(ON_Y_VIEW, NO_Y_VIEW, Muscle.SUPRASPINATUS))
    (probabilities,) = read_sections([hu], outliner)
    fossa = premorbid_outlines(hu, probabilities, finding.thresholds)[Muscle.SUPRASPINATUS]
    if not fossa.any() or (fossa & near_edge(hu)).any():
        return finding.with_values(absent(ON_Y_VIEW, NO_Y_VIEW, Muscle.SUPRASPINATUS))
    tissues = tissues_within(view, fossa)
    remaining = tissues.remaining & ~tissues.fat
    height_mm = envelope_mm = None
    tops = bone & (points[_ARMS][..., 2] > 0)
    if not np.isnan(hu[_ARMS][ndimage.binary_dilation(tops, iterations=3)]).any():
        ends_mm = tangent_line(points[_ARMS][bone][:, 1:], points[fossa][:, 1].mean())
        height_mm, envelope_mm = (
            height_above(ends_mm, points[each][:, 1:]) for each in (remaining, tissues.remaining)
        )
        tangent = Tangent(
            replace(view.section, hu=hu[_ARMS]), section_pixels(ends_mm, PIXEL_MM), remaining[_ARMS]
        )
        finding = replace(finding, tangent=tangent)
    place = Value(Y_VIEW_PLACE, medial_mm, muscle=Muscle.SUPRASPINATUS)
    return finding.with_values([place, *_sign(bool(remaining.any()), height_mm, envelope_mm)])


def _sign(has_muscle: bool, height_mm: float | None, envelope_mm: float | None) -> list[Value]:
    """The fat of a marbled muscle may cross the tangent where none of its pieces does."""
    value = partial(Value, muscle=Muscle.SUPRASPINATUS)
    if not has_muscle:
        return [value(TANGENT_SIGN, True), value(ABOVE_TANGENT, reason=NO_MUSCLE)]
    if height_mm is None or envelope_mm is None:
        return absent((TANGENT_SIGN, ABOVE_TANGENT), CUT_OFF, Muscle.SUPRASPINATUS)
    sign = value(TANGENT_SIGN, height_mm < 0)
    return [
        sign.withheld(TOO_CLOSE) if height_mm < TOO_CLOSE_MM and envelope_mm > -TOO_CLOSE_MM else sign,
        value(ABOVE_TANGENT, height_mm),
    ]


def _joined_scapula(hu: Image, points_mm: Points, anatomy: Anatomy, bone_above_hu: float) -> Mask | None:
    """The piece of bone that holds both the spine and the coracoid's base."""
    bone = hu > bone_above_hu
    bone[bone] = anatomy.sample(anatomy.shares["scapula"], points_mm[bone]) > 0.3
    pieces, _ = ndimage.label(bone)
    _, anterior, superior = np.moveaxis(points_mm, -1, 0)
    spine, coracoid = (pieces[bone & arm & (superior > 6)] for arm in (anterior < -8, anterior > 12))
    if not len(spine) or not len(coracoid) or np.bincount(spine).argmax() != np.bincount(coracoid).argmax():
        return None
    return pieces == np.bincount(spine).argmax()


def tangent_line(bone_mm: Points, fossa_anterior_mm: float) -> Points:
    """The edge of the bone's hull that roofs the fossa, front end first. Points are (anterior, superior)."""
    corners = bone_mm[ConvexHull(bone_mm).vertices]
    edges = np.stack([corners, np.roll(corners, -1, axis=0)], axis=1)
    # The hull runs anticlockwise, and so backwards along its top.
    return edges[np.argmax((edges[:, 0, 0] >= fossa_anterior_mm) & (edges[:, 1, 0] < fossa_anterior_mm))]


def height_above(tangent_mm: Points, muscle_mm: Points) -> float:
    backward, upward = tangent_mm[1] - tangent_mm[0]
    normal = np.array([upward, -backward]) / np.hypot(backward, upward)
    return float(((muscle_mm - tangent_mm[0]) @ normal).max(initial=-np.inf))
