import time
from dataclasses import replace

import pytest

from node.admin import actions
from node.delivery import folder
from node.delivery.courier import Courier
from node.lifecycle.measured import store_outcome
from node.lifecycle.outbox import Attempt
from node.records.tables import Study
from node.spool.retention import apply_retention
from node.work.job import Failure
from pipelines.catalogue.radiograph import CSA
from pipelines.errors import InputError
from pipelines.findings import Declined, Reason
from sr_templates.kinds import SOP_CLASSES, ResultKind
from tests import fakes
from tests.builders import changed, ct_series, radiograph, write
from tests.node.stepped import notes, rejected, results, uids, withdrawal_reports
from tests.sr_templates.validators import dicom3tools_errors


def show_no_shoulder(node):
    nothing = Reason("no_shoulder", "No shoulder was found.")
    node.models.measure_radiographs = lambda images: [
        Declined("radiograph", image.source, nothing, shows_shoulder=False) for image in images
    ]


def test_numbers_are_withdrawn_when_their_image_is_replaced_by_one_without_a_shoulder(node, tmp_path):
    first = node.process([radiograph(PatientName="Müller^Zoë", SpecificCharacterSet="ISO_IR 192")])
    show_no_shoulder(node)
    blank = radiograph(
        0 * radiograph().pixel_array, PatientName="Müller^Zoë", SpecificCharacterSet="ISO_IR 192"
    )
    second = node.process([blank])
    [report], [note] = withdrawal_reports(second), notes(second)
    assert len(second) == 2 and rejected(second) == uids(first) and node.states == ["no_shoulder"]
    assert note.ConceptNameCodeSequence[0].CodeValue == "113001" and report.PatientName == "Müller^Zoë"
    [series] = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.SeriesInstanceUID == next(each for each in first if each.Modality == "SR").SeriesInstanceUID
    assert node.process(second) == [] and node.events("ignored")
    assert dicom3tools_errors([*node.archive.rglob("*.dcm")], *write([blank], tmp_path / "source")) == []


@pytest.mark.parametrize("has_left", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        {"PixelData": bytes(len(radiograph().PixelData))},
        {"ImageLaterality": "R"},
        {"ImageLaterality": "R", "SOPInstanceUID": "1.2.4"},
    ],
    ids=["pixels", "side", "side and UID"],
)
def test_numbers_do_not_outlast_their_image_when_its_successor_fails(node, change, has_left):
    image = radiograph(ImageLaterality="L")
    node.receive([image])
    node.measure()
    first = node.deliver() if has_left else []
    node.receive([changed(image, **change)])
    with node.site.database.writing() as session:
        store_outcome(node.site, session, session.get_one(Study, 1), Failure("The worker stopped."))
    second = node.deliver()
    assert not results(second) and rejected(second) == uids(first)
    assert node.states == ["failed"] and not node.studies[0].findings


def test_a_side_that_is_corrected_after_deletion_does_not_leave_the_old_report(node):
    right = radiograph(ImageLaterality="R")
    left = radiograph(right.pixel_array[:, ::-1], number=2, ImageLaterality="L")
    first = node.process([right, left])
    apply_retention(node.site, time.time() + 15 * 86_400)
    assert rejected(node.process([changed(left, ImageLaterality="R")])) == uids(first)


def test_a_deleted_ct_keeps_its_report_while_radiographs_are_added(node):
    series = ct_series()
    uid = series[0].SeriesInstanceUID
    node.models.answers[uid] = [Declined("ct", uid, Reason("metal", "Metal."), side="L")]
    of_ct = uids(node.process(series))
    apply_retention(node.site, time.time() + 15 * 86_400)
    for side in "LR":
        assert not rejected(node.process([radiograph(ImageLaterality=side)])) & of_ct
    assert sorted(finding.kind for finding in node.studies[0].findings) == ["ct", "radiograph"]


def test_results_that_were_discarded_unsent_go_out_when_their_study_comes_again(node):
    node.receive([radiograph()])
    node.measure()
    actions.discard(node.site, 1, "test")
    assert len(node.process([radiograph()])) == 3
    assert node.events("finished")[-1].summary == "Made 3 results; 3 in the outbox."


def test_a_result_that_changes_back_has_new_uids_and_the_other_modality_stays(node):
    cuff = node.process(ct_series())
    left, right, again = (node.process([radiograph(ImageLaterality=side)]) for side in "LRL")
    assert len(results(again)) == len(left)
    assert rejected(right) == uids(left) and rejected(again) == uids(results(right))
    current = {result.sop_instance_uid for result in node.studies[0].results if result.current}
    assert current == uids(cuff) | uids(results(again))


def test_a_replaced_report_gets_words_when_its_successor_never_leaves(node):
    first = node.process([radiograph(ImageLaterality="L")])
    node.receive([radiograph(ImageLaterality="R")])
    node.measure()
    show_no_shoulder(node)
    sent = node.process([radiograph()])
    assert len(withdrawal_reports(sent)) == 1 and rejected(sent) == uids(first) and not results(sent)


