"""The service with the real routing and result objects, and models that are fakes."""

from node import admin
from tests.builders import ct_series
from tests.peers import wait_for


def load_with_fake_models(settings):
    from node.work.job import analyzer_for
    from tests.fakes import FakeModels

    return analyzer_for(FakeModels(), settings)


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
    assert "outline_mm" not in str(study.findings) and study.findings[0]["side"] == "R"

    with rig.configure(measurement={"fat_below_hu": -40}).running(load_with_fake_models):
        admin.retry(rig.site, study.id, "test")
        rig.settled()
    _, second = pacs.reports
    [predecessor] = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert predecessor.ReferencedSOPInstanceUID == first.SOPInstanceUID
