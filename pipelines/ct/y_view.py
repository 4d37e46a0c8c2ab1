"""Occupation ratio and tangent sign of supraspinatus."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from pipelines.ct.anatomy import Anatomy
from pipelines.ct.artefacts import near_edge
from pipelines.ct.composition import classify_tissues
from pipelines.ct.cuff import Conditions
from pipelines.ct.noise import smoothed
from pipelines.ct.outlines import Image, premorbid_outlines, read_sections
from pipelines.ct.section import PIXEL_MM, cut_section, section_points
from pipelines.findings import Mask, Muscle, Points, YView
from pipelines.images import Volume
from pipelines.networks.store import Model

STEPS_MM = (1.0, 2.0, 3.0, 4.0, 5.0)
TOO_CLOSE_MM = 1.0
# Rows of the section that hold the arms of the Y.
_ARMS = np.s_[:190]


def measure_y_view(volume: Volume, anatomy: Anatomy, outliner: Model, conditions: Conditions) -> YView | None:
    """None where no section near the notch shows the whole fossa within a closed Y."""
    for medial_mm in STEPS_MM:
        hu = smoothed(cut_section(volume, anatomy.frame, -medial_mm).hu, conditions.filter_mm)
        points = section_points(PIXEL_MM).numpy() - np.array([medial_mm, 0, 0])
        bone = _joined_scapula(hu[_ARMS], points[_ARMS], anatomy, conditions.thresholds.bone_above_hu)
        if bone is not None:
            break
    else:
        return None
    (belief,) = read_sections([hu], outliner)
    fossa = premorbid_outlines(hu, belief, conditions.thresholds)[Muscle.SUPRASPINATUS]
    if not fossa.any() or (fossa & near_edge(hu)).any():
        return None
    remaining = classify_tissues(hu, fossa, conditions.thresholds).remaining
    occupation = np.count_nonzero(remaining) / np.count_nonzero(fossa)
    if not remaining.any():
        return YView(medial_mm, occupation, None, tangent_sign=True)
    if np.isnan(hu[_ARMS][ndimage.binary_dilation(bone, iterations=3)]).any():
        return YView(medial_mm, occupation, None, None)
    above_mm = height_above_tangent(
        points[_ARMS][bone][:, 1:], points[remaining][:, 1:], points[fossa][:, 1].mean()
    )
    return YView(medial_mm, occupation, above_mm, None if abs(above_mm) < TOO_CLOSE_MM else above_mm < 0)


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
