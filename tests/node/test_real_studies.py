"""However a real image is stored, the shipped networks give the result of the clean copy."""

import csv

import numpy as np
import pytest
from PIL import Image
from pydicom import uid
from scipy import ndimage

from node.analysis.study import analyze_study
from pipelines.files import read_ct, read_picture
from pipelines.images import NO_DATA
from tests.builders import changed, ct_series, enhanced, radiograph, write


@pytest.fixture(scope="module")
def analyze(data_dir, tmp_path_factory):
    from pipelines.models import Models

    models = Models.load()

    def analyze(images):
        files = write(images, tmp_path_factory.mktemp("study"))
        return [each.as_json() for each in analyze_study(files, models, with_results=False).stored_findings()]

    return analyze


@pytest.fixture(scope="module")
def scan(data_dir):
    """The right shoulder of a chest CT with the arms down."""
    volume = read_ct(data_dir / "ct/test/ricord_a")
    return volume.hu[:, 120:440, :256], moved(volume.to_patient, [0, 120, 0])


@pytest.fixture(scope="module")
def clean(analyze, scan):
    (entry,) = analyze(ct_series(*scan))
    assert (entry["side"], entry["status"]) == ("R", "measured")
    return entry


def moved(to_patient, first_voxel):
    return np.column_stack([to_patient[:, :3], to_patient @ [*first_voxel, 1]])


def prone_and_feet_first(hu, to_patient):
    return ct_series(hu[::-1, ::-1], moved(to_patient, [len(hu) - 1, hu.shape[1] - 1, 0]) * [-1, -1, 1, 1])


def coronal(hu, to_patient):
    return ct_series(hu.transpose(1, 0, 2), to_patient[:, [1, 0, 2, 3]])


def compressed_multi_frame(hu, to_patient):
    image = enhanced(ct_series(hu, to_patient))
    image.compress(uid.JPEGLSLossless)
    return [image]


def tilted(hu, to_patient):
    """Each row keeps its depth and slides along the table, as with a gantry tilt of 15°."""
    slices_per_row = np.tan(np.radians(15)) * to_patient[1, 1] / to_patient[2, 0]
    extra = round(slices_per_row * hu.shape[1])
    shear = np.array([[1, slices_per_row, 0, -extra], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    shape = (len(hu) + extra, *hu.shape[1:])
    return ct_series(
        ndimage.affine_transform(hu, shear, output_shape=shape, order=1, cval=NO_DATA), to_patient @ shear
    )


def untidy(hu, to_patient):
    """Untagged filling, a duplicate, a localizer, and slices missing well below the shoulder."""
    series = ct_series(np.where(hu == NO_DATA, -1024, hu), to_patient)
    localizer = changed(series[80], SOPInstanceUID="1.2.3", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    return [localizer, changed(series[100], SOPInstanceUID="1.2.4"), *series[:2], *series[7:]]


@pytest.mark.parametrize(
    ("stored", "tolerance"),
    [
        (prone_and_feet_first, 0.01),
        (coronal, 0.01),
        (compressed_multi_frame, 1e-4),
        (tilted, 0.03),
        (untidy, 0.01),
    ],
)
def test_ct_however_it_is_stored(analyze, scan, clean, stored, tolerance):
    (entry,) = analyze(stored(*scan))
    assert (entry["side"], entry.get("reason")) == ("R", None)
    assert np.allclose(entry["section"]["notch_mm"], clean["section"]["notch_mm"], atol=50 * tolerance)
    for name, muscle in clean["muscles"].items():
        for ratio in ("atrophy", "degeneration"):
            assert entry["muscles"][name][ratio] == pytest.approx(muscle[ratio], abs=tolerance), name


def test_a_gap_through_the_shoulder_is_named(analyze, scan, clean):
    notch = round(np.linalg.solve(scan[1], [*clean["section"]["notch_mm"], 1])[0])
    series = ct_series(*scan)
    (entry,) = analyze(series[: notch - 4] + series[notch + 4 :])
    assert (entry["status"], entry["side"]) == ("declined", "R")
    assert "8 slices are missing" in entry["reason"]


def test_a_radiograph_however_it_is_stored(analyze, data_dir):
    with (data_dir / "radiographs/index.csv").open() as index:
        rows = [row for row in csv.DictReader(index) if row["true_ap"] == "yes" and "test/" in row["file"]]
    pictures = [read_picture(data_dir / "radiographs" / row["file"]).pixels for row in rows]
    plain = [(analyze([radiograph(np.uint8(np.rint(255 * each)))])[0], each) for each in pictures]
    clean, pixels = next(pair for pair in plain if pair[0]["status"] == "measured")

    rows, columns = pixels.shape
    squat = np.asarray(
        Image.fromarray(pixels).resize((columns, round(rows * 1.25)), Image.Resampling.BILINEAR)
    )
    image = radiograph(
        np.uint16(1000 + 2000 * (1 - squat)),
        PhotometricInterpretation="MONOCHROME1",
        PresentationLUTShape="INVERSE",
        WindowCenter=2000,
        WindowWidth=2000,
        ImagerPixelSpacing=[0.16, 0.2],
        ImageLaterality=clean["side"],
    )
    image.compress(uid.JPEGLSLossless)
    (entry,) = analyze([image])
    assert entry["csa_deg"] == pytest.approx(clean["csa_deg"], abs=0.7)
    assert np.allclose(np.divide(entry["landmarks_px"], [1, 1.25]), clean["landmarks_px"], atol=0.01 * rows)
    assert (clean["side_assumed"], entry["side_assumed"]) == (True, False)
