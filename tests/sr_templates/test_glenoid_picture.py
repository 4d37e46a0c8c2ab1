from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pipelines.catalogue import ct
from pipelines.ct.bone_angles import bone_numbers, rim_normal
from pipelines.ct.glenoid_circle import with_outline
from pipelines.ct.glenoid_views import cut_views
from pipelines.ct.sampling import Scan
from pipelines.findings import Ellipsoid, Glenoid, Plane, Value, absent
from pipelines.images import Volume
from sr_templates import palette
from sr_templates.pictures.figure import render_all
from tests.pipelines.ct.test_glenoid_circle import pear
from tests.sr_templates.examples import CUT, cuff, frame, items, numbers, of_kind, results, texts

CENTRE = np.array([20.0, 9, -3])
EN_FACE, AXIAL, EDGE_ON = np.s_[96:636, 32:632], np.s_[96:636, 648:1248], np.s_[790:1290, 648:1248]


def retroverted(side, loss=0.0):
    """By 25°, with the head behind the scapular plane."""
    turn = Rotation.from_euler("z", -25, degrees=True).apply
    rim = CENTRE + turn([[0, 0, 18], [0, 0, -18], [0, 14, 0], [0, -14, 0]])
    head = Ellipsoid(CENTRE + turn([24, 0, 0]), 22 * np.eye(3))
    marks = (CENTRE, rim_normal(rim), rim, head, CENTRE + turn([30, -10, 32]))
    volume = Volume("", np.zeros((4, 4, 4), np.int16), np.eye(4), 1)
    views = cut_views(volume, Scan.of(volume), frame(side), Glenoid(*marks))
    front, up = turn([[0, 1, 0], [0, 0, 1]]) @ frame(side).axes
    en_face = Plane(
        np.zeros((121, 121), "f"), 0.5, frame(side).to_patient(CENTRE) + 30 * (front + up), -front, -up
    )
    glenoid = with_outline(Glenoid(*marks, (*views, en_face)), CENTRE + turn(pear(loss).en_face.outline_mm))
    values = [Value(row, number, 0.05) for row, number in bone_numbers(glenoid).items()]
    return cuff(side, glenoid=glenoid).with_values(values)


def pixels(finding, panel, colour):
    """As (column, row)."""
    picture = np.asarray(render_all(finding)["glenoid"], float)[panel]
    return np.argwhere(np.abs(picture - colour).max(axis=-1) < 25)[:, ::-1]


@pytest.mark.parametrize(("side", "lateral"), [("R", -1), ("L", 1)])
def test_the_axial_view_is_seen_from_below_with_the_face_and_head_where_they_lie(side, lateral):
    face, head = (pixels(retroverted(side), AXIAL, colour) for colour in (palette.ANGLE, palette.GAP))
    slope = np.polyfit(face[:, 1], face[:, 0], 1)[0]
    assert slope == pytest.approx(-lateral * np.tan(np.radians(25)), abs=0.02)
    towards_head = head.mean(axis=0) - face.mean(axis=0)
    assert towards_head[1] / towards_head[0] == pytest.approx(lateral * np.tan(np.radians(25)), abs=0.05)
    assert lateral * towards_head[0] > 0


def test_a_withheld_value_has_no_line():
    finding = retroverted("R")
    assert len(pixels(finding, EDGE_ON, palette.ANGLE)) > 300
    assert len(pixels(finding.with_values(absent([ct.CSA_ON_CT], CUT)), EDGE_ON, palette.ANGLE)) == 0


@pytest.mark.parametrize("side", "RL")
def test_a_defect_is_drawn_on_the_left_of_the_en_face_view(side):
    intact, lost = (pixels(retroverted(side, loss), EN_FACE, palette.ANGLE) for loss in (0, 0.25))
    assert len(lost) > len(intact) + 100
    assert lost[:, 0].mean() < intact[:, 0].mean() - 10


def test_a_finding_that_was_stored_without_the_en_face_view_is_drawn():
    finding = retroverted("R")
    stored = replace(finding, glenoid=replace(finding.glenoid, views=finding.glenoid.views[:3], en_face=None))
    assert len(pixels(stored, EN_FACE, palette.GAP)) > 300


def test_the_glenoid_goes_out_as_a_second_key_image_and_with_its_definitions():
    sent = results(retroverted("R"))
    first, second = of_kind(sent, "key_image")
    assert (first.InstanceNumber, second.InstanceNumber) == (1, 2)
    assert first.SeriesInstanceUID == second.SeriesInstanceUID
    assert first.SOPInstanceUID != second.SOPInstanceUID
    [report] = of_kind(sent, "report")
    stated = numbers(*items(report, "SCAPULA_ANGLES"))
    assert (stated["GLENOID_VERSION"], stated["SUBLUXATION_U90"]) == (-25, 0.05)
    assert (stated["GLENOID_HEIGHT"], stated["BONE_LOSS_U90"]) == (36, 5)
    assert "A centred head has half" in " ".join(texts(report))
    assert list(render_all(cuff())) == [""]
