"""Version, inclination, humeral subluxation and the critical shoulder angle, from the marks on the bones."""

import numpy as np

from pipelines.catalogue.ct import CSA_ON_CT, GLENOID_INCLINATION, GLENOID_VERSION, HUMERAL_SUBLUXATION
from pipelines.catalogue.measurement import Measurement
from pipelines.findings import Glenoid, Points

ON_BONES = (GLENOID_VERSION, GLENOID_INCLINATION, HUMERAL_SUBLUXATION, CSA_ON_CT)


def bone_numbers(glenoid: Glenoid) -> dict[Measurement, float]:
    """Subluxation needs the head, and the critical shoulder angle needs the acromion."""
    lateral, anterior, superior = glenoid.normal
    numbers = {
        GLENOID_VERSION: np.degrees(np.arctan2(anterior, lateral)),
        GLENOID_INCLINATION: np.degrees(np.arctan2(superior, lateral)),
    }
    if head := glenoid.head:
        half_depth_mm = np.linalg.norm(head.axes_mm[:, 1])
        behind = np.clip((glenoid.centre_mm[1] - head.centre_mm[1]) / half_depth_mm, -1, 1)
        numbers[HUMERAL_SUBLUXATION] = (1 + behind) ** 2 * (2 - behind) / 4
    if glenoid.acromion_mm is not None:
        outward, _, upward = edge_on_axes(glenoid.normal, glenoid.rim_mm) @ (
            glenoid.acromion_mm - glenoid.rim_mm[1]
        )
        numbers[CSA_ON_CT] = np.degrees(np.arctan2(outward, upward))
    return {row: float(number) for row, number in numbers.items()}


def edge_on_axes(normal: Points, rim_mm: Points) -> Points:
    """Out of the face, along the beam of a true AP view, and from the inferior rim to the superior."""
    upward = rim_mm[0] - rim_mm[1]
    beam = np.cross(upward, normal)
    axes = np.stack([np.cross(beam, upward), beam, upward])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def rim_normal(rim_mm: Points) -> Points:
    """Square to the lines from the inferior rim to the superior, and from the posterior to the anterior."""
    top, bottom, front, back = rim_mm
    normal = np.cross(front - back, top - bottom)
    return normal / np.linalg.norm(normal)
