"""When a joint gets no number, and how far its numbers can be trusted. The model card derives the limits."""

import numpy as np

from pipelines.findings import Reason, View
from pipelines.radiograph.crops import Picture
from pipelines.radiograph.geometry import (
    ACROMION,
    TUBEROSITY,
    acromion_index,
    critical_shoulder_angle,
    glenoid_coordinates,
    glenoid_height,
)
from pipelines.radiograph.landmarks import Reading

TRUE_AP_TOLERANCE_DEG = 17.0
SLIGHTLY_OBLIQUE_DEG = 7.0

NO_SHOULDER = Reason("no_shoulder", "No shoulder is shown on this radiograph.")
PROSTHESIS = Reason(
    "prosthesis", "The shoulder has a prosthesis, so its native landmarks cannot be measured."
)
CHILD = Reason(
    "child", "The patient is a child; the critical shoulder angle is defined for the mature skeleton."
)
ABDUCTED = Reason(
    "abducted", "The arm is abducted, which moves the greater tuberosity, so there is no acromion index."
)
NEEDS_TRUE_AP = "A true AP (Grashey) view is needed."
WRONG_VIEW: dict[View, Reason] = {
    "axillary": Reason("axillary_view", f"This appears to be an axillary view. {NEEDS_TRUE_AP}"),
    "y": Reason("y_view", f"This appears to be a scapular Y view. {NEEDS_TRUE_AP}"),
    "ap": Reason(
        "joint_not_found", f"The glenohumeral joint could not be located on this view. {NEEDS_TRUE_AP}"
    ),
}

# An axillary view also shows the glenoid edge-on, beside a raised arm.
_ABDUCTED_TOLERANCE_DEG = 10.0
_FEWEST_GLENOID_PX = 22
# In glenoid heights. The tuberosity's point may slide along its cortex without changing the index.
_WIDEST_SPREAD = np.array([0.14, 0.14, 0.14, 0.25])
# Where the rims are also hard to see, the estimate of the obliquity is itself a guess.
_WIDEST_OBLIQUE_RIM_SPREAD = 0.1
# What each degree of obliquity does to CSA and to AI.
_SHIFT_PER_DEG = np.array([0.32, 0.006])
_ERROR_PER_SPREAD = np.array([42.0, 0.75])
# (lateral, superior) in glenoid heights: a little beyond what a surgeon marked on 1,178 true APs.
_PLAUSIBLE = {ACROMION: ((0.4, 0.8), (1.5, 2.0)), TUBEROSITY: ((0.9, -0.2), (2.1, 1.25))}
_PLAUSIBLE_CSA_DEG = (15, 58)


def arm_is_abducted(reading: Reading) -> bool:
    return reading.signs["abducted"] > 0.3


def objection(reading: Reading, picture: Picture) -> Reason | None:
    """Why an AP view of a joint cannot be measured, if it cannot."""
    points, signs = reading.landmarks_px, reading.signs
    needed = slice(TUBEROSITY if arm_is_abducted(reading) else None)
    if signs["prosthesis"] > 0.5:
        return PROSTHESIS
    if signs["dislocated"] > 0.5:
        return Reason(
            "dislocated",
            "The humeral head does not appear to sit on the glenoid, so the joint is not measured.",
        )
    if signs["child"] > 0.7:
        return Reason("child", "The growth plate appears open; the angle is defined for the mature skeleton.")
    if signs["cut_off"] > 0.5 or (points < 0).any() or (points > np.array(picture.shape[::-1]) - 1).any():
        return Reason(
            "cut_off", "The glenoid, the acromion or the greater tuberosity is not wholly within the image."
        )
    if glenoid_height(points) < _FEWEST_GLENOID_PX:
        return Reason(
            "too_small", "The joint is too small in this image for its landmarks to be placed precisely."
        )
    if reading.obliquity_deg > TRUE_AP_TOLERANCE_DEG:
        return Reason(
            "oblique",
            f"The glenoid is not in profile: the view is about {reading.obliquity_deg:.0f}° from a true AP, "
            f"and beyond {TRUE_AP_TOLERANCE_DEG:.0f}° the angle is unreliable. {NEEDS_TRUE_AP}",
        )
    if arm_is_abducted(reading) and reading.obliquity_deg > _ABDUCTED_TOLERANCE_DEG:
        return Reason(
            "abducted", f"The arm is raised and the glenoid is not clearly in profile. {NEEDS_TRUE_AP}"
        )
    if (
        reading.obliquity_deg > SLIGHTLY_OBLIQUE_DEG
        and reading.spread[:ACROMION].max() > _WIDEST_OBLIQUE_RIM_SPREAD
    ):
        return Reason(
            "oblique",
            f"The view is somewhat oblique, and the glenoid rim is not clearly seen. {NEEDS_TRUE_AP}",
        )
    if not (reading.spread < _WIDEST_SPREAD)[needed].all():
        return Reason(
            "unsure_landmarks",
            "The glenoid rim, acromion or greater tuberosity could not be identified with confidence.",
        )
    if not _is_plausible(reading):
        return Reason("implausible", "The landmarks that were found do not form a plausible shoulder.")
    return None


def _is_plausible(reading: Reading) -> bool:
    coordinates = glenoid_coordinates(reading.landmarks_px)
    checked = [ACROMION] if arm_is_abducted(reading) else [ACROMION, TUBEROSITY]
    low, high = np.array([_PLAUSIBLE[index] for index in checked]).transpose(1, 0, 2)
    within = ((coordinates[checked] > low) & (coordinates[checked] < high)).all()
    return bool(
        within
        and _PLAUSIBLE_CSA_DEG[0] < critical_shoulder_angle(reading.landmarks_px) < _PLAUSIBLE_CSA_DEG[1]
    )


def uncertainties(reading: Reading) -> tuple[float, float]:
    """Half-widths of 90% intervals for the CSA and AI that a perfect true AP would show."""
    spread = reading.spread[:TUBEROSITY].mean()
    passes = [(critical_shoulder_angle(points), acromion_index(points)) for points in reading.passes_px]
    parts = [
        spread * _ERROR_PER_SPREAD,
        2 * np.std(passes, axis=0),
        1.3 * reading.obliquity_deg * _SHIFT_PER_DEG,
    ]
    csa, index = np.linalg.norm(parts, axis=0)
    return float(csa), float(index)
