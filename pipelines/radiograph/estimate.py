"""The CSA that a true AP would show, estimated from an ordinary AP."""

import numpy as np

from pipelines.catalogue.radiograph import ESTIMATED_CSA
from pipelines.findings import Points, Reason, Value
from pipelines.radiograph.geometry import critical_shoulder_angle
from pipelines.radiograph.landmarks import JointPrediction
from pipelines.radiograph.limits import LandmarkLimits
from pipelines.radiograph.validity import half_width

MOST_OBLIQUE_DEG = 50.0


def terms(joint: JointPrediction) -> Points:
    """The estimate is a weighted sum of these."""
    return np.array([1.0, critical_shoulder_angle(joint.landmarks_px), joint.csa_shift_deg])


def estimated_csa(joint: JointPrediction, limits: LandmarkLimits) -> Value:
    if not limits.estimate_factors:
        reason = Reason("not_trained", "The model has not been trained to estimate this angle.")
    elif joint.obliquity_deg > MOST_OBLIQUE_DEG:
        reason = Reason("oblique", f"The view is more than {MOST_OBLIQUE_DEG:.0f}° from a true AP.")
    else:
        number = float(terms(joint) @ limits.estimate_factors)
        return Value(ESTIMATED_CSA, number, half_width(joint, limits.estimate_error))
    return Value(ESTIMATED_CSA, reason=reason)
