"""The service with the real routing and result objects, and models that are fakes."""

from pydicom.uid import RLELossless

from node.admin import actions
from node.work.worker import Worker
from tests.builders import ct_series
from tests.node import light
from tests.peers import wait_for


def load_with_fake_models(settings):
    from node.work.job import Analyzer
    from tests.fakes import FakeModels

    return Analyzer(FakeModels(), settings)


def test_a_gap_is_waited_for_a_resend_changes_nothing_and_new_thresholds_replace_the_report(rig, pacs):
    images = ct_series()
    with rig.configure(listener={"incomplete_seconds": 1000}).running(load_with_fake_models):
        rig.send(images[:8] + images[12:])
        wait_for(lambda: rig.studies()[0].reason == "Waiting for missing slices.")
        for part in (images[8:12], images):
            rig.send(part)
            wait_for(lambda part=part: len(rig.events("finished")) == 1 + (part is images))
        [study] = rig.settled()
    [first] = pacs.reports
    assert "outline_mm" not in str(study.findings) and study.findings[0].side == "R"

    with rig.configure(measurement={"fat_below_hu": -40}).running(load_with_fake_models):
        actions.retry(rig.site, study.id, "test")
        rig.settled()
    _, second = pacs.reports
    [predecessor] = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert predecessor.ReferencedSOPInstanceUID == first.SOPInstanceUID


def load_what_counts_decoded_slices(settings):
    def analyze(files, predecessors, wait_for_slices, read):
        analysis = light.analyze(files, predecessors, wait_for_slices, read)
        analysis.seconds = {"decoded": sum(len(read(path).decoded) for path in files)}
        return analysis

    return analyze


def test_images_are_decoded_while_their_association_is_still_open(rig, monkeypatch):
    images, rounds, read_ahead = ct_series(), [], Worker.read_ahead
    for image in images:
        image.compress(RLELossless, generate_instance_uid=False)

    def counting(*arguments):
        rounds.append(read_ahead(*arguments))
        return rounds[-1]

    monkeypatch.setattr(Worker, "read_ahead", counting)
    with rig.running(load_what_counts_decoded_slices):
        association = rig.associate(images)
        assert [association.send_c_store(image).Status for image in images] == [0] * len(images)
        begun_before = len(rounds) + 1
        wait_for(lambda: False in rounds[begun_before:])
        association.release()
        [study] = rig.settled()
    assert study.seconds == {"decoded": len(images)}
