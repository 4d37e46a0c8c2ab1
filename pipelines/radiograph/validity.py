"""When a joint gets no number, and how far its numbers can be trusted. The model card derives the limits."""

from collections.abc import Sequence

import numpy as np

from pipelines.catalogue.measurement import Need
from pipelines.findings import Points, Reason, View
from pipelines.radiograph.crops import Picture
from pipelines.radiograph.geometry import (
    ACROMION,
    INFERIOR,
    SUPERIOR,
    TUBEROSITY,
    critical_shoulder_angle,
    glenoid_coordinates,
    glenoid_height,
)
from pipelines.radiograph.landmarks import USUAL_TUBE_DEG, JointPrediction
from pipelines.radiograph.limits import LandmarkLimits

SLIGHTLY_OBLIQUE_DEG = 7.0

NO_SHOULDER = Reason("no_shoulder", "No shoulder is shown on this radiograph.")
PROSTHESIS = Reason(
    "prosthesis", "The shoulder has a prosthesis, so its native landmarks cannot be measured."
)
CHILD = Reason(
    "child", "The patient is a child; the critical shoulder angle is defined for the mature skeleton."
)
DISLOCATED = Reason("dislocated", "Suspected dislocation: the humeral head appears to have left the glenoid.")
FRACTURE = Reason("fracture", "Suspected displaced fracture of the proximal humerus.")
SATURATED = Reason(
    "saturated", "Much of the image is stored as pure white, and the joint cannot be made out."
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
_ABDUCTED_OBLIQUITY_DEG, _ABDUCTED_TILT_DEG = 10.0, 35.0
_TUBE_TOLERANCE_DEG = 27.0
_FEWEST_GLENOID_PX = 22
_SURE_FRACTURE = 0.9
# (lateral, superior) in glenoid heights: a little beyond what a surgeon marked on 1,178 APs.
_PLAUSIBLE = {ACROMION: ((0.4, 0.8), (1.5, 2.0)), TUBEROSITY: ((0.9, -0.2), (2.1, 1.25))}
_PLAUSIBLE_CSA_DEG = (15, 58)
# A head's centre is usually half a glenoid's height above the inferior rim.
_LOW_HEAD = 0.35
# Of the space under the acromion: its width in glenoid heights, and its slant from the glenoid line.
_NARROWEST, _WIDEST, _STEEPEST_DEG = 0.04, 0.55, 55
# Ends that lie farther apart across the glenoid line do not show where the bones meet.
_SIDE_BY_SIDE = 0.15


def arm_is_abducted(joint: JointPrediction) -> bool:
    return joint.signs["abducted"] > 0.3


def objection(joint: JointPrediction, picture: Picture, limits: LandmarkLimits) -> Reason | None:
    """Why an AP view of a joint gets no number at all."""
    points, signs = joint.landmarks_px, joint.signs
    if signs["prosthesis"] > 0.5:
        return PROSTHESIS
    if signs["glenoid_implant"] > 0.5:
        return Reason(
            "glenoid_implant", "There appears to be metal in the glenoid, whose rim may have been altered."
        )
    if signs["dislocated"] > 0.5 or _head_has_left(joint, limits):
        return DISLOCATED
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
    reason = _projection_objection(joint, limits)
    # A broken humerus is no reason to ask for another view. But other bones that lie over the humerus raise
    # the sign too, so on such a doubtful view it has to be strong.
    is_broken = _humerus_objection(joint) is FRACTURE and signs["fracture"] >= _SURE_FRACTURE
    return FRACTURE if reason and is_broken else reason


def _head_has_left(joint: JointPrediction, limits: LandmarkLimits) -> bool:
    """Whether both networks put the humerus under the coracoid, as in an anterior dislocation, beside a
    scapula that is clearly seen. On a Y view the head also covers the glenoid, but at its own level."""
    if joint.head_px is None or joint.views["ap"] < 0.9 or not _scapula_is_clear(joint, limits):
        return False
    coordinates = glenoid_coordinates(np.vstack([joint.landmarks_px, joint.head_px]))
    # Here even the tuberosity may be medial, so it is the acromion that tells which side is lateral.
    coordinates[:, 0] *= np.sign(coordinates[ACROMION, 0])
    (lateral, superior), usual = coordinates[-1], _PLAUSIBLE[TUBEROSITY][0][0]
    return bool(
        lateral < 0
        and superior < _LOW_HEAD
        and coordinates[TUBEROSITY, 0] < usual
        and _is_within(coordinates, ACROMION)
    )


def _scapula_is_clear(joint: JointPrediction, limits: LandmarkLimits) -> bool:
    return bool((joint.spread < limits.widest_spread)[:TUBEROSITY].all())


def _projection_objection(joint: JointPrediction, limits: LandmarkLimits) -> Reason | None:
    if abs(joint.tube_deg - USUAL_TUBE_DEG) > _TUBE_TOLERANCE_DEG:
        direction = "above" if joint.tube_deg > USUAL_TUBE_DEG else "below"
        return Reason("tube_height", f"The beam comes too steeply from {direction}. {NEEDS_TRUE_AP}")
    if arm_is_abducted(joint) and (
        joint.obliquity_deg > _ABDUCTED_OBLIQUITY_DEG or abs(joint.tilt_deg) > _ABDUCTED_TILT_DEG
    ):
        return Reason(
            "abducted", f"The arm is raised and the glenoid is not upright and in profile. {NEEDS_TRUE_AP}"
        )
    if not _scapula_is_clear(joint, limits):
        return Reason(
            "unsure_landmarks", "The glenoid rim or the acromion could not be identified with confidence."
        )
    if not _is_plausible(joint):
        return Reason("implausible", "The landmarks that were found do not form a plausible shoulder.")
    return None


def unmet_needs(joint: JointPrediction, limits: LandmarkLimits) -> dict[Need, Reason | None]:
    """Why a joint that is measured lacks some of its values."""
    return {
        "true_ap": obliquity_objection(joint, limits),
        "humerus": _humerus_objection(joint),
        "tuberosity": _tuberosity_objection(joint, limits),
        **_space_objections(joint, limits),
    }


def _humerus_objection(joint: JointPrediction) -> Reason | None:
    """Why nothing that rests on the humerus is measured. The CSA rests on the scapula alone."""
    if joint.signs["humeral_implant"] > 0.3:
        return Reason(
            "humeral_implant", "There appears to be a plate, a nail or screws in the proximal humerus."
        )
    if joint.signs["fracture"] > 0.5:
        return FRACTURE
    if arm_is_abducted(joint):
        return Reason("abducted", "The arm is abducted, which moves the humerus under the acromion.")
    return None


def _tuberosity_objection(joint: JointPrediction, limits: LandmarkLimits) -> Reason | None:
    if joint.spread[TUBEROSITY] < limits.widest_spread[TUBEROSITY]:
        return None
    return Reason("unsure_landmarks", "The greater tuberosity could not be identified with confidence.")


def _space_objections(joint: JointPrediction, limits: LandmarkLimits) -> dict[Need, Reason]:
    if joint.gap is None:
        return {"ends": Reason("not_trained", "The model has not been trained to find this distance.")}
    points, (undersurface, head) = joint.landmarks_px, joint.gap.ends_px
    x, y = points[SUPERIOR] - points[INFERIOR]
    sideways, rise = np.array([[-y, x], [x, y]]) @ (undersurface - head) / glenoid_height(points) ** 2
    width, doubt = np.hypot(sideways, rise), joint.gap.spread.max() / limits.widest_gap_spread
    # Along bones that meet, no one place is the closest. That widens the heatmaps and draws the ends apart.
    is_closed = doubt < 1.5 and -_WIDEST < rise < _NARROWEST * (1 if doubt < 1 else 2)
    if is_closed and abs(sideways) < _SIDE_BY_SIDE:
        closed = "The humeral head touches or nearly touches the acromion on this view."
        return {"open_space": Reason("space_closed", closed)}
    if doubt < 1 and width < _WIDEST and rise > width * np.cos(np.radians(_STEEPEST_DEG)):
        return {}
    unsure = "The acromion’s undersurface could not be identified with confidence."
    return {"ends": Reason("unsure_landmarks", unsure)}


def obliquity_objection(joint: JointPrediction, limits: LandmarkLimits) -> Reason | None:
    """Why the view is no true AP, so that its CSA and acromion index hold only as projected."""
    how_far = f"The view is about {joint.obliquity_deg:.0f}° from a true AP"
    request = "" if _humerus_objection(joint) is FRACTURE else f" {NEEDS_TRUE_AP}"
    if joint.obliquity_deg > limits.true_ap_deg:
        return Reason(
            "oblique", f"{how_far}, and beyond {limits.true_ap_deg:.0f}° the angle is unreliable.{request}"
        )
    rim_is_unclear = joint.spread[:ACROMION].max() > limits.widest_oblique_rim_spread
    if joint.obliquity_deg > SLIGHTLY_OBLIQUE_DEG and rim_is_unclear:
        return Reason("oblique", f"{how_far}, and the glenoid rim is not clearly seen.{request}")
    return None


def _is_plausible(joint: JointPrediction) -> bool:
    coordinates, (low, high) = glenoid_coordinates(joint.landmarks_px), _PLAUSIBLE_CSA_DEG
    return (
        _is_within(coordinates, ACROMION)
        and (arm_is_abducted(joint) or _is_within(coordinates, TUBEROSITY))
        and low < critical_shoulder_angle(joint.landmarks_px) < high
    )


def _is_within(coordinates: Points, landmark: int) -> bool:
    low, high = _PLAUSIBLE[landmark]
    return bool(((coordinates[landmark] > low) & (coordinates[landmark] < high)).all())


def half_width(joint: JointPrediction, scales: Sequence[float]) -> float:
    """Of a 90% interval for what a perfect true AP would show. `LandmarkLimits` explains the scales."""
    per_spread, per_degree, from_deg = scales
    oblique_deg = max(joint.obliquity_deg - from_deg, 0)
    return float(np.hypot(per_spread * joint.spread[:TUBEROSITY].mean(), per_degree * oblique_deg))
