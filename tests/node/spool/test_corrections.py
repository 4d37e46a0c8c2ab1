import shutil
import time
import zlib

import numpy as np
import pytest
from pydicom.uid import RLELossless

from node.admin import actions
from node.admin.search import list_studies
from node.records.tables import Delivery
from node.spool.arrival import read_arrival
from node.spool.retention import apply_retention
from pipelines.errors import InputError
from tests.builders import STUDY_UID, changed, ct_series, radiograph
from tests.node.archive import note_on
from tests.node.console.desk import invoke
from tests.node.harness import Pacs, Rig, small_dx
from tests.node.records.test_database import RELEASED
from tests.node.stepped import SteppedNode, notes, rejected, results, uids, withdrawal_reports

OTHER = {"PatientID": "P2", "PatientName": "Roe^Joe"}


def patients(objects):
    return {each.PatientID for each in objects}


def purge(node):
    apply_retention(node.site, time.time() + 15 * 86_400)
    assert all(study.purged for study in node.studies)


def another_radiograph(**attributes):
    return radiograph(np.arange(3000, dtype=np.uint16).reshape(60, 50), number=2, **attributes)


def test_results_for_the_wrong_patient_that_have_not_left_never_do(node):
    node.receive([radiograph()])
    node.measure()
    sent = node.process([radiograph(**OTHER)])
    assert patients(sent) == {"P2"} and sent == results(sent)
    wrong, _ = node.studies
    assert node.states == ["withdrawn", "measured"] and not wrong.findings
    assert {delivery.state for delivery in wrong.deliveries} == {"cancelled"}
    assert [event.study_id for event in node.events("corrected")] == [1, 2]
    assert actions.resend(node.site, wrong.id, "test") == 0


@pytest.mark.parametrize("deleted", [False, True])
def test_results_that_have_left_are_withdrawn_under_the_corrected_patient(node, deleted):
    first = node.process([radiograph()])
    if deleted:
        purge(node)
    second = node.process([radiograph(**OTHER)])
    assert patients(second) == {"P2"} and rejected(second) == uids(first)
    [note], [report] = notes(second), withdrawal_reports(second)
    assert note.ConceptNameCodeSequence[0].CodeValue == "113037"
    assert "withdrawn" in str(report.ContentSequence[2].TextValue) and "Doe" not in str(report)
    assert node.states == ["withdrawn", "measured"]
    purge(node)


def test_a_running_node_follows_a_correction_made_while_the_pacs_is_down(tmp_path, hasty):
    pacs = Pacs()
    rig = Rig(tmp_path, pacs.destination)
    with rig.running():
        with pacs:
            rig.send(small_dx())
            rig.settled()
        first = uids(pacs.received)
        for count, patient in enumerate(("P2", "P3"), 2):
            rig.send(small_dx(PatientID=patient))
            rig.settled(count, delivered=False)
        with pacs:
            assert [study.state for study in rig.settled(3)] == ["withdrawn", "withdrawn", "measured"]
    later = [each for each in pacs.received if each.SOPInstanceUID not in first]
    assert patients(later) == {"P3"} and rejected(later) == first


def test_a_correction_that_no_result_shows_still_gives_new_uids(node):
    first = node.process([radiograph(PatientBirthDate="UNKNOWN")])
    second = node.process([radiograph()])
    assert rejected(second) == uids(first) and len(results(second)) == len(first)


def test_an_image_that_moves_to_another_study_is_withdrawn_from_the_first(node):
    first = node.process([radiograph()])
    second = node.process([changed(radiograph(), StudyInstanceUID=f"{STUDY_UID}.2", **OTHER)])
    [note] = notes(second)
    assert (note.StudyInstanceUID, note.PatientID, rejected(second)) == (STUDY_UID, "P1", uids(first))
    assert patients(results(second)) == {"P2"}


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_results_of_an_earlier_release_are_withdrawn(tmp_path, release):
    shutil.copytree(RELEASED / release, tmp_path / "data")
    node = SteppedNode(tmp_path)
    first = node.studies[0]
    assert (first.modalities, first.identity.scanned_at) == ("DX", "2024-01-02 12:00")
    assert first.identity.search_key == "doe jane p1 a1" and first.identity.age_years == 60
    node.receive(small_dx(1, **OTHER))
    assert rejected(node.deliver()) == {result.sop_instance_uid for result in first.results}


