"""Occupation ratio and tangent sign of supraspinatus."""

from functools import partial

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from pipelines.catalogue.ct import ABOVE_TANGENT, OCCUPATION_RATIO, TANGENT_SIGN, Y_VIEW_PLACE
from pipelines.ct.anatomy import Anatomy
from pipelines.ct.artefacts import Artefacts, near_edge
from pipelines.ct.cuff import moved_to
from pipelines.ct.muscle_values import tissues_within
from pipelines.ct.outlines import Image, premorbid_outlines, read_sections
from pipelines.ct.section import PIXEL_MM, section_points
from pipelines.findings import CuffFinding, Mask, Muscle, Points, Reason, Value, absent
from pipelines.images import Volume
from pipelines.networks.store import Model

ON_Y_VIEW = (OCCUPATION_RATIO, TANGENT_SIGN, ABOVE_TANGENT, Y_VIEW_PLACE)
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
) -> list[Value]:
    value = partial(Value, muscle=Muscle.SUPRASPINATUS)
    for medial_mm in STEPS_MM:
        view = moved_to(finding, volume, -medial_mm, artefacts)
        hu, points = view.section.hu, section_points(PIXEL_MM).numpy() - np.array([medial_mm, 0, 0])
        bone = _joined_scapula(hu[_ARMS], points[_ARMS], anatomy, finding.thresholds.bone_above_hu)
        if bone is not None:
            break
    else:
        return absent(ON_Y_VIEW, NO_Y_VIEW, Muscle.SUPRASPINATUS)
    (probabilities,) = read_sections([hu], outliner)
    fossa = premorbid_outlines(hu, probabilities, finding.thresholds)[Muscle.SUPRASPINATUS]
    if not fossa.any() or (fossa & near_edge(hu)).any():
        return absent(ON_Y_VIEW, NO_Y_VIEW, Muscle.SUPRASPINATUS)
    tissues = tissues_within(view, fossa)
    remaining = tissues.remaining
    occupation = np.count_nonzero(remaining) / max(1, np.count_nonzero(tissues.counted))
    values = [value(Y_VIEW_PLACE, medial_mm), value(OCCUPATION_RATIO, occupation)]
    if not remaining.any():
        return [*values, value(TANGENT_SIGN, True), value(ABOVE_TANGENT, reason=NO_MUSCLE)]
    if np.isnan(hu[_ARMS][ndimage.binary_dilation(bone, iterations=3)]).any():
        return [*values, value(TANGENT_SIGN, reason=CUT_OFF), value(ABOVE_TANGENT, reason=CUT_OFF)]
    above_mm = height_above_tangent(
        points[_ARMS][bone][:, 1:], points[remaining][:, 1:], points[fossa][:, 1].mean()
    )
    sign = value(TANGENT_SIGN, above_mm < 0)
    return [
        *values,
        sign.withheld(TOO_CLOSE) if abs(above_mm) < TOO_CLOSE_MM else sign,
        value(ABOVE_TANGENT, above_mm),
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


def height_above_tangent(bone_mm: Points, muscle_mm: Points, fossa_anterior_mm: float) -> float:
    """The tangent is the edge of the bone's hull that roofs the fossa. Points are (anterior, superior)."""
    edges = ConvexHull(bone_mm).equations
    roofs = edges[edges[:, 1] > 0]
    tangent = roofs[np.argmin(-(roofs[:, 0] * fossa_anterior_mm + roofs[:, 2]) / roofs[:, 1])]
    return float((muscle_mm @ tangent[:2] + tangent[2]).max())
