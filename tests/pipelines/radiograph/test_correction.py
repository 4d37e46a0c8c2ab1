import numpy as np
import pytest

from pipelines.catalogue.radiograph import (
    ACROMIOHUMERAL_DISTANCE,
    ACROMION_INDEX,
    CSA,
    PROJECTED_CSA,
)
from pipelines.errors import InputError
from pipelines.findings import Reason, Value, absent
from pipelines.images import Radiograph
from pipelines.radiograph.correction import overrulable, with_marks, with_view
from tests.sr_templates.examples import GAP, NO_INDEX, angles, declined

IMAGE = Radiograph("dx", np.zeros((300, 260), np.float32), column_mm=0.5)
# The acromion lies 75 pixels lateral to the glenoid line and 100 above the inferior rim.
POINTS = np.array([[200.0, 220], [200, 140], [125, 120], [100, 180]])
ENDS, NO_ENDS = np.array([[150.0, 125], [150, 145]]), np.empty(0)


def test_the_numbers_follow_the_marks_and_have_no_interval():
    finding = with_marks(angles(GAP, column_mm=0.5), IMAGE, "L", POINTS, ENDS)
    assert finding.number(CSA) == pytest.approx(np.degrees(np.arctan(0.75)))
    assert (finding.side, finding.number(ACROMION_INDEX), finding.number(ACROMIOHUMERAL_DISTANCE)) == (
        "L",
        0.75,
        10,
    )
    assert all(each.uncertainty is None for each in finding.values)


def test_a_declined_view_is_measured_with_a_caution_and_in_true_aspect():
    tall = Radiograph("dx", IMAGE.pixels, pixel_aspect=0.75)
    finding = with_marks(declined("radiograph"), tall, "R", POINTS, NO_ENDS)
    assert (finding.status, finding.number(CSA)) == ("measured", pytest.approx(45))
    assert "Metal lies at the joint." in finding.cautions[0]
    assert finding.value(ACROMIOHUMERAL_DISTANCE).reason


def test_an_abducted_arm_still_has_no_index():
    assert (
        with_marks(angles(NO_INDEX), IMAGE, "R", POINTS, NO_ENDS).value(ACROMION_INDEX).reason.code
        == "abducted"
    )


def test_an_ordinary_ap_stays_partial():
    ordinary = angles(*absent([CSA, ACROMION_INDEX], Reason("oblique", "Oblique.")))
    finding = with_marks(ordinary, IMAGE, "R", POINTS, NO_ENDS)
    assert finding.status == "partial"
    assert finding.number(PROJECTED_CSA) == pytest.approx(np.degrees(np.arctan(0.75)))


@pytest.mark.parametrize("code", ["humeral_implant", "fracture", "abducted"])
def test_an_altered_humerus_still_has_no_distance(code):
    altered = angles(GAP.withheld(Reason(code, "Altered.")), column_mm=0.5)
    assert with_marks(altered, IMAGE, "R", POINTS, ENDS).number(ACROMIOHUMERAL_DISTANCE) is None


def test_a_reader_may_prefer_another_true_ap():
    second = angles(*absent([CSA], Reason("other_view", "Another was measured.")), NO_INDEX)
    finding = with_marks(second, IMAGE, "R", POINTS, NO_ENDS)
    assert (finding.status, finding.number(ACROMION_INDEX)) == ("measured", None)


@pytest.mark.parametrize("ends", [ENDS[[0, 0]], ENDS[::-1], ENDS[0] + [[0, 0], [0, 0.5]]])
def test_ends_that_coincide_or_are_upside_down_are_refused(ends):
    with pytest.raises(InputError, match="must lie above"):
        with_marks(angles(GAP, column_mm=0.5), IMAGE, "R", POINTS, ends)


def test_a_reader_gets_no_distance_from_a_wrong_scale():
    finding = with_marks(angles(column_mm=5.0), IMAGE, "R", POINTS, ENDS)
    assert finding.value(ACROMIOHUMERAL_DISTANCE).reason.code == "wrong_scale"


def test_only_what_the_reader_overrules_is_given():
    fractured = angles(
        Value(CSA, reason=Reason("oblique", "Oblique.")),
        GAP.withheld(Reason("fracture", "Broken.")),
        column_mm=0.5,
    )
    for overruled, expected in [(["oblique"], (True, False)), (["fracture"], (False, True))]:
        finding = with_marks(fractured, IMAGE, "R", POINTS, ENDS, overruled)
        assert tuple(finding.number(row) is not None for row in (CSA, ACROMIOHUMERAL_DISTANCE)) == expected


def test_overruling_alone_is_said_and_leaves_the_other_intervals():
    gap = Value(ACROMIOHUMERAL_DISTANCE, 10.0, 1.5, graphic_px=ENDS, calibrated=False)
    oblique = absent([CSA, ACROMION_INDEX], Reason("oblique", "Oblique."))
    ordinary = angles(*oblique, gap, landmarks_px=POINTS, column_mm=0.5)
    assert [each.code for each in overrulable(ordinary)] == ["oblique"]
    finding = with_marks(ordinary, IMAGE, "R", POINTS, ENDS, ["oblique", "fracture"])
    assert [finding.value(row).text for row in (CSA, ACROMIOHUMERAL_DISTANCE)] == ["36.9°", "10.0 ± 1.5 mm"]
    assert finding.cautions == ("The reader has overruled the judgement that this view is no true AP.",)


@pytest.mark.parametrize("code", ["dislocated", "fracture"])
def test_the_injury_of_a_declined_view_stands_until_it_is_overruled(code):
    injured = declined("radiograph", reason=Reason(code, "Injured."))
    assert with_marks(injured, IMAGE, "R", POINTS, ENDS).value(ACROMION_INDEX).reason.code == code
    finding = with_marks(injured, IMAGE, "R", POINTS, ENDS, [code])
    assert finding.number(ACROMION_INDEX) == 0.75
    assert "overruled the suspicion" in finding.cautions[0]
    assert "Injured" not in " ".join(finding.cautions)


@pytest.mark.parametrize(("view", "code"), [("axillary", "axillary_view"), ("y", "y_view")])
@pytest.mark.parametrize("finding", [angles(), declined("radiograph", view="other", shows_shoulder=False)])
def test_a_view_that_is_named_no_ap_has_no_numbers(finding, view, code):
    named = with_view(finding, view)
    assert (named.view, named.reason.code, named.values, named.shows_shoulder) == (view, code, (), True)
    assert "The reader has named" in named.reason


def test_a_view_that_is_named_an_ap_is_measured_and_says_so():
    finding = with_marks(with_view(declined("radiograph", view="y"), "ap"), IMAGE, "R", POINTS, NO_ENDS)
    assert finding.status == "measured"
    assert "named this an AP view" in finding.cautions[0]
    assert with_view(finding, "ap") is finding


def test_a_distance_that_was_left_at_another_joint_is_dropped():
    finding = with_marks(angles(GAP, column_mm=0.5), IMAGE, "R", POINTS, ENDS + np.array([100, 140]))
    assert finding.number(ACROMIOHUMERAL_DISTANCE) is None


@pytest.mark.parametrize(
    "points",
    [
        POINTS[[1, 0, 2, 3]],
        POINTS[::-1],
        POINTS[[0, 1, 3, 2]],
        POINTS[[0, 0, 2, 3]],
        POINTS[[0, 1, 2, 1]],
        2 * POINTS,
    ],
)
def test_points_that_form_no_shoulder_on_the_image_are_refused(points):
    with pytest.raises(InputError):
        with_marks(angles(landmarks_px=POINTS), IMAGE, "R", points, NO_ENDS)
