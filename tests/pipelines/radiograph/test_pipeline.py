import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE, CSA
from pipelines.catalogue.views import injury
from pipelines.files import read_picture
from pipelines.findings import Declined
from pipelines.images import Radiograph
from pipelines.radiograph.geometry import acromion_index, critical_shoulder_angle, glenoid_height
from training.radiograph.evaluation.variants import VARIANTS
from training.radiograph.examples import LABELS, read_rows, row_gap, row_landmarks


@pytest.fixture(scope="module")
def real(data_dir):
    """Test images and their rows in the index, chosen by the rows' columns."""
    folder = data_dir / "radiographs"
    rows = [row for row in read_rows(folder / "index.csv") if row["file"].startswith("test/")]
    return lambda **columns: [
        (read_picture(folder / row["file"]), row) for row in rows if columns.items() <= row.items()
    ]


@pytest.fixture(scope="module")
def left(real):
    return real(file="test/ap/roco_02491_PMC2856542.jpg")[0][0]


@pytest.mark.parametrize(
    "pixels",
    [np.zeros((300, 200)), np.ones((1, 1)), np.ones((2, 5000)), np.random.default_rng(0).random((256, 256))],
    ids=["black", "one pixel", "strip", "noise"],
)
def test_an_image_of_nothing_shows_no_shoulder(measure, pixels):
    (finding,) = measure(Radiograph("nothing", pixels.astype(np.float32)))
    assert isinstance(finding, Declined)
    assert not finding.shows_shoulder


@pytest.mark.parametrize("seed", range(8))
def test_a_test_pattern_shows_no_shoulder(measure, seed):
    """Discs or projected spheres on a slope, with or without noise. The finder takes most for a shoulder."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:400, :400] / 400
    pixels = rng.uniform(0, 0.5) * x
    for column, row, radius in rng.uniform([0.2, 0.2, 0.1], [0.8, 0.8, 0.3], (3, 3)):
        depth = np.sqrt(np.maximum(1 - (np.hypot(x - column, y - row) / radius) ** 2, 0))
        pixels += depth if seed % 2 else depth > 0
    pixels = pixels / pixels.max() + rng.normal(0, 0.02 * (seed // 4), x.shape)
    (finding,) = measure(Radiograph("pattern", pixels.clip(0, 1).astype(np.float32)))
    assert not finding.shows_shoulder


def test_injuries_are_named_on_the_injured_real_shoulders_only(measure, real):
    named = {
        row["file"]: reason.code
        for image, row in [*real(kind="ap"), *real(kind="other_shoulder")]
        if (reason := injury(measure(image)[0]))
    }
    assert sorted(named.values()) == ["dislocated"] * 3 + ["fracture"]
    assert named["test/ap/medpix_synpic42335.jpg"] == "fracture"
    assert all("other_shoulder/medpix" in file for file, code in named.items() if code == "dislocated")


def test_true_aps_are_measured_on_the_anatomy(measure, real):
    errors, differences, formulas = [], [], (critical_shoulder_angle, acromion_index)
    for image, row in real(kind="ap", true_ap="yes"):
        (finding,) = measure(image)
        assert (finding.side, finding.side_assumed) == (row["side"], True)
        labels = row_landmarks(row)
        errors += list(np.linalg.norm(finding.landmarks_px - labels, axis=1) / glenoid_height(labels))
        differences.append([abs(each(finding.landmarks_px) - each(labels)) for each in formulas])
    assert len(errors) == 16
    assert np.median(errors) < 0.05
    assert (np.mean(differences, axis=0) <= [2.0, 0.03]).all()


@pytest.mark.parametrize("variant", ["mirrored", "turned by 90°", "3,000 pixels", "non-square pixels"])
def test_the_acromiohumeral_distance_is_the_labelled_one_however_it_is_stored(measure, left, variant):
    [row] = [row for row in read_rows(LABELS / "test" / "gaps.csv") if "roco_02491" in row["file"]]
    image = VARIANTS[variant](left)
    # Pixels of 0.45 mm, before the variant changed their number.
    diagonal_px = np.hypot(len(image.pixels) * image.pixel_aspect, image.pixels.shape[1])
    [finding] = measure(replace(image, column_mm=0.45 * np.hypot(*left.pixels.shape) / diagonal_px))
    assert finding.number(ACROMIOHUMERAL_DISTANCE) == pytest.approx(0.45 * math.dist(*row_gap(row)), abs=0.7)
    assert not finding.value(ACROMIOHUMERAL_DISTANCE).calibrated


@pytest.mark.parametrize("kind", ["axillary", "y", "prosthesis", "negative"])
def test_other_views_and_body_parts_are_never_measured(measure, real, kind):
    findings = measure(*(image for image, _ in real(kind=kind)))
    assert len(findings) >= 7
    assert all(isinstance(finding, Declined) for finding in findings)


def test_an_ordinary_ap_is_partial_and_asks_for_a_true_one(measure, real):
    findings = [measure(image)[0] for image, _ in real(kind="ap", true_ap="no")]
    partial = [finding for finding in findings if finding.status == "partial"]
    assert not [finding for finding in findings if finding.status == "measured"]
    assert len(partial) >= 0.75 * len(findings)
    assert all("true AP (Grashey)" in finding.reason for finding in partial if not injury(finding))


def test_an_abducted_arm_gives_no_acromion_index(measure, real):
    for image, _ in real(kind="other_shoulder"):
        assert not [v for f in measure(image) for v in f.values if v.number and "index" in v.measurement.key]


@pytest.mark.parametrize("variant", VARIANTS)
def test_storage_does_not_change_the_angle(measure, left, variant):
    assert measure(VARIANTS[variant](left))[0].number(CSA) == pytest.approx(
        measure(left)[0].number(CSA), abs=0.7
    )


def test_landmarks_are_in_the_stored_pixels(measure, left):
    rows, columns = left.pixels.shape
    squeezed = cv2.resize(left.pixels, (columns, rows // 2), interpolation=cv2.INTER_AREA)
    stored = replace(left, pixels=1 - np.rot90(squeezed), pixel_aspect=0.5)
    (plain,), (turned,) = measure(left), measure(stored)
    x, y = plain.landmarks_px.T
    assert turned.landmarks_px == pytest.approx(np.stack([y / 2 - 0.25, columns - 1 - x], axis=1), abs=2)
    assert turned.side == "L"
    np.testing.assert_allclose(turned.picture, np.rot90(squeezed), atol=1e-6)


def test_a_flat_negative_inside_a_black_shutter_is_measured(measure, left):
    pixels = np.zeros_like(left.pixels)
    pixels[30:330, 300:] = 0.8 - 0.25 * left.pixels[30:330, 300:]
    assert measure(replace(left, pixels=pixels))[0].landmarks_px == pytest.approx(
        measure(left)[0].landmarks_px, abs=3
    )


def test_a_cut_off_acromion_is_declined(measure, left):
    (finding,) = measure(replace(left, pixels=left.pixels[85:]))
    assert "within the image" in finding.reason