def test_a_copy_in_another_transfer_syntax_is_the_same_image(node):
    first = node.process([radiograph()])
    copy = radiograph(**OTHER)
    copy.compress(RLELossless, generate_instance_uid=False)
    assert rejected(node.process([copy])) == uids(first)


@pytest.mark.parametrize("last", [0, 1])
def test_the_pixels_of_a_large_image_are_compared_to_their_end(node, monkeypatch, last):
    monkeypatch.setattr("node.spool.arrival.HEADER_BYTES", 2000)
    pixels = radiograph().pixel_array
    node.receive([radiograph(pixels)])
    pixels[-1, -1] += last
    node.receive([radiograph(pixels, **OTHER)])
    first, _ = node.studies
    [file] = node.site.folder.image_files(first.key)
    assert read_arrival(file)[0].pixel_checksum == zlib.crc32(radiograph().PixelData)
    assert first.images == last


def test_different_pixels_under_the_same_uids_stay_apart(node):
    node.process([radiograph()])
    sent = node.process([changed(radiograph(), PixelData=another_radiograph().PixelData, **OTHER)])
    assert node.states == ["measured", "measured"] and not notes(sent)


@pytest.mark.parametrize("state", ["pending", "refused"])
def test_undelivered_notices_follow_a_second_correction(node, state):
    first = node.process([radiograph()])
    node.receive([radiograph(**OTHER)])
    with node.site.database.writing() as session:
        session.query(Delivery).filter_by(state="pending").update({"state": state})
    node.measure()
    sent = node.process([radiograph(PatientID="P3")])
    assert patients(sent) == {"P3"} and rejected(sent) == uids(first) and len(withdrawal_reports(sent)) == 1


def test_two_images_may_swap_patients(node):
    node.process([radiograph(), another_radiograph(**OTHER)])
    node.process([radiograph(**OTHER)])
    node.process([another_radiograph()])
    assert node.states == ["measured", "measured"]
    sources = [[finding.source for finding in study.findings] for study in node.studies]
    assert sources == [[another_radiograph().SOPInstanceUID], [radiograph().SOPInstanceUID]]


def test_a_patient_that_comes_back_waits_for_the_administrator(node, tmp_path):
    first = node.process([radiograph()])
    second = node.process([radiograph(**OTHER)])
    assert node.process([radiograph()]) == node.process([radiograph(**OTHER)]) == []
    assert node.states == ["conflict", "conflict"] and "Study 2" in node.studies[0].reason
    for action in (actions.retry, actions.discard):
        with pytest.raises(InputError, match="shoulder-node choose"):
            action(node.site, 1, "test")
    actions.resend(node.site, 2, "test")
    assert node.deliver() == []

    assert "Study 1 is chosen" in invoke(Rig(tmp_path, {"folder": node.archive, "name": "PACS"}), "choose", 1)
    third = node.process()
    assert node.states == ["measured", "withdrawn"] and patients(third) == {"P1"}
    assert rejected(third) == uids(results(second))
    assert any(each.Modality == "SR" for each in results(third))
    assert not uids(third) & uids(first)
    with pytest.raises(InputError, match="not in conflict"):
        actions.choose(node.site, [2], "test")


def test_the_order_within_one_association_counts(node):
    assert node.process([radiograph(), radiograph(**OTHER), radiograph()]) == []
    assert node.states == ["conflict", "conflict"]


def test_an_older_copy_on_an_association_that_stays_open_does_not_win(node):
    still_open = node.receive([radiograph()], close=False)
    time.sleep(0.02)
    node.receive([radiograph(**OTHER)])
    still_open.close(cut_short=False)
    assert node.process() == []


@pytest.mark.parametrize(("chosen", "expected"), [([1], {"P1"}), ([2], {"P2"}), ([1, 2], {"P1", "P2"})])
def test_a_copy_from_another_caller_stops_even_the_outbox(node, chosen, expected):
    node.receive([radiograph()])
    node.measure()
    assert node.process([radiograph(**OTHER)], caller="OTHER@127.0.0.1") == []
    actions.choose(node.site, chosen, "test")
    sent = node.process()
    assert patients(sent) == expected and sent == results(sent)


