"""The guards of single muscles, on the generated shoulder's section."""

from dataclasses import replace

import numpy as np
import pytest

from pipelines.catalogue import ct
from pipelines.ct.artefacts import Artefacts
from pipelines.ct.cautions import tissue_cautions
from pipelines.ct.correction import with_outlines
from pipelines.ct.cuff import measure_cuff
from pipelines.ct.section import PIXEL_MM, section_points
from pipelines.findings import Arm, Muscle, Thresholds
from pipelines.networks.store import LIMITS
from tests.pipelines.ct.drawn import ball

SSP, SSC, ISP, TM = Muscle
POINTS_MM = section_points(PIXEL_MM).numpy()
_, ANTERIOR, SUPERIOR = np.moveaxis(POINTS_MM, -1, 0)
NOWHERE = np.zeros(ANTERIOR.shape, bool)
SUBSCAPULARIS_MM = np.array([0, 24, -25.0])


@pytest.fixture
def remeasure(clean, volume, ct_models):
    def run(hu=clean.section.hu, metal_mm=(), vessels=NOWHERE, limits=None, **changes):
        outliner = ct_models.outliner
        if limits:
            outliner = replace(outliner, settings={**outliner.settings, LIMITS: limits})
        artefacts = Artefacts(clean.frame.to_patient(np.reshape(metal_mm, (-1, 3))), False, False, vessels)
        finding = replace(clean, section=replace(clean.section, hu=hu.astype(np.float32)), **changes)
        return measure_cuff(finding, volume, outliner, artefacts)

    return run


def code(finding, muscle, row=ct.DEGENERATION):
    reason = finding.value(row, muscle).reason
    return reason and reason.code


def with_fat(clean, muscle, share):
    return clean.section.hu + clean.outlines[muscle].tissues.premorbid * share * (-102 - clean.section.hu)


def test_diffuse_fat_shows_in_the_fat_fraction_and_the_ratios_keep_their_definition(clean, remeasure):
    finding = remeasure(with_fat(clean, SSC, 0.35))
    fraction = finding.value(ct.FAT_FRACTION, SSC)
    assert abs(fraction.number - 0.35) < min(0.05, fraction.uncertainty)
    assert finding.number(ct.DEGENERATION, SSC) < 0.1
    redrawn = with_outlines(finding, {SSC: finding.outlines[SSC].points_px})
    assert redrawn.number(ct.FAT_FRACTION, SSC) == pytest.approx(fraction.number, abs=0.005)


def test_a_fifth_of_fat_is_detected_in_a_muscle_that_bone_brightens(clean, remeasure):
    inside = clean.outlines[SSC].tissues.premorbid
    references = replace(clean.references, brightening_hu={SSC: 17})
    finding = remeasure(with_fat(clean, SSC, 0.2) + 0.8 * 17 * inside, references=references)
    for each in (finding, with_outlines(finding, {SSC: finding.outlines[SSC].points_px})):
        assert each.number(ct.FAT_FRACTION, SSC) == pytest.approx(0.2, abs=0.05)


def test_fat_at_the_notch_is_called_normal_only_where_the_rest_of_infraspinatus_is_sound(clean):
    def codes(fat):
        hu = np.where(clean.outlines[ISP].tissues.premorbid, np.where(fat, -100, 55), clean.section.hu)
        finding = replace(clean, section=replace(clean.section, hu=hu.astype(np.float32)))
        return [each.code for each in with_outlines(finding, {ISP: clean.outlines[ISP].points_px}).cautions]

    from_notch_mm = np.hypot(ANTERIOR, SUPERIOR)
    at_notch = from_notch_mm < np.quantile(from_notch_mm[clean.outlines[ISP].tissues.premorbid], 0.13)
    assert codes(at_notch) == ["notch_fat"]
    assert codes(NOWHERE) == codes(at_notch | (SUPERIOR % 6 < 2)) == []


def test_thick_slices_cost_the_ratios_of_a_muscle_whose_fat_they_hide(clean, remeasure):
    finding = remeasure(with_fat(clean, SSC, 0.35), slice_mm=3.75)
    assert code(finding, SSC) == "hidden_fat"
    assert finding.number(ct.FAT_FRACTION, SSC) == pytest.approx(0.35, abs=0.05)
    assert code(with_outlines(finding, {SSC: finding.outlines[SSC].points_px}), SSC) == "hidden_fat"
    assert code(remeasure(slice_mm=3.75), SSC) is None


