"""Each guard, through the whole pipeline. The networks' answers on the phantom are changed one at a time."""

from dataclasses import replace

import numpy as np
import pytest

from pipelines.catalogue import radiograph as rows
from pipelines.radiograph import pipeline
from pipelines.radiograph.geometry import glenoid_height
from pipelines.radiograph.networks import examine

SCAPULA = {"csa_deg", "projected_csa_deg"}
INDEX = {"acromion_index", "projected_acromion_index"}
DISTANCE = {"distance_mm"}
ORDINARY = {"projected_csa_deg", "projected_acromion_index", "distance_mm"}


@pytest.fixture(scope="module")
def examined(phantom, models):
    seen, [joint] = examine(phantom[0], models)
    gap = replace(joint.gap, spread=np.full(2, 0.06))
    return seen, replace(joint, spread=np.full(4, 0.06), obliquity_deg=3.0, gap=gap)


@pytest.fixture
def judge(phantom, models, examined, monkeypatch):
    """Takes signs and fields of the joint, and `finder`, `image`, `points` and `ends` for the rest.
    `head` is lateral and superior from the inferior rim, in glenoid heights."""
    seen, joint = examined

    def run(
        finder=(), image=(), points=np.copy, ends=np.copy, gap_spread=0.06, joints=1, head=None, **changes
    ):
        if head:
            changes["head_px"] = joint.landmarks_px[0] - np.array(head) * glenoid_height(joint.landmarks_px)
        signs = joint.signs | {name: changes.pop(name) for name in joint.signs if name in changes}
        gap = replace(joint.gap, ends_px=ends(joint.gap.ends_px), spread=np.full(2, gap_spread))
        changes = {"signs": signs, "landmarks_px": points(joint.landmarks_px), "gap": gap} | changes
        changed = replace(joint, **changes | {"spread": np.array(changes.get("spread", joint.spread))})
        monkeypatch.setattr(
            pipeline, "examine", lambda *_: (replace(seen, **dict(finder)), [changed] * joints)
        )
        [finding] = pipeline.measure_radiographs([replace(phantom[0], **dict(image))], models)
        return finding

    return run


def given(finding):
    keys = {value.measurement.key for value in finding.values if value.number is not None}
    return keys - {"obliquity_deg", "tube_height_deg"}


def views(**shares):
    return {"views": dict.fromkeys(["ap", "axillary", "y", "other"], 0.0) | shares}


def moved(index, lateral=0.0, down=0.0):
    """One landmark, by glenoid heights. The phantom's arm is on the left."""
    return lambda points: points + np.outer(np.eye(4)[index], [-lateral, down]) * glenoid_height(points)


def test_a_clear_true_ap_gets_every_number(judge):
    finding = judge()
    assert (finding.status, given(finding), finding.cautions) == ("measured", SCAPULA | INDEX | DISTANCE, ())
    assert finding.number(rows.PROJECTED_CSA) == finding.number(rows.CSA)


UNDER_CORACOID = {"head": (-0.3, -0.1), "points": moved(3, lateral=-1, down=0.6)}
DECLINED = [
    ({"prosthesis": 0.9}, "prosthesis"),
    ({"finder": {"prosthesis": 0.9}}, "prosthesis"),
    ({"glenoid_implant": 0.9}, "glenoid_implant"),
    ({"dislocated": 0.9}, "dislocated"),
    ({"child": 0.9}, "child"),
    ({"image": {"age_years": 17.9}}, "child"),
    ({"cut_off": 0.9}, "cut_off"),
    ({"points": lambda points: points - [0, points[2, 1] + 2]}, "cut_off"),
    ({"points": lambda points: points + np.array([1000, 0])}, "cut_off"),
    ({"points": lambda points: points / 6}, "too_small"),
    ({"tube_deg": 45}, "tube_height"),
    ({"tube_deg": -25}, "tube_height"),
    ({"abducted": 0.9, "obliquity_deg": 13}, "abducted"),
    ({"abducted": 0.9, "tilt_deg": 45}, "abducted"),
    ({"abducted": 0.9, "finder": views(ap=0.9, axillary=0.1)}, "axillary_view"),
    ({"spread": [0.06, 0.2, 0.06, 0.06]}, "unsure_landmarks"),
    ({"spread": [0.06, 0.06, np.nan, 0.06]}, "joint_not_found"),
    ({"spread": [0.3] * 4}, "joint_not_found"),
    (views(ap=0.4, y=0.6), "joint_not_found"),
    ({"finder": views(ap=0.1, y=0.9)}, "y_view"),
    ({"points": moved(2, down=0.6, lateral=-0.4)}, "implausible"),
    ({"points": moved(3, lateral=1)}, "implausible"),
    ({"points": moved(3, lateral=-1), "fracture": 0.8}, "implausible"),
    ({"points": moved(3, lateral=-1), "fracture": 0.95}, "fracture"),
    ({"tube_deg": 45, "fracture": 0.95}, "fracture"),
    ({"tube_deg": 45, "fracture": 0.95, "humeral_implant": 0.9}, "tube_height"),
    ({"cut_off": 0.9, "fracture": 0.95}, "cut_off"),
    (UNDER_CORACOID, "dislocated"),
    (UNDER_CORACOID | {"points": moved(3, lateral=-1.6, down=0.6)}, "dislocated"),
    (UNDER_CORACOID | {"head": (0.6, 0.5)}, "implausible"),
    (UNDER_CORACOID | {"head": (-0.2, 0.5)}, "implausible"),
    (UNDER_CORACOID | views(ap=0.7, y=0.3), "implausible"),
    (UNDER_CORACOID | {"spread": [0.06, 0.2, 0.06, 0.06]}, "unsure_landmarks"),
    ({"points": lambda points: points[0] + [[0, 0], [0, -100], [-145, -85], [-150, -60]]}, "implausible"),
]


