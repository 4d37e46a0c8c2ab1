import numpy as np
import pytest
import torch

from pipelines.ct.bone_angles import rim_normal
from pipelines.ct.glenoid_face import fit_slopes
from training.ct.arthritis import Joint, wear
from training.ct.evaluation.warps import JointWarp
from training.ct.glenoid import GRID

RIM = {0: [20, 9, 15], 1: [20, 9, -21], 2: [20, 23, -3], 3: [20, -5, -3]}


@pytest.mark.parametrize(
    ("warp", "version_deg"),
    [
        (JointWarp(version_deg=-30), -30),
        (JointWarp(turn_deg=-30), -30),
        (JointWarp(step_mm=5), -np.degrees(np.arctan(5 / 28))),
    ],
)
def test_a_warp_gives_the_version_that_it_names(warp, version_deg):
    rim = warp.of_landmarks({name: np.array(point, float) for name, point in RIM.items()})
    lateral, anterior, _ = rim_normal(np.array(list(rim.values())))
    assert np.degrees(np.arctan2(anterior, lateral)) == pytest.approx(version_deg, abs=0.1)


def test_a_plane_is_fitted_to_the_weighted_rays_alone():
    _, front, up = GRID.points()[0].unbind(dim=-1)
    inside = torch.hypot(front - 3, up) < 12
    height = (0.3 * front - 0.1 * up).where(inside, 9)
    assert fit_slopes(height[None], inside[None].float(), GRID)[0].tolist() == pytest.approx(
        [0.3, -0.1], abs=1e-4
    )


def test_wear_only_takes_bone_away_and_the_labelled_face_follows():
    points = GRID.points()
    under, rim = -points[..., 0], 14 - points[..., 1:].norm(dim=-1)
    joint = Joint(torch.zeros(GRID.shape), under, torch.full(GRID.shape, -9.0), under, rim)
    worn = [wear(joint, points, np.random.default_rng(seed)) for seed in range(4)]
    assert all(torch.equal(each.face > 0, each.scapula > 0) and (each.face <= under).all() for each in worn)
    assert any((each.face < under - 1).any() for each in worn)
