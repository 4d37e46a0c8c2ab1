import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from pipelines.ct.composition import classify_tissues, largest_island, tissue_ratios
from pipelines.findings import Ratios, Thresholds


def ratios_of(hu, rule="largest_island"):
    return tissue_ratios(classify_tissues(hu, np.ones(hu.shape, bool), Thresholds(remaining_muscle=rule)))


def test_each_ratio_counts_its_own_pixels():
    hu = np.full((10, 10), -100.0)
    hu[1:7, 1:9] = 50
    hu[3, 3:6] = -30
    hu[5, 2:4] = 167
    hu[8, 8] = 50
    ratios = ratios_of(hu)
    assert (ratios.atrophy, ratios.fatty_infiltration, ratios.secondary_bone) == (0.52, 0.03, 0.02)
    assert ratios.degeneration == pytest.approx(0.57)


@pytest.mark.parametrize(("hu", "degeneration"), [(-30, 1), (-29, 0), (166, 0), (167, 1)])
def test_both_thresholds_belong_to_muscle(hu, degeneration):
    assert ratios_of(np.full((4, 4), float(hu))).degeneration == degeneration


def test_pixels_that_share_only_a_corner_are_apart():
    hu = np.full((5, 5), -100.0)
    hu[:3, :3] = hu[3:, 3:] = 50
    assert ratios_of(hu).atrophy == 16 / 25


@given(st.integers(0, 10_000), st.floats(0.3, 0.8))
def test_the_largest_island_is_the_one_that_scipy_finds(seed, share):
    mask = np.random.default_rng(seed).random((20, 24)) < share
    islands, _ = ndimage.label(ndimage.binary_fill_holes(mask))
    island = largest_island(mask)
    assert island.sum() == np.bincount(islands.ravel())[1:].max()
    assert len(set(islands[island])) == 1


def test_a_band_of_contrast_neither_counts_nor_splits_the_muscle():
    hu = np.tile(np.float32([50] * 4 + [900] * 2 + [50] * 2 + [-100] * 2), (6, 1))
    tissues = classify_tissues(
        hu, np.ones(hu.shape, bool), Thresholds(remaining_muscle="largest_island"), contrast=hu > 166
    )
    assert tissue_ratios(tissues) == Ratios(atrophy=0.25, fatty_infiltration=0, secondary_bone=0)