def test_results_wait_while_new_images_of_their_study_are_measured(node):
    node.receive([radiograph(ImageLaterality="L")])
    node.measure()
    node.receive([radiograph(ImageLaterality="R")])
    assert node.deliver() == []


def test_results_wait_while_their_study_uid_arrives_under_another_patient(node):
    node.receive([radiograph()])
    node.measure()
    correction = node.receive([radiograph(PatientID="P2")], close=False)
    assert node.deliver() == []
    correction.close(cut_short=False)
    assert {each.PatientID for each in node.process()} == {"P2"}


def test_a_correction_stops_a_set_on_its_way_and_withdraws_what_has_left(node, monkeypatch):
    store = folder._store

    def overtaken(root, result):
        monkeypatch.setattr(folder, "_store", store)
        node.receive([radiograph(PatientID="P2")])
        return store(root, result)

    monkeypatch.setattr(folder, "_store", overtaken)
    sent = node.process([radiograph()])
    assert len(results(sent)) == len(withdrawal_reports(sent)) == 1 and rejected(sent) == uids(results(sent))


def test_a_result_that_went_unanswered_is_withdrawn_under_the_uid_that_it_went_with(node, monkeypatch):
    unanswered = []

    def silent(root, result):
        if result.SOPClassUID == SOP_CLASSES[ResultKind.REPORT]:
            return Attempt("refused", "It does not accept this class.")
        unanswered.append(result)
        return Attempt("unanswered", "Silence.")

    with monkeypatch.context() as patch:
        patch.setattr(folder, "_store", silent)
        node.process([radiograph()])
    assert rejected(node.process([radiograph(PatientID="P2")])) == uids(unanswered)
    assert len(uids(unanswered)) == 3


def narrow(node, **settings):
    [destination] = node.settings.destinations
    node.settings = node.settings.model_copy(
        update={"destinations": (destination.model_copy(update=settings),)}
    )
    node.site = replace(node.site, settings=node.settings)


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [({"report"}, ["SR", "SR"]), ({"key_image", "rejection_note"}, ["KO", "SC"]), ({"key_image"}, ["SC"])],
)
def test_a_destination_gets_only_the_notices_of_its_kinds(node, kinds, expected):
    narrow(node, kinds=kinds)
    first = node.process([radiograph()])
    sent = node.process([radiograph(PatientID="P2")])
    assert sorted(each.Modality for each in sent) == expected and rejected(sent) <= uids(first)


def test_a_destination_for_numbers_only_gets_no_refusal_but_hears_of_a_withdrawal(node):
    narrow(node, numbers_only=True, kinds={"report", "key_image", "rejection_note"})
    series = ct_series()
    uid = series[0].SeriesInstanceUID
    metal = Declined("ct", uid, Reason("metal", "Metal."), side="L")
    node.models.answers[uid] = [fakes.cuff(uid), metal]
    first = node.process(series)
    assert sorted((each.Modality, each.get("ImageLaterality")) for each in first) == [
        ("SC", "R"),
        ("SR", None),
    ]
    assert actions.resend(node.site, 1, "test") == 2

    node.models.answers[uid] = [metal]
    actions.retry(node.site, 1, "test")
    second = node.process()
    assert not results(second) and rejected(second) == uids(first) and len(withdrawal_reports(second)) == 1
    assert actions.resend(node.site, 1, "test") == 0


def measure_csa_as(node, csa_deg):
    def measure(images):
        findings = fakes.FakeModels().measure_radiographs(images)
        return [each.with_values([replace(each.value(CSA), number=csa_deg)]) for each in findings]

    node.models.measure_radiographs = measure


def test_another_processor_sends_nothing_even_where_a_number_rounds_the_other_way(node):
    measure_csa_as(node, 33.049999)
    node.process([radiograph()])
    [before] = node.studies
    measure_csa_as(node, 33.2)
    actions.retry(node.site, before.id, "test")
    assert node.process() == node.process([radiograph()]) == []
    assert node.studies[0].findings == before.findings

    measure_csa_as(node, 36.0)
    actions.retry(node.site, before.id, "test")
    assert len(results(node.process())) == 3


@pytest.mark.parametrize("corrected_before_the_start", [True, False])
def test_what_was_on_its_way_at_a_crash_is_withdrawn(node, monkeypatch, corrected_before_the_start):
    def crash(root, result):
        if corrected_before_the_start:
            node.receive([radiograph(PatientID="P2")])
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(folder, "_store", crash)
        node.process([radiograph()])
    Courier(node.site, "PACS", node.settings.destinations[0]).start_afresh()
    assert len(rejected(node.process([radiograph(PatientID="P2")]))) == 3


def test_what_found_its_destination_down_is_not_withdrawn_after_a_restart(node, monkeypatch):
    def down(destination):
        raise InputError("It is down.")

    with monkeypatch.context() as patch:
        patch.setattr(folder, "connect", down)
        node.process([radiograph()])
    Courier(node.site, "PACS", node.settings.destinations[0]).start_afresh()
    assert not notes(node.process([radiograph(PatientID="P2")]))
