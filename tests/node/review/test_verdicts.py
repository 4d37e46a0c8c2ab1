"""Accepting, correcting and rejecting, from the command to what the PACS gets."""

import json
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from sqlalchemy import select

from node.admin import details
from node.admin.quality import quality_of
from node.commands import verdicts as commands
from node.records.tables import StoredReview
from node.review.exam import OvertakenError
from node.review.files import read_reviews
from node.review.marks import Marks
from node.review.proposal import reviewed_together
from pipelines.catalogue.ct import PREMORBID_AREA
from pipelines.catalogue.radiograph import CSA, OBLIQUITY
from pipelines.errors import InputError
from pipelines.findings import Value
from pipelines.radiograph.shoulders import Candidate, combine_views
from tests.node.review.reading import CORRECTED, ISP, SSP, csa_of, reports, signed_by, view
from tests.node.stepped import rejected, results, uids, withdrawal_reports
from tests.sr_templates.examples import cuff, declined, numbers, of_kind, texts


def reviews(node):
    with node.site.database.reading() as session:
        return session.scalars(select(StoredReview).order_by(StoredReview.id)).all()


def test_accepting_replaces_the_automatic_results_with_verified_ones(node):
    automatic = node.process([view()])
    assert node.waiting == ["1-radiograph"]
    verified = node.accept(by="Müller^Zoë")
    assert signed_by(verified) == "Müller^Zoë" and numbers(*reports(verified)) == numbers(*reports(automatic))
    assert rejected(verified) == uids(automatic) and len(results(verified)) == len(automatic)
    assert [(each.verdict, each.touched, each.current) for each in reviews(node)] == [
        ("accepted", False, True)
    ]
    assert "accepted by Müller^Zoë" in node.events("accepted_on_review")[0].summary
    assert not node.waiting and not node.accept(by="Müller^Zoë")


def test_a_corrected_radiograph_has_the_reader_s_lines_and_numbers(node):
    automatic = node.process([view()])
    verified = node.correct()
    assert (signed_by(verified), csa_of(verified)) == ("ada", 36.9)
    assert not [code for code in numbers(*reports(verified)) if code.endswith("U90")]
    [state] = of_kind(verified, "presentation_state")
    angle = state.GraphicAnnotationSequence[0].GraphicObjectSequence[0].GraphicData
    assert angle[-2:] == [15.5, 20.5] and rejected(verified) == uids(automatic)
    [entry] = [each.as_json() for each in node.studies[0].findings]
    assert entry["landmarks_px"] == CORRECTED and entry["review"]["automatic"]["csa_deg"] == 33.0
    [row] = reviews(node)
    assert (row.verdict, list(row.changes["shapes"])) == ("corrected", ["acromion"])


def test_a_corrected_outline_is_in_the_segmentation_and_the_other_shoulder_is_accepted(node):
    automatic = node.process([*node.scan("R", "L"), view()])
    square = np.array([[25.5, 5.5], [45.5, 5.5], [45.5, 25.5], [25.5, 25.5]])
    muscles = {"supraspinatus": {"outline_mm": cuff("L").section.to_patient(square).tolist()}}
    verified = node.correct(kind="ct", side="L", muscles=muscles)
    assert signed_by(verified) == "ada"
    [tissues] = [each for each in of_kind(verified, "segmentation") if each.SeriesNumber == 9022]
    assert tissues.SegmentSequence[0].SegmentLabel == "L supraspinatus, premorbid"
    assert np.array_equal(np.argwhere(tissues.pixel_array[0])[[0, -1]], [[6, 26], [25, 45]])
    assert [(each.side, each.verdict) for each in reviews(node)] == [("R", "accepted"), ("L", "corrected")]
    # The radiograph has a report of its own, which this reader has not seen.
    assert details.verdict(node.studies[0]) == "reviewed in part"
    assert rejected(verified) == uids(each for each in automatic if each.SeriesNumber < 9050)
    assert node.waiting == ["1-radiograph"]


def test_a_finding_that_is_handed_back_unchanged_counts_as_untouched(node):
    node.process(node.scan("R"))
    finding = cuff()
    outline = finding.section.to_patient(finding.outlines[SSP].points_px).round(6)
    node.correct(kind="ct", muscles={SSP: {"outline_mm": outline.tolist()}})
    assert [(each.verdict, each.touched) for each in reviews(node)] == [("accepted", False)]


