from dataclasses import replace

import numpy as np
import pytest

from pipelines.ct import pipeline, shoulder
from pipelines.ct.limits import Refusal, check_scapula
from pipelines.ct.locator import Detection
from pipelines.ct.posture import Head
from tests.pipelines.ct.drawn import POINTS_MM, anatomy, ball

NECK = ball(POINTS_MM, [0, 7, -7], 15)


@pytest.mark.parametrize(("neck", "hu"), [(ball(POINTS_MM, [0, 7, -7], 8), 400), (NECK, 60)])
def test_a_frame_without_a_neck_of_bone_is_refused(neck, hu):
    with pytest.raises(Refusal, match="could not be aligned"):
        check_scapula(anatomy(np.where(neck, hu, 50), scapula=neck), None, 70, {})


def test_a_small_shoulder_is_a_childs_only_if_no_age_is_given():
    drawn, head = anatomy(np.where(NECK, 400, 50), scapula=NECK), Head(np.array([29.0, 7, 0]), is_cut=False)
    check_scapula(drawn, head, 70, {})
    check_scapula(drawn, replace(head, is_cut=True), None, {})
    check_scapula(drawn, head, None, {"dislocated": "The head lies medially for this reason."})
    with pytest.raises(Refusal, match="child"):
        check_scapula(drawn, head, None, {})


@pytest.mark.parametrize(("support", "shows_shoulder"), [(60, False), (900, True)])
def test_a_poor_fit_is_reported_only_with_evidence_of_a_scapula(
    study, measure, monkeypatch, support, shows_shoulder
):
    monkeypatch.setattr(pipeline, "find_scapulae", lambda *_: [Detection(study[1], support, agreement=0.3)])
    (finding,) = measure(study[0])
    assert finding.status == "declined" and finding.shows_shoulder is shows_shoulder


def test_noise_that_no_filter_tames_is_refused(volume, measure, monkeypatch):
    monkeypatch.setattr(shoulder, "choose_filter_mm", lambda _: None)
    assert [finding.reason.code for finding in measure(volume)] == ["noise"]
