"""Glenoid version and inclination, and the critical shoulder angle, from landmarks on the bone."""

from collections.abc import Iterator, Mapping

import numpy as np

from pipelines.catalogue.ct import CSA_ON_CT, GLENOID_INCLINATION, GLENOID_VERSION, HUMERAL_SUBLUXATION
from pipelines.catalogue.measurement import Measurement
from pipelines.ct.anatomy import AIR_HU, Anatomy
from pipelines.ct.keypoints import find_keypoints
from pipelines.ct.sampling import Scan, corners
from pipelines.findings import Points, Reason, Value
from pipelines.networks.store import Model

RIM = ("glenoid_superior", "glenoid_inferior", "glenoid_anterior", "glenoid_posterior")
LANDMARKS = (*RIM, "acromion_lateral")
WIDEST_SPREAD_MM = 7.0
_AROUND_MM = corners(np.full(3, -2.0), np.full(3, 2.0))
ANGLES = (GLENOID_VERSION, GLENOID_INCLINATION, HUMERAL_SUBLUXATION, CSA_ON_CT)
NOT_FOUND = Reason("unsure_landmarks", "Its landmarks could not be found with confidence.")
INACCURATE = Reason("not_validated", "The models are not accurate enough to report it.")


def measure_bone_angles(scan: Scan, anatomy: Anatomy, landmarker: Model) -> Iterator[Value]:
    angles = bone_angles_deg(find_landmarks(scan, anatomy, landmarker))
    for row in ANGLES:
        if row.key not in landmarker.settings["angles"]:
            yield Value(row, reason=INACCURATE)
        else:
            yield Value(row, angles[row]) if row in angles else Value(row, reason=NOT_FOUND)


def find_landmarks(scan: Scan, anatomy: Anatomy, landmarker: Model) -> dict[str, Points]:
    """Those that the network is sure of, and that lie on the scapula and clear of the scan's edge."""
    points_mm, variances = find_keypoints(scan, anatomy.frame, landmarker)
    return {
        name: point
        for name, point, variance in zip(LANDMARKS, points_mm, variances, strict=True)
        if variance < WIDEST_SPREAD_MM**2
        and anatomy.sample(anatomy.shares["scapula"], point + _AROUND_MM).max() > 0.3
        and (anatomy.sample(anatomy.hu, point + _AROUND_MM) > AIR_HU).all()
    }


def bone_angles_deg(landmarks_mm: Mapping[str, Points]) -> dict[Measurement, float]:
    """Landmarks are (lateral, anterior, superior). An angle is left out if one of its landmarks is."""
    if not landmarks_mm.keys() >= set(RIM):
        return {}
    top, bottom, front, back = (landmarks_mm[name] for name in RIM)
    upward, forward = top - bottom, front - back
    face = np.cross(forward, upward)
    angles = {
        GLENOID_VERSION: np.arctan2(face[1], face[0]),
        GLENOID_INCLINATION: np.arctan2(face[2], face[0]),
    }
    if "acromion_lateral" in landmarks_mm:
        reach = landmarks_mm["acromion_lateral"] - bottom
        angles[CSA_ON_CT] = np.arctan2(
            reach @ face / np.linalg.norm(face), reach @ upward / np.linalg.norm(upward)
        )
    return {name: float(np.degrees(angle)) for name, angle in angles.items()}
