import numpy as np

from pipelines.ct.noise import SMOOTH_KERNEL_HU, choose_filter_mm, smoothed


def muscle(noise_hu):
    hu = np.random.default_rng(0).normal(50, noise_hu, (200, 200)).astype(np.float32)
    hu[:20] = np.nan
    return hu


def test_a_smooth_scan_is_left_alone():
    assert choose_filter_mm(muscle(14)) == 0


def test_a_noisy_scan_is_brought_down_to_a_smooth_kernel():
    hu = muscle(70)
    assert 8 < np.nanstd(smoothed(hu, choose_filter_mm(hu))) < 1.1 * SMOOTH_KERNEL_HU


def test_a_section_without_soft_tissue_has_no_filter():
    assert choose_filter_mm(np.full((50, 50), -1000, np.float32)) is None