def test_the_side_can_be_changed_and_is_then_no_longer_assumed(node):
    node.process([view(side=None)])
    [key_image] = of_kind(node.correct(side="left", landmarks_px=None), "key_image")
    assert key_image.ImageLaterality == "L"
    assert [node.studies[0].findings[0].as_json()[key] for key in ("side", "side_assumed")] == ["L", False]


def test_a_report_says_when_its_side_is_not_the_image_s(node):
    node.set(hold="always").process([view()])
    assert any("tagged right, but the reader" in each for each in texts(*reports(node.correct(side="L"))))


def test_points_can_be_placed_on_a_declined_view(node):
    node.decline_radiographs()
    node.process([view()])
    assert node.states == ["declined"]
    verified = node.correct()
    assert csa_of(verified) == 36.9 and node.states == ["measured"]
    assert any("The view is oblique." in each for each in texts(*reports(verified)))


def test_rejecting_withdraws_and_a_later_acceptance_has_new_uids(node):
    automatic = node.process([view()])
    notices = node.reject(reason="Too oblique")
    assert not results(notices) and rejected(notices) == uids(automatic)
    assert any("ada" in each and "Too oblique" in each for each in texts(*withdrawal_reports(notices)))
    assert node.states == ["declined"] and "csa_deg" not in node.studies[0].findings[0].as_json()
    restored = node.accept(by="ben")
    assert csa_of(restored) == 33.0 and uids(restored).isdisjoint(uids(automatic))
    assert [(each.verdict, each.current) for each in reviews(node)] == [
        ("rejected", False),
        ("accepted", True),
    ]


def test_one_shoulder_can_be_rejected_and_stays_so(node):
    node.process(node.scan("R", "L"))
    exam = node.exams().open("1")
    right, left = exam.proposals
    node.exams().sign(exam, {right.id: right.marks, left.id: left.marks.changed(Marks(rejected="Metal"))})
    for verified in (node.deliver(), node.accept(by="ben")):
        assert any("Left shoulder" in each and "Metal" in each for each in texts(*reports(verified)))
        assert not [each for each in verified if each.SeriesNumber in (9021, 9022, 9023)]


def test_when_the_best_view_is_rejected_the_next_best_counts_with_its_interval(node, monkeypatch):
    measure = node.models.measure_radiographs

    def three_true_views(images):
        for finding, degrees in zip(measure(images), (16, 1, 3), strict=True):
            csa = replace(finding.value(CSA), number=30.0 + degrees, uncertainty=2.5)
            yield Candidate(finding.with_values([csa, Value(OBLIQUITY, degrees)]))

    monkeypatch.setattr(
        node.models, "measure_radiographs", lambda each: combine_views(three_true_views(each))
    )
    node.process([view(), view(2), view(3)])
    exam = node.exams().open("1")
    marks = {each.id: each.marks for each in exam.proposals}
    [best] = [each for each in exam.proposals if each.finding.status == "measured"]
    marks[best.id] = best.marks.changed(Marks(rejected="Blurred"))
    findings = reviewed_together(exam.proposals, marks, "ada", datetime.now())
    assert [each.number(OBLIQUITY) for each in findings if each.values and each.picture.size] == [3]
    node.exams().sign(exam, marks)
    assert any("33.0 +/- 2.5" in each for each in texts(*reports(node.deliver())))


def test_the_second_of_two_readers_sees_the_first_s_work_before_saving(node):
    node.process([view()])
    stale = node.exams("ben").open("1")
    node.correct(by="ada")
    with pytest.raises(OvertakenError):
        node.exams("ben").sign(stale, {each.id: each.marks for each in stale.proposals})
    assert "Corrected by ada" in node.exams("ben").open("1").notices[0]
    verified = node.accept(by="ben")
    assert (signed_by(verified), csa_of(verified)) == ("ben", 36.9)
    assert [each.by for each in reviews(node)] == ["ada", "ben"]


