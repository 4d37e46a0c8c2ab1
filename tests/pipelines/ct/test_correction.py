from dataclasses import replace

import numpy as np
import pytest

from pipelines.catalogue import ct
from pipelines.ct.cautions import tissue_cautions
from pipelines.ct.correction import with_outlines
from pipelines.ct.polygons import enclosed
from pipelines.errors import InputError
from pipelines.findings import STRUCTURES, Caution, Muscle, Reason, Value, absent
from tests.sr_templates.examples import cuff, partly_measured

SSP, SSC, ISP, TM = Muscle


def box(left, top, right, bottom):
    """Round these pixels, both ends included."""
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) + 0.5 * np.array(
        [[-1, -1], [1, -1], [1, 1], [-1, 1]]
    )


def test_a_muscle_is_measured_within_the_new_outline_and_has_no_interval():
    finding = cuff()
    finding.section.hu[60:80, 5:25], finding.section.hu[60:80, 5:20] = -100, 50
    corrected = with_outlines(finding, {SSC: box(5, 60, 24, 79)})
    assert corrected.number(ct.PREMORBID_AREA, SSC) == 100
    assert corrected.number(ct.ATROPHY, SSC) == 0.25
    assert all(each.uncertainty is None for each in corrected.values if each.muscle == SSC)
    assert corrected.value(ct.ATROPHY, TM) is finding.value(ct.ATROPHY, TM)


def test_nothing_remains_of_what_the_model_found_for_that_muscle():
    finding = cuff().with_values([Value(ct.SECONDARY_BONE, 0.2, muscle=SSP)])
    finding = replace(
        finding,
        cautions=(Caution("near_end", "The scan ends near supraspinatus."), *tissue_cautions(finding)),
    )
    corrected = with_outlines(finding, {SSP: box(25, 6, 45, 26)})
    for row in (ct.VOLUME, ct.TANGENT_SIGN):
        assert corrected.value(row, SSP).reason.code == "corrected"
    assert set(np.unique(corrected.voxel_labels.values)) == set(range(7)) - {1 + STRUCTURES.index(SSP)}
    assert corrected.cautions[0] == finding.cautions[0] and finding.cautions[1] not in corrected.cautions


def test_the_outline_of_a_mask_encloses_that_mask():
    for outline in cuff().outlines.values():
        mask = outline.tissues.premorbid
        assert (enclosed(outline.points_px, mask.shape) != mask).sum() < 0.03 * mask.sum()


def test_an_outline_does_not_lift_a_guard_that_lies_in_the_scan():
    corrected = with_outlines(partly_measured(), {SSP: box(25, 6, 45, 26), TM: box(40, 64, 60, 84)})
    assert corrected.value(ct.ATROPHY, SSP).reason.code == "arm_raised"
    assert corrected.number(ct.PREMORBID_AREA, SSP) and corrected.number(ct.ATROPHY, TM)


def test_a_raised_arm_also_withholds_a_muscle_that_the_model_did_not_find():
    finding = partly_measured().with_values(absent(ct.RATIOS, Reason("no_outline", "None was found."), ISP))
    finding = replace(finding, outlines={SSC: finding.outlines[SSC]})
    assert with_outlines(finding, {ISP: box(42, 34, 62, 54)}).number(ct.ATROPHY, ISP) is None


def test_an_outline_can_be_removed():
    corrected = with_outlines(cuff(), {TM: np.empty(0)})
    assert TM not in corrected.outlines
    assert {each.reason.code for each in corrected.values if each.muscle == TM} == {"not_marked"}


@pytest.mark.parametrize(
    ("points", "words"),
    [
        (box(25, 0, 45, 26), "beyond the scan"),
        (box(25, 6, 1e30, 26), "leaves the section"),
        (np.array([[10.0, 10], [20, 20], [30, 30]]), "is a sliver"),
        (box(20, 10, 50, 16), "is a sliver"),
        (box(20, 4, 50, 30)[[0, 1, 3, 2]], "crosses itself"),
        (np.vstack([box(20, 4, 50, 30), box(30, 4, 40, 20)]), "crosses itself"),
        (box(46, 38, 58, 50), "supraspinatus cuts through infraspinatus"),
    ],
)
def test_an_outline_that_cannot_be_measured_is_refused(points, words):
    with pytest.raises(InputError, match=words):
        with_outlines(cuff(), {SSP: points})


def test_one_muscle_cannot_be_outlined_under_two_names():
    finding = cuff()
    with pytest.raises(InputError, match="supraspinatus and infraspinatus enclose the same"):
        with_outlines(finding, {ISP: finding.outlines[SSP].points_px})


def test_a_neighbour_gives_way_to_an_outline_that_is_pulled_over_it():
    finding = cuff()
    corrected = with_outlines(finding, {SSP: box(25, 6, 60, 40)})
    assert corrected.number(ct.PREMORBID_AREA, SSP) == pytest.approx(36 * 35 / 4, abs=4)
    assert corrected.outlines[ISP].points_px[:, 1].mean() > 44
    before, taken = finding.outlines[ISP].tissues.premorbid, corrected.outlines[SSP].tissues.premorbid
    assert corrected.number(ct.PREMORBID_AREA, ISP) == pytest.approx((before & ~taken).sum() / 4, abs=4)
    assert sum(each.tissues.premorbid.astype(int) for each in corrected.outlines.values()).max() == 1
    assert corrected.value(ct.VOLUME, ISP).reason.code == "corrected"


def test_a_neighbour_that_is_only_touched_keeps_its_values_and_its_pixels():
    finding = cuff()
    corrected = with_outlines(finding, {SSP: box(25, 6, 60, 32)})
    assert corrected.value(ct.VOLUME, ISP) is finding.value(ct.VOLUME, ISP)
    assert not (corrected.outlines[SSP].tissues.premorbid & finding.outlines[ISP].tissues.premorbid).any()
