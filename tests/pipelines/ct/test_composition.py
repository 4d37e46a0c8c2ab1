import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from pipelines.ct.composition import classify_tissues, largest_island, tissue_ratios
from pipelines.findings import Ratios, Thresholds
from tests.pipelines.ct.drawn import section

ACROSS_MM, DOWN_MM = 0.4 * (np.indices((160, 160)) - 79.5)
RADIUS_MM = np.hypot(ACROSS_MM, DOWN_MM)
OUTLINE = RADIUS_MM < 18


def ratios_of(hu, rule="largest_island", outline=None, contrast=None):
    outline = np.ones(hu.shape, bool) if outline is None else outline
    return tissue_ratios(classify_tissues(section(hu), outline, Thresholds(remaining_muscle=rule), contrast))


def in_outline(muscle, rule="envelope"):
    return ratios_of(np.where(muscle, 55, -100), rule, OUTLINE)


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
    assert ratios_of(hu, contrast=hu > 166) == Ratios(atrophy=0.25, fatty_infiltration=0, secondary_bone=0)


@pytest.mark.parametrize("share", [0.2, 0.4, 0.6])
@pytest.mark.parametrize("kind", ["sheets", "lobules"])
def test_a_marbled_muscle_of_full_size_is_infiltrated_and_not_wasted(kind, share):
    lobules = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=OUTLINE.shape), 3)
    height = lobules if kind == "lobules" else ACROSS_MM % 6
    ratios = in_outline(height > np.quantile(height[OUTLINE], share))
    assert ratios.atrophy < 0.1 and ratios.degeneration == pytest.approx(share, abs=0.05)


def test_a_marbled_muscle_that_has_shrunk_is_both():
    muscle = (RADIUS_MM < 12) & ((ACROSS_MM + 1.5) % 5 < 3)
    ratios = in_outline(muscle)
    assert (ratios.atrophy, ratios.fatty_infiltration) == pytest.approx((0.56, 0.18), abs=0.06)
    assert in_outline(muscle, "largest_island").atrophy > 0.9


def test_a_rim_of_fat_that_is_wider_than_the_streaks_is_atrophy():
    ratios = in_outline((RADIUS_MM < 14.5) & (ACROSS_MM % 5 > 1.6))
    assert ratios.atrophy == pytest.approx(0.35, abs=0.05)


def test_a_large_loose_body_does_not_hide_the_muscle_round_it():
    hu = np.select([RADIUS_MM < 13, RADIUS_MM < 14.5, ACROSS_MM > 15.5], [600, 55, 150], -100)
    ratios = ratios_of(hu, "envelope", OUTLINE)
    assert ratios.secondary_bone == pytest.approx(0.52, abs=0.02)


@pytest.mark.parametrize("belly_mm", [6, 12, 17])
def test_a_muscle_in_one_piece_reads_as_in_the_paper(belly_mm):
    muscle = (belly_mm > RADIUS_MM) & (np.hypot(ACROSS_MM, 2 * DOWN_MM) > belly_mm / 2)
    assert in_outline(muscle) == in_outline(muscle, "largest_island")


@pytest.mark.parametrize(
    ("where", "hu"),
    [
        (np.hypot(ACROSS_MM - 14, DOWN_MM) < 2, 55),
        (np.hypot(ACROSS_MM - 14, DOWN_MM) < 3, 600),
        ((RADIUS_MM > 17.2) & (DOWN_MM > 0), 55),
        ((ACROSS_MM > 12) & (ACROSS_MM < 15), -15),
    ],
    ids=["a vessel", "a loose body", "a neighbour's edge", "fascia"],
)
def test_what_lies_in_the_fat_round_a_wasted_muscle_does_not_widen_its_envelope(where, hu):
    ratios = ratios_of(np.select([RADIUS_MM < 9, where], [55, hu], -100), "envelope", OUTLINE)
    assert (ratios.atrophy, ratios.fatty_infiltration) == pytest.approx((0.75, 0), abs=0.01)


@given(st.integers(0, 10_000), st.floats(-150, 100), st.floats(0.5, 6))
def test_the_envelope_of_anything_gives_shares_of_the_outline(seed, mean_hu, sigma):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=OUTLINE.shape), sigma)
    hu = mean_hu + 60 * noise / noise.std()
    ratios = ratios_of(hu, "envelope", OUTLINE)
    assert min(ratios.atrophy, ratios.fatty_infiltration, ratios.secondary_bone) >= 0
    assert (hu[OUTLINE] < -29).mean() - 1e-9 <= ratios.degeneration <= 1 + 1e-9