def test_a_bad_correction_changes_nothing(node):
    node.set(hold="always").process([view()])
    for finding, words in [
        ({"kind": "mri"}, "kind must be"),
        ({"kind": "ct"}, "has no ct to review"),
        ({"side": None}, "side must be"),
        ({"landmarks_px": None}, "has no landmarks_px"),
        ({"landmarks_px": CORRECTED[:3]}, "needs 4 points"),
        ({"landmarks_px": [[1, "a"]] * 4}, "list of points"),
        ({"landmarks_px": [[float("nan"), 1]] * 4}, "list of points"),
        ({"landmarks_px": [[1, 1]] * 4}, "do not form a shoulder"),
        ({"landmarks_px": (10 * np.array(CORRECTED)).tolist()}, "outside the image"),
        ({"acromiohumeral": 7}, "acromiohumeral"),
        ({"source": "1.2.3"}, "no finding whose source"),
        ({"by": "a\\b"}, "reader's name"),
        ({"number": 2}, "no study 2"),
    ]:
        with pytest.raises(InputError, match=words):
            node.correct(**finding)
    assert not node.deliver() and not reviews(node)


def test_a_file_may_come_from_powershell_and_from_analyze(node, tmp_path):
    node.process([view(), view(2, "L")])
    finding = {"kind": "radiograph", "side": "L", "source": "in/2.dcm", "landmarks_px": CORRECTED}
    (tmp_path / "findings.json").write_text(json.dumps({"findings": [finding]}), "utf-16")
    lines = commands.correct(node.site, 1, tmp_path / "findings.json", "ada", "test")
    assert "Critical shoulder angle: 36.9° (automatic: 33.0°)" in lines
    assert {each.side: each.verdict for each in reviews(node)} == {"R": "accepted", "L": "corrected"}


def test_an_outline_from_the_other_shoulder_is_refused(node):
    node.process(node.scan("R"))
    other = cuff("L")
    outline = other.section.to_patient(other.outlines[SSP].points_px)
    with pytest.raises(InputError, match="off this shoulder's section"):
        node.correct(kind="ct", muscles={SSP: {"outline_mm": outline.tolist()}})


@pytest.mark.parametrize(
    ("outvoted", "side", "caution"),
    [
        (False, "R", "Check the side: the image is tagged right, but as displayed it looks like a left"),
        (False, "L", "The image is tagged right, but the reader has verified it as a left shoulder."),
        (True, "L", "The image is tagged right, but the reader has verified it as a left shoulder."),
        (True, "R", None),
    ],
)
def test_a_caution_about_the_side_follows_the_reader_s_choice(node, outvoted, side, caution):
    """The image looks left. If another with its tag outvotes that tag, the node assumes the left."""
    measure = node.models.measure_radiographs
    node.models.measure_radiographs = lambda images: combine_views(map(Candidate, measure(images), "LR"))
    node.process([view(), view(2)][: 1 + outvoted])
    exam = node.exams().open("1")
    [disputed] = [each for each in exam.proposals if each.finding.side_disputed]
    marks = {each.id: each.marks for each in exam.proposals}
    node.exams().sign(exam, marks | {disputed.id: disputed.marks.changed(Marks(side=side))})
    [entry] = [each.as_json() for each in node.studies[0].findings if each.source == disputed.finding.source]
    assert (entry["side"], entry["side_assumed"]) == (side, False)
    assert [each[: len(caution or "")] for each in entry["cautions"]] == ([caution] if caution else [])
    assert entry.get("side_disputed", False) == (side == "R" and not outvoted)


def test_an_image_without_a_shoulder_does_not_count_in_the_quality_figures_once_reviewed(node):
    measure = node.models.measure_radiographs

    def with_a_knee(images):
        shoulder, other = measure(images)
        return [shoulder, replace(declined("radiograph", source=other.source), shows_shoulder=False)]

    node.models.measure_radiographs = with_a_knee
    node.process([view(), view(2)])
    assert quality_of(node.site, None).total == {"measured": 1}
    node.accept()
    assert quality_of(node.site, None).total == {"measured": 1, "accepted": 1}


def test_a_correction_that_changes_the_side_is_not_laid_on_that_side_s_y_view(node):
    measure = node.models.measure_radiographs

    def with_a_y_view(images):
        frontal, other = measure(images)
        return [frontal, declined("radiograph", source=other.source, side="L", view="y")]

    node.models.measure_radiographs = with_a_y_view
    node.process([view(), view(2, "L")])
    node.correct(side="L")
    assert [(each.side, each.verdict) for each in reviews(node)] == [("L", "corrected"), ("L", "accepted")]


