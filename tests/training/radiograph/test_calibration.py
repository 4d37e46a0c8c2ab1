import numpy as np
import pytest

from pipelines.radiograph.landmarks import JointPrediction
from pipelines.radiograph.validity import half_width
from training.radiograph.evaluation.calibration import fit_scales


def test_fitted_intervals_cover_and_widen_with_the_obliquity():
    rng = np.random.default_rng(0)
    joints = [JointPrediction(np.zeros((4, 2)), np.full(4, 0.07), {}, {}, each) for each in [2, 15] * 40]
    errors = [(joint, rng.normal(0, joint.obliquity_deg / 5)) for joint in joints]
    scales = fit_scales(errors, (42, 0.4, 0))
    assert np.mean([abs(error) <= half_width(j, scales) for j, error in errors]) == pytest.approx(
        0.92, abs=0.04
    )
    assert half_width(joints[1], scales) > 3 * half_width(joints[0], scales)