@pytest.mark.parametrize("obliquity_deg", [3, 35])
@pytest.mark.parametrize(("changes", "code"), DECLINED)
def test_each_fault_declines_a_true_and_an_ordinary_ap(judge, changes, code, obliquity_deg):
    finding = judge(**{"obliquity_deg": obliquity_deg} | changes)
    assert (finding.status, finding.reason.code, finding.shows_shoulder) == ("declined", code, True)


@pytest.mark.parametrize(
    ("shares", "view"),
    [
        ({"axillary": 0.95, "other": 0.05}, "axillary"),
        ({"y": 0.95, "other": 0.05}, "y"),
        ({"axillary": 0.45, "other": 0.35, "y": 0.2}, "other"),
        ({"ap": 0.7, "other": 0.3}, "other"),
    ],
)
def test_without_a_joint_only_a_sure_view_counts_as_a_shoulder(judge, shares, view):
    finding = judge(finder=views(**shares), joints=0)
    assert (finding.view, finding.shows_shoulder) == (view, view != "other")


@pytest.mark.parametrize("sign", ["humeral_implant", "fracture", "abducted"])
def test_an_altered_humerus_leaves_only_the_csa(judge, sign):
    finding = judge(**{sign: 0.9}, points=moved(3, lateral=sign == "abducted"), spread=[0.06, 0.06, 0.06, 1])
    assert given(finding) == SCAPULA
    assert {
        finding.value(row).reason.code for row in (rows.ACROMION_INDEX, rows.ACROMIOHUMERAL_DISTANCE)
    } == {sign}


@pytest.mark.parametrize("sign", ["humeral_implant", "fracture"])
def test_on_an_ordinary_ap_too(judge, sign):
    assert given(judge(**{sign: 0.9}, obliquity_deg=30)) == {"projected_csa_deg"}


def test_a_fracture_is_no_reason_to_ask_for_another_view(judge):
    reasons = {value.reason for value in judge(fracture=0.9, obliquity_deg=30).values if value.reason}
    assert {each.code for each in reasons} == {"oblique", "fracture"}
    assert "Grashey" not in " ".join(reasons)


def test_one_network_alone_calls_no_dislocation(judge):
    assert judge(head=(-0.3, -0.1)).status == "measured"


def test_an_image_that_is_stored_half_white_is_not_called_a_y_view(judge, examined):
    picture = examined[0].picture
    finding = judge(finder=views(y=1.0) | {"picture": picture.clip(0, np.percentile(picture, 60))}, joints=0)
    assert (finding.reason.code, finding.shows_shoulder) == ("saturated", True)


def test_an_unclear_tuberosity_costs_only_the_index(judge):
    assert given(judge(spread=[0.06, 0.06, 0.06, 0.3])) == SCAPULA | DISTANCE


@pytest.mark.parametrize("changes", [{"obliquity_deg": 18}, {"obliquity_deg": 12, "spread": [0.12] * 4}])
def test_an_ordinary_ap_is_partial(judge, changes):
    finding = judge(**changes)
    assert (finding.status, finding.reason.code, given(finding)) == ("partial", "oblique", ORDINARY)
    assert f"about {changes['obliquity_deg']}° from a true AP" in finding.reason


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"image": {"column_mm": None}}, "no_scale"),
        ({"image": {"column_mm": 1.0}}, "wrong_scale"),
        ({"image": {"column_mm": 0.1}}, "wrong_scale"),
        ({"gap": None}, "not_trained"),
        ({"gap_spread": 0.3}, "unsure_landmarks"),
        ({"gap_spread": np.nan}, "unsure_landmarks"),
        ({"ends": lambda ends: ends + np.array([[0, -80], [0, 0]])}, "unsure_landmarks"),
        ({"ends": lambda ends: ends[1] - [[30, 2], [0, 0]]}, "unsure_landmarks"),
        ({"ends": lambda ends: ends[1] - [[0, 6], [0, 0]], "gap_spread": 0.3}, "unsure_landmarks"),
        ({"ends": lambda ends: ends[1] - [[0, 6], [0, 0]], "gap_spread": 0.12}, "space_closed"),
        ({"ends": lambda ends: ends[::-1]}, "space_closed"),
        ({"ends": lambda ends: ends[1] - [[0, 2], [0, 0]]}, "space_closed"),
    ],
)
def test_each_fault_of_the_distance_costs_only_that(judge, changes, code):
    finding = judge(**changes)
    assert (given(finding), finding.value(rows.ACROMIOHUMERAL_DISTANCE).reason.code) == (
        SCAPULA | INDEX,
        code,
    )


@pytest.mark.parametrize("calibrated", [False, True])
def test_the_distance_is_in_millimetres(judge, calibrated):
    finding = judge(ends=lambda ends: ends[1] - [[7, 24], [0, 0]], image={"calibrated": calibrated})
    distance = finding.value(rows.ACROMIOHUMERAL_DISTANCE)
    assert (distance.number, distance.calibrated) == (pytest.approx(25 / 3), calibrated)


def test_a_slightly_oblique_view_gets_a_caution(judge):
    assert "about 12° from a true AP" in judge(obliquity_deg=12).cautions[0]


@pytest.mark.parametrize("row", [rows.CSA, rows.ACROMION_INDEX])
@pytest.mark.parametrize("worse", [{"spread": [0.09] * 4}, {"obliquity_deg": 16}])
def test_intervals_grow_with_doubt_and_obliquity(judge, row, worse):
    assert judge(**worse).value(row).uncertainty > judge().value(row).uncertainty
