"""The values of the glenoid and the head from their marks, whether the networks or a reader set them."""

import math
from collections.abc import Mapping

import numpy as np

from pipelines.catalogue import CATALOGUE
from pipelines.catalogue.ct import (
    BONE_LOSS,
    CSA_ON_CT,
    GLENOID_HEIGHT,
    GLENOID_INCLINATION,
    GLENOID_VERSION,
    GLENOID_WIDTH,
    HUMERAL_SUBLUXATION,
)
from pipelines.catalogue.measurement import Measurement
from pipelines.findings import Arm, Glenoid, Points, Reason, Value

ON_BONES = tuple(row for row in CATALOGUE["ct"] if row.group.read_on == "bone")

INACCURATE = Reason("not_validated", "The models are not accurate enough to report it.")
UNMARKED = {
    HUMERAL_SUBLUXATION: Reason(
        "no_humeral_head", "The scan holds too little of the humeral head, or the head is too deformed."
    ),
    CSA_ON_CT: Reason(
        "no_acromion",
        "The acromion's outer edge is cut off by the scan, or could not be found with confidence.",
    ),
    BONE_LOSS: Reason("not_marked", "It needs the glenoid's whole outline, which was not found."),
}
POSTURE_REASONS = {
    Arm.RAISED: Reason("arm_raised", "The arm is raised, which moves the head on the glenoid."),
    Arm.UNKNOWN: Reason("arm_unknown", "A raised arm, which moves the head, cannot be ruled out."),
}


def bone_values(glenoid: Glenoid, arm: Arm, intervals: Mapping[str, float] | None = None) -> list[Value]:
    """A reader's marks get no `intervals`. A row that a model's intervals lack has missed its target."""
    numbers = bone_numbers(glenoid)
    reasons = {row: reason for row, reason in UNMARKED.items() if row not in numbers}
    if arm in POSTURE_REASONS:
        reasons[HUMERAL_SUBLUXATION] = POSTURE_REASONS[arm]
    reasons |= {row: INACCURATE for row in ON_BONES if intervals is not None and row.key not in intervals}
    return [
        Value(row, reason=reasons[row])
        if row in reasons
        else Value(row, numbers[row], (intervals or {}).get(row.key))
        for row in ON_BONES
    ]


def bone_numbers(glenoid: Glenoid) -> dict[Measurement, float]:
    """Subluxation needs the head, the critical shoulder angle the acromion, and bone loss the outline."""
    (lateral, anterior, superior), en_face = glenoid.normal, glenoid.en_face
    numbers = {
        GLENOID_VERSION: np.degrees(np.arctan2(anterior, lateral)),
        GLENOID_INCLINATION: np.degrees(np.arctan2(superior, lateral)),
        GLENOID_HEIGHT: math.dist(*glenoid.rim_mm[:2]),
        GLENOID_WIDTH: math.dist(*(en_face.width_ends_mm if en_face else glenoid.rim_mm[2:])),
    }
    if en_face:
        numbers[BONE_LOSS] = math.dist(*en_face.defect_ends_mm) / en_face.diameter_mm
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
