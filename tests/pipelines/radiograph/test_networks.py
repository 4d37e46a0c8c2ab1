"""The shipped networks on the phantom, which is drawn in another way than anything they were trained on."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from pipelines.catalogue import radiograph as rows
from pipelines.errors import InputError
from pipelines.networks.store import save_model
from pipelines.radiograph.geometry import critical_shoulder_angle
from pipelines.radiograph.limits import LandmarkLimits
from pipelines.radiograph.network import build_network
from pipelines.radiograph.networks import LANDMARKS, RadiographModels
from pipelines.radiograph.pipeline import measure_radiographs


def with_metal(image, origin_px, *strokes):
    """Each stroke is its two ends and its width, in millimetres rightwards and down from the origin."""
    pixels = image.pixels.copy()
    for start, end, width in strokes:
        ends = np.rint(origin_px + np.array([start, end]) / image.column_mm).astype(int).tolist()
        cv2.line(pixels, *ends, 0.8, round(width / image.column_mm))
    return replace(image, pixels=pixels)


@pytest.fixture(scope="module")
def plated(phantom):
    screws = [((0, y), (36, 1.5 * y - 4), 3) for y in (-4, 4, 12)] + [((5, y), (35, y), 3) for y in (45, 60)]
    return with_metal(phantom[0], phantom[1][3], ((-1, -8), (-1, 12), 6), ((-1, 12), (7, 80), 5), *screws)


def test_a_true_ap_is_measured_within_its_interval(measure, phantom):
    image, landmarks_px = phantom
    [finding] = measure(image)
    csa = finding.value(rows.CSA)
    assert abs(csa.number - critical_shoulder_angle(landmarks_px)) < csa.uncertainty < 3
    assert None not in (finding.number(rows.ACROMION_INDEX), finding.number(rows.ACROMIOHUMERAL_DISTANCE))


def test_a_plate_leaves_the_csa_alone(measure, phantom, plated):
    [finding] = measure(plated)
    assert finding.number(rows.CSA) == pytest.approx(measure(phantom[0])[0].number(rows.CSA), abs=1.5)
    for row in (rows.ACROMION_INDEX, rows.PROJECTED_ACROMION_INDEX, rows.ACROMIOHUMERAL_DISTANCE):
        assert finding.value(row).reason.code == "humeral_implant"


def test_screws_in_the_glenoid_are_declined(measure, phantom):
    image = with_metal(phantom[0], phantom[1][0], ((6, -5), (34, -8), 4), ((6, -14), (34, -18), 4))
    assert measure(image)[0].reason.code == "glenoid_implant"


def test_a_displaced_shaft_costs_the_index(measure, phantom):
    image, landmarks_px = phantom
    left, top = np.rint(landmarks_px[3] + [-30, 85]).astype(int)
    pixels = image.pixels.copy()
    pixels[top : top + 200, left + 36 : left + 216] = image.pixels[top + 24 : top + 224, left : left + 180]
    [finding] = measure(replace(image, pixels=pixels))
    assert (finding.status, finding.value(rows.ACROMION_INDEX).reason.code) == ("measured", "fracture")


def test_a_cut_off_acromion_is_declined(measure, phantom):
    image, landmarks_px = phantom
    [finding] = measure(replace(image, pixels=image.pixels[int(landmarks_px[2, 1]) + 15 :]))
    assert finding.status == "declined"


def store(folder, models, extra, **more):
    """A landmark model as an earlier release stored it."""
    settings = {"network": {"maps": 4, "scores": 10, "stride": 4, **extra}, "size": 160, "width_radii": 4.8}
    network = build_network(settings)
    network.load_state_dict(models.landmarks.network.state_dict(), strict=False)
    save_model(folder / LANDMARKS, network, settings | more)


@pytest.mark.parametrize("extra", [{}, {"extra_maps": 2}], ids=["0.1.0", "0.2.0"])
def test_an_earlier_model_still_measures_and_is_guarded_by_the_shipped_one(models, plated, tmp_path, extra):
    store(tmp_path, models, extra)
    earlier = RadiographModels.load(tmp_path)
    [finding] = measure_radiographs([plated], earlier)
    assert earlier.limits == LandmarkLimits() != models.limits
    assert (finding.status, finding.value(rows.ACROMION_INDEX).reason.code) == ("measured", "humeral_implant")


def test_a_models_limits_go_with_its_weights(models, phantom, tmp_path):
    store(
        tmp_path, models, {}, limits={"true_ap_deg": -1, "estimate_factors": [9, 1], "estimate_error": [47]}
    )
    [finding] = measure_radiographs([phantom[0]], RadiographModels.load(tmp_path))
    assert (finding.status, finding.reason.code) == ("partial", "oblique")


def test_limits_that_are_not_understood_are_not_ignored(models, tmp_path):
    store(tmp_path, models, {}, limits={"widest_smile": 1})
    with pytest.raises(InputError, match="limits"):
        RadiographModels.load(tmp_path)
