import numpy as np

from training.anatomy.warp import Surface, Warp, register


def ellipsoid(radii, seed):
    directions = np.random.default_rng(seed).normal(size=(1500, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    normals = directions / radii
    return Surface(directions * radii, normals / np.linalg.norm(normals, axis=1, keepdims=True))


def test_a_warp_follows_its_points_and_fades_far_from_them():
    points = ellipsoid([30, 20, 10], 0).points_mm
    warp = Warp.through(points, points * 1.1)
    assert np.abs(warp(points) - points * 1.1).max() < 0.2
    assert np.allclose(warp(np.array([[400.0, 0, 0]])), [400, 0, 0], atol=0.01)


def test_a_template_lands_on_a_cut_target_and_keeps_the_missing_part():
    template, whole = ellipsoid([30, 20, 10], 0), ellipsoid([30, 24, 12], 1)
    seen = whole.points_mm[:, 0] < 10
    moved = register(template, Surface(whole.points_mm[seen], whole.normals[seen]))
    radii = np.linalg.norm(moved / [30, 24, 12], axis=1)
    assert np.abs(radii[moved[:, 0] < 5] - 1).mean() < 0.02
    assert moved[:, 0].max() > 26
