"""Every kind of result in OHIF, on the demo study as the real models measure it.

The screenshots are left in .cache/ohif/screenshots.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from pydicom import dcmread

from node.analysis.study import analyze_study
from node.delivery import dicom
from node.lifecycle.outbox import STORED
from node.settings import DicomDestination
from pipelines.catalogue import ct
from pipelines.catalogue.radiograph import CSA
from pipelines.findings import STRUCTURES, AngleFinding, CuffFinding, Muscle
from pipelines.models import Models
from sr_templates.series import (
    CT_KEY_IMAGES,
    CT_REPORT,
    RADIOGRAPH_KEY_IMAGES,
    RADIOGRAPH_REPORT,
    SECTION_TISSUES,
    VOLUMES,
)
from tests.builders import write
from tests.peers import Orthanc
from tests.sr_templates.examples import declined, dx, results
from tests.sr_templates.validators import save
from tests.viewer.ohif import Viewer, viewer_of
from training.demo import generate_study

pytestmark = pytest.mark.viewer

SHOWN_UID = "v => v.getCurrentImageId()?.match(/instances.([0-9.]+)/)[1]"
# The lines on the screen, in the pixels of the image under them, and the words beside them.
DRAWN = """(v, count) => {
    const toPixel = p => v.getImageData().imageData.worldToIndex(v.canvasToWorld([p.x, p.y])).slice(0, 2);
    const all = name => [...v.element.querySelectorAll(`svg.svg-layer ${name}`)];
    const lines = all('polyline').map(line => [...line.points].map(toPixel).map(p => [...p]));
    return lines.length == count && [lines, all('tspan').map(span => span.textContent)];
}"""
# Each label's lines, and its upper left and lower right corner in the image's pixels.
LABELS = """v => [...v.element.querySelectorAll('svg.svg-layer text')].map(text => {
    const box = text.getBoundingClientRect(), view = v.element.getBoundingClientRect();
    const image = v.getImageData().imageData;
    const toPixel = (x, y) => image.worldToIndex(v.canvasToWorld([x - view.x, y - view.y]));
    const corners = [toPixel(box.left, box.top), toPixel(box.right, box.bottom)].map(p => [p[0], p[1]]);
    return [[...text.querySelectorAll('tspan')].map(span => span.textContent), corners];
})"""
# For each segment, its number of voxels and their mean place in the patient.
SEGMENTS = """(v, label) => {
    const loaded = cornerstoneTools.segmentation.state.getSegmentations().find(s => s.label == label);
    const labelmap = loaded?.representationData.Labelmap;
    if (!labelmap) return false;
    const sums = {};
    for (const id of labelmap.imageIds) {
        const image = cornerstone.cache.getImage(id), pixels = image.getPixelData();
        const plane = cornerstone.metaData.get('imagePlaneModule', image.referencedImageId);
        pixels.forEach((value, index) => {
            if (!value) return;
            const sum = (sums[loaded.segments[value].label] ??= [0, 0, 0, 0]);
            const right = (index % image.columns) * plane.columnPixelSpacing;
            const down = Math.floor(index / image.columns) * plane.rowPixelSpacing;
            sum[3] += 1;
            for (const axis of [0, 1, 2]) {
                sum[axis] += plane.imagePositionPatient[axis] + right * plane.rowCosines[axis];
                sum[axis] += down * plane.columnCosines[axis];
            }
        });
    }
    const mean = ([x, y, z, count]) => [count, x / count, y / count, z / count];
    const entries = Object.entries(sums).map(([name, sum]) => [name, mean(sum)]);
    return entries.length && Object.fromEntries(entries);
}"""


@dataclass
class Study:
    viewer: Viewer
    cuff: CuffFinding
    angles: AngleFinding
    uid: str
    results: dict

    def show(self, series):
        self.viewer.open(self.uid)
        self.viewer.until(SHOWN_UID)
        self.viewer.show(series.description)


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    with Orthanc(tmp_path_factory.mktemp("orthanc")) as running:
        yield running


@pytest.fixture(scope="module")
def viewer(orthanc):
    with viewer_of(orthanc) as running:
        yield running


@pytest.fixture(autouse=True)
def no_script_errors(viewer):
    viewer.errors.clear()
    yield
    assert viewer.errors == []


@pytest.fixture(scope="module")
def study(viewer, orthanc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    demo = generate_study(folder)
    analysis = analyze_study(demo.files, Models.load())
    orthanc.upload(demo.files)
    pacs = DicomDestination(ae_title="PACS", host="127.0.0.1", port=orthanc.dicom_port)
    written = [dcmread(path) for path in save(analysis.results, folder / "results")]
    with dicom.connect("SHOULDER", pacs, written) as store:
        assert set(map(store, written)) == {STORED}
    [cuff], [angles] = (
        [f for f in analysis.findings if isinstance(f, kind)] for kind in (CuffFinding, AngleFinding)
    )
    first_of_series = {ds.SeriesNumber: ds for ds in reversed(analysis.results)}
    return Study(viewer, cuff, angles, demo.study_uid, first_of_series)


def passes_through(line, points):
    return np.linalg.norm(np.array(line) - points[:, None], axis=-1).min(axis=1).max() < 0.6


@pytest.mark.parametrize("series", [CT_KEY_IMAGES, RADIOGRAPH_KEY_IMAGES], ids=["ct", "radiograph"])
def test_a_key_image_is_shown_in_colour(study, series):
    study.show(series)
    study.viewer.until(f"(v, uid) => ({SHOWN_UID})(v) == uid", study.results[series.number].SOPInstanceUID)
    screen = study.viewer.screenshot(f"key image {series.number}")[100:-100, 400:-200]
    assert (np.ptp(screen, axis=-1) > 100).mean() > 0.003


def test_outlines_lie_on_the_muscles_with_their_names_and_values(study):
    study.show(CT_REPORT)
    muscles = study.cuff.outlines
    lines, _ = study.viewer.until(DRAWN, len(muscles))
    labels = study.viewer.until(LABELS)
    study.viewer.screenshot("ct report")
    assert len(muscles) == len(labels) == 4
    boxes = {}
    for muscle, outline in muscles.items():
        assert any(passes_through(line, outline.points_px) for line in lines)
        [(words, boxes[muscle])] = [
            each for each in labels if each[0][0].startswith(muscle.label.capitalize())
        ]
        for line, row in zip(words, (ct.DEGENERATION, ct.FAT_FRACTION), strict=True):
            percent = round(100 * study.cuff.number(row, muscle), 1)
            assert line.endswith(f"{row.label.lower()}: {f'{percent:.2f}' if percent else ''} %")
    for (low, high), (other_low, other_high) in itertools.combinations(np.array(list(boxes.values())), 2):
        assert (high < other_low).any() or (other_high < low).any()
    low, high = boxes[Muscle.SUBSCAPULARIS]
    teres_minor = muscles[Muscle.TERES_MINOR].points_px
    assert not ((teres_minor > low) & (teres_minor < high)).all(axis=1).any()


def test_lines_lie_on_the_landmarks_with_their_values(study):
    study.show(RADIOGRAPH_REPORT)
    lines, words = study.viewer.until(DRAWN, 2)
    study.viewer.screenshot("radiograph report")
    for landmarks in (study.angles.landmarks_px[:3], study.angles.landmarks_px[2:]):
        assert any(passes_through(line, landmarks) for line in lines)
    assert f"Critical shoulder angle: {study.angles.number(CSA):.1f}0 deg" in words


def test_tissues_lie_on_the_section(study):
    cuff, series = study.cuff, SECTION_TISSUES[study.cuff.side]
    study.show(series)
    shown = study.viewer.until(SEGMENTS, series.description)
    study.viewer.screenshot("tissues")
    for name, muscle in cuff.outlines.items():
        for part in ("premorbid", "remaining"):
            points = cuff.section.to_patient(np.argwhere(getattr(muscle.tissues, part))[:, ::-1])
            assert shown[f"{cuff.side} {name.label}, {part}"] == pytest.approx(
                [len(points), *points.mean(axis=0)], abs=0.05
            )


def test_muscles_and_bones_lie_on_the_ct(study):
    labels, series = study.cuff.voxel_labels, VOLUMES[study.cuff.side]
    study.show(series)
    shown = study.viewer.until(SEGMENTS, series.description)
    study.viewer.page.evaluate(
        """() => {
            const v = cornerstone.getEnabledElements()[0].viewport;
            cornerstone.utilities.jumpToSlice(v.element, {imageIndex: v.getImageIds().length >> 1});
        }"""
    )
    study.viewer.screenshot("volume")
    for value, name in enumerate(STRUCTURES, start=1):
        voxels = np.argwhere(labels.values == value)
        centre = (labels.to_patient @ [*voxels.mean(axis=0), 1])[:3]
        assert shown[f"{study.cuff.side} {name.replace('_', ' ')}"] == pytest.approx(
            [len(voxels), *centre], abs=0.05
        )


def test_a_report_without_a_measurement_is_shown_as_text(viewer, orthanc, tmp_path):
    image = dx()
    orthanc.upload([*write([image], tmp_path), *save(results(declined("radiograph")), tmp_path)])
    viewer.open(image.StudyInstanceUID)
    viewer.until(SHOWN_UID)
    viewer.show(RADIOGRAPH_REPORT.description)
    reason = viewer.page.get_by_text("Left shoulder not measured: metal lies at the joint.")
    reason.wait_for()
    viewer.screenshot("declined")
    assert reason.is_visible()