def with_septum(clean, share_below):
    """A sheet of fat, 1.6 mm thick, right across subscapularis."""
    level_mm = np.quantile(SUPERIOR[clean.outlines[SSC].tissues.premorbid], share_below)
    is_sheet = (np.abs(SUPERIOR - level_mm) < 0.9) & (clean.section.hu < 166)
    return np.where(is_sheet, -100, clean.section.hu)


def test_a_muscle_that_a_sheet_of_fat_halves_is_not_called_half_wasted(clean, remeasure):
    hu = with_septum(clean, 0.45)
    finding, sheet_share = remeasure(hu), np.mean((hu == -100)[clean.outlines[SSC].tissues.premorbid])
    for each in (finding, with_outlines(finding, {SSC: finding.outlines[SSC].points_px})):
        assert each.number(ct.ATROPHY, SSC) < 0.05
        assert each.number(ct.FATTY_INFILTRATION, SSC) == pytest.approx(sheet_share, abs=0.015)
        assert not list(tissue_cautions(each))


def test_the_papers_rule_counts_the_smaller_half_as_atrophy_and_says_so(clean, remeasure):
    # The neighbouring sections lack the sheet, which would make the interval too wide.
    rule, limits = Thresholds(remaining_muscle="largest_island"), {"widest_margin": 1}
    finding = remeasure(with_septum(clean, 0.45), limits=limits, thresholds=rule)
    for each in (finding, with_outlines(finding, {SSC: finding.outlines[SSC].points_px})):
        assert each.number(ct.ATROPHY, SSC) == pytest.approx(0.47, abs=0.05)
        assert [(one.code, one.concerns) for one in tissue_cautions(each)] == [("detached_muscle", SSC)]


@pytest.mark.parametrize("arm", [Arm.RAISED, Arm.UNKNOWN])
def test_unless_the_arm_is_down_thick_slices_cost_teres_minor(remeasure, arm):
    finding = remeasure(arm=arm, slice_mm=4.0)
    assert [code(finding, muscle) for muscle in Muscle] == [f"arm_{arm}", None, f"arm_{arm}", "no_outline"]
    assert TM not in finding.outlines and finding.number(ct.PREMORBID_AREA, SSP)


def test_an_infraspinatus_along_the_scans_end_gets_no_area(clean, remeasure):
    lowest_mm = SUPERIOR[clean.outlines[ISP].tissues.premorbid].min()
    finding = remeasure(np.where(lowest_mm - 8 > SUPERIOR, np.nan, clean.section.hu))
    assert code(finding, ISP, ct.PREMORBID_AREA) == "scan_edge" and code(finding, SSP) is None


def test_the_limits_come_with_the_weights(clean, remeasure):
    areas = dict.fromkeys(Muscle, (0, 9000)) | {SSC: (0, 500)}
    finding = remeasure(limits={"areas_mm2": areas, "widest_margin": 0.001})
    assert (code(finding, SSC), code(finding, TM)) == ("no_outline", "uncertain_outline")


@pytest.mark.parametrize(
    ("metal_mm", "streaks_hu", "expected"),
    [
        ([40, 24, -25], 0, None),
        ([40, 24, -25], 110 * np.sin(ANTERIOR), "metal_streaks"),
        ([40, 24, -25], -110, "metal_streaks"),
        ([7, 24, -25], 0, "metal_streaks"),
    ],
    ids=["spared", "bright and dark", "dark", "beside"],
)
def test_an_anchor_costs_the_ratios_only_where_its_streaks_reach(
    clean, remeasure, metal_mm, streaks_hu, expected
):
    anchor_mm = metal_mm + np.arange(-6, 7)[:, None] * clean.frame.axes[:, 2]
    in_its_slices = np.abs((POINTS_MM - metal_mm) @ clean.frame.axes[:, 2]) < 7
    assert code(remeasure(clean.section.hu + in_its_slices * streaks_hu, anchor_mm), SSC) == expected


def test_an_outline_that_takes_in_vessels_is_declined(clean, remeasure):
    vessel = ball(POINTS_MM, SUBSCAPULARIS_MM, 6)
    finding = remeasure(np.where(vessel, 150, clean.section.hu), vessels=vessel)
    assert "vessels" in finding.value(ct.PREMORBID_AREA, SSC).reason


def test_a_muscle_that_is_largely_dense_is_declined(clean, remeasure):
    finding = remeasure(thresholds=replace(clean.thresholds, bone_above_hu=53))
    assert code(finding, SSC, ct.PREMORBID_AREA) in ("dense_material", "no_outline")
    assert "fills much" in " ".join(str(finding.value(ct.PREMORBID_AREA, each).reason) for each in Muscle)
