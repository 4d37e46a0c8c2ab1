import shutil
import subprocess
import sys

import numpy as np
import pydicom
import pytest
from scipy import ndimage

from pipelines.catalogue import ct
from pipelines.catalogue.radiograph import ACROMION_INDEX, CSA
from pipelines.ct.section import cut_section, section_pixels
from pipelines.files import read_ct
from pipelines.findings import AngleFinding, CuffFinding, Muscle, Thresholds
from pipelines.models import Models
from pipelines.study import measure_study, read_studies
from training.demo import generate_study


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    return generate_study(tmp_path_factory.mktemp("demo") / "study")


@pytest.fixture(scope="module")
def volume(truth, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ct")
    for path in truth.files[:-1]:
        shutil.copy(path, folder)
    return read_ct(folder)


def test_one_study_holds_a_ct_series_and_a_radiograph(truth):
    headers = [pydicom.dcmread(path, stop_before_pixels=True) for path in truth.files]
    assert {header.StudyInstanceUID for header in headers} == {truth.study_uid}
    assert sorted({(header.Modality, header.SeriesInstanceUID) for header in headers}) == [
        ("CT", headers[0].SeriesInstanceUID),
        ("DX", headers[-1].SeriesInstanceUID),
    ]


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dciodvfy is not installed")
@pytest.mark.parametrize("index", [0, -1])
def test_images_are_valid(truth, index):
    report = subprocess.run(["dciodvfy", truth.files[index]], capture_output=True, text=True).stderr
    assert report.strip() in ("CTImage", "DXImageForPresentation")


def test_disease_is_where_it_was_put(truth):
    assert truth.ratios[Muscle.SUPRASPINATUS].atrophy == pytest.approx(0.3, abs=0.04)
    assert truth.ratios[Muscle.INFRASPINATUS].fatty_infiltration == pytest.approx(0.15, abs=0.03)
    assert truth.ratios[Muscle.SUBSCAPULARIS].degeneration < 0.02
    assert truth.ratios[Muscle.TERES_MINOR].degeneration < 0.02


def test_the_true_frame_cuts_the_written_ct_through_the_notch(truth, volume):
    section = cut_section(volume, truth.frame)
    columns, rows = section_pixels(np.array([[6, -20], [3, 13], [20, -30]]), section.pixel_mm).T
    blade, supraspinatus, subscapularis = ndimage.map_coordinates(
        ndimage.uniform_filter(np.nan_to_num(section.hu), 7), [rows, columns], order=1
    )
    assert truth.frame.side == "R"
    assert blade > 300
    assert [supraspinatus, subscapularis] == pytest.approx([52, 52], abs=15)


@pytest.mark.parametrize("landmark", [2, 3])
def test_the_lateral_landmarks_lie_on_the_edge_of_bone(truth, landmark):
    pixels = ndimage.gaussian_filter(pydicom.dcmread(truth.files[-1]).pixel_array.astype(float), 1)
    column, row = truth.landmarks_px[landmark].round().astype(int)
    rise = np.gradient(pixels[row, column - 12 : column + 13])
    assert abs(rise.argmax() - 12) <= 2


def test_a_seed_repeats_the_pixels_but_not_the_uids(truth, tmp_path):
    again = generate_study(tmp_path)
    assert again.study_uid != truth.study_uid
    for index in (80, -1):
        assert pydicom.dcmread(again.files[index]).PixelData == pydicom.dcmread(truth.files[index]).PixelData


def test_needs_no_extras():
    code = "import sys, training.demo; print(sorted({'trimesh', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_the_shipped_models_measure_both_images(truth):
    (instances,), _ = read_studies(truth.files)
    findings = measure_study(instances, Models.load(), Thresholds()).findings
    (cuff,) = (finding for finding in findings if isinstance(finding, CuffFinding))
    (angles,) = (finding for finding in findings if isinstance(finding, AngleFinding))
    assert (cuff.side, angles.side) == ("R", "R")
    assert np.linalg.norm(cuff.frame.notch_mm - truth.frame.notch_mm) < 3
    for muscle, ratios in truth.ratios.items():
        assert cuff.number(ct.DEGENERATION, muscle) == pytest.approx(ratios.degeneration, abs=0.12)
    assert angles.number(CSA) == pytest.approx(truth.csa_deg, abs=3)
    assert angles.number(ACROMION_INDEX) == pytest.approx(truth.acromion_index, abs=0.05)