def test_bone_that_an_outline_takes_in_beside_the_muscle_is_not_silently_counted_as_atrophy(node):
    series = node.scan("R")
    [finding] = node.models.answers[series[0].SeriesInstanceUID]
    finding.section.hu[60:80, 5:25], finding.section.hu[60:80, 5:20] = -100, 50
    finding.section.hu[60:80, 23:25] = 900
    node.process(series)
    square = np.array([[4.5, 59.5], [24.5, 59.5], [24.5, 79.5], [4.5, 79.5]])
    muscles = {SSP: {"outline_mm": finding.section.to_patient(square).tolist()}}
    said = " ".join(texts(*reports(node.correct(kind="ct", muscles=muscles))))
    assert "10% of the outline of supraspinatus lies on bone, and counts as atrophy." in said


def outline(left, top, right, bottom):
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) + 0.5
    return {"outline_mm": cuff().section.to_patient(corners).tolist()}


def test_the_later_outline_wins_and_the_stored_ones_do_not_overlap(node):
    node.set(hold="always").process(node.scan("R", muscles=(SSP, ISP)))
    node.correct(kind="ct", muscles={SSP: outline(24, 5, 60, 41)})
    node.correct(kind="ct", muscles={ISP: outline(24, 29, 64, 57)}, by="ben")
    node.accept(by="cy")
    areas = [
        node.studies[0].findings[0].as_json()["muscles"][each]["premorbid_area_mm2"] for each in (SSP, ISP)
    ]
    assert areas == pytest.approx([36 * 24 / 4, 40 * 28 / 4], abs=4)


def test_a_small_part_of_a_muscle_is_not_taken_for_the_whole(node):
    series = node.scan("R")
    [finding] = node.models.answers[series[0].SeriesInstanceUID]
    node.models.answers[finding.source] = [finding.with_values([Value(PREMORBID_AREA, 500.0, muscle=SSP)])]
    node.set(hold="always").process(series)
    with pytest.raises(InputError, match="only 20% of the area"):
        node.correct(kind="ct", muscles={SSP: outline(25, 5, 45, 25)})


def test_a_correction_without_a_number_is_not_signed(node):
    node.decline_radiographs()
    node.set(hold="always").process([view()])
    with pytest.raises(InputError, match="leaves no number"):
        node.correct(landmarks_px=None)
    assert not node.deliver()


@pytest.mark.parametrize("reason", ["", " ", "\n\t", "\N{NO-BREAK SPACE}", "\N{ZERO WIDTH SPACE}"])
def test_a_rejection_needs_a_reason(node, reason):
    with pytest.raises(InputError, match="needs a reason"):
        node.reject(reason=reason)


def test_a_correction_is_never_saved_as_another_reader_s_rejection(node):
    node.process([view()])
    node.reject(by="ada")
    exam = node.exams("ben").open("1")
    [proposal] = exam.proposals
    changes = Marks(shapes={"acromion": [(15, 20)]}, rejected=proposal.marks.rejected)
    with pytest.raises(InputError, match="Restore it"):
        node.exams("ben").sign(exam, {proposal.id: proposal.marks.changed(changes)})
    assert csa_of(node.correct(by="ben")) == 36.9


def test_a_reader_overrules_that_a_view_is_no_true_ap(node):
    node.doubt_true_ap()
    node.set(hold="always").process([view()])
    assert "CSA" not in numbers(*reports(node.correct()))
    verified = node.correct(overruled=["oblique"])
    assert csa_of(verified) == 36.9
    assert any("overruled the judgement" in each for each in texts(*reports(verified)))


def test_a_named_view_is_reported_and_kept_for_training(node):
    node.set(hold="always", keep_for_training=True).process([view()])
    with pytest.raises(InputError, match="belong on an AP view"):
        node.correct(view="y")
    [report] = reports(node.correct(view="y", landmarks_px=None))
    assert not numbers(report) and any("named this a scapular Y view" in each for each in texts(report))
    [kept] = (node.site.folder.training / "reviews").iterdir()
    assert read_reviews(kept)[0].review.changes["view"] == "y"
    assert csa_of(node.correct(view="ap")) == 36.9


def test_a_shoulder_that_only_a_reader_found_can_be_rejected_and_restored(node):
    node.models.measure_radiographs = lambda images: [
        declined("radiograph", source=each.source, side=None, shows_shoulder=False) for each in images
    ]
    node.process([view()])
    verified = node.correct()
    assert rejected(node.reject()) == uids(verified)
    assert csa_of(node.accept()) == 36.9
