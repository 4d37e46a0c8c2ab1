"""What comes after a study's files were deleted. The node runs the real routing, on stand-in networks."""

import time

import pytest
from pydicom.uid import MRImageStorage

from node.admin import actions
from node.spool.retention import apply_retention
from node.work.job import Analyzer
from pipelines.findings import Declined, Reason
from tests.builders import ct_series, radiograph
from tests.fakes import FakeModels
from tests.peers import wait_for

SERIES, WITH_METAL = "1.2.3.1", "1.2.3.2"


def load(settings):
    return Analyzer(
        FakeModels({WITH_METAL: [Declined("ct", WITH_METAL, Reason("metal", "Metal."), side="R")]}), settings
    )


def series(uid, **attributes):
    images = ct_series(SeriesInstanceUID=uid, **attributes)
    for number, image in enumerate(images):
        image.SOPInstanceUID = f"{uid}.{number}"
    return images


@pytest.fixture
def node(rig):
    with rig.running(load):
        yield rig


def measure(node, images):
    runs = len(node.events("routed"))
    node.send(images)
    wait_for(lambda: len(node.events("routed")) > runs)
    return node.settled()[0]


def purge(node):
    apply_retention(node.site, time.time() + 15 * 86_400)
    assert node.studies()[0].purged


def test_a_part_of_a_deleted_study_replaces_no_numbers(node, pacs):
    images = series(SERIES)
    first = measure(node, images)
    purge(node)

    study = measure(node, series("1.2.3.9", SOPClassUID=MRImageStorage, Modality="MR")[:1])
    assert (study.state, study.findings) == ("measured", first.findings)
    assert actions.resend(node.site, study.id, "test") == 0
    purge(node)

    for part in (series(WITH_METAL), images[:-1]):
        study = measure(node, part)
        assert study.state == "failed" and "Send or pull the whole study again." in study.reason
        assert study.findings == first.findings and all(result.current for result in study.results)

    assert measure(node, images[-1:]).state == "measured"
    assert len(pacs.reports) == 1


def test_one_radiograph_does_not_replace_the_report_on_two(node, pacs):
    right = radiograph(SOPInstanceUID="1.2.4.0", ImageLaterality="R")
    left = radiograph(right.pixel_array[:, ::-1], SOPInstanceUID="1.2.4.1", ImageLaterality="L")
    study = measure(node, [right, left])
    actions.discard(node.site, study.id, "test")
    assert measure(node, [left]).state == "failed"
    assert measure(node, [right]).state == "measured"
    assert len(pacs.reports) == 1


def test_a_new_series_replaces_a_report_without_numbers(node, pacs):
    assert measure(node, series(WITH_METAL)).state == "declined"
    purge(node)
    assert measure(node, series(SERIES)).state == "measured"
    first, second = pacs.reports
    [earlier] = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert earlier.SeriesInstanceUID == first.SeriesInstanceUID
