"""Glenoid version and inclination, and the critical shoulder angle, from landmarks on the bone."""

from collections.abc import Mapping

import numpy as np

from pipelines.findings import BoneAngle, Points


def bone_angles_deg(landmarks_mm: Mapping[str, Points]) -> dict[BoneAngle, float]:
    """Landmarks are (lateral, anterior, superior). An angle is left out if one of its landmarks is."""
    rims = [landmarks_mm.get(f"glenoid_{rim}") for rim in ("superior", "inferior", "anterior", "posterior")]
    top, bottom, front, back = rims
    if top is None or bottom is None or front is None or back is None:
        return {}
    upward, forward = top - bottom, front - back
    face = np.cross(forward, upward)
    angles = {
        BoneAngle.GLENOID_VERSION: np.arctan2(face[1], face[0]),
        BoneAngle.GLENOID_INCLINATION: np.arctan2(face[2], face[0]),
    }
    if "acromion_lateral" in landmarks_mm:
        reach = landmarks_mm["acromion_lateral"] - bottom
        angles[BoneAngle.CSA] = np.arctan2(
            reach @ face / np.linalg.norm(face), reach @ upward / np.linalg.norm(upward)
        )
    return {name: float(np.degrees(angle)) for name, angle in angles.items()}