@pytest.mark.parametrize(
    ("correction", "resent_from"),
    [({"PatientName": "Doe^Zoë", "SpecificCharacterSet": "ISO_IR 192"}, 10), (OTHER, 8)],
    ids=["name", "overlap"],
)
def test_a_ct_that_is_corrected_halfway_is_measured_whole(node, correction, resent_from):
    corrected = ct_series(**correction)
    sent = node.process([*ct_series()[:10], *corrected[resent_from:]])
    assert node.states == ["withdrawn", "measured"]
    assert {str(each.PatientName) for each in sent} == {correction["PatientName"]}
    assert [volume.hu.shape[0] for volume in node.models.seen] == [20]
    assert node.process(corrected) == []


def test_the_choice_of_the_first_name_gets_the_whole_ct_back(node):
    first, second = ct_series(), ct_series(PatientName="Doe^Janet")
    assert node.process([*first[:8], *second[8:14], *first[14:]]) == []
    actions.choose(node.site, [1], "test")
    assert {str(each.PatientName) for each in node.process()} == {"Doe^Jane"}
    assert [study.images for study in node.studies] == [20, 0]


def test_halves_of_a_series_under_two_patient_ids_stay_apart(node):
    node.receive([*ct_series()[:10], *ct_series(PatientID="P2")[10:]])
    assert [study.images for study in node.studies] == [10, 10]


@pytest.mark.parametrize("new", [{}, {"SeriesInstanceUID": "1.2.3"}, {"SOPInstanceUID": "1.2.4"}])
def test_an_image_sent_as_left_and_again_as_right_is_a_right_shoulder(node, new):
    first = node.process([radiograph(ImageLaterality="L")])
    second = node.process([radiograph(ImageLaterality="R", **new)])
    assert [finding.side for finding in node.studies[0].findings] == ["R"]
    assert rejected(second) == uids(first) and not withdrawal_reports(second)


def test_a_corrected_accession_number_is_found_and_reported(node):
    node.process([radiograph()])
    sent = node.process([radiograph(AccessionNumber="B2")])
    assert len(list_studies(node.site, query="B2")) == 1
    assert {each.AccessionNumber for each in sent} == {"B2"}


@pytest.mark.parametrize("code", ["113001", "113037", "113038"])
def test_a_study_is_measured_again_without_its_rejected_images(node, code):
    right, left = radiograph(ImageLaterality="R"), another_radiograph(ImageLaterality="L")
    first = node.process([right, left])
    second = node.process([note_on([left], code)])
    assert [finding.side for finding in node.studies[0].findings] == ["R"]
    assert rejected(second) == uids(first) and results(second)
    assert node.process([left]) == []


def test_a_rejection_reaches_a_deleted_study_and_spares_the_other_modality(node):
    cuff = node.process(ct_series())
    angles = node.process([radiograph()])
    purge(node)
    sent = node.process([note_on([radiograph()], **OTHER)])
    assert rejected(sent) == uids(angles) and patients(sent) == {"P1"} and len(withdrawal_reports(sent)) == 1
    study = node.studies[0]
    assert {result.sop_instance_uid for result in study.results if result.current} == uids(cuff)
    assert (study.state, [finding.kind for finding in study.findings]) == ("measured", ["ct"])


def test_the_rejection_of_a_newer_copy_brings_the_older_back(node):
    newer = radiograph(number=2, ImageLaterality="R")
    node.process([radiograph(ImageLaterality="L"), newer, note_on([newer])])
    assert [finding.side for finding in node.studies[0].findings] == ["L"]


def test_a_note_may_come_before_its_images(node):
    assert node.process([note_on([radiograph()])]) == node.process([radiograph()]) == []
    assert node.states == ["withdrawn"]


def test_other_key_objects_reject_nothing(node):
    node.process([radiograph()])
    for code in ("113000", "113039"):
        assert node.process([note_on([radiograph()], code)]) == []
    assert node.states == ["measured"]
